// Package guard keeps the server from serving the wrong store. To the garbage collector, a job that the store lacks is
// a deleted job, and it would delete the job's pods within seconds. It is not for use outside this module.
//
// The store has an ID and a sequence number, and the cluster keeps a record of both in a ConfigMap. The guard compares
// the two. It does not look at pods, because anyone can give a pod an owner that does not exist.
package guard

import (
	"fmt"

	"github.com/ascendjob/ascendjob-apiserver/pkg/kube/names"
	"github.com/ascendjob/ascendjob-apiserver/pkg/store"
	"github.com/ascendjob/ascendjob-apiserver/pkg/store/state"
)

// MismatchError says why the store does not match the cluster's record, and what to do.
type MismatchError string

func (e MismatchError) Error() string { return string(e) }

const (
	errAwaitsMigration MismatchError = "Ascend Operator's CRD " + names.CRD + " exists, " +
		"and its jobs are not in this server's store. " +
		"Run `" + names.Server + " migrate --dry-run`, and then `" + names.Server + " migrate`."
	errImporting MismatchError = "The jobs of Ascend Operator's CRD are being copied. " +
		"If this lasts, run `" + names.Server + " migrate` again."
	errReverting MismatchError = "The jobs are being given back to Ascend Operator's CRD. " +
		"If this lasts, run `" + names.Server + " migrate --back` again."
	errReverted MismatchError = "The jobs have been given back to Ascend Operator's CRD. " +
		"Uninstall this server, or run `" + names.Server + " migrate`."
	errLoading MismatchError = "The store is being restored. " +
		"If this lasts, that was interrupted: run the command again."
	// errRewound stops only the running process, whose watches would wait for revisions that they have already seen.
	errRewound MismatchError = "etcd has gone back to an earlier revision, so the server must restart."
)

// validate returns a MismatchError unless a store may be served in a cluster. The cluster may have no record yet.
func validate(identity store.Identity, record state.Record) error {
	if err := identity.CheckFormat(); err != nil {
		return MismatchError("The store cannot be served: " + err.Error() + ".")
	}
	switch {
	case record.Migration == state.Importing:
		return errImporting
	case record.Migration == state.Reverting:
		return errReverting
	case record.Migration == state.Reverted:
		return errReverted
	case identity.Loading:
		return errLoading
	case record.ID == "":
		return nil
	case identity.ID == "":
		return wrongStore("empty: it has no identity, but this cluster's jobs are in the store %.64q", record.ID)
	case identity.ID != record.ID:
		return wrongStore("foreign: it is %.64q, but this cluster's jobs are in %.64q", identity.ID, record.ID)
	case identity.Sequence < record.Sequence:
		return wrongStore("stale: its sequence number (mark) is %d and the cluster's is %d, "+
			"so jobs have been created, changed, finished or deleted since", identity.Sequence, record.Sequence)
	}
	return nil
}

func wrongStore(format string, args ...any) MismatchError {
	const remedy = "Serving it could cost running pods. Put the right volume or etcd back, " +
		"or run `" + names.Server + " restore` with the newest backup. " +
		"To go on with the store as it is, run `" + names.Server + " accept-store`."
	return MismatchError("The store is " + fmt.Sprintf(format, args...) + ". " + remedy)
}
