package volcano

import (
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	scheduling "volcano.sh/apis/pkg/apis/scheduling/v1beta1"

	"github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/layout"
	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
	"github.com/ascendjob/ascendjob-apiserver/pkg/ascend"
	"github.com/ascendjob/ascendjob-apiserver/pkg/controller/gate"
)

// Scheduler returns what Volcano reports about the job, without Volcano's types.
func (s State) Scheduler() gate.Scheduler {
	scheduler := gate.Scheduler{ProbeError: s.ProbeError, RetriesLeft: s.RetriesLeft, Reschedule: s.Reschedule}
	if s.PodGroup != nil {
		scheduler.Group = describeGroup(s.PodGroup, s.Events)
		scheduler.Group.Blocked = !s.queueNotOpen().IsZero() ||
			scheduler.Group.Unschedulable.Reason == v1.WaitingRejected
	}
	if s.Probe != nil {
		scheduler.Probe = describeGroup(s.Probe, nil)
	}
	return scheduler
}

func describeGroup(group *scheduling.PodGroup, events []*corev1.Event) *gate.Group {
	condition := latestCondition(group)
	specificEvent, routineEvent := latestEvents(events)
	times := []time.Time{condition.time, specificEvent.time, routineEvent.time}
	hasRoundID := func(c scheduling.PodGroupCondition) bool { return c.TransitionID != "" }
	worker := layout.Role{Type: v1.ReplicaTypeWorker}
	return &gate.Group{
		Phase:             phaseOf(group),
		Workers:           int(group.Spec.MinTaskMember[worker.Label()]),
		ProbeID:           group.Annotations[ascend.AnnotationProbe],
		Unschedulable:     condition.asWait(),
		LastUnschedulable: slices.MaxFunc(times, time.Time.Compare),
		Examined:          slices.ContainsFunc(group.Status.Conditions, hasRoundID),
		AwaitsVictims:     awaitsVictims(group),
	}
}

func phaseOf(group *scheduling.PodGroup) gate.Phase {
	switch group.Status.Phase {
	case "":
		return gate.Unseen
	case scheduling.PodGroupPending:
		return gate.Pending
	case scheduling.PodGroupRunning:
		return gate.Running
	}
	return gate.Admitted
}

// awaitsVictims reports whether Volcano has chosen nodes for a PodGroup, and waits for other pods to leave them.
func awaitsVictims(group *scheduling.PodGroup) bool {
	return slices.ContainsFunc(latestRound(group), func(c scheduling.PodGroupCondition) bool {
		// Volcano 1.9 also says Pipelined of some pods of a gang whose other pods fit nowhere.
		return strings.Contains(c.Message, " Pipelined") && !strings.Contains(c.Message, " Pending, ")
	})
}
