// Package lifecycle decides what happens next to a job. A decision depends only on stored objects
// and the time, so a restart of the controller changes no outcome. It does no I/O. It is not for
// use outside this module.
package lifecycle

import (
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/layout"
	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
	"github.com/ascendjob/ascendjob-apiserver/pkg/ranktable"
)

// Observed is a job and all that is known around it. Decide changes none of it.
type Observed struct {
	// Gang is the job as layout.Current reads it.
	Gang       *layout.Gang
	Schedulers layout.Schedulers
	// Pods and Service are those that the job controls.
	Pods    []*corev1.Pod
	Service *corev1.Service
	// Departed are the pods that have gone since the last decision, as last seen and marked as
	// deleted. One that had succeeded before its deletion is there in that state too. They only add
	// detail: a loss is noticed without them.
	Departed []*corev1.Pod
	// RecentlyDeleted are those that went earlier, within about RecordCorrectionPeriod.
	RecentlyDeleted []*corev1.Pod
	DeadChips       DeadChips
	// DevicesReport is whether a device plugin reports on any of the pods' nodes.
	DevicesReport bool
	Quotas        Quotas
	Volcano       Volcano
	// Scaling is set for a job that has a scaling rule.
	Scaling *Scaling
	// Table is nil until the job's table has been computed.
	Table *ranktable.Table
	// Refusal is the last create that the cluster refused, unless one has succeeded since.
	Refusal Obstacle
	Now     time.Time
	// ActiveSince is since when the controller has run without a break. A job is not charged for the time before.
	ActiveSince time.Time
}

// Obstacle is what keeps a job's pods from being made. The zero value is none.
type Obstacle struct {
	// Reason is one of the reasons of the condition Created.
	Reason, Message string
	// Lasting is set if the cluster has rejected the object itself, or has failed to take it many times.
	Lasting bool
}

// Decision is a job's next status and what to do about it. Nothing may be done until the status
// is stored: it holds what the next decision needs to know, and storing it proves that the job
// has not changed.
type Decision struct {
	Status v1.AscendJobStatus
	Events []Event
	// Restart is set if the decision restarts the job.
	Restart v1.CauseType
	// NewCause is set if the last of the attempts has a cause that it had not before.
	NewCause bool

	CreatePodGroup, CreateService bool
	CreatePods                    []PodToCreate
	AnnotatePods                  []PodToAnnotate
	DeletePods                    []PodToDelete
	DeletePodGroup, DeleteService bool
	ResizePodGroup, DeleteJob     bool
	Probe                         ProbeStep
	// PodGroupMembers is the gang for which the PodGroup is created or resized.
	PodGroupMembers *layout.Gang
	// YieldsQuota is set if the pods are deleted because their gang could not be completed.
	YieldsQuota bool
	// BacksOff is set if the restart is subject to back-off, even if the delay has passed.
	BacksOff bool

	// Revisit, if set, is when to decide again though nothing else has changed.
	Revisit time.Time
}

// Acts reports whether there is anything to do beyond storing the status.
func (d Decision) Acts() bool {
	return d.CreatePodGroup || d.CreateService || d.DeletePodGroup || d.DeleteService || d.DeleteJob || d.ResizePodGroup ||
		d.Probe != ProbeNone || len(d.CreatePods)+len(d.AnnotatePods)+len(d.DeletePods) > 0
}

// PodToCreate is the pod for a seat, or the backup of the pod in it.
type PodToCreate struct {
	Replica layout.Replica
	// Source and BackupName are set for a backup.
	Source, BackupName string
}

// PodToAnnotate is a change to a pod's annotations. A nil value removes one.
type PodToAnnotate struct {
	Pod         *corev1.Pod
	Annotations map[string]*string
}

// PodToDelete is a pod to delete, with or without its grace period.
type PodToDelete struct {
	Pod   *corev1.Pod
	Force bool
}

// pass is a decision in the making.
type pass struct {
	Observed
	Decision
	job    *v1.AscendJob
	now    metav1.Time
	census census
	// defect is set for a job from elsewhere of which no pod can be made. Its census is empty.
	defect error
	// undecided is set while a failure awaits its verdict, and nothing may be made.
	undecided bool
}

func newPass(observed Observed) *pass {
	job := observed.Gang.Job
	p := &pass{Observed: observed, Decision: Decision{Status: *job.Status.DeepCopy()}, job: job, now: metav1.NewTime(observed.Now).Rfc3339Copy()}
	if p.defect = observed.Gang.Validate(); p.defect == nil {
		recorded := successesOf(&job.Status)
		p.Pods = failInterrupted(observed.Pods, observed.Gang, recorded)
		p.Departed = failInterrupted(observed.Departed, observed.Gang, recorded)
		p.census = takeCensus(observed.Gang, &job.Status, p.Pods, p.Departed)
	}
	return p
}

// Decide says what happens next to a job.
func Decide(observed Observed) Decision {
	p, job := newPass(observed), observed.Gang.Job
	if p.awaitsRestoredStatus() {
		return p.Decision
	}
	p.Status.Attempt = max(p.Status.Attempt, p.Status.Restarts) // Earlier releases kept only the second.
	wasFinished := p.finished()

	if job.DeletionTimestamp == nil { // Or else the garbage collector has the pods.
		if p.statusIsBehindPods() {
			p.catchUp()
			p.notef(corev1.EventTypeWarning, "StatusCorrected", "the job's pods are newer than its status, which now follows them")
		}
		p.startAgainAfterOutage()
		p.recordSuccesses()
		p.revise()
		p.judge()
		if p.finished() {
			p.cleanUp()
		} else if p.defect != nil {
			p.provide()
		} else if !p.undecided {
			p.steer()
		}
		p.drain()
		p.tendProbe()
		if p.finished() || !p.DeletePodGroup {
			p.Status.ObservedGeneration = job.Generation
		}
		if !wasFinished {
			p.countReplicas()
		}
	}
	p.summariseTable()
	p.Status.ReadyPods = p.census.ready
	return p.Decision
}

// judge moves the job between Running, Restarting and its end, by what has become of its pods.
func (p *pass) judge() {
	switch {
	case p.Status.StartTime == nil || p.defect != nil || p.finished() || p.Status.State == v1.JobSuspended:
	case p.succeed() || p.enforceDeadline():
	case p.job.Spec.FailurePolicy != nil:
		p.followFailurePolicy()
	default:
		p.followRestartPolicy()
	}
}

// steer takes a job that goes on towards what its spec asks for.
func (p *pass) steer() {
	suspended := p.followSuspension()
	p.followSize()
	if suspended {
		p.Status.Elastic = nil
		return
	}
	p.restartOnRequest()
	p.adaptSize()
	p.switchPods()
	p.provide()
}

func (p *pass) summariseTable() {
	if p.Table == nil {
		return
	}
	if p.Table.Reason == ranktable.ReasonNoNPUs {
		p.Status.RankTable = nil
		return
	}
	summary := v1.RankTableSummary{State: p.Table.Status.State, Ranks: p.Table.Status.Ranks, DeliveryError: printable(p.Table.Status.DeliveryError)}
	if was := p.Status.RankTable; p.Table.Completed() && (was == nil || was.State != summary.State) {
		p.notef(corev1.EventTypeNormal, "RankTableCompleted", "the rank table has %d ranks", summary.Ranks)
	}
	summary.SplitSuperPod = printable(p.Table.SplitSuperPod)
	if was := p.Status.RankTable; summary.SplitSuperPod != "" && (was == nil || was.SplitSuperPod == "") {
		p.notef(corev1.EventTypeWarning, "SuperPodSplit", "%s; %s", summary.SplitSuperPod, SplitSuperPodRemedy)
	}
	p.Status.RankTable = &summary
}

func (p *pass) revisit(at time.Time) {
	if p.Revisit.IsZero() || at.Before(p.Revisit) {
		p.Revisit = at
	}
}

// servedFor reports whether the controller has run for so long since a time.
func (p *pass) servedFor(period time.Duration, since *metav1.Time) bool {
	if p.ActiveSince.After(since.Time) {
		return p.due(p.ActiveSince.Add(period))
	}
	return p.due(since.Add(period))
}
