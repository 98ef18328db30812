package follow

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
	"github.com/ascendjob/ascendjob-apiserver/pkg/cli/client"
	"github.com/ascendjob/ascendjob-apiserver/pkg/cli/jobstatus"
	"github.com/ascendjob/ascendjob-apiserver/pkg/cli/output"
	"github.com/ascendjob/ascendjob-apiserver/pkg/cli/why"
)

// A diagnosis can read all nodes and pods of the cluster. So the time between two of them doubles, for as long as the
// job has the same reason to wait. A wait that is shorter than the first delay is not explained at all.
const (
	firstExplainDelay = time.Second
	maxExplainDelay   = 5 * time.Minute
)

// explainer prints the answer of `why` while a job waits, whenever that answer changes.
type explainer struct {
	latest  atomic.Pointer[v1.AscendJob]
	changed chan struct{}
	stop    func()
}

func startExplaining(ctx context.Context, c *client.Client) *explainer {
	ctx, cancel := context.WithCancel(ctx)
	var running sync.WaitGroup
	e := &explainer{changed: make(chan struct{}, 1), stop: func() {
		cancel()
		running.Wait()
	}}
	running.Go(func() { e.run(ctx, c) })
	return e
}

func (e *explainer) observe(job *v1.AscendJob) {
	if old := e.latest.Swap(job); old == nil || stageOf(old) != stageOf(job) {
		select {
		case e.changed <- struct{}{}:
		default:
		}
	}
}

func stageOf(job *v1.AscendJob) string {
	summary := jobstatus.Summarize(job)
	return fmt.Sprint(summary.State, job.Status.WaitingReason, summary.IsRunning(), summary.Hung)
}

func (e *explainer) run(ctx context.Context, c *client.Client) {
	var shown string
	for delay := maxExplainDelay; ; {
		select {
		case <-ctx.Done():
			return
		case <-e.changed:
			delay = firstExplainDelay
			continue
		case <-time.After(delay):
			delay = min(2*delay, maxExplainDelay)
		}
		job := e.latest.Load()
		if jobstatus.Summarize(job).IsRunning() {
			if shown != "" {
				c.Noticef("%s is running.", job.Name)
			}
			shown = ""
			continue
		}
		if isAboutToChange(job) {
			continue
		}
		answer := why.ExplainWait(ctx, c, job)
		isCurrent := ctx.Err() == nil && stageOf(e.latest.Load()) == stageOf(job)
		if text := describeWait(answer); isCurrent && text != "" && text != shown {
			shown = text
			_, _ = fmt.Fprint(c.ErrOut, text) // If this write fails, there is nowhere left to report that.
		}
	}
}

// isAboutToChange reports whether a job waits only for the controller, so that the user has nothing to do. The job has
// just been resumed, or a pod has crashed, which is announced as a restart or ends the job.
func isAboutToChange(job *v1.AscendJob) bool {
	if jobstatus.State(job) == v1.JobSuspended {
		return job.Status.ObservedGeneration < job.Generation
	}
	return jobstatus.State(job) != v1.JobRestarting && job.Status.WaitingReason == v1.WaitingPodFailed
}

// describeWait leaves out the job's history, which the user has just watched.
func describeWait(answer why.Explanation) string {
	// A pod's failure is announced as a restart, or ends the job.
	if answer.Cause == why.CauseNone || answer.Cause == why.CausePodFailed {
		return ""
	}
	var page output.Page
	page.Linef("%s %s.", answer.Job, answer.Summary)
	for _, detail := range answer.Details {
		page.Linef("  %s", detail)
	}
	// For these causes, the advice is to wait.
	if answer.Cause != why.CauseStarting && answer.Cause != why.CauseRestarting && answer.Advice != "" {
		page.Linef("  %s", answer.Advice)
	}
	return page.String()
}
