package controller

import (
	"context"
	"encoding/json"
	"errors"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/klog/v2"
	"k8s.io/utils/ptr"

	"github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/layout"
	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
	"github.com/ascendjob/ascendjob-apiserver/pkg/controller/gate"
	"github.com/ascendjob/ascendjob-apiserver/pkg/controller/lifecycle"
	"github.com/ascendjob/ascendjob-apiserver/pkg/controller/render"
	"github.com/ascendjob/ascendjob-apiserver/pkg/kube"
	"github.com/ascendjob/ascendjob-apiserver/pkg/kube/expectations"
	"github.com/ascendjob/ascendjob-apiserver/pkg/kube/informers"
)

// applier makes the writes of one decision.
type applier struct {
	*Controller
	// job has the decision's status.
	job      *v1.AscendJob
	gang     *layout.Gang
	observed observation
	state    *jobState
	log      klog.Logger
}

// apply makes the writes of a decision whose status is stored, and schedules the job's next sync.
func (c *Controller) apply(
	ctx context.Context, job *v1.AscendJob, observed observation, decision lifecycle.Decision, state *jobState,
) error {
	if decision.HasWrites() {
		if err := c.Guard.Verify(ctx); err != nil {
			return err
		}
	}
	log := klog.FromContext(ctx).WithValues("attempt", job.Status.Attempt)
	a := &applier{Controller: c, job: job, gang: layout.Current(job), observed: observed, state: state, log: log}
	a.createWithBackOff(ctx, decision.Writes)
	err := errors.Join(
		a.annotatePods(ctx, decision.AnnotatePods),
		a.deletePods(ctx, decision.DeletePods),
		a.updateProbe(ctx, decision.Probe),
		a.deleteService(ctx, decision.Writes),
		a.updatePodGroup(ctx, decision.Writes),
		a.updateWorkload(ctx),
		a.deleteJob(ctx, decision.Writes),
	)

	key := keyOf(job)
	if !decision.RequeueAt.IsZero() {
		c.queue.AddAfter(key, time.Until(decision.RequeueAt))
	}
	if !observed.volcano.Installed && job.Status.CompletionTime == nil && len(c.Schedulers.Grouped(a.gang)) > 0 {
		c.queue.AddAfter(key, informers.InstallPollInterval)
	}
	if state.hasPendingCreates() {
		c.queue.AddAfter(key, expectations.Timeout)
	}
	return err
}

// inParallel makes n requests, or as many as fit in one batch. If some are left, it has the job synced again.
func (a *applier) inParallel(n int, do func(i int) error) error {
	finished, err := a.requests.run(keyOf(a.job), n, batchTimeout, do)
	if !finished && err == nil {
		a.queue.Add(keyOf(a.job))
	}
	return err
}

// annotatePods patches each pod only in the version that the decision saw.
func (a *applier) annotatePods(ctx context.Context, changes []lifecycle.PodToAnnotate) error {
	var annotated atomic.Int32
	err := a.inParallel(len(changes), func(i int) error {
		err := annotatePod(ctx, a.Clients, changes[i].Pod, changes[i].Annotations)
		if err == nil {
			a.log.V(logPods).Info("Annotated pod", "pod", klog.KObj(changes[i].Pod))
			annotated.Add(1)
		}
		return kube.IgnoreStale(err)
	})
	if annotated.Load() > 0 {
		a.log.Info("Annotated pods for a hot switch", "count", annotated.Load())
	}
	return err
}

func annotatePod(ctx context.Context, clients kube.Clients, pod *corev1.Pod, annotations map[string]*string) error {
	metadata := map[string]any{"resourceVersion": pod.ResourceVersion, "annotations": annotations}
	patch, err := json.Marshal(map[string]any{"metadata": metadata})
	if err == nil {
		pods := clients.Kube.CoreV1().Pods(pod.Namespace)
		_, err = pods.Patch(ctx, pod.Name, types.MergePatchType, patch, metav1.PatchOptions{})
	}
	return err
}

func (a *applier) deletePods(ctx context.Context, deletions []lifecycle.PodToDelete) error {
	var deleted, forced atomic.Int32
	err := a.inParallel(len(deletions), func(i int) error {
		sent, err := a.deletePod(ctx, deletions[i])
		if sent {
			a.log.V(logPods).Info("Deleted pod", "pod", klog.KObj(deletions[i].Pod), "force", deletions[i].Force)
			deleted.Add(1)
			if deletions[i].Force {
				forced.Add(1)
			}
		}
		return err
	})
	if deleted.Load() > 0 {
		a.log.Info("Deleted pods", "count", deleted.Load(), "forced", forced.Load())
	}
	return err
}

func (a *applier) deletePod(ctx context.Context, deletion lifecycle.PodToDelete) (sent bool, err error) {
	client := a.Clients.Kube.CoreV1().Pods(a.job.Namespace)
	switch {
	case deletion.Force:
		return a.state.pods.Delete(ctx, client, deletion.Pod, ptr.To[int64](0))
	case deletion.IfUnchanged:
		return a.state.pods.DeleteIfUnchanged(ctx, client, deletion.Pod)
	}
	return a.state.pods.Delete(ctx, client, deletion.Pod, deletion.GraceSeconds)
}

func (a *applier) deleteService(ctx context.Context, writes lifecycle.Writes) error {
	if !writes.DeleteService {
		return nil
	}
	sent, err := a.state.service.Delete(ctx, a.Clients.Kube.CoreV1().Services(a.job.Namespace), a.observed.Service, nil)
	if sent {
		a.log.Info("Deleted Service")
	}
	return err
}

// updatePodGroup resizes or deletes the PodGroup. createWithBackOff creates it.
func (a *applier) updatePodGroup(ctx context.Context, writes lifecycle.Writes) error {
	switch writes.Reservation {
	case gate.Resize:
		err := a.volcano.ResizePodGroup(ctx, a.observed.volcano, writes.Members)
		if err == nil {
			a.log.Info("Resized PodGroup", "pods", writes.Members.Pods())
		}
		return kube.IgnoreStale(err)
	case gate.Delete:
		sent, err := a.volcano.DeletePodGroup(ctx, a.observed.volcano, &a.state.volcano)
		if sent {
			a.log.Info("Deleted PodGroup")
		}
		return err
	}
	return nil
}

func (a *applier) updateProbe(ctx context.Context, action lifecycle.ProbeAction) error {
	switch action {
	case lifecycle.ProbeCreate:
		a.log.V(logWaits).Info("Creating capacity probe", "probe", render.ProbeID(&a.job.Status))
		return a.volcano.CreateProbe(ctx, a.gang)
	case lifecycle.ProbeFill:
		err := a.volcano.FillProbe(ctx, a.gang, a.observed.volcano, &a.state.volcano, a.inParallel)
		if !kube.IsDenial(err) {
			return err
		}
		a.queue.Add(keyOf(a.job)) // The denial answers the probe's question.
	case lifecycle.ProbeDelete:
		a.log.V(logWaits).Info("Deleting capacity probe")
		return a.volcano.DeleteProbe(ctx, a.observed.volcano)
	}
	return nil
}

func (a *applier) deleteJob(ctx context.Context, writes lifecycle.Writes) error {
	if !writes.DeleteJob {
		return nil
	}
	err := a.Clients.Jobs.MindxdlV1().AscendJobs(a.job.Namespace).Delete(ctx, a.job.Name, metav1.DeleteOptions{
		// The version protects a job whose TTL has just been raised.
		Preconditions:     &metav1.Preconditions{UID: &a.job.UID, ResourceVersion: &a.job.ResourceVersion},
		PropagationPolicy: ptr.To(metav1.DeletePropagationBackground),
	})
	if err == nil {
		a.log.Info("Deleted job after ttlSecondsAfterFinished")
	}
	return kube.IgnoreStale(err)
}
