package lifecycle

import (
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
	"github.com/ascendjob/ascendjob-apiserver/pkg/ascend"
	"github.com/ascendjob/ascendjob-apiserver/pkg/controller/gate"
)

// The reasons of the conditions other than Created. The two for Restarting differ in case, as Ascend Operator's do.
const (
	reasonRunning                = "JobRunning"
	reasonRestartingByController = "jobRestarting"
	reasonRestartingByVolcano    = "JobRestarting"
	reasonSuspended              = "JobSuspended"
	reasonSucceeded              = "JobSucceeded"
	reasonFailed                 = "JobFailed"
)

const (
	createdMessage   = "the job is created"
	runningMessage   = "the job is running"
	suspendedMessage = "the job is suspended"
)

// Event is a Kubernetes event to record on the job.
type Event struct {
	Type, Reason, Message string
}

// InitialStatus is the status of a job that has just been stored.
func InitialStatus(now metav1.Time) v1.AscendJobStatus {
	return v1.AscendJobStatus{
		State:           v1.JobCreated,
		ReplicaStatuses: map[v1.ReplicaType]v1.ReplicaStatus{},
		NPUSeconds:      &v1.NPUSeconds{},
		UsageInterval:   firstInterval(now.Time),
		Conditions: []v1.JobCondition{{
			Type: v1.JobCreated, Status: corev1.ConditionTrue, Reason: ascend.ReasonCreated, Message: createdMessage,
			LastUpdateTime: now, LastTransitionTime: now,
		}},
	}
}

// States lists the states that a job can be in.
var States = []v1.JobConditionType{
	v1.JobCreated, v1.JobRunning, v1.JobRestarting, v1.JobSuspended, v1.JobSucceeded, v1.JobFailed,
}

// exclusiveStates each remove the conditions of the others.
var exclusiveStates = []v1.JobConditionType{v1.JobRunning, v1.JobRestarting, v1.JobSuspended}

// StateCondition returns the condition that gives a job its state: the last one that is true and names a state.
// Other writers of the status may add conditions that are false, or that have types of their own.
func StateCondition(conditions []v1.JobCondition) v1.JobCondition {
	for _, condition := range slices.Backward(conditions) {
		if condition.Status == corev1.ConditionTrue && slices.Contains(States, condition.Type) {
			return condition
		}
	}
	return v1.JobCondition{Type: v1.JobCreated}
}

func isFinished(status *v1.AscendJobStatus) bool {
	return status.State == v1.JobSucceeded || status.State == v1.JobFailed
}

// statusBuilder is a job's next status, and the events that go with it.
type statusBuilder struct {
	v1.AscendJobStatus
	attempts   attemptTracker
	events     []Event
	hasNewHang bool
	// now is the time of the decision in whole seconds, as it will be stored.
	now *metav1.Time
}

func newStatusBuilder(job *v1.AscendJob, now time.Time) *statusBuilder {
	b := &statusBuilder{AscendJobStatus: *job.Status.DeepCopy(), now: wholeSeconds(now)}
	b.attempts = attemptTracker{status: &b.AscendJobStatus, now: b.now}
	return b
}

func (b *statusBuilder) decision(writes Writes, clock *clock) Decision {
	return Decision{
		Status:    b.AscendJobStatus,
		Events:    b.events,
		Writes:    writes,
		Restart:   b.attempts.restartCause,
		NewCause:  b.attempts.hasNewCause,
		NewHang:   b.hasNewHang,
		RequeueAt: clock.requeueAt,
	}
}

func (b *statusBuilder) isFinished() bool { return isFinished(&b.AscendJobStatus) }

// condition returns nil if the status has no condition of the type.
func (b *statusBuilder) condition(kind v1.JobConditionType) *v1.JobCondition {
	if i := slices.IndexFunc(b.Conditions, func(c v1.JobCondition) bool { return c.Type == kind }); i >= 0 {
		return &b.Conditions[i]
	}
	return nil
}

// updateCondition changes a condition in place, and reports whether that was a change.
func (b *statusBuilder) updateCondition(c *v1.JobCondition, to corev1.ConditionStatus, reason, message string) bool {
	message = printable(message)
	if c.Status == to && c.Reason == reason && c.Message == message {
		return false
	}
	if c.Status != to {
		c.LastTransitionTime = *b.now
	}
	c.Status = to
	c.Reason = reason
	c.Message = message
	c.LastUpdateTime = *b.now
	return true
}

func (b *statusBuilder) setRunning() { b.setState(v1.JobRunning, reasonRunning, runningMessage) }

func (b *statusBuilder) setRestarting(message string) {
	b.setState(v1.JobRestarting, reasonRestartingByController, message)
}

func (b *statusBuilder) setFailed(message string) { b.setState(v1.JobFailed, reasonFailed, message) }

// setState puts the condition of a state last, and records an event if that is a change. It is not for Created.
func (b *statusBuilder) setState(state v1.JobConditionType, reason, message string) {
	next := ptr.Deref(b.condition(state), v1.JobCondition{Type: state})
	b.Conditions = slices.DeleteFunc(b.Conditions, func(c v1.JobCondition) bool {
		return c.Type == state || slices.Contains(exclusiveStates, state) && slices.Contains(exclusiveStates, c.Type)
	})
	changed := b.updateCondition(&next, corev1.ConditionTrue, reason, message)
	b.Conditions = append(b.Conditions, next)
	b.State = state

	if b.isFinished() {
		b.CompletionTime = b.now
		if running := b.condition(v1.JobRunning); running != nil {
			b.updateCondition(running, corev1.ConditionFalse, running.Reason, running.Message)
		}
	}
	if changed && (state == v1.JobFailed || state == v1.JobRestarting) {
		b.warnf(reason, "%s", message)
	} else if changed {
		b.eventf(reason, "%s", message)
	}
}

// setBlockedReason says in the condition Created what keeps pods from being created, and reports whether that is a
// change. The condition stays first, so that a running job never reads as Created.
func (b *statusBuilder) setBlockedReason(blocked gate.Wait) bool {
	if blocked.IsZero() {
		blocked = gate.Wait{ConditionReason: ascend.ReasonCreated, Message: createdMessage}
	}
	if b.condition(v1.JobCreated) == nil {
		b.Conditions = slices.Insert(b.Conditions, 0, v1.JobCondition{Type: v1.JobCreated})
	}
	return b.updateCondition(b.condition(v1.JobCreated), corev1.ConditionTrue, blocked.ConditionReason, blocked.Message)
}

func (b *statusBuilder) setWait(wait gate.Wait) {
	b.WaitingReason = wait.Reason
	b.WaitingFor = printable(wait.Message)
}

func (b *statusBuilder) eventf(reason, format string, args ...any) {
	b.addEvent(corev1.EventTypeNormal, reason, fmt.Sprintf(format, args...))
}

func (b *statusBuilder) warnf(reason, format string, args ...any) {
	b.addEvent(corev1.EventTypeWarning, reason, fmt.Sprintf(format, args...))
}

func (b *statusBuilder) addEvent(kind, reason, message string) {
	b.events = append(b.events, Event{Type: kind, Reason: reason, Message: printable(message)})
}
