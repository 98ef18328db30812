// Package guard keeps the server from serving the wrong store. To the garbage collector, a job that
// the store lacks is a job that was deleted, and it would remove the pods within seconds. It is not
// for use outside this module.
//
// The store has an identity and a mark, and the cluster a record of both. Pods are no evidence,
// since anyone can give a pod an owner that does not exist.
package guard

import (
	"fmt"

	"github.com/ascendjob/ascendjob-apiserver/pkg/kube/names"
	storage "github.com/ascendjob/ascendjob-apiserver/pkg/store/etcd"
	"github.com/ascendjob/ascendjob-apiserver/pkg/store/state"
)

// Refusal says why a store is not served, and what to do.
type Refusal string

func (r Refusal) Error() string { return string(r) }

const remedy = " Serving it could cost running pods. Put the right volume or etcd back, " +
	"or run `" + names.Server + " restore` with the newest backup. To go on with the store as it is, run `" + names.Server + " accept-store`."

const awaitsMigration Refusal = "Ascend Operator's CRD " + names.CRD + " exists, and its jobs are not in this server's store. " +
	"Run `" + names.Server + " migrate --dry-run`, and then `" + names.Server + " migrate`."

// rewound ends only this process, whose watches would wait for revisions that they have seen.
const rewound Refusal = "etcd has gone back to an earlier revision, so the server must start afresh."

// judge returns nil if a store may be served in a cluster, which may know of none yet.
func judge(store storage.Identity, record state.Record) error {
	switch err := store.CheckFormat(); {
	case err != nil:
		return Refusal("The store cannot be served: " + err.Error() + ".")
	case record.Migration == state.Importing:
		return Refusal("The jobs of Ascend Operator's CRD are being copied. If this lasts, run `" + names.Server + " migrate` again.")
	case record.Migration == state.Reverting:
		return Refusal("The jobs are being given back to Ascend Operator's CRD. If this lasts, run `" + names.Server + " migrate --back` again.")
	case record.Migration == state.Reverted:
		return Refusal("The jobs have been given back to Ascend Operator's CRD. Uninstall this server, or run `" + names.Server + " migrate`.")
	case store.Loading:
		return Refusal("The store is being restored. If this lasts, that was interrupted: run the command again.")
	case record.ID == "":
		return nil
	case store.ID == "":
		return Refusal(fmt.Sprintf("The store is empty: it has no identity, but this cluster's jobs are in the store %.64q.", record.ID) + remedy)
	case store.ID != record.ID:
		return Refusal(fmt.Sprintf("The store is foreign: it is %.64q, but this cluster's jobs are in %.64q.", store.ID, record.ID) + remedy)
	case store.Mark < record.Mark:
		return Refusal(fmt.Sprintf("The store is stale: its mark is %d and the cluster's is %d, so jobs have come, changed, finished or gone since.",
			store.Mark, record.Mark) + remedy)
	}
	return nil
}
