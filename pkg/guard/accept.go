package guard

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
	"github.com/ascendjob/ascendjob-apiserver/pkg/cluster"
	"github.com/ascendjob/ascendjob-apiserver/pkg/installation"
	"github.com/ascendjob/ascendjob-apiserver/pkg/lifecycle"
	"github.com/ascendjob/ascendjob-apiserver/pkg/storage"
	"github.com/ascendjob/ascendjob-apiserver/pkg/stored"
)

// Override is an administrator's word on a refused store.
type Override struct {
	DryRun bool
	// One of these must be set if there are pods whose job the store lacks.
	OrphanPods, DeletePods bool
	// RunUnfinished is for a backup from a cluster that is lost, where no job can have ended since.
	RunUnfinished bool
}

// Accept makes a refused store the cluster's own. It first tells on out what that costs.
func (g *Guard) Accept(ctx context.Context, override Override, out io.Writer) error {
	say := func(format string, args ...any) { _, _ = fmt.Fprintf(out, format+"\n", args...) }
	return g.store.Exclusively(ctx, func(ctx context.Context) error {
		record, recordErr := installation.ReadRecord(ctx, g.records)
		backup, readErr := g.readStore(ctx)
		crd, crdErr := installation.ReadCRD(ctx, g.clients.Dynamic)
		switch err := errors.Join(recordErr, readErr, crdErr); {
		case err != nil:
			return err
		case record.Migration != "":
			return fmt.Errorf("a migration is in the state %.64q; run `%s migrate`, with or without --back", record.Migration, installation.Name)
		case crd.Served && record.ID == "":
			return awaitsMigration
		case record.ID != "" && judge(backup.Store, record) == nil:
			say("The store is this cluster's own, and is current. There is nothing to accept.")
			return nil
		}
		jobs, decodeErr := backup.Salvage()
		dependents, listErr := cluster.ListDependents(ctx, g.clients, cluster.OwnedByJob)
		if err := errors.Join(decodeErr, listErr); err != nil {
			return err
		}

		say("The store has %d jobs.", len(jobs))
		byJob := cluster.ByJob(dependents)
		for _, job := range jobs {
			edited := backup.Store.ID != record.ID || !record.Edits.Covers(backup.Store.Mark) || record.Edits.Has(job.UID, job.Generation+1)
			for _, note := range bringUpToDate(job, byJob[job.UID], edited, override.RunUnfinished) {
				say("%s: %s/%s", note, job.Namespace, job.Name)
			}
		}
		strays := straysOf(jobs, dependents)
		for _, stray := range strays {
			say("Without a job: %s %s/%s, of %q", stray.Resource.Resource, stray.Namespace, stray.Name, cluster.JobOwning(stray).Name)
		}
		switch {
		case override.DryRun:
			say("Nothing was changed.")
			return nil
		case override.OrphanPods:
			if err := cluster.Reown(ctx, g.clients, strays); err != nil {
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
		err := installation.ChangeRecord(ctx, g.records, func(record *installation.Record) error {
			*record = installation.Record{ID: identity.ID}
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

// bringUpToDate corrects a job by what it has in the cluster, and says what that means for it.
func bringUpToDate(job *v1.AscendJob, has cluster.Belongings, edited, runUnfinished bool) []string {
	if stored.IsPlaceholder(job) {
		return []string{"Cannot be read, and is left as it is"}
	}
	notes := lifecycle.Restore(job, lifecycle.SinceBackup{
		Pods: has.Pods, PodGroup: has.PodGroup, Grouped: has.Grouped, Edited: edited, RunUnfinished: runUnfinished, Now: time.Now(),
	})
	if len(job.OwnerReferences) > 0 && lifecycle.AnyActive(has.Pods) {
		owner := job.OwnerReferences[0]
		notes = append(notes, fmt.Sprintf("Will be deleted by the garbage collector if its owner %.128q no longer exists", owner.Kind+"/"+owner.Name))
	}
	return notes
}

// straysOf returns the dependents whose job is not among these.
func straysOf(jobs []*v1.AscendJob, dependents []cluster.Dependent) (strays []cluster.Reowning) {
	known := sets.New[types.UID]()
	for _, job := range jobs {
		known.Insert(job.UID)
		if stored.UIDIsLost(job) {
			dependents = slices.DeleteFunc(dependents, func(d cluster.Dependent) bool {
				return d.Namespace == job.Namespace && cluster.JobOwning(d).Name == job.Name
			})
		}
	}
	for _, dependent := range slices.DeleteFunc(dependents, func(d cluster.Dependent) bool { return known.Has(cluster.JobOwning(d).UID) }) {
		strays = append(strays, cluster.Reowning{Dependent: dependent})
	}
	return strays
}
