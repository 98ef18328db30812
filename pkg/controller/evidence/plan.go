package evidence

import (
	"cmp"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/layout"
	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
	"github.com/ascendjob/ascendjob-apiserver/pkg/ascend"
	"github.com/ascendjob/ascendjob-apiserver/pkg/controller/evidence/archive"
	"github.com/ascendjob/ascendjob-apiserver/pkg/controller/lifecycle"
	"github.com/ascendjob/ascendjob-apiserver/pkg/ranktable"
)

// recordKey is what the evidence depends on in the record of an attempt.
type recordKey struct {
	number         int32
	endTime        int64
	pod, container string
}

func keyOf(record *v1.Attempt) recordKey {
	cause := &record.Cause
	return recordKey{number: record.Number, endTime: record.EndTime.Unix(), pod: cause.Pod, container: cause.Container}
}

func (k recordKey) isSameAttempt(other recordKey) bool {
	return k.number == other.number && k.endTime == other.endTime
}

// request says what to keep of one attempt.
type request struct {
	// job is as it was before the decision.
	job    *v1.AscendJob
	record v1.Attempt
	key    recordKey
	// isNew is set if the decision has ended the attempt, and isCorrection if it blames another pod than before.
	isNew, isCorrection bool
	// pods are the attempt's pods that exist, and deletedPods those that have just gone.
	pods, deletedPods []*corev1.Pod
	// previousEnd is set if the attempt before this one ran in the same pods.
	previousEnd *metav1.Time
}

// plan returns nil unless the last record needs evidence. handled is the record that was last given some.
func plan(observed lifecycle.Observed, decision lifecycle.Decision, handled recordKey) *request {
	records := decision.Status.Attempts
	if len(records) == 0 {
		return nil
	}
	record := &records[len(records)-1]
	key := keyOf(record)
	if key == handled || !archive.IsKeptFor(record.Cause.Type) || decision.DeleteJob {
		return nil
	}
	job := observed.Gang.Job
	before := job.Status.Attempts
	isNew := len(before) == 0 || !keyOf(&before[len(before)-1]).isSameAttempt(key)
	if job.DeletionTimestamp != nil || !isNew && !mayStillHaveEvidence(observed, decision, record) {
		return nil
	}

	r := &request{job: job, record: *record, key: key, isNew: isNew, isCorrection: handled.isSameAttempt(key)}
	isOfAttempt := func(pod *corev1.Pod) bool {
		return ascend.Version(pod) <= record.Number && (isNew || !record.EndTime.Before(&pod.CreationTimestamp))
	}
	r.pods = filter(observed.Pods, isOfAttempt)
	r.deletedPods = filter(observed.DeletedPods, isOfAttempt)
	if len(r.pods)+len(r.deletedPods) == 0 || r.isCorrection && r.podNamed(key.pod) == nil {
		return nil
	}
	if len(records) > 1 && records[len(records)-2].InPlace {
		r.previousEnd = records[len(records)-2].EndTime.DeepCopy()
	}
	return r
}

// logStart returns the time at which the attempt's lines begin in a pod's log, or nil if the log has no others.
//
// An attempt usually starts within a second of the crash before it, and its start time is rounded down. So the lines
// since that time would begin with the previous crash. But a supervisor lets the chips settle for ten seconds before it
// starts the command, which leaves room for a margin.
func (r *request) logStart(pod *corev1.Pod) *metav1.Time {
	const quickBarrier, margin = 5 * time.Second, 2 * time.Second
	if r.previousEnd == nil {
		return nil
	}
	start := cmp.Or(r.record.StartTime, r.previousEnd)
	if ascend.PodNPUs(&pod.Spec).Count == 0 || start.Sub(r.previousEnd.Time) > quickBarrier {
		return start // The command may have started at once. A few lines too many are better than too few.
	}
	return &metav1.Time{Time: start.Add(margin)}
}

// mayStillHaveEvidence is for an attempt that ended in an earlier sync. Either its cause has been corrected, or the
// server has restarted, perhaps before it had kept the evidence. Other old attempts must cost no request.
func mayStillHaveEvidence(observed lifecycle.Observed, decision lifecycle.Decision, record *v1.Attempt) bool {
	status := &decision.Status
	if record.InPlace {
		// Once the next attempt has started, the end of the log is no longer this attempt's.
		before := &observed.Gang.Job.Status
		return before.State == v1.JobRestarting && before.AttemptStartTime == nil
	}
	hasFailed := status.State == v1.JobRestarting || status.State == v1.JobFailed
	return hasFailed && len(decision.DeletePods) > 0 || lifecycle.LastAttemptIsCorrectable(status, observed.Now)
}

func filter(pods []*corev1.Pod, keep func(*corev1.Pod) bool) []*corev1.Pod {
	return slices.DeleteFunc(slices.Clone(pods), func(pod *corev1.Pod) bool { return !keep(pod) })
}

// podNamed looks only among the pods that the job controls, so no status can make the server read another pod's log.
func (r *request) podNamed(name string) *corev1.Pod {
	if i := slices.IndexFunc(r.pods, func(pod *corev1.Pod) bool { return pod.Name == name }); i >= 0 {
		return r.pods[i]
	}
	return nil
}

// logCandidates returns the pods whose log can explain the attempt, the best first. If no pod is to blame, these are
// the leader and the last pod, because frameworks print their steps on one of the two.
func (r *request) logCandidates() []string {
	if pod := r.record.Cause.Pod; pod != "" {
		return []string{pod}
	}
	// A user who restarts a hung job wants the same log as after a rule has done so.
	if progress := r.job.Status.Progress; progress != nil && progress.SuspectPod != "" {
		return []string{progress.SuspectPod}
	}
	replicas := slices.Collect(layout.Current(r.job).Replicas())
	if len(replicas) == 0 {
		return nil
	}
	return slices.Compact([]string{replicas[0].Name(), replicas[len(replicas)-1].Name()})
}

// placement says where the attempt's ranks ran.
func (r *request) placement() ranktable.Holders {
	exists := make(map[string]bool, len(r.pods))
	for _, pod := range r.pods {
		exists[pod.Name] = true
	}
	pods := slices.Concat(r.pods, filter(r.deletedPods, func(pod *corev1.Pod) bool { return !exists[pod.Name] }))
	// After a restart of the server, the status is already that of the next gang.
	job := *r.job
	job.Status.GangGeneration = 0
	for _, pod := range pods {
		job.Status.GangGeneration = max(job.Status.GangGeneration, ascend.GangGeneration(pod))
	}
	return ranktable.ListHolders(layout.Current(&job), pods)
}
