package why

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
	"github.com/ascendjob/ascendjob-apiserver/pkg/ranktable"
)

// transientTableReasons resolve by themselves, or are explained by another diagnosis.
var transientTableReasons = []string{
	ranktable.ReasonPodMissing,
	ranktable.ReasonPodTerminating,
	ranktable.ReasonPodNotScheduled,
	ranktable.ReasonPodIPMissing,
	ranktable.ReasonPodFailed,
}

func incompleteTable(s *snapshot) *diagnosis {
	if summary := s.job.Status.RankTable; s.waitsForTable() && summary.State == v1.RankTableCompleted {
		return &diagnosis{
			Cause:   CauseRankTable,
			Summary: "has a rank table that cannot be delivered",
			Details: []string{summary.DeliveryError},
			Advice: "Fix the problem that the message names, " +
				"or set spec.rankTable to deliver the table into the pods.",
		}
	}
	if s.table == nil {
		return nil
	}
	awaited := slices.DeleteFunc(slices.Clone(s.table.WaitingFor), func(pod v1.AwaitedPod) bool {
		return slices.Contains(transientTableReasons, pod.Reason)
	})
	if len(awaited) == 0 {
		return nil
	}

	first := awaited[0]
	found := &diagnosis{
		Cause:   CauseRankTable,
		Summary: "has no rank table, because of what its pods report",
		Pod:     &Pod{Name: first.Pod, Reason: first.Reason},
		Advice: "Fix the problem that the message names, for example with hccn_tool on the node. " +
			"Then delete the pod, because its annotations are written only once.",
	}
	if first.Reason == ranktable.ReasonDevicesNotReported {
		found.Cause = CauseDeviceAnnotation
		found.Summary = "has no rank table, because a pod lacks its device annotation"
		found.Advice = "The device plugin writes it within seconds. If it does not, read its log on that node."
	}
	if i := slices.IndexFunc(s.pods, func(pod *corev1.Pod) bool { return pod.Name == first.Pod }); i >= 0 {
		found.Pod.Node = s.pods[i].Spec.NodeName
	}
	for _, pod := range awaited {
		found.Details = append(found.Details, pod.Pod+": "+pod.Message)
	}
	return found
}
