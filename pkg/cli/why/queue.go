package why

import (
	"fmt"
	"maps"
	"slices"

	"k8s.io/utils/ptr"
	scheduling "volcano.sh/apis/pkg/apis/scheduling/v1beta1"

	"github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/layout"
	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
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
		Advice: "Waiting will not help. Correct the NPU counts, sp-block or schedule policy that the plugin names, " +
			"and create the job again.",
	}
}

// overQueueCapability applies to a job that is too large for its queue. Volcano reports that only before it admits a
// job: not when the job is resized later, and not when Ascend's plugin forces the admission.
func overQueueCapability(s *snapshot) *diagnosis {
	gang := layout.Current(s.job)
	if s.queue == nil || !s.waitsForScheduler() || gang.Validate() != nil {
		return nil
	}
	minResources := ptr.Deref(render.New(gang, layout.DefaultSchedulers()).PodGroup().Spec.MinResources, nil)
	partlyScheduled := slices.ContainsFunc(s.pods, hasNode)
	var full *diagnosis
	for _, name := range slices.Sorted(maps.Keys(s.queue.Spec.Capability)) {
		limit := s.queue.Spec.Capability[name]
		needed := minResources[name]
		used := s.queue.Status.Allocated[name]
		const format = "it needs %s %s; the queue's capability is %s, of which %s is in use"
		details := append(s.waitingFor(), fmt.Sprintf(format, &needed, name, &limit, &used))
		if needed.Cmp(limit) > 0 {
			return &diagnosis{
				Cause:   CauseQuota,
				Summary: fmt.Sprintf("is larger than the capability of the queue %q", s.queue.Name),
				Details: details,
				Advice:  "Waiting will not help. Make the job smaller, or " + raiseCapability(s.queue.Name),
			}
		}
		used.Add(needed)
		if !partlyScheduled && !needed.IsZero() && used.Cmp(limit) > 0 {
			full = queueFull(s.queue.Name, details)
		}
	}
	return full
}

func queueFull(queue string, details []string) *diagnosis {
	return &diagnosis{
		Cause:   CauseQuota,
		Summary: fmt.Sprintf("does not fit in what is left of the queue %q", queue),
		Details: details,
		Advice:  "Wait for other jobs, or " + raiseCapability(queue),
	}
}

func raiseCapability(queue string) string {
	return fmt.Sprintf("raise the capability that `kubectl get queue %s -o yaml` shows.", queue)
}

func queued(s *snapshot) *diagnosis {
	if !s.waitsForAdmission() {
		return nil
	}
	queue := layout.Current(s.job).Queue()
	details := []string{s.createdCondition().Message}
	if s.job.Status.WaitingReason == v1.WaitingQueueQuota {
		return queueFull(queue, details)
	}
	if s.queueIsNotOpen() {
		return &diagnosis{
			Cause:   CauseQueue,
			Summary: "has no open queue",
			Details: details,
			Advice:  "Create or open the queue, or name another in spec.runPolicy.schedulingPolicy.queue.",
		}
	}
	if found := npuShortage(s, details); found != nil {
		return found
	}
	return &diagnosis{
		Cause:   CauseQueue,
		Summary: fmt.Sprintf("waits in the queue %q", queue),
		Details: details,
		Advice:  "Wait for the jobs ahead of it. If there are none, `kubectl acjob doctor` says whether Volcano runs.",
	}
}

func (s *snapshot) queueIsNotOpen() bool {
	if reason := s.job.Status.WaitingReason; reason != "" {
		return reason == v1.WaitingQueueNotOpen
	}
	if s.queue == nil {
		return s.queueMissing
	}
	// A queue has no state until Volcano's controller has seen it.
	return s.queue.Status.State != "" && s.queue.Status.State != scheduling.QueueStateOpen
}
