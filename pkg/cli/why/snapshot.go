package why

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	scheduling "volcano.sh/apis/pkg/apis/scheduling/v1beta1"

	"github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/layout"
	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
	"github.com/ascendjob/ascendjob-apiserver/pkg/ascend"
	"github.com/ascendjob/ascendjob-apiserver/pkg/cli/inventory"
	"github.com/ascendjob/ascendjob-apiserver/pkg/cli/jobstatus"
)

// snapshot is what `why` has read. Its methods do no I/O and do not change it.
type snapshot struct {
	job       *v1.AscendJob
	pods      []*corev1.Pod
	podsKnown bool
	// cluster has only the parts that matter in the job's state.
	cluster *inventory.Cluster

	// These are unset if they do not matter in the job's state, or could not be read.
	table        *v1.RankTableStatus
	queue        *scheduling.Queue
	queueMissing bool
	quotas       []corev1.ResourceQuota
}

// waitingFor returns status.waitingFor as a list of details.
func (s *snapshot) waitingFor() []string {
	if s.job.Status.WaitingFor == "" {
		return nil
	}
	return []string{s.job.Status.WaitingFor}
}

// lastAttempt returns the record of the last attempt that has ended, or nil.
func (s *snapshot) lastAttempt() *v1.Attempt {
	if count := len(s.job.Status.Attempts); count > 0 {
		return &s.job.Status.Attempts[count-1]
	}
	return nil
}

func (s *snapshot) attemptLogCommand(attempt *v1.Attempt) string {
	return fmt.Sprintf("`kubectl acjob logs %s --attempt %d`", s.job.Name, attempt.Number)
}

// createdCondition returns the condition Created of an unfinished job. It says what keeps pods from being created.
func (s *snapshot) createdCondition() v1.JobCondition {
	conditions := s.job.Status.Conditions
	i := slices.IndexFunc(conditions, func(c v1.JobCondition) bool { return c.Type == v1.JobCreated })
	if i < 0 || jobstatus.IsFinished(s.job) {
		return v1.JobCondition{}
	}
	return conditions[i]
}

func (s *snapshot) hasCreateError() bool {
	reasons := []string{ascend.ReasonPodGroupFailed, ascend.ReasonServiceFailed, ascend.ReasonPodFailed}
	return slices.Contains(reasons, s.createdCondition().Reason)
}

func (s *snapshot) waitsForAdmission() bool { return jobstatus.AwaitsAdmission(s.createdCondition()) }

func (s *snapshot) waitsForScheduler() bool {
	return s.waitsForAdmission() || !jobstatus.IsFinished(s.job) && slices.ContainsFunc(s.pods, isUnscheduled)
}

func (s *snapshot) waitsForTable() bool {
	table := s.job.Status.RankTable
	if table == nil || jobstatus.IsFinished(s.job) || !layout.Current(s.job).HasTable() {
		return false
	}
	return table.State != v1.RankTableCompleted || table.DeliveryError != ""
}

func hasNode(pod *corev1.Pod) bool       { return pod.Spec.NodeName != "" }
func hasFailed(pod *corev1.Pod) bool     { return pod.Status.Phase == corev1.PodFailed }
func isTerminating(pod *corev1.Pod) bool { return pod.DeletionTimestamp != nil }
func isUnscheduled(pod *corev1.Pod) bool { return !hasNode(pod) && !isTerminating(pod) }
