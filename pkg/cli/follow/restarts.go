package follow

import (
	"context"
	"fmt"
	"time"

	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
	"github.com/ascendjob/ascendjob-apiserver/pkg/cli/attempts"
	"github.com/ascendjob/ascendjob-apiserver/pkg/cli/client"
	"github.com/ascendjob/ascendjob-apiserver/pkg/cli/jobstatus"
	"github.com/ascendjob/ascendjob-apiserver/pkg/cli/why"
	"github.com/ascendjob/ascendjob-apiserver/pkg/controller/lifecycle"
)

const evidenceTimeout = 10 * time.Second

// restarts says when and why a job's attempts end.
type restarts struct {
	client *client.Client
	logs   *logs
	// announced and settled are the numbers of the last attempts for which each step has been done.
	announced, settled int32
}

func newRestarts(c *client.Client, job *v1.AscendJob, logs *logs) *restarts {
	return &restarts{client: c, logs: logs, announced: job.Status.Attempt - 1, settled: job.Status.Attempt - 1}
}

func (r *restarts) observe(ctx context.Context, job *v1.AscendJob) {
	for _, record := range job.Status.Attempts {
		if record.Action == v1.ActionFailJob {
			continue
		}
		if record.Number > r.announced {
			r.announced = record.Number
			r.client.Noticef("%s", describeRestart(job, record))
		}
		// By the start of the next attempt, the cause is final, and the server has kept its log.
		isNextStarted := job.Status.AttemptStartTime != nil || job.Status.Attempt > record.Number+1
		if record.Number > r.settled && (isNextStarted || jobstatus.IsFinished(job)) {
			r.settled = record.Number
			if !r.logs.settle(record) {
				r.printKeptLog(ctx, job, record)
			}
		}
	}
}

func describeRestart(job *v1.AscendJob, record v1.Attempt) string {
	action := "restarts"
	switch {
	case record.Cause.Type == v1.CauseSuspended:
		return job.Name + " was suspended."
	case record.Cause.Type == v1.CauseEvicted:
		action = "waits for its quota again"
	case record.InPlace:
		action = "restarts in place"
	}
	return fmt.Sprintf("%s %s after attempt %d: %s", job.Name, action, record.Number, lifecycle.Describe(record.Cause))
}

// printKeptLog shows the crash of a pod that was not followed, or that was gone before its log had been read.
func (r *restarts) printKeptLog(ctx context.Context, job *v1.AscendJob, record v1.Attempt) {
	ctx, cancel := context.WithTimeout(ctx, evidenceTimeout)
	defer cancel()
	entry, err := attempts.Find(ctx, r.client, job, int(record.Number))
	if err != nil || entry == nil || entry.Log == nil {
		return
	}
	log, err := entry.ReadLog()
	if err != nil {
		return
	}
	r.client.Noticef("Last lines of %s in attempt %d, as the server has kept them:", entry.Pod, record.Number)
	for _, line := range why.LastLines(log, lastLines) {
		r.client.Noticef("  %s", line)
	}
}
