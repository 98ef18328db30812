package guard

import (
	"context"
	"errors"
	"fmt"
	"io"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/stored"
	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
	"github.com/ascendjob/ascendjob-apiserver/pkg/kube"
	"github.com/ascendjob/ascendjob-apiserver/pkg/kube/names"
	"github.com/ascendjob/ascendjob-apiserver/pkg/kube/ownership"
	"github.com/ascendjob/ascendjob-apiserver/pkg/store"
	"github.com/ascendjob/ascendjob-apiserver/pkg/store/backup"
	"github.com/ascendjob/ascendjob-apiserver/pkg/store/state"
)

// AcceptOptions say how to accept a store that does not match the cluster's record.
type AcceptOptions struct {
	DryRun bool
	// One of these must be set if there are pods whose job the store lacks.
	OrphanPods, DeletePods bool
	// CorrectJob updates a job from the objects that it owns in the cluster, and returns notes for the administrator.
	// edited is set unless it is certain that the job's spec has not changed since the store was current.
	CorrectJob func(job *v1.AscendJob, owned ownership.JobObjects, edited bool) []string
}

// Accept makes a mismatched store the cluster's own. It first prints to out what that changes.
func (g *Guard) Accept(ctx context.Context, options AcceptOptions, out io.Writer) error {
	return g.backend.WithLock(ctx, func(ctx context.Context) error { return g.accept(ctx, options, out) })
}

func (g *Guard) accept(ctx context.Context, options AcceptOptions, out io.Writer) error {
	record, recordErr := state.ReadRecord(ctx, g.configMaps)
	contents, _, storeErr := backup.Take(ctx, g.backend)
	crd, crdErr := kube.ReadCRD(ctx, g.clients.Dynamic)
	if err := errors.Join(recordErr, storeErr, crdErr); err != nil {
		return err
	}
	switch {
	case record.Moving():
		return record.CheckNotMoving()
	case record.Migration != "":
		return fmt.Errorf("a migration is in the state %.64q; run `%s migrate`, with or without --back",
			record.Migration, names.Server)
	case crd.Served && record.ID == "":
		return errAwaitsMigration
	case record.ID != "" && validate(contents.Store, record) == nil:
		printLine(out, "The store is this cluster's own, and is current. There is nothing to accept.")
		return nil
	}
	jobs, decodeErr := contents.DecodeLenient()
	dependents, listErr := ownership.ListDependents(ctx, g.clients, ownership.OwnedByJob)
	if err := errors.Join(decodeErr, listErr); err != nil {
		return err
	}

	printLine(out, "The store has %d jobs.", len(jobs))
	byJob := ownership.ByJob(dependents)
	for _, job := range jobs {
		for _, note := range options.CorrectJob(job, byJob[job.UID], mayBeEdited(job, contents.Store, record)) {
			printLine(out, "%s: %s/%s", note, job.Namespace, job.Name)
		}
	}
	if err := g.handleOrphans(ctx, findOrphans(jobs, dependents), options, out); err != nil {
		return err
	}
	if options.DryRun {
		printLine(out, "Nothing was changed.")
		return nil
	}
	if err := g.replaceIdentity(ctx, jobs); err != nil {
		return err
	}
	printLine(out, "The store is accepted, and the server is about to serve it. "+
		"Take a backup: earlier ones are foreign now.")
	return nil
}

// mayBeEdited is false only if the record shows that a job's spec is still as the store has it.
func mayBeEdited(job *v1.AscendJob, identity store.Identity, record state.Record) bool {
	return identity.ID != record.ID ||
		!record.Edits.Covers(identity.Sequence) ||
		record.Edits.Has(job.UID, job.Generation+1)
}

// findOrphans returns the dependents whose job is not among jobs. A job that has lost its UID is matched by name.
func findOrphans(jobs []*v1.AscendJob, dependents []ownership.Dependent) (orphans []ownership.OwnerChange) {
	uids := sets.New[types.UID]()
	keysWithoutUID := sets.New[string]()
	for _, job := range jobs {
		uids.Insert(job.UID)
		if stored.UIDIsLost(job) {
			keysWithoutUID.Insert(stored.Key(job))
		}
	}
	for _, dependent := range dependents {
		owner := kube.JobOwning(dependent)
		if !uids.Has(owner.UID) && !keysWithoutUID.Has(dependent.Namespace+"/"+owner.Name) {
			orphans = append(orphans, ownership.OwnerChange{Dependent: dependent})
		}
	}
	return orphans
}

// handleOrphans lists the orphans, and removes their owner references if the options say so.
func (g *Guard) handleOrphans(ctx context.Context, orphans []ownership.OwnerChange, options AcceptOptions,
	out io.Writer) error {
	for _, orphan := range orphans {
		printLine(out, "Without a job: %s %s/%s, of %q",
			orphan.Resource.Resource, orphan.Namespace, orphan.Name, kube.JobOwning(orphan).Name)
	}
	switch {
	case options.DryRun:
		return nil
	case options.OrphanPods:
		return ownership.ChangeOwners(ctx, g.clients, orphans)
	case len(orphans) > 0 && !options.DeletePods:
		return fmt.Errorf("the garbage collector would delete these %d objects. Nothing was changed. "+
			"Give --orphan-pods to leave them running without a job, or --delete-pods to let them go", len(orphans))
	}
	return nil
}

// replaceIdentity stores the corrected jobs under a new identity. With the old identity, a backup from the abandoned
// history could be taken for a current one.
func (g *Guard) replaceIdentity(ctx context.Context, jobs []*v1.AscendJob) error {
	identity := store.NewIdentity()
	if err := backup.Rewrite(ctx, g.backend, identity, jobs); err != nil {
		return err
	}
	return state.UpdateRecord(ctx, g.configMaps, func(record *state.Record) error {
		*record = state.Record{ID: identity.ID, Storage: g.backend.Kind(), FormerIDs: record.FormerIDs}
		return nil
	})
}

func printLine(out io.Writer, format string, args ...any) {
	_, _ = fmt.Fprintf(out, format+"\n", args...) // The command must not stop halfway because its terminal has gone.
}
