package why

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"
	scheduling "volcano.sh/apis/pkg/apis/scheduling/v1beta1"

	"github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/layout"
	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
	"github.com/ascendjob/ascendjob-apiserver/pkg/ascend"
	"github.com/ascendjob/ascendjob-apiserver/pkg/cli/queue"
	"github.com/ascendjob/ascendjob-apiserver/pkg/controller/render"
)

// rejected applies to a job that Ascend's Volcano plugin has found invalid.
func rejected(s *snapshot) *diagnosis {
	if !s.waitsForScheduler() || s.job.Status.WaitingReason != v1.WaitingRejected {
		return nil
	}
	return &diagnosis{
		Cause:   CauseInvalid,
		Summary: "is rejected as invalid by Ascend's Volcano plugin",
		Details: s.waitingFor(),
		Advice: waitingIsFutile + "Correct the NPU counts, sp-block or schedule policy that the plugin names, " +
			"and create the job again.",
	}
}

// overQueueCapability applies to a job that is too large for its queue. Volcano reports that only before it admits a
// job: not when the job is resized later, and not when Ascend's plugin forces the admission.
func overQueueCapability(s *snapshot) *diagnosis {
	gang := layout.Current(s.job)
	name := gang.Queue()
	raise := fmt.Sprintf("raise the capability that `kubectl get queue %s -o yaml` shows.", name)
	full := &diagnosis{
		Cause:   CauseQuota,
		Summary: fmt.Sprintf("does not fit in what is left of the queue %q", name),
		Advice:  raise,
	}
	pods := queue.PodsByQueue(s.cluster)[name]
	var found []*diagnosis
	if s.queue != nil && gang.Validate() == nil {
		minResources := ptr.Deref(render.New(gang, layout.DefaultSchedulers()).PodGroup().Spec.MinResources, nil)
		for _, use := range queue.UseOf(s.cluster, s.queue, pods) {
			if use.Capability == nil {
				continue
			}
			b := budget{use.Resource, minResources[use.Resource], use.Used, *use.Capability}
			details := []string{b.describe("the queue's capability")}
			if b.isTooSmall() {
				return s.tooLarge(CauseQuota, fmt.Sprintf("is larger than the capability of the queue %q", name),
					details, "make the job smaller, or "+raise)
			}
			if b.isSpent() && !slices.ContainsFunc(s.pods, hasNode) {
				spent := *full
				spent.Details = details
				s.adviseOnBudget(&spent, b, pods)
				found = append(found, &spent)
			}
		}
	}
	if len(found) == 0 && s.waitsForAdmission() && s.job.Status.WaitingReason == v1.WaitingQueueQuota {
		s.adviseOnHolders(full, s.holdersOf(pods, ""), nil)
		return full
	}
	return mostSerious(found...)
}

// queueNotOpen also applies to an admitted job, because Volcano gives no nodes to the pods of a closed queue.
func queueNotOpen(s *snapshot) *diagnosis {
	isInGroup := func(pod *corev1.Pod) bool {
		return isUnscheduled(pod) && pod.Annotations[ascend.AnnotationPodGroup] != ""
	}
	found := &diagnosis{
		Cause:    CauseQueue,
		Summary:  "has no open queue",
		Advice:   "Create or open the queue, or name another in spec.runPolicy.schedulingPolicy.queue.",
		isFutile: true,
	}
	// A queue has no state until Volcano's controller has seen it.
	isClosed := s.queue != nil && s.queue.Status.State != "" && s.queue.Status.State != scheduling.QueueStateOpen
	switch reason := s.job.Status.WaitingReason; {
	case s.waitsForAdmission() && reason != "":
		if reason == v1.WaitingQueueNotOpen {
			return found
		}
	case (isClosed || s.queueMissing) && (s.waitsForAdmission() || slices.ContainsFunc(s.pods, isInGroup)):
		return found
	}
	return nil
}
