package volcano

import (
	"cmp"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	scheduling "volcano.sh/apis/pkg/apis/scheduling/v1beta1"

	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
	"github.com/ascendjob/ascendjob-apiserver/pkg/controller/gate"
)

// Volcano says why it does not place a PodGroup only in prose, in conditions and in events. This file turns that
// prose into typed reasons.

// The reasons of Ascend's Volcano plugin for a job that is invalid, and for one that finds too few free NPUs.
const (
	reasonJobValidateFailed = "JobValidateFailed"
	reasonJobEnqueueFailed  = "JobEnqueueFailed"
)

// pluginReasons are the reasons of the plugin's conditions, from the least to the most specific.
var pluginReasons = []string{"NodePredicateFailed", reasonJobEnqueueFailed, "BatchOrderFailed", reasonJobValidateFailed}

// eventRefreshPeriod allows for the spam filter of Volcano's client, which lets one event through in five minutes.
const eventRefreshPeriod = 10 * time.Minute

// report is one of Volcano's reasons for not placing a PodGroup. The zero value is none.
type report struct {
	// reason is set if the report comes from Ascend's plugin.
	reason  string
	message string
	time    time.Time
}

// isRoutine reports whether the message only repeats that the gang is not ready, or has no pods yet.
func (r report) isRoutine() bool {
	return r.message == "" ||
		strings.Contains(r.message, "tasks in gang unschedulable") ||
		strings.HasPrefix(r.message, "NotEnoughPod")
}

// priority decides between the reports of one scheduling round.
func (r report) priority() int {
	switch {
	case !r.isRoutine():
		return 2 + slices.Index(pluginReasons, r.reason)
	case r.reason == "":
		return 0
	}
	return -1
}

func (r report) asWait() gate.Wait {
	if r.message == "" {
		return gate.Wait{}
	}
	message := condense(r.message)
	wait := gate.Wait{Reason: v1.WaitingUnschedulable, Message: "Volcano: " + message}
	if r.reason != "" && !r.isRoutine() {
		wait.Message = "Volcano: " + r.reason + ": " + message
	}
	switch {
	case r.reason == reasonJobValidateFailed && !r.isRoutine():
		wait.Reason = v1.WaitingRejected
	case strings.Contains(r.message, "queue resource quota"):
		wait.Reason = v1.WaitingQueueQuota
	}
	return wait
}

// latestRound returns the conditions Unschedulable of the last scheduling round, unless the PodGroup has been
// scheduled since. Ascend's plugin keeps one such condition for each reason, in no order, and removes none.
func latestRound(group *scheduling.PodGroup) []scheduling.PodGroupCondition {
	var all []scheduling.PodGroupCondition
	var scheduled time.Time
	for _, condition := range group.Status.Conditions {
		switch at := condition.LastTransitionTime.Time; {
		case condition.Status != corev1.ConditionTrue:
		case condition.Type == scheduling.PodGroupScheduled && at.After(scheduled):
			scheduled = at
		case condition.Type == scheduling.PodGroupUnschedulableType:
			all = append(all, condition)
		}
	}
	if len(all) == 0 {
		return nil
	}
	newest := slices.MaxFunc(all, func(a, b scheduling.PodGroupCondition) int {
		return a.LastTransitionTime.Compare(b.LastTransitionTime.Time)
	})
	return slices.DeleteFunc(all, func(c scheduling.PodGroupCondition) bool {
		// The conditions of one round can fall on both sides of a full second. They share an ID.
		age := newest.LastTransitionTime.Sub(c.LastTransitionTime.Time)
		sameRound := age == 0 || age <= time.Second && c.TransitionID != "" && c.TransitionID == newest.TransitionID
		return !sameRound || c.LastTransitionTime.Time.Before(scheduled)
	})
}

// latestCondition returns the most specific report of the last scheduling round.
func latestCondition(group *scheduling.PodGroup) report {
	var all []report
	for _, condition := range latestRound(group) {
		found := report{message: cmp.Or(condition.Message, condition.Reason), time: condition.LastTransitionTime.Time}
		if slices.Contains(pluginReasons, condition.Reason) {
			found.reason = condition.Reason
		}
		all = append(all, found)
	}
	if len(all) == 0 {
		return report{}
	}
	return slices.MaxFunc(all, func(a, b report) int { return a.priority() - b.priority() })
}

// latestEvents returns the newest event Unschedulable that is specific, and the newest that is routine.
func latestEvents(events []*corev1.Event) (specific, routine report) {
	oldestFirst := slices.SortedStableFunc(slices.Values(events), func(a, b *corev1.Event) int {
		return cmp.Or(a.LastTimestamp.Compare(b.LastTimestamp.Time), cmp.Compare(a.Name, b.Name))
	})
	for _, event := range oldestFirst {
		switch found := (report{message: event.Message, time: event.LastTimestamp.Time}); {
		case event.Reason != string(scheduling.PodGroupUnschedulableType):
		case found.isRoutine():
			routine = found
		default:
			specific = found
		}
	}
	return specific, routine
}

// admissionReport says why a PodGroup is Pending. Stock Volcano says that a cluster or a queue is full only in an
// event. It refreshes its routine reports more often than that event.
func admissionReport(group *scheduling.PodGroup, events []*corev1.Event) report {
	condition := latestCondition(group)
	event, routineEvent := latestEvents(events)
	switch {
	case event.message == "" || condition.time.Sub(event.time) > eventRefreshPeriod:
	case condition.reason == reasonJobEnqueueFailed && strings.Contains(event.message, "overused"):
		// Both tell of the same shortage, and the plugin has the figures.
		return report{message: event.message + "; " + condition.message}
	case condition.isRoutine() || !condition.time.After(event.time):
		return event
	}
	return cmp.Or(condition, routineEvent)
}
