package lifecycle

import (
	"fmt"
	"slices"
	"strings"
	"unicode"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
)

// The reasons of the condition Created. ClusterD reads them.
const (
	ReasonCreated                = "JobCreated"
	ReasonPodGroupFailed         = "SyncPodGroupFailed"
	ReasonPodGroupNotInitialized = "PodGroupNotInitialized"
	ReasonPodGroupPending        = "PodGroupPending"
	ReasonServiceFailed          = "SyncServiceFailed"
	ReasonPodFailed              = "PodCreateFailed"
)

// The reasons of the other conditions. The two for Restarting differ as Ascend Operator's do.
const (
	reasonRunning             = "JobRunning"
	reasonRestartingByUs      = "jobRestarting"
	reasonRestartingByVolcano = "JobRestarting"
	reasonSuspended           = "JobSuspended"
	reasonSucceeded           = "JobSucceeded"
	reasonFailed              = "JobFailed"
)

const (
	createdMessage   = "the job is created"
	runningMessage   = "the job is running"
	suspendedMessage = "the job is suspended"
)

// maxMessageRunes bounds a message, which may quote a webhook or a container.
const maxMessageRunes = 1024

// Event is something about a job that a user would ask about.
type Event struct {
	Type, Reason, Message string
}

// InitialStatus is the status of a job that has just been stored.
func InitialStatus(now metav1.Time) v1.AscendJobStatus {
	return v1.AscendJobStatus{
		State:           v1.JobCreated,
		ReplicaStatuses: map[v1.ReplicaType]v1.ReplicaStatus{},
		Conditions: []v1.JobCondition{{
			Type: v1.JobCreated, Status: corev1.ConditionTrue, Reason: ReasonCreated, Message: createdMessage,
			LastUpdateTime: now, LastTransitionTime: now,
		}},
	}
}

// States lists the states that a job can be in.
var States = []v1.JobConditionType{v1.JobCreated, v1.JobRunning, v1.JobRestarting, v1.JobSuspended, v1.JobSucceeded, v1.JobFailed}

// StateCondition returns the condition that gives a job its state: the last that is true and names a
// state. Other writers of the status may add conditions that are false, or of their own types.
func StateCondition(conditions []v1.JobCondition) v1.JobCondition {
	for _, condition := range slices.Backward(conditions) {
		if condition.Status == corev1.ConditionTrue && slices.Contains(States, condition.Type) {
			return condition
		}
	}
	return v1.JobCondition{Type: v1.JobCreated}
}

func (p *pass) finished() bool { return isFinished(&p.Status) }

func isFinished(status *v1.AscendJobStatus) bool {
	return status.State == v1.JobSucceeded || status.State == v1.JobFailed
}

func (p *pass) condition(kind v1.JobConditionType) *v1.JobCondition {
	if i := slices.IndexFunc(p.Status.Conditions, func(c v1.JobCondition) bool { return c.Type == kind }); i >= 0 {
		return &p.Status.Conditions[i]
	}
	return nil
}

// update changes a condition where it stands, and reports whether that was a change.
func (p *pass) update(condition *v1.JobCondition, status corev1.ConditionStatus, reason, message string) bool {
	message = printable(message)
	if condition.Status == status && condition.Reason == reason && condition.Message == message {
		return false
	}
	if condition.Status != status {
		condition.LastTransitionTime = p.now
	}
	condition.Status, condition.Reason, condition.Message, condition.LastUpdateTime = status, reason, message, p.now
	return true
}

// passingStates each remove the others' conditions.
var passingStates = []v1.JobConditionType{v1.JobRunning, v1.JobRestarting, v1.JobSuspended}

// enter makes a state other than Created the job's present one.
func (p *pass) enter(state v1.JobConditionType, reason, message string) {
	next := v1.JobCondition{Type: state}
	if present := p.condition(state); present != nil {
		next = *present
	}
	p.Status.Conditions = slices.DeleteFunc(p.Status.Conditions, func(c v1.JobCondition) bool {
		return c.Type == state || slices.Contains(passingStates, state) && slices.Contains(passingStates, c.Type)
	})
	changed := p.update(&next, corev1.ConditionTrue, reason, message)
	p.Status.Conditions, p.Status.State = append(p.Status.Conditions, next), state

	if running := p.condition(v1.JobRunning); p.finished() && running != nil {
		p.update(running, corev1.ConditionFalse, running.Reason, running.Message)
	}
	if p.finished() {
		p.Status.CompletionTime = &p.now
	}
	if changed && (state == v1.JobFailed || state == v1.JobRestarting) {
		p.notef(corev1.EventTypeWarning, reason, "%s", message)
	} else if changed {
		p.notef(corev1.EventTypeNormal, reason, "%s", message)
	}
}

// setObstacle says in the condition Created what keeps pods from being made, and reports whether
// that is news. The condition stays first, so that a running job never reads as Created.
func (p *pass) setObstacle(obstacle Obstacle) bool {
	if obstacle == (Obstacle{}) {
		obstacle = Obstacle{Reason: ReasonCreated, Message: createdMessage}
	}
	if p.condition(v1.JobCreated) == nil {
		p.Status.Conditions = slices.Insert(p.Status.Conditions, 0, v1.JobCondition{Type: v1.JobCreated})
	}
	return p.update(p.condition(v1.JobCreated), corev1.ConditionTrue, obstacle.Reason, obstacle.Message)
}

func (p *pass) notef(kind, reason, format string, args ...any) {
	p.Events = append(p.Events, Event{Type: kind, Reason: reason, Message: printable(fmt.Sprintf(format, args...))})
}

// printable makes others' text safe for one line of a terminal.
func printable(text string) string {
	runes := []rune(strings.TrimSpace(text))
	if len(runes) > maxMessageRunes {
		runes = append(runes[:maxMessageRunes-1], '…')
	}
	for i, r := range runes {
		if !unicode.IsPrint(r) {
			runes[i] = ' '
		}
	}
	return string(runes)
}
