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
	errFrozen MismatchError = "The store was frozen by `" + names.Server + " move-store`. " +
		"If this lasts, start the server on the back end that the jobs were moved to. " +
		"To go on with this store as it is, run `" + names.Server + " accept-store`."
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
	case record.Moving():
		return moving(record)
	case identity.Loading:
		return errLoading
	case identity.Frozen && (record.ID == "" || record.ID == identity.ID):
		return errFrozen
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

// moving gives the same text on every replica, old or new, so that they do not overwrite each other in the record.
func moving(record state.Record) MismatchError {
	move := record.Move
	step := fmt.Sprintf("A server on the %s back end must export them", move.From)
	if record.Migration == state.Exported {
		step = fmt.Sprintf("They are exported, and a server on the %s back end must import them", move.To)
	}
	if move.Problem != "" {
		step += ", but " + move.Problem
	}
	return MismatchError(fmt.Sprintf("The jobs are being moved to another back end. %s. "+
		"If this lasts, run `%s move-store --to %s` again, or undo the move with `move-store --abort`.",
		step, names.Server, move.To))
}

// validateBackEnd explains a store that is not the cluster's because the server was started on another back end.
// A backup may be restored into any back end, so the back end alone is no mismatch.
func validateBackEnd(kind store.Kind, identity store.Identity, record state.Record) error {
	if record.ID == "" || record.ID == identity.ID || record.Migration != "" || identity.Loading {
		return nil
	}
	recorded := string(record.Storage)
	if recorded == "" && kind == store.Cluster {
		recorded = "embedded or external" // The releases that did not record the back end had only these.
	}
	if recorded == "" || recorded == string(kind) {
		return nil
	}
	condition := "foreign"
	if identity.ID == "" {
		condition = "empty"
	}
	return MismatchError(fmt.Sprintf("The store is %[1]s: this server uses the %[2]s back end, "+
		"but this cluster's jobs are in the %.64[3]s back end. Serving it could cost running pods. "+
		"Start the server on the %.64[3]s back end again. Then `%[4]s move-store --to %[2]s` can move the jobs. "+
		"If their store is lost, run `%[4]s restore` with the newest backup, or `%[4]s accept-store`.",
		condition, kind, recorded, names.Server))
}

func wrongStore(format string, args ...any) MismatchError {
	const remedy = "Serving it could cost running pods. If the server has the wrong volume or etcd, " +
		"put the right one back. Otherwise run `" + names.Server + " restore` with the newest backup. " +
		"To go on with the store as it is, run `" + names.Server + " accept-store`."
	return MismatchError("The store is " + fmt.Sprintf(format, args...) + ". " + remedy)
}
