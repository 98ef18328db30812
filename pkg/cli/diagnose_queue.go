package cli

import (
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/layout"
	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
	"github.com/ascendjob/ascendjob-apiserver/pkg/controller/render"
)

// rejected knows a job that Ascend's Volcano plugin has found invalid.
func (e *evidence) rejected() *diagnosis {
	words := e.job.Status.WaitingFor
	if !e.awaitsRoom() || e.job.Status.WaitingReason != v1.WaitingRejected {
		return nil
	}
	return &diagnosis{
		Cause: CauseInvalid, Summary: "is rejected as invalid by Ascend's Volcano plugin", Details: []string{words},
		Advice: "Waiting will not help. Correct the NPU counts, sp-block or schedule policy that the plugin names, and create the job again.",
	}
}

// overQueueCapability knows a job that is too large for its queue. Volcano says so only before it
// admits a job. It does not when the job is resized later, or when Ascend's plugin forces the admission.
func (e *evidence) overQueueCapability() *diagnosis {
	gang := layout.Current(e.job)
	if e.queue == nil || !e.awaitsRoom() || gang.Validate() != nil {
		return nil
	}
	needs := ptr.Deref(render.New(gang, layout.DefaultSchedulers()).PodGroup().Spec.MinResources, nil)
	holdsSome := slices.ContainsFunc(e.pods, func(pod *corev1.Pod) bool { return pod.Spec.NodeName != "" })
	advice := fmt.Sprintf("raise the capability that `kubectl get queue %s -o yaml` shows.", e.queue.Name)
	var full *diagnosis
	for _, name := range slices.Sorted(maps.Keys(e.queue.Spec.Capability)) {
		limit, need, used := e.queue.Spec.Capability[name], needs[name], e.queue.Status.Allocated[name]
		counts := fmt.Sprintf("it needs %s %s; the queue's capability is %s, of which %s is in use", &need, name, &limit, &used)
		details := append(e.waitingFor(), counts)
		if need.Cmp(limit) > 0 {
			return &diagnosis{
				Cause: CauseQuota, Summary: fmt.Sprintf("is larger than the capability of the queue %q", e.queue.Name), Details: details,
				Advice: "Waiting will not help. Make the job smaller, or " + advice,
			}
		}
		if used.Add(need); !holdsSome && !need.IsZero() && used.Cmp(limit) > 0 {
			full = &diagnosis{
				Cause: CauseQuota, Summary: fmt.Sprintf("does not fit in what is left of the queue %q", e.queue.Name), Details: details,
				Advice: "Wait for other jobs, or " + advice,
			}
		}
	}
	return full
}
