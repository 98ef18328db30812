// Package evidence keeps what a restart would destroy: the end of the log of the container that failed first, and where
// each rank ran. Package archive has the format. It is not for use outside this module.
//
// The work runs in the background, so it takes none of the controller's workers. Meanwhile the job is on hold: the
// controller neither deletes its pods nor starts its next attempt. The hold is short, and no error prolongs it.
package evidence

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	coreclient "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/klog/v2"

	"github.com/ascendjob/ascendjob-apiserver/pkg/controller/evidence/archive"
	"github.com/ascendjob/ascendjob-apiserver/pkg/controller/lifecycle"
	"github.com/ascendjob/ascendjob-apiserver/pkg/kube/events"
	"github.com/ascendjob/ascendjob-apiserver/pkg/kube/panics"
	"github.com/ascendjob/ascendjob-apiserver/pkg/metrics"
)

const (
	// maxHold is for one attempt, with all corrections of its cause. It leaves time for the sync that follows, so that
	// a restart is delayed by less than two seconds.
	maxHold = 1500 * time.Millisecond
	// These can outlast the hold. A log that is open stays readable while its pod is deleted.
	readTimeout  = 10 * time.Second
	writeTimeout = 40 * time.Second

	// These limit the concurrent requests of one namespace. A write that hangs in a webhook takes a seat in the
	// priority level that all namespaces share.
	maxReads  = 64
	maxWrites = 4
)

// The values of the label of metrics.EvidenceErrors.
const (
	stepRead  = "read"
	stepWrite = "write"
)

// Config is what a Collector works with.
type Config struct {
	// Enabled is false if the Collector only tells users that it is off.
	Enabled  bool
	Core     coreclient.CoreV1Interface
	Recorder events.Recorder
	// Resume has a job synced again, when its hold is over.
	Resume func(types.NamespacedName)
}

// Collector keeps the evidence of all jobs.
type Collector struct {
	Config
	maxHold       time.Duration
	space         *ledger
	reads, writes *namespaceLimit
}

// New returns a Collector. Its ConfigMapChanged must be told of every ConfigMap.
func New(config Config) *Collector {
	for _, step := range []string{stepRead, stepWrite} {
		metrics.EvidenceErrors.WithLabelValues(step) // So that the first error is an increase.
	}
	return &Collector{
		Config:  config,
		maxHold: maxHold,
		space:   newLedger(maxNamespaceBytes, maxClusterBytes),
		reads:   newNamespaceLimit(maxReads),
		writes:  newNamespaceLimit(maxWrites),
	}
}

// JobState is what a Collector remembers about a job. Only the job's worker may use it.
type JobState struct {
	// last is the task that was started last, or nil.
	last *task
	// reported is the last problem that got an event. A job may have only few events, so none is repeated.
	reported atomic.Value
}

// task is the work for one request.
type task struct {
	key recordKey
	// holdLeft is how much of the attempt's hold remains. It is set before released is closed.
	holdLeft       time.Duration
	released, done chan struct{}
}

// Holds reports whether the job must not be synced now.
func (s *JobState) Holds() bool {
	if s.last == nil {
		return false
	}
	select {
	case <-s.last.released:
		return false
	default:
		return true
	}
}

// Collect starts to keep the evidence that a stored decision calls for. It reports whether it has put the job on hold.
// Then only WithoutLoss of the decision may be applied. Collect must not be called while the job is on hold.
func (c *Collector) Collect(
	ctx context.Context, observed lifecycle.Observed, decision lifecycle.Decision, state *JobState,
) bool {
	previous := state.last
	var handled recordKey
	if previous != nil {
		handled = previous.key
	}
	request := plan(observed, decision, handled)
	if request == nil {
		return false
	}
	if !c.Enabled {
		if request.isNew {
			state.report(c.Recorder, request, corev1.EventTypeNormal, "the server runs with --keep-evidence=false")
		}
		return false
	}

	hold := c.maxHold
	if handled.isSameAttempt(request.key) {
		hold = previous.holdLeft
	}
	next := &task{key: request.key, released: make(chan struct{}), done: make(chan struct{})}
	state.last = next
	deadline := time.Now().Add(hold)
	release := sync.OnceFunc(func() {
		next.holdLeft = max(time.Until(deadline), 0)
		close(next.released)
		c.Resume(types.NamespacedName{Namespace: request.job.Namespace, Name: request.job.Name})
	})
	timer := time.AfterFunc(hold, release)
	ctx = context.WithoutCancel(ctx) // The sync ends first.
	go func() {
		defer close(next.done)
		defer timer.Stop()
		defer release()
		_ = panics.Contain(ctx, func() error { // Contain logs a panic.
			entry, readErr := c.readEntry(ctx, request)
			if request.record.InPlace {
				release() // The pods stay, so a crash of the server before the write would lose nothing.
			}
			if previous != nil {
				<-previous.done // A correction must be written after what it corrects.
			}
			c.keep(ctx, request, entry, readErr, state)
			return nil
		})
	}()
	return true
}

// WithoutLoss leaves out of a decision what would destroy evidence. The sync after the hold decides it again.
func WithoutLoss(decision lifecycle.Decision) lifecycle.Decision {
	decision.DeletePods = nil
	// One decision can correct the cause and pass the barrier of a restart in place.
	if decision.Directive != nil && decision.Directive.Start {
		decision.Directive = nil
	}
	return decision
}

// keep writes an entry, and reports what has gone wrong.
func (c *Collector) keep(ctx context.Context, request *request, entry archive.Entry, readErr error, state *JobState) {
	log := klog.FromContext(ctx).WithValues("attempt", entry.Attempt)
	written, writeErr := c.write(ctx, request, entry)
	switch {
	case writeErr != nil:
		metrics.EvidenceErrors.WithLabelValues(stepWrite).Inc()
		log.Info("Failed to keep evidence", "err", writeErr)
		state.report(c.Recorder, request, corev1.EventTypeWarning, describeError(writeErr))
	case readErr != nil && (written || request.isCorrection):
		metrics.EvidenceErrors.WithLabelValues(stepRead).Inc()
		log.Info("Failed to read a log for evidence", "pod", entry.Pod, "err", readErr)
		state.report(c.Recorder, request, corev1.EventTypeWarning, entry.LogProblem)
	case written:
		log.Info("Kept evidence", "pod", entry.Pod)
		state.reported.Store("")
	}
}

func (s *JobState) report(recorder events.Recorder, request *request, eventType, problem string) {
	if s.reported.Swap(problem) != problem {
		message := fmt.Sprintf("evidence of attempt %d is missing: %s", request.record.Number, problem)
		recorder.Event(request.job, eventType, archive.ReasonNotKept, message)
	}
}
