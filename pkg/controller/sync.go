package controller

import (
	"context"
	"errors"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/klog/v2"

	"github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/layout"
	"github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/stored"
	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
	"github.com/ascendjob/ascendjob-apiserver/pkg/controller/evidence"
	"github.com/ascendjob/ascendjob-apiserver/pkg/controller/lifecycle"
	"github.com/ascendjob/ascendjob-apiserver/pkg/kube"
	"github.com/ascendjob/ascendjob-apiserver/pkg/kube/names"
	"github.com/ascendjob/ascendjob-apiserver/pkg/kube/panics"
)

// syncAndReportPanic is sync, except that a panic is reported on the job. The queue retries the job with back-off.
func (c *Controller) syncAndReportPanic(ctx context.Context, key jobKey) error {
	ctx = klog.NewContext(ctx, klog.FromContext(ctx).WithValues("job", klog.KRef(key.Namespace, key.Name)))
	err := panics.Contain(ctx, func() error { return errors.Join(c.releaseAbandonedQuota(ctx, key), c.sync(ctx, key)) })
	if !errors.Is(err, panics.ErrPanic) {
		return err
	}
	job := c.getJob(key)
	if job == nil {
		return err
	}
	message := err.Error() + "; the job is retried with back-off, and the server's log has the details"
	return errors.Join(err, c.reportStall(ctx, job, "InternalError", message))
}

// sync observes one job, decides, stores the status, and applies the decision's writes.
func (c *Controller) sync(ctx context.Context, key jobKey) error {
	job := c.getJob(key)
	if job == nil {
		c.states.delete(key)
		c.supervisors.ForgetJob(key)
		return nil
	}
	state := c.states.ensure(job)
	if stored.IsPlaceholder(job) {
		return nil // Without the job's spec, nothing can be decided about its pods.
	}
	if state.evidence.Holds() {
		return nil // The collector queues the job again.
	}

	observed, err := c.observe(ctx, job, state)
	if err != nil {
		return err
	}
	state.throttle.setPods(len(observed.Pods))
	decision := lifecycle.Decide(observed.Observed)
	if deservesPriority(decision.Writes, state) {
		c.queue.Prioritize(key)
	}
	if err := c.checkpointBefore(ctx, observed.Observed, decision, state); err != nil {
		return errors.Join(err, c.reportStall(ctx, job, "CheckpointFailed", err.Error()))
	}
	if attempts := decision.Status.Attempts; decision.NewCause {
		c.addNodeFaults(ctx, &attempts[len(attempts)-1].Cause)
	}

	updated, err := c.storeDecision(ctx, job, decision)
	if err != nil {
		return kube.IgnoreStale(err)
	}
	if c.evidence.Collect(ctx, observed.Observed, decision, &state.evidence) {
		decision = evidence.WithoutLoss(decision)
	}
	if decision.Directive != nil {
		c.supervisors.Publish(updated, layout.Current(updated).Pods(), *decision.Directive)
	}
	c.checkpointAfter(&job.Status, updated)
	observeMetrics(observed.Gang, decision)
	if kept := state.deletedPods.markRead(len(observed.DeletedPods), observed.Now); kept > 0 {
		c.queue.AddAfter(key, kept)
	}
	if updated.Status.CompletionTime != nil && job.Status.CompletionTime == nil {
		// The next sync cleans up, after a checkpoint of the job's end.
		state.checkpointed = false
		c.queue.Add(key)
		return nil
	}
	return c.apply(ctx, updated, observed, decision, state)
}

// storeDecision writes the decision's status if it has changed. It then logs the decision and records its events.
func (c *Controller) storeDecision(
	ctx context.Context, job *v1.AscendJob, decision lifecycle.Decision,
) (*v1.AscendJob, error) {
	if equality.Semantic.DeepEqual(job.Status, decision.Status) {
		return job, nil
	}
	updated, err := c.Statuses.UpdateStatus(ctx, job, &decision.Status)
	if apierrors.ReasonForError(err) == names.ReasonStoreFull {
		message := "the job's status is out of date, because " + err.Error()
		c.Recorder.Event(job, corev1.EventTypeWarning, names.ReasonStoreFull, message)
	}
	if err != nil {
		return nil, err
	}
	c.jobs.Mutation(updated)
	logDecision(klog.FromContext(ctx), &job.Status, decision)
	for _, event := range decision.Events {
		c.Recorder.Event(updated, event.Type, event.Reason, event.Message)
	}
	return updated, nil
}

// reportStall says in a job's status, and in an event, which fault of the server holds the job up.
func (c *Controller) reportStall(ctx context.Context, job *v1.AscendJob, reason, message string) error {
	now := time.Now()
	c.states.ensure(job).lastStall = now
	_, err := c.storeDecision(ctx, job, lifecycle.Stalled(job, reason, message, now))
	return kube.IgnoreStale(err)
}
