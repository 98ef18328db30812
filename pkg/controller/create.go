package controller

import (
	"context"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/klog/v2"

	"github.com/ascendjob/ascendjob-apiserver/pkg/ascend"
	"github.com/ascendjob/ascendjob-apiserver/pkg/controller/gate"
	"github.com/ascendjob/ascendjob-apiserver/pkg/controller/lifecycle"
	"github.com/ascendjob/ascendjob-apiserver/pkg/controller/render"
	"github.com/ascendjob/ascendjob-apiserver/pkg/kube"
)

// createWithBackOff creates what a decision asks for, unless the job is in back-off. A failed create does not fail the
// sync: the next sync shows the error in the job's status, and the create is retried with exponential back-off.
func (a *applier) createWithBackOff(ctx context.Context, writes lifecycle.Writes) {
	key := keyOf(a.job)
	state := a.state
	now := time.Now()
	if writes.ReleasesQuota {
		state.quota.noteReleased(now)
	} else if a.job.Status.ReadyPods >= int32(a.gang.Quorum()) {
		state.quota.noteRunning()
	}
	if !writes.Creates() {
		if state.quota.remaining(now) == 0 {
			state.createError.clear()
		}
		return
	}

	reason := conditionReasonOnError(writes)
	state.churn.resetIfOver(&a.job.Status, now)
	churnWait := state.churn.remaining(now)
	if churnWait > 0 && state.createError.show(state.churn.asWait(reason)) {
		a.queue.Add(key)
	}
	previous, errorWait := state.createError.get()
	if wait := max(errorWait, state.quota.remaining(now), churnWait); wait > 0 {
		a.queue.AddAfter(key, wait)
		return
	}

	created, err := a.createNext(ctx, writes)
	const serviceAndPodGroup = 2
	state.churn.noteCreated(created, a.gang.Pods()+serviceAndPodGroup, time.Now())
	if err != nil {
		failure := lifecycle.NewCreateError(reason, err.Error())
		failure.Permanent = kube.IsDenial(err)
		if failure.Reason != previous.Reason {
			a.log.Info("Create failed, and will be retried with back-off", "reason", reason, "err", err)
		}
		state.createError.record(failure)
		state.quota.noteError(failure)
	} else {
		state.createError.clear()
	}
	a.queue.Add(key)
}

func conditionReasonOnError(writes lifecycle.Writes) string {
	switch {
	case writes.Reservation == gate.Create:
		return ascend.ReasonPodGroupFailed
	case writes.CreateService:
		return ascend.ReasonServiceFailed
	}
	return ascend.ReasonPodFailed
}

// createNext creates the first kind of object that the job lacks, and returns how many objects it has created.
func (a *applier) createNext(ctx context.Context, writes lifecycle.Writes) (int, error) {
	switch {
	case writes.Reservation == gate.Create:
		if err := a.volcano.CreatePodGroup(ctx, writes.Members, &a.state.volcano); err != nil {
			return 0, err
		}
		a.log.Info("Created PodGroup", "pods", writes.Members.Pods())
		return 1, nil
	case writes.CreateService:
		service := render.New(a.gang, a.Schedulers).Service(a.job.Status.LeaderIP)
		if err := a.state.service.Create(ctx, a.Clients.Kube.CoreV1().Services(a.job.Namespace), service); err != nil {
			return 0, err
		}
		a.log.Info("Created Service")
		return 1, nil
	}
	return a.createPods(ctx, writes)
}

func (a *applier) createPods(ctx context.Context, writes lifecycle.Writes) (int, error) {
	wanted := writes.CreatePods
	client := a.Clients.Kube.CoreV1().Pods(a.job.Namespace)
	renderer := render.New(a.gang, a.Schedulers)
	options := render.PodOptions{
		Version:        a.job.Status.Attempt,
		GangGeneration: a.job.Status.GangGeneration,
		LeaderIP:       a.job.Status.LeaderIP,
		ClusterDIP:     a.clusterDIP(),
		Agent:          a.Agent(),
	}
	var created atomic.Int32
	err := a.inParallel(len(wanted), func(i int) error {
		if a.jobIsDeleted() {
			return nil
		}
		options := options
		if wanted[i].Source == "" { // A backup is asked for only once, so it could not be replaced if it found no node.
			options.AvoidedNodes = a.job.Status.AvoidedNodes
		}
		options.Assignment = writes.Assignments[wanted[i].Replica.Role.Type]
		pod := renderer.Pod(wanted[i].Replica, options)
		if wanted[i].Source != "" {
			render.MarkAsBackup(pod, wanted[i].BackupName, wanted[i].Source)
		}
		if err := a.state.pods.Create(ctx, client, pod); err != nil {
			return err
		}
		a.log.V(logPods).Info("Created pod", "pod", klog.KObj(pod))
		created.Add(1)
		return nil
	})
	if created.Load() > 0 {
		a.log.Info("Created pods", "count", created.Load(), "remaining", len(wanted)-int(created.Load()))
	}
	return int(created.Load()), err
}

// jobIsDeleted reports whether the job has been deleted since the sync began.
func (a *applier) jobIsDeleted() bool {
	job := a.Caches.Jobs.Get(a.job.Namespace, a.job.Name)
	return job == nil || job.UID != a.job.UID || job.DeletionTimestamp != nil
}

func (c *Controller) clusterDIP() string {
	for _, service := range c.Caches.ClusterD.List() {
		if ip := service.Spec.ClusterIP; ip != corev1.ClusterIPNone {
			return ip
		}
	}
	return ""
}
