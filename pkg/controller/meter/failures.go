package meter

import (
	"maps"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/layout"
	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
	"github.com/ascendjob/ascendjob-apiserver/pkg/controller/lifecycle"
	"github.com/ascendjob/ascendjob-apiserver/pkg/metrics"
)

// failureRetention is how long a node has series after its last failure.
const failureRetention = 24 * time.Hour

// failures counts the failures that began on each node. It remembers them also after their job is deleted.
//
// A failure is counted only when its cause has not changed for lifecycle.CorrectionPeriod, because a counter cannot
// take back a wrong node. The node's series is 0 in the meantime, so that Prometheus sees even the first failure as an
// increase.
type failures struct {
	nodeExists func(name string) bool
	recent     map[recordKey]*failure
	counts     map[string]int64
}

// recordKey identifies an entry of status.attempts. Its cause can change, and its number need not be unique.
type recordKey struct {
	job     types.UID
	attempt int32
	endTime int64
}

type failure struct {
	job types.NamespacedName
	// node is empty if the cause says nothing about a node that exists.
	node      string
	cause     v1.CauseType
	endTime   time.Time
	changed   time.Time
	isCounted bool
}

func newFailures(nodeExists func(string) bool) *failures {
	return &failures{nodeExists: nodeExists, recent: map[recordKey]*failure{}, counts: map[string]int64{}}
}

// set takes in the records of a job that are new or have been corrected.
func (f *failures) set(job *v1.AscendJob, now time.Time) {
	if len(job.Status.Attempts) == 0 {
		return
	}
	gang := layout.Current(job)
	for _, record := range job.Status.Attempts {
		age := now.Sub(record.EndTime.Time)
		if age >= failureRetention {
			continue
		}
		key := recordKey{job: job.UID, attempt: record.Number, endTime: record.EndTime.Unix()}
		known := f.recent[key]
		if known == nil {
			known = &failure{
				job:     types.NamespacedName{Namespace: job.Namespace, Name: job.Name},
				endTime: record.EndTime.Time,
				// An earlier leader has counted this failure, or it comes from a backup.
				isCounted: age > lifecycle.CorrectionPeriod,
			}
			f.recent[key] = known
		}
		node := record.Cause.Node
		if lifecycle.BlameFor(record.Cause, gang) == "" || node != known.node && !f.nodeExists(node) {
			node = ""
		}
		if node != known.node {
			known.node = node
			known.changed = now
		}
		known.cause = record.Cause.Type
	}
}

// read counts the failures that are due, and forgets the old ones.
func (f *failures) read(now time.Time) map[string]metrics.NodeFailures {
	maps.DeleteFunc(f.recent, func(_ recordKey, old *failure) bool { return now.Sub(old.endTime) >= failureRetention })
	jobs := map[string]sets.Set[types.NamespacedName]{}
	for _, recent := range f.recent {
		if recent.node == "" {
			continue
		}
		if !recent.isCounted && now.Sub(recent.changed) >= lifecycle.CorrectionPeriod {
			recent.isCounted = true
			f.counts[recent.node]++
		}
		if jobs[recent.node] == nil {
			jobs[recent.node] = sets.New[types.NamespacedName]()
		}
		// One reboot ends every job on a node. That does not show that the node keeps failing.
		if recent.cause != v1.CauseNodeLost && recent.cause != v1.CausePodDisrupted {
			jobs[recent.node].Insert(recent.job)
		}
	}
	maps.DeleteFunc(f.counts, func(node string, _ int64) bool { return jobs[node] == nil })

	nodes := map[string]metrics.NodeFailures{}
	for node, failed := range jobs {
		nodes[node] = metrics.NodeFailures{FirstFailures: f.counts[node], FailedJobs: len(failed)}
	}
	return nodes
}
