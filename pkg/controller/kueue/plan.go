package kueue

import (
	"errors"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"

	"github.com/ascendjob/ascendjob-apiserver/apis/kueueapi"
	"github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/layout"
	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
	"github.com/ascendjob/ascendjob-apiserver/pkg/controller/gate"
)

// Action is a write to a job's Workload.
type Action string

// The zero Action leaves the Workload as it is.
const (
	Create Action = "Create"
	// Delete frees no quota yet, because the Workload has a finalizer.
	Delete          Action = "Delete"
	RemoveFinalizer Action = "RemoveFinalizer"
	SetPriority     Action = "SetPriority"
	SetPodsReady    Action = "SetPodsReady"
	// Release gives the quota of an evicted Workload back, and puts it in its queue again.
	Release Action = "Release"
	Finish  Action = "Finish"
	// Deactivate asks Kueue to evict the Workload, and not to admit it again.
	Deactivate Action = "Deactivate"
)

// Step is the next write to a job's Workload.
type Step struct {
	Action Action
	// Priority is for Create and SetPriority.
	Priority kueueapi.Priority
	// Status is the whole next status, for SetPodsReady, Release, Finish and Deactivate.
	Status kueueapi.WorkloadStatus
}

// Job is a job whose status is stored, and all the pods that it controls.
type Job struct {
	Gang       *layout.Gang
	Schedulers layout.Schedulers
	Pods       []*corev1.Pod
}

// Plan returns the one write that takes the Workload towards the job's state. Each write causes another sync, so a
// crash between two writes loses nothing.
func (s State) Plan(job Job, now time.Time) Step {
	workload := s.Workload
	status := &job.Gang.Job.Status
	isDeleted := job.Gang.Job.DeletionTimestamp != nil
	isFinished := status.State == v1.JobSucceeded || status.State == v1.JobFailed
	isSuspended := status.State == v1.JobSuspended
	switch {
	case s.Unavailable != nil:
		return Step{}
	case workload == nil && (isDeleted || isFinished || isSuspended):
		return Step{}
	case workload == nil:
		return s.planCreate(job)
	case workload.DeletionTimestamp != nil:
		return planForDeleted(workload, job.Pods)
	case isDeleted && holdResources(job.Pods):
		return Step{}
	case isDeleted:
		return Step{Action: Delete} // The garbage collector waits for the job's finalizers.
	case isFinished:
		return planFinish(workload, job, now)
	case hasGang(job) && s.eviction() == nil:
	case hasGang(job):
		return Step{} // The decision has been put off, and the pods still run.
	case isSuspended, trueCondition(workload, kueueapi.Finished) != nil, isOutdated(workload, job.Gang, job.Schedulers):
		return Step{Action: Delete}
	case s.eviction() == nil:
		// A job that can never use its admission must not keep the quota from others.
		if _, err := assign(workload, job.Gang, s.Catalog); errors.As(err, new(conflictError)) {
			return planDeactivation(workload, err, now)
		}
	}

	if trueCondition(workload, kueueapi.Evicted) != nil && holdsQuota(workload) {
		if holdResources(job.Pods) {
			return Step{}
		}
		return Step{Action: Release, Status: released(workload, now)}
	}
	if next, changed := withPodsReady(workload, podsAreReady(job.Gang), now); changed && s.eviction() == nil {
		return Step{Action: SetPodsReady, Status: next}
	}
	return s.planPriority(job.Gang)
}

func (s State) planCreate(job Job) Step {
	if !job.Schedulers.UsesKueue(job.Gang) || hasGang(job) || job.Gang.Validate() != nil {
		return Step{}
	}
	priority, err := priorityOf(job.Gang, s.Catalog)
	if err != nil {
		return Step{} // Admit reports it.
	}
	return Step{Action: Create, Priority: priority}
}

func planDeactivation(workload *kueueapi.Workload, cause error, now time.Time) Step {
	if trueCondition(workload, kueueapi.DeactivationTarget) != nil {
		return Step{}
	}
	next := statusOf(workload, now)
	next.set(kueueapi.DeactivationTarget, true, "Conflict", "a conflict: "+cause.Error())
	return Step{Action: Deactivate, Status: next.WorkloadStatus}
}

// planForDeleted needs no job. The garbage collector deletes the Workload of a job that is gone.
func planForDeleted(workload *kueueapi.Workload, pods []*corev1.Pod) Step {
	if workload.DeletionTimestamp == nil || !hasFinalizer(workload) || holdResources(pods) {
		return Step{}
	}
	return Step{Action: RemoveFinalizer}
}

func planFinish(workload *kueueapi.Workload, job Job, now time.Time) Step {
	switch {
	case holdResources(job.Pods):
	case trueCondition(workload, kueueapi.Finished) == nil:
		return Step{Action: Finish, Status: finished(workload, job.Gang.Job.Status.State, now)}
	case hasFinalizer(workload):
		return Step{Action: RemoveFinalizer}
	}
	return Step{}
}

// planPriority follows a change of the class. Kueue follows a change of a class's value itself.
func (s State) planPriority(gang *layout.Gang) Step {
	current := s.Workload.Spec.Class
	wanted, err := priorityOf(gang, s.Catalog)
	if err != nil || equality.Semantic.DeepEqual(wanted.Class, current) {
		return Step{}
	}
	// While a Workload holds quota, Kueue allows only a change from one of its own classes to another.
	if holdsQuota(s.Workload) && (!isKueueClass(current) || !isKueueClass(wanted.Class)) {
		return Step{}
	}
	return Step{Action: SetPriority, Priority: wanted}
}

func isKueueClass(class *kueueapi.PriorityClassRef) bool {
	return class != nil && class.Kind == kindWorkloadPriorityClass
}

func hasFinalizer(workload *kueueapi.Workload) bool {
	return slices.Contains(workload.Finalizers, kueueapi.Finalizer)
}

func holdsQuota(workload *kueueapi.Workload) bool {
	return trueCondition(workload, kueueapi.QuotaReserved) != nil
}

// holdResources is also true of a pod that is terminating, or that has no node yet.
func holdResources(pods []*corev1.Pod) bool {
	return slices.ContainsFunc(pods, func(pod *corev1.Pod) bool {
		return pod.Status.Phase != corev1.PodSucceeded && pod.Status.Phase != corev1.PodFailed
	})
}

func hasGang(job Job) bool { return gate.HasPods(&job.Gang.Job.Status, job.Pods) }

// podsAreReady counts a pod that has succeeded, as Kueue does for a Job.
func podsAreReady(gang *layout.Gang) bool {
	status := &gang.Job.Status
	ready := int(status.ReadyPods)
	for _, counts := range status.ReplicaStatuses {
		ready += int(counts.Succeeded)
	}
	return ready >= max(gang.Quorum(), 1)
}
