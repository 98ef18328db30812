package lifecycle

import (
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/layout"
	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
	"github.com/ascendjob/ascendjob-apiserver/pkg/controller/gate"
)

// SinceBackup is what the cluster shows of a job that comes from a stale backup.
type SinceBackup struct {
	Pods      []*corev1.Pod
	Gate      gate.Gate
	Scheduler gate.Scheduler
	// Grouped is whether the pods name a PodGroup.
	Grouped bool
	// HasWorkload is whether the job waits for Kueue's quota, or holds it.
	HasWorkload bool
	// Edited is set unless it is certain that the job's spec has not changed since the backup.
	Edited bool
	// RunUnfinished is for a cluster that is lost, where no job can have ended since.
	RunUnfinished bool
	Now           time.Time
}

// Restore corrects a job from a stale backup, so that no pod is deleted for what the backup lacks. It returns each
// change, and what the controller will then do to the job's pods, as the start of a sentence about the job.
func Restore(job *v1.AscendJob, since SinceBackup) (notes []string) {
	before := job.Status
	if since.Edited && !isFinished(&before) && since.jobIsActive() {
		notes = append(keepResumed(job, since), keepSize(job, since)...)
	}
	job.Status = takeOver(since.observe(job))
	if job.Status.Attempt != attemptNumber(&before) {
		notes = append(notes, fmt.Sprintf("Has restarted since, and goes on in attempt %d", job.Status.Attempt))
	}

	suspended := layout.WantsSuspension(job) && newSnapshot(since.observe(job)).pods.present == 0
	switch {
	case since.jobIsActive() || isFinished(&job.Status) || suspended:
	case since.RunUnfinished:
		notes = append(notes, "Will run")
	default:
		job.Status = endUnseen(since.observe(job))
		notes = append(notes, "Has ended or been deleted since, and is marked "+string(job.Status.State))
	}

	if since.Edited && AnyActive(since.Pods) {
		notes = append(notes, removeTimeLimits(job)...)
	}
	if since.Edited && !isFinished(&job.Status) {
		notes = append(notes, "May have been edited since, so apply its manifest again")
	}
	return append(notes, describePlan(since.observe(job))...)
}

func (s SinceBackup) observe(job *v1.AscendJob) Observed {
	schedulers := layout.DefaultSchedulers()
	schedulers.Gang = s.Gate.HasReservation()
	return Observed{
		Gang: layout.Current(job), Schedulers: schedulers, Pods: s.Pods, Service: &corev1.Service{},
		Gate: s.Gate, Scheduler: s.Scheduler, Now: s.Now, ActiveSince: s.Now,
	}
}

// jobIsActive looks first at the PodGroup and the Workload, which end with the job. Some pods may run longer.
func (s SinceBackup) jobIsActive() bool {
	return s.Gate.HasReservation() || s.HasWorkload || !s.Grouped && AnyActive(s.Pods)
}

// keepResumed removes the suspension of an edited job that is active.
func keepResumed(job *v1.AscendJob, since SinceBackup) (notes []string) {
	if layout.WantsSuspension(job) {
		job.Spec.RunPolicy.Suspend = ptr.To(false)
		notes = []string{"Has been resumed since, and stays so"}
	}
	job.Status.SuspensionPending = false
	if job.Status.State == v1.JobSuspended {
		status := newStatusBuilder(job, since.Now)
		resume(status)
		job.Status = status.AscendJobStatus
	}
	return notes
}

// keepSize makes the spec of an edited job ask for the Workers that the job has.
func keepSize(job *v1.AscendJob, since SinceBackup) (notes []string) {
	snap := newSnapshot(since.observe(job))
	status := newStatusBuilder(job, since.Now)
	worker := layout.Of(job).Worker()
	if snap.invalid != nil || worker == nil {
		return nil
	}
	workers := snap.Gang.Workers()
	if seen := observedWorkers(snap, status); len(snap.Pods) == 0 && seen > 0 || hasUnknownGang(snap, status) {
		workers = seen
	}
	if workers == worker.Replicas {
		return nil
	}
	job.Status.Workers = ptr.To(int32(workers))
	role := job.Spec.ReplicaSpecs[worker.Key]
	role.Replicas = ptr.To(int32(workers))
	job.Spec.ReplicaSpecs[worker.Key] = role
	if elastic := job.Spec.Elastic; elastic != nil {
		elastic.MinWorkers = min(elastic.MinWorkers, int32(workers))
	}
	return []string{fmt.Sprintf("Keeps the %d Workers that it has, in place of %d", workers, worker.Replicas)}
}

// removeTimeLimits removes the settings that would end pods though nothing has failed. They may have been relaxed
// since the backup.
func removeTimeLimits(job *v1.AscendJob) (notes []string) {
	run := &job.Spec.RunPolicy
	if limit := ptr.Deref(run.ActiveDeadlineSeconds, 0); limit != 0 {
		run.ActiveDeadlineSeconds = nil
		notes = append(notes, fmt.Sprintf("Loses its activeDeadlineSeconds of %d", limit))
	}
	if !isFinished(&job.Status) {
		return notes
	}
	if ttl := run.TTLSecondsAfterFinished; ttl != nil {
		run.TTLSecondsAfterFinished = nil
		notes = append(notes, fmt.Sprintf("Loses its ttlSecondsAfterFinished of %d", *ttl))
	}
	if policy := run.CleanPodPolicy; policy == v1.CleanPodPolicyRunning || policy == v1.CleanPodPolicyAll {
		run.CleanPodPolicy = v1.CleanPodPolicyNone
		notes = append(notes, fmt.Sprintf("Gets the cleanPodPolicy None, in place of %s", policy))
	}
	return notes
}

// endUnseen returns the status of a job that ended after the backup.
func endUnseen(observed Observed) v1.AscendJobStatus {
	snap := newSnapshot(observed)
	status := newStatusBuilder(snap.job, observed.Now)
	if !succeedIfDone(snap, status, newClock(observed)) {
		status.setFailed("the job ended or was deleted after the backup that it was restored from, " +
			"and how is not known")
	}
	status.ReplicaStatuses = replicaStatuses(snap, status)
	return status.AscendJobStatus
}

// describePlan describes the controller's first decision, if that changes more than the status.
func describePlan(observed Observed) (notes []string) {
	before := &observed.Gang.Job.Status
	decision := Decide(observed)
	state := StateCondition(decision.Status.Conditions)
	if state.Type != before.State && state.Type != v1.JobRunning && state.Type != v1.JobCreated {
		notes = append(notes, fmt.Sprintf("Will be %s (%s)", state.Type, state.Message))
	}
	if count := len(decision.DeletePods); count > 0 {
		notes = append(notes, fmt.Sprintf("Will lose %d of its %d pods", count, len(observed.Pods)))
	}
	if count := len(decision.CreatePods); count > 0 && len(observed.Pods) > 0 {
		notes = append(notes, fmt.Sprintf("Will get the pods that it lacks (%d)", count))
	}
	if decision.Reservation == gate.Delete {
		notes = append(notes, "Will lose its PodGroup")
	}
	if decision.DeleteJob {
		notes = append(notes, "Will be deleted, because its ttlSecondsAfterFinished has passed")
	}
	return notes
}
