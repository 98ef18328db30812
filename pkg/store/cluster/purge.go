package cluster

import (
	"context"
	"errors"
	"fmt"
	"io"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/ascendjob/ascendjob-apiserver/pkg/kube"
	"github.com/ascendjob/ascendjob-apiserver/pkg/kube/names"
	"github.com/ascendjob/ascendjob-apiserver/pkg/kube/ownership"
	"github.com/ascendjob/ascendjob-apiserver/pkg/store"
	"github.com/ascendjob/ascendjob-apiserver/pkg/store/state"
)

// PurgeOptions are the flags of the purge-store command.
type PurgeOptions struct {
	// Confirm must be set, or Purge only prints the cost.
	Confirm    bool
	OrphanPods bool
}

// Purge deletes every envelope and the CRD. It first prints to out what that costs. It can be repeated.
func (s *Store) Purge(ctx context.Context, options PurgeOptions, out io.Writer) error {
	configMaps := s.clients.Kube.CoreV1().ConfigMaps(s.namespace)
	record, err := state.ReadRecord(ctx, configMaps)
	if err != nil {
		return err
	}
	if record.Migration != "" && record.Migration != state.Reverted {
		return fmt.Errorf("the jobs are being moved or migrated (%.64q); finish that first", record.Migration)
	}
	all, err := s.envelopes.list(ctx, 0)
	if errors.Is(err, errNoCRD) {
		printLine(out, "The cluster has no CRD %s, so there is nothing to purge.", names.EnvelopeCRD)
		return nil
	} else if err != nil {
		return err
	}

	obsolete := record.Migration == state.Reverted || record.ID != "" && record.Storage != store.Cluster
	var orphans []ownership.OwnerChange
	if obsolete {
		printLine(out, "The store has old copies of %d jobs. The current jobs are elsewhere, "+
			"so a purge costs no job and no pod.", len(all.jobs()))
	} else if orphans, err = s.printCost(ctx, all, options, out); err != nil {
		return err
	}
	if !options.Confirm {
		return errors.New("nothing was changed; give --confirm to purge the store")
	}

	// Servers stop as soon as the anchor is terminating, so none reports the jobs as deleted.
	err = s.envelopes.typed.Delete(ctx, names.Anchor, metav1.DeleteOptions{})
	if kube.IgnoreStale(err) != nil {
		return err
	}
	if options.OrphanPods {
		if err := ownership.ChangeOwners(ctx, s.clients, orphans); err != nil {
			return err
		}
	}
	if !obsolete {
		// With the record, the next installation would refuse its new store as empty.
		if err := configMaps.Delete(ctx, state.RecordName, metav1.DeleteOptions{}); kube.IgnoreStale(err) != nil {
			return err
		}
	}
	if err := s.deleteCRD(ctx); err != nil {
		return err
	}
	printLine(out, "The store is purged.")
	return nil
}

// printCost returns the objects that lose their jobs.
func (s *Store) printCost(ctx context.Context, all *envelopeList, options PurgeOptions,
	out io.Writer) (orphans []ownership.OwnerChange, err error) {
	dependents, err := ownership.ListDependents(ctx, s.clients, ownership.OwnedByJob)
	if err != nil {
		return nil, err
	}
	pods := map[string]int{}
	total := 0
	for _, dependent := range dependents {
		orphans = append(orphans, ownership.OwnerChange{Dependent: dependent})
		if dependent.Resource.Resource == "pods" {
			pods[dependent.Namespace+"/"+kube.JobOwning(dependent).Name]++
			total++
		}
	}
	for _, job := range all.jobs() {
		if count := pods[job.key()]; count > 0 {
			printLine(out, "%q has %d pods.", job.key(), count)
		}
	}
	printLine(out, "A purge deletes %d jobs for good. To keep a copy, first run `%s backup --storage cluster`.",
		len(all.jobs()), names.Server)
	if options.OrphanPods {
		printLine(out, "Their %d pods keep running, without an owner.", total)
	} else {
		printLine(out, "The garbage collector deletes their %d pods once AscendJobs are served again. "+
			"Give --orphan-pods to keep them running.", total)
	}
	return orphans, nil
}

// deleteCRD releases the anchor last, so that no server takes a part of the jobs for a new store.
func (s *Store) deleteCRD(ctx context.Context) error {
	crds := s.clients.Metadata.Resource(names.CRDs)
	if err := crds.Delete(ctx, names.EnvelopeCRD, metav1.DeleteOptions{}); kube.IgnoreStale(err) != nil {
		return err
	}
	release := func(ctx context.Context, held envelope) error {
		if _, err := s.envelopes.bury(ctx, held.Name, ""); !errors.Is(err, errChanged) {
			return err
		}
		return nil
	}
	return wait.PollUntilContextCancel(ctx, crdPollInterval, true, func(ctx context.Context) (bool, error) {
		_, err := crds.Get(ctx, names.EnvelopeCRD, metav1.GetOptions{})
		if err != nil {
			return apierrors.IsNotFound(err), kube.IgnoreStale(err)
		}
		all, err := s.envelopes.list(ctx, 0)
		if err == nil {
			err = forEach(ctx, all.nextToRelease(), release)
		}
		if errors.Is(err, errNoCRD) {
			return false, nil
		}
		return false, err
	})
}

func (l *envelopeList) nextToRelease() []envelope {
	var others, anchor []envelope
	for _, item := range l.Items {
		switch {
		case len(item.Finalizers) == 0:
		case item.Name == names.Anchor:
			anchor = append(anchor, item)
		default:
			others = append(others, item)
		}
	}
	if len(others) > 0 {
		return others
	}
	return anchor
}

func printLine(out io.Writer, format string, args ...any) {
	_, _ = fmt.Fprintf(out, format+"\n", args...) // The command must not stop halfway because its terminal has gone.
}
