package guard

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/stored"
	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
	"github.com/ascendjob/ascendjob-apiserver/pkg/kube"
	"github.com/ascendjob/ascendjob-apiserver/pkg/kube/names"
	"github.com/ascendjob/ascendjob-apiserver/pkg/kube/ownership"
	storage "github.com/ascendjob/ascendjob-apiserver/pkg/store/etcd"
	"github.com/ascendjob/ascendjob-apiserver/pkg/store/state"
)

// Override is an administrator's word on a refused store.
type Override struct {
	DryRun bool
	// One of these must be set if there are pods whose job the store lacks.
	OrphanPods, DeletePods bool
	// CorrectJob updates a job from the objects that it has in the cluster, and returns notes for the administrator.
	// edited is set unless it is certain that the job's spec has not changed since the store was current.
	CorrectJob func(job *v1.AscendJob, has ownership.JobObjects, edited bool) []string
}

// Accept makes a refused store the cluster's own. It first tells on out what that costs.
func (g *Guard) Accept(ctx context.Context, override Override, out io.Writer) error {
	say := func(format string, args ...any) { _, _ = fmt.Fprintf(out, format+"\n", args...) }
	return g.store.Exclusively(ctx, func(ctx context.Context) error {
		record, recordErr := state.ReadRecord(ctx, g.records)
		backup, readErr := g.readStore(ctx)
		crd, crdErr := kube.ReadCRD(ctx, g.clients.Dynamic)
		switch err := errors.Join(recordErr, readErr, crdErr); {
		case err != nil:
			return err
		case record.Migration != "":
			return fmt.Errorf("a migration is in the state %.64q; run `%s migrate`, with or without --back", record.Migration, names.Server)
		case crd.Served && record.ID == "":
			return awaitsMigration
		case record.ID != "" && judge(backup.Store, record) == nil:
			say("The store is this cluster's own, and is current. There is nothing to accept.")
			return nil
		}
		jobs, decodeErr := backup.Salvage()
		dependents, listErr := ownership.ListDependents(ctx, g.clients, ownership.OwnedByJob)
		if err := errors.Join(decodeErr, listErr); err != nil {
			return err
		}

		say("The store has %d jobs.", len(jobs))
		byJob := ownership.ByJob(dependents)
		for _, job := range jobs {
			edited := backup.Store.ID != record.ID || !record.Edits.Covers(backup.Store.Mark) || record.Edits.Has(job.UID, job.Generation+1)
			for _, note := range override.CorrectJob(job, byJob[job.UID], edited) {
				say("%s: %s/%s", note, job.Namespace, job.Name)
			}
		}
		strays := straysOf(jobs, dependents)
		for _, stray := range strays {
			say("Without a job: %s %s/%s, of %q", stray.Resource.Resource, stray.Namespace, stray.Name, kube.JobOwning(stray).Name)
		}
		switch {
		case override.DryRun:
			say("Nothing was changed.")
			return nil
		case override.OrphanPods:
			if err := ownership.ChangeOwners(ctx, g.clients, strays); err != nil {
				return err
			}
		case len(strays) > 0 && !override.DeletePods:
			return fmt.Errorf("the garbage collector would delete these %d objects. Nothing was changed. "+
				"Give --orphan-pods to leave them running without a job, or --delete-pods to let them go", len(strays))
		}

		// A new identity, or a backup from the history that is given up here could pass for current.
		identity := storage.NewIdentity()
		if err := g.store.Rewrite(ctx, identity, jobs); err != nil {
			return err
		}
		err := state.ChangeRecord(ctx, g.records, func(record *state.Record) error {
			*record = state.Record{ID: identity.ID}
			return nil
		})
		if err == nil {
			say("The store is accepted, and the server is about to serve it. Take a backup: earlier ones are foreign now.")
		}
		return err
	})
}

func (g *Guard) readStore(ctx context.Context) (*storage.Backup, error) {
	var dump bytes.Buffer
	if _, err := g.store.Dump(ctx, &dump); err != nil {
		return nil, err
	}
	return storage.ReadBackup(&dump)
}

// straysOf returns the dependents whose job is not among these.
func straysOf(jobs []*v1.AscendJob, dependents []ownership.Dependent) (strays []ownership.OwnerChange) {
	known := sets.New[types.UID]()
	for _, job := range jobs {
		known.Insert(job.UID)
		if stored.UIDIsLost(job) {
			dependents = slices.DeleteFunc(dependents, func(d ownership.Dependent) bool {
				return d.Namespace == job.Namespace && kube.JobOwning(d).Name == job.Name
			})
		}
	}
	for _, dependent := range slices.DeleteFunc(dependents, func(d ownership.Dependent) bool { return known.Has(kube.JobOwning(d).UID) }) {
		strays = append(strays, ownership.OwnerChange{Dependent: dependent})
	}
	return strays
}
