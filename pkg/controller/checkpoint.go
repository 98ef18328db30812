package controller

import (
	"bytes"
	"context"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
	"github.com/ascendjob/ascendjob-apiserver/pkg/controller/lifecycle"
)

// Guard protects pods from a store that is older than they are. After a checkpoint of a job's version, the server
// refuses to serve a store without that version.
type Guard interface {
	// Verify fails if the store has been replaced, as by a restore.
	Verify(context.Context) error
	Checkpoint(ctx context.Context, resourceVersion string) error
	CheckpointEdit(context.Context, metav1.Object) error
	// CheckpointSoon returns at once, and retries until it succeeds.
	CheckpointSoon(resourceVersion string)
}

// checkpointBefore makes the checkpoints without which a decision must not be stored or applied.
func (c *Controller) checkpointBefore(
	ctx context.Context, observed lifecycle.Observed, decision lifecycle.Decision, state *jobState,
) error {
	job := observed.Gang.Job
	// A store with the earlier spec would undo what the edit leads to. The API has usually made this checkpoint.
	if job.Generation > 1 && decision.Status.ObservedGeneration != job.Status.ObservedGeneration {
		if err := c.Guard.CheckpointEdit(ctx, job); err != nil {
			return err
		}
	}

	// With a store that lacks the job, the garbage collector would delete the job's objects. With a store that lacks
	// the job's end, the job would run again.
	hasDependents := len(observed.Pods) > 0 || observed.Service != nil || observed.Gate.HasReservation()
	if state.checkpointed || !decision.HasWrites() || hasDependents && job.Status.CompletionTime == nil {
		return nil
	}
	err := c.Guard.Checkpoint(ctx, job.ResourceVersion)
	state.checkpointed = err == nil
	return err
}

// checkpointAfter makes a store stale that lacks a restart, a pod's success or the job's end. The job need not wait
// for this: if the checkpoint comes too late, the pods correct the status.
func (c *Controller) checkpointAfter(before *v1.AscendJobStatus, job *v1.AscendJob) {
	after := &job.Status
	if after.Attempt != before.Attempt || after.GangGeneration != before.GangGeneration ||
		!bytes.Equal(after.SucceededPods, before.SucceededPods) || !after.CompletionTime.Equal(before.CompletionTime) {
		c.Guard.CheckpointSoon(job.ResourceVersion)
	}
}
