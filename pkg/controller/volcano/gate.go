// Package volcano is the gate for the Volcano scheduler. State reads a job's PodGroup without I/O, and Client observes
// and writes it. It is not for use outside this module.
package volcano

import (
	"cmp"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	scheduling "volcano.sh/apis/pkg/apis/scheduling/v1beta1"

	"github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/layout"
	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
	"github.com/ascendjob/ascendjob-apiserver/pkg/ascend"
	"github.com/ascendjob/ascendjob-apiserver/pkg/controller/gate"
	"github.com/ascendjob/ascendjob-apiserver/pkg/controller/render"
)

// State is what the cluster holds of Volcano's objects for one job.
type State struct {
	// Installed is whether the cluster serves PodGroups.
	Installed bool
	PodGroup  *scheduling.PodGroup
	// Queue is the queue that the PodGroup names. It is nil if there is no such queue.
	Queue *scheduling.Queue
	// Events are those of the PodGroup.
	Events []*corev1.Event

	// The remaining fields are explained in gate.Scheduler.
	Probe       *scheduling.PodGroup
	ProbeError  string
	RetriesLeft *int
	Reschedule  *ascend.Reschedule
}

var _ gate.Gate = State{}

var (
	awaitingAdmission = gate.Wait{
		Reason:          v1.WaitingAdmission,
		Message:         "waiting for Volcano to admit the job",
		ConditionReason: ascend.ReasonPodGroupNotInitialized,
	}
	notInstalled = gate.Wait{
		Reason:          v1.WaitingCreateFailed,
		Message:         "Volcano is not installed: the cluster does not serve podgroups.scheduling.volcano.sh",
		ConditionReason: ascend.ReasonPodGroupFailed,
	}
)

// StateOf returns the state of a job of which only the PodGroup is known, which can be nil. It assumes an open queue.
func StateOf(group *scheduling.PodGroup) State {
	return State{Installed: true, PodGroup: group, Queue: &scheduling.Queue{}}
}

// HasReservation reports whether the job has a PodGroup.
func (s State) HasReservation() bool { return s.PodGroup != nil }

// Quota asks nothing of the job, because Volcano evicts pods itself.
func (State) Quota() gate.Quota { return gate.Quota{} }

// Admit admits a job once its PodGroup has left the phase Pending. A job of another scheduler is admitted at once.
func (s State) Admit(request gate.Request) gate.Result {
	switch group := s.PodGroup; {
	case group != nil && isOutdated(group, request):
		return gate.Result{Wait: awaitingAdmission, Action: gate.Delete}
	case len(request.Schedulers.Grouped(request.Members)) == 0:
		return gate.Result{}
	case !s.Installed:
		return gate.Result{Wait: notInstalled}
	case group == nil:
		return gate.Result{Wait: cmp.Or(request.CreateError, awaitingAdmission), Action: gate.Create}
	case hasWrongSize(group, request):
		return gate.Result{Wait: awaitingAdmission, Action: gate.Resize}
	case group.Status.Phase == "":
		return gate.Result{Wait: s.whyPending(ascend.ReasonPodGroupNotInitialized)}
	case group.Status.Phase == scheduling.PodGroupPending:
		return gate.Result{Wait: s.whyPending(ascend.ReasonPodGroupPending)}
	}
	return gate.Result{}
}

// isOutdated reports whether an edit of a waiting job has changed its PodGroup, which Volcano must then admit again.
// The PodGroup is compared only after an edit, because webhooks and ClusterD change PodGroups too.
func isOutdated(group *scheduling.PodGroup, request gate.Request) bool {
	if !request.Edited {
		return false
	}
	want := render.New(request.Members, request.Schedulers).PodGroup()
	return !equality.Semantic.DeepEqual(want.Spec, group.Spec) ||
		!equality.Semantic.DeepEqual(want.Labels, group.Labels) ||
		!equality.Semantic.DeepEqual(want.Annotations, group.Annotations)
}

// hasWrongSize reports whether a PodGroup has yet to follow a change in the number of its pods.
func hasWrongSize(group *scheduling.PodGroup, request gate.Request) bool {
	if !request.MayBeResized {
		return false
	}
	members := request.Members
	grouped := request.Schedulers.Grouped(members)
	if len(group.Spec.MinTaskMember) == 0 { // This release of Volcano is older than the field.
		return len(grouped) == len(members.Roles) && int(group.Spec.MinMember) != members.Quorum()
	}
	return slices.ContainsFunc(grouped, func(role *layout.Role) bool {
		count, ok := group.Spec.MinTaskMember[role.Label()]
		return ok && int(count) != role.Replicas
	})
}

func (s State) whyPending(conditionReason string) gate.Wait {
	wait := cmp.Or(s.queueNotOpen(), admissionReport(s.PodGroup, s.Events).asWait(), awaitingAdmission)
	wait.ConditionReason = conditionReason
	return wait
}

// queueNotOpen returns the zero value if the PodGroup's queue is open.
func (s State) queueNotOpen() gate.Wait {
	name := s.PodGroup.Spec.Queue
	if s.Queue == nil {
		return gate.Wait{Reason: v1.WaitingQueueNotOpen, Message: fmt.Sprintf("the queue %q does not exist", name)}
	}
	if state := s.Queue.Status.State; state != "" && state != scheduling.QueueStateOpen {
		return gate.Wait{Reason: v1.WaitingQueueNotOpen, Message: fmt.Sprintf("the queue %q is %s", name, state)}
	}
	return gate.Wait{}
}
