package delivery

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/klog/v2"

	"github.com/ascendjob/ascendjob-apiserver/pkg/kube/panics"
	"github.com/ascendjob/ascendjob-apiserver/pkg/metrics"
	"github.com/ascendjob/ascendjob-apiserver/pkg/ranktable"
	tablecache "github.com/ascendjob/ascendjob-apiserver/pkg/ranktable/cache"
)

// destination is a ConfigMap or a directory that holds one table.
type destination interface {
	fmt.Stringer
	// kind is the destination's label in metrics and logs.
	kind() string
	// holds reports whether the destination already has a completed table.
	holds(context.Context, *tablecache.Snapshot) bool
	// put writes a table, unless the destination already has it. allPodsNew says that none of the table's pods has seen
	// an earlier table there, so that the version starts again.
	put(ctx context.Context, table *tablecache.Snapshot, allPodsNew bool) error
}

// errStale means that a destination changed while it was written. The event for that change triggers another sync.
var errStale = errors.New("the destination has changed")

// permanentError is an error that a retry cannot fix.
type permanentError struct{ error }

// ownership says which workload uses a destination.
type ownership struct {
	workload types.UID
	// pods are those of the last completed table that was written there. It is empty if that is not known.
	pods sets.Set[types.UID]
}

// allReplacedIn reports whether a completed table is known to have none of the owner's last pods.
func (o ownership) allReplacedIn(table *ranktable.Table) bool {
	for pod := range o.pods {
		if table.PodUIDs.Has(pod) {
			return false
		}
	}
	return len(o.pods) > 0 && table.Completed()
}

// syncResult collects the failures of one sync.
type syncResult struct {
	// messages says for each table why it was not delivered.
	messages map[*tablecache.Snapshot][]string
	retry    []error
}

// deliver chooses one of the workloads that want a destination, and writes its table. It returns the new ownership.
func (r *syncResult) deliver(
	ctx context.Context, target destination, tables []*tablecache.Snapshot, previous ownership,
) ownership {
	// A workload that is scaled to zero keeps the destination, and its table is withdrawn.
	candidates := filter(tables, func(t *tablecache.Snapshot) bool { return t.Workload.Spec.WantsNPUs() })
	if len(candidates) == 0 {
		return previous
	}
	owner := oldest(ctx, target, candidates, previous.workload)
	for _, other := range candidates {
		if other != owner && !other.Workload.Finished {
			r.addf(other, "%s belongs to the older %s of the same name; rename one of them",
				target, owner.Workload.Kind.Kind)
		}
	}
	next := ownership{workload: owner.Workload.UID, pods: previous.pods}
	if owner.Workload.Deleting {
		return next
	}
	err := panics.Contain(ctx, func() error { return target.put(ctx, owner, previous.allReplacedIn(owner.Table)) })
	switch {
	case err == nil && owner.Table.Completed():
		next.pods = owner.Table.PodUIDs
	case err != nil && !errors.Is(err, errStale):
		metrics.DeliveryErrors.WithLabelValues(target.kind()).Inc()
		r.addf(owner, "%s: %v", target, err)
		if !errors.As(err, &permanentError{}) {
			r.retry = append(r.retry, err)
		}
	}
	return next
}

func (r *syncResult) addf(table *tablecache.Snapshot, format string, args ...any) {
	r.messages[table] = append(r.messages[table], fmt.Sprintf(format, args...))
}

// oldest picks the owner of a destination. Creation times are in whole seconds, so they can be equal. Then the current
// owner wins. After a restart of the server, only the destination's content shows who that is.
func oldest(
	ctx context.Context, target destination, candidates []*tablecache.Snapshot, current types.UID,
) *tablecache.Snapshot {
	byAge := func(a, b *tablecache.Snapshot) int { return a.Workload.Created.Compare(b.Workload.Created) }
	first := slices.MinFunc(candidates, byAge)
	tied := filter(candidates, func(t *tablecache.Snapshot) bool { return byAge(t, first) == 0 })
	if len(tied) == 1 {
		return first
	}
	for _, table := range tied {
		if table.Workload.UID == current {
			return table
		}
	}
	for _, table := range tied {
		if table.Table.Completed() && target.holds(ctx, table) {
			return table
		}
	}
	return first
}

func filter(tables []*tablecache.Snapshot, keep func(*tablecache.Snapshot) bool) []*tablecache.Snapshot {
	return slices.DeleteFunc(slices.Clone(tables), func(t *tablecache.Snapshot) bool { return !keep(t) })
}

// logWrite logs a write that has changed a destination. The logger already names the workload.
func logWrite(ctx context.Context, target destination, table *tablecache.Snapshot, withdrawn bool) {
	log := klog.FromContext(ctx).WithValues("kind", table.Workload.Kind.Kind, "destination", target.kind())
	if withdrawn {
		log.Info("Withdrew rank table", "reason", cmp.Or(table.Table.Reason, "TooLarge"))
	} else {
		log.Info("Delivered rank table", "ranks", table.Table.Status.Ranks)
	}
}
