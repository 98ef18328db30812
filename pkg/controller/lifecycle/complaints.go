package lifecycle

import (
	"cmp"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	scheduling "volcano.sh/apis/pkg/apis/scheduling/v1beta1"
)

// The reasons of Ascend's Volcano plugin for a job that is invalid, and for one that finds too few NPUs free.
const (
	reasonJobValidateFailed = "JobValidateFailed"
	reasonJobEnqueueFailed  = "JobEnqueueFailed"
)

// RejectionPrefix starts status.waitingFor of a job that the plugin has found invalid.
const RejectionPrefix = "Volcano: " + reasonJobValidateFailed + ": "

// pluginReasons are the reasons of the plugin's conditions, from the least to the most telling.
var pluginReasons = []string{"NodePredicateFailed", reasonJobEnqueueFailed, "BatchOrderFailed", reasonJobValidateFailed}

// eventRefreshPeriod allows for the spam filter of Volcano's client, which lets one event through in five minutes.
const eventRefreshPeriod = 10 * time.Minute

// complaint is one of Volcano's reasons for not placing a PodGroup. The zero value is none.
type complaint struct {
	// reason is set if the complaint is one of the plugin's.
	reason  string
	message string
	time    time.Time
}

// isRoutine is true of a complaint that only repeats that the gang is not ready, or has no pods yet.
func (c complaint) isRoutine() bool {
	return c.message == "" || strings.Contains(c.message, "tasks in gang unschedulable") || strings.HasPrefix(c.message, "NotEnoughPod")
}

// rejectsJob is true if the job is invalid, so that neither time nor room will help.
func (c complaint) rejectsJob() bool { return c.reason == reasonJobValidateFailed && !c.isRoutine() }

// weight decides between the complaints of one scheduling round.
func (c complaint) weight() int {
	switch {
	case !c.isRoutine():
		return 2 + slices.Index(pluginReasons, c.reason)
	case c.reason == "":
		return 0
	}
	return -1
}

func (c complaint) String() string {
	if c.reason == "" || c.isRoutine() {
		return "Volcano: " + c.message
	}
	return "Volcano: " + c.reason + ": " + c.message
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

// latestCondition returns the most telling complaint of the last scheduling round.
func (v Volcano) latestCondition() complaint {
	if v.PodGroup == nil {
		return complaint{}
	}
	var all []complaint
	for _, condition := range latestRound(v.PodGroup) {
		found := complaint{message: cmp.Or(condition.Message, condition.Reason), time: condition.LastTransitionTime.Time}
		if slices.Contains(pluginReasons, condition.Reason) {
			found.reason = condition.Reason
		}
		all = append(all, found)
	}
	if len(all) == 0 {
		return complaint{}
	}
	return slices.MaxFunc(all, func(a, b complaint) int { return a.weight() - b.weight() })
}

func (v Volcano) latestEvent(routine bool) complaint {
	events := slices.DeleteFunc(slices.Clone(v.Events), func(e *corev1.Event) bool {
		return e.Reason != string(scheduling.PodGroupUnschedulableType) || routine != complaint{message: e.Message}.isRoutine()
	})
	if len(events) == 0 {
		return complaint{}
	}
	latest := slices.MaxFunc(events, func(a, b *corev1.Event) int {
		return cmp.Or(a.LastTimestamp.Compare(b.LastTimestamp.Time), cmp.Compare(a.Name, b.Name))
	})
	return complaint{message: latest.Message, time: latest.LastTimestamp.Time}
}

// admissionComplaint says why the PodGroup is Pending. Stock Volcano says that a cluster or queue is
// too full only in an event, beside routine complaints that are refreshed more often.
func (v Volcano) admissionComplaint() complaint {
	event, condition := v.latestEvent(false), v.latestCondition()
	switch {
	case event.message == "" || condition.time.Sub(event.time) > eventRefreshPeriod:
	case condition.reason == reasonJobEnqueueFailed && strings.Contains(event.message, "overused"):
		return complaint{message: event.message + "; " + condition.message} // The plugin has the figures for the same fact.
	case condition.isRoutine() || !condition.time.After(event.time):
		return event
	}
	return cmp.Or(condition, v.latestEvent(true))
}

// hasComplainedSince reports whether Volcano has looked at the PodGroup since a time, and found no room.
func (v Volcano) hasComplainedSince(since time.Time) bool {
	return v.latestCondition().time.After(since) || v.latestEvent(false).time.After(since) || v.latestEvent(true).time.After(since)
}

// awaitsVictims is true while Volcano has found a place for a PodGroup, and waits for other pods to leave it.
func awaitsVictims(group *scheduling.PodGroup) bool {
	return slices.ContainsFunc(latestRound(group), func(c scheduling.PodGroupCondition) bool {
		// Volcano 1.9 also counts the pods that it tried to place for a gang of which others fit nowhere.
		return strings.Contains(c.Message, " Pipelined") && !strings.Contains(c.Message, " Pending, ")
	})
}
