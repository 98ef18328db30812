package why

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/layout"
	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
	"github.com/ascendjob/ascendjob-apiserver/pkg/ascend"
	"github.com/ascendjob/ascendjob-apiserver/pkg/cli/jobstatus"
)

// notAdmittedByKueue applies to a job that waits for Kueue, also after an eviction.
func notAdmittedByKueue(s *snapshot) *diagnosis {
	if !jobstatus.WaitsForKueue(s.job) {
		return nil
	}
	queue := layout.Current(s.job).KueueQueue()
	workloads := fmt.Sprintf("`kubectl -n %s describe workloads -l %s=%s`",
		s.job.Namespace, ascend.LabelJobName, s.job.Name)
	found := &diagnosis{Cause: CauseKueue, Details: s.waitingFor()}
	switch s.job.Status.WaitingReason {
	case v1.WaitingKueueBlocked:
		found.Summary = fmt.Sprintf("cannot be admitted by Kueue in the queue %q", queue)
		found.Advice = waitingIsFutile + "Fix the problem that the message names. " +
			"`kubectl acjob doctor` checks Kueue's set-up."
	case v1.WaitingKueueCheck:
		found.Summary = fmt.Sprintf("waits for an admission check of Kueue in the queue %q", queue)
		found.Advice = "The controller of that check decides. " + workloads + " shows its state."
	default:
		found.Summary = fmt.Sprintf("waits for quota in Kueue's queue %q", queue)
		found.Advice = "Kueue admits the job when enough quota is free. " +
			"`kubectl get workloads -A` shows who holds it. If Kueue gives no reason, run `kubectl acjob doctor`."
	}
	return found
}

// asAdmitted returns a role with the node selector and the tolerations that Kueue may have added. Only a pod shows
// them. Without one, the role tolerates every taint, so that no node is ruled out by mistake.
func (s *snapshot) asAdmitted(role *layout.Role) *layout.Role {
	if layout.Current(s.job).KueueQueue() == "" {
		return role
	}
	admitted := *role
	admitted.Template = role.Template.DeepCopy()
	spec := &admitted.Template.Spec
	i := slices.IndexFunc(s.pods, func(pod *corev1.Pod) bool {
		return isUnscheduled(pod) && pod.Labels[ascend.LabelReplicaType] == role.Label()
	})
	if i < 0 {
		spec.Tolerations = []corev1.Toleration{{Operator: corev1.TolerationOpExists}}
		return &admitted
	}
	spec.Tolerations = s.pods[i].Spec.Tolerations
	// With a topology, each pod has a selector of its own.
	if _, hasTopology := s.pods[i].Spec.NodeSelector[corev1.LabelHostname]; !hasTopology {
		spec.NodeSelector = s.pods[i].Spec.NodeSelector
	}
	return &admitted
}
