package lifecycle

import (
	"cmp"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	scheduling "volcano.sh/apis/pkg/apis/scheduling/v1beta1"

	"github.com/ascendjob/ascendjob-apiserver/pkg/ascend"
	"github.com/ascendjob/ascendjob-apiserver/pkg/controller/render"
)

const awaitingAdmission = "waiting for Volcano to admit the job"

// Volcano is what Volcano has to say of a job.
type Volcano struct {
	// Installed is whether the cluster serves PodGroups.
	Installed bool
	PodGroup  *scheduling.PodGroup
	// Probe is the PodGroup with which an elastic job asks for room.
	Probe *scheduling.PodGroup
	// Queue is the queue that the PodGroup names. It is nil if there is no such queue.
	Queue *scheduling.Queue
	// Events are those of the PodGroup.
	Events []*corev1.Event
	// RetriesLeft is the Ascend plugin's count under "fault-retry-times". It is nil if it has none.
	RetriesLeft *int
	// Reschedule is the plugin's latest reason for deleting the job's pods, or nil.
	Reschedule *ascend.Reschedule
	// ProbeError is why the cluster has denied one of the probe's pods, if it has.
	ProbeError string
}

// admit reports whether Volcano lets the job have pods. The gate holds back replacements too, but
// nothing else: a job that waits here is still judged by the pods that it has.
func (p *pass) admit() (obstacle Obstacle, admitted bool) {
	group := p.Volcano.PodGroup
	p.PodGroupMembers = p.podGroupMembers()
	switch {
	case p.defect != nil:
		return Obstacle{Reason: ReasonPodFailed, Message: "the job is invalid: " + p.defect.Error()}, false
	case group != nil && p.outdated(group):
		p.DeletePodGroup = true
		return Obstacle{Reason: ReasonPodGroupNotInitialized, Message: awaitingAdmission}, false
	case p.awaitsFreshPlacement():
		return Obstacle{Reason: ReasonPodGroupNotInitialized, Message: awaitingFreshPlacement}, false
	case len(p.Schedulers.Grouped(p.Gang)) == 0:
		return Obstacle{}, true
	case !p.Volcano.Installed:
		const message = "Volcano is not installed: the cluster does not serve podgroups.scheduling.volcano.sh"
		return Obstacle{Reason: ReasonPodGroupFailed, Message: message}, false
	case group == nil:
		p.CreatePodGroup = true
		return cmp.Or(p.refused(ReasonPodGroupFailed), Obstacle{Reason: ReasonPodGroupNotInitialized, Message: awaitingAdmission}), false
	case p.missized(group):
		p.ResizePodGroup = true
		return Obstacle{Reason: ReasonPodGroupNotInitialized, Message: awaitingAdmission}, false
	case group.Status.Phase == "":
		return Obstacle{Reason: ReasonPodGroupNotInitialized, Message: p.Volcano.whyPending()}, false
	case group.Status.Phase == scheduling.PodGroupPending:
		return Obstacle{Reason: ReasonPodGroupPending, Message: p.Volcano.whyPending()}, false
	}
	return Obstacle{}, true
}

func isAdmitted(group *scheduling.PodGroup) bool {
	return group.Status.Phase != "" && group.Status.Phase != scheduling.PodGroupPending
}

// outdated is true of a PodGroup whose job was edited while it waited. Volcano must judge it anew.
// Only an edit leads to the comparison, because webhooks and neighbours change PodGroups too.
func (p *pass) outdated(group *scheduling.PodGroup) bool {
	if seen := p.Status.ObservedGeneration; p.Status.StartTime != nil || seen == 0 || seen == p.job.Generation {
		return false
	}
	want := render.New(p.Gang, p.Schedulers).PodGroup()
	return !equality.Semantic.DeepEqual(want.Spec, group.Spec) ||
		!equality.Semantic.DeepEqual(want.Labels, group.Labels) || !equality.Semantic.DeepEqual(want.Annotations, group.Annotations)
}

// queueIsShut says why the PodGroup's queue admits nothing, if that is so.
func (v Volcano) queueIsShut() string {
	queue := v.PodGroup.Spec.Queue
	if v.Queue == nil {
		return fmt.Sprintf("the queue %q does not exist", queue)
	}
	if state := v.Queue.Status.State; state != "" && state != scheduling.QueueStateOpen {
		return fmt.Sprintf("the queue %q is %s", queue, state)
	}
	return ""
}

func (v Volcano) whyPending() string {
	if shut := v.queueIsShut(); shut != "" {
		return shut
	}
	if complaint := v.admissionComplaint(); complaint.message != "" {
		return complaint.String()
	}
	return awaitingAdmission
}
