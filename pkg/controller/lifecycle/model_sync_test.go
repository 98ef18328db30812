//go:build !race

package lifecycle

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	scheduling "volcano.sh/apis/pkg/apis/scheduling/v1beta1"

	"github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/layout"
	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
	"github.com/ascendjob/ascendjob-apiserver/pkg/ascend"
	"github.com/ascendjob/ascendjob-apiserver/pkg/controller/render"
	"github.com/ascendjob/ascendjob-apiserver/pkg/controller/volcano"
	"github.com/ascendjob/ascendjob-apiserver/test/fixture"
)

var modelService = &corev1.Service{Spec: corev1.ServiceSpec{ClusterIP: "10.96.0.2"}}

// sync is one sync of the controller, which dies after so many writes to pods unless that is negative.
func (m *model) sync(writes int) (acted bool) {
	pods := slices.AppendSeq(slices.Collect(maps.Values(m.cache)), maps.Values(m.expected))
	slices.SortFunc(pods, func(a, b *corev1.Pod) int { return cmp.Compare(a.UID, b.UID) })
	before := m.job.Status
	groups := volcano.State{Installed: true, PodGroup: m.group, Probe: m.probe, Queue: &scheduling.Queue{}}
	service := modelService
	if m.serviceDeleted && before.CompletionTime != nil {
		service = nil
	}
	d := Decide(Observed{
		Gang:        layout.Current(m.job),
		Schedulers:  layout.DefaultSchedulers(),
		Pods:        pods,
		DeletedPods: m.deletedPods,
		Service:     service,
		Now:         m.now,
		Gate:        groups,
		Scheduler:   groups.Scheduler(),
		DeadChips:   m.deadChips,
		Quotas:      m.quotas(),
		CreateError: m.createErr,
		ActiveSince: m.activeSince,
	})
	m.job.Status = d.Status
	m.deletedPods = nil
	if !m.unchecked {
		m.checkCause(before, d)
		m.checkStatus(before, d)
	}
	if writes == 0 {
		return true
	}

	gang := layout.Current(m.job)
	m.group, m.probe = actOnGroups(d, render.New(gang, layout.DefaultSchedulers()), m.group, m.probe)
	m.serviceDeleted = m.serviceDeleted || d.DeleteService
	m.createErr = CreateError{}
	for _, wanted := range d.CreatePods {
		writes--
		if writes == 0 {
			return true
		}
		m.createErr = m.createError()
		if m.createErr != (CreateError{}) {
			m.seen["a create error"]++
			m.exceeded = append(m.exceeded, m.createErr.Quota)
			break
		}
		if m.pods[cmp.Or(wanted.BackupName, wanted.Replica.Name())] == nil {
			m.create(wanted, gang)
		}
	}
	for _, change := range d.AnnotatePods {
		if m.pods[change.Pod.Name] == change.Pod { // The patch names the pod's version.
			m.annotate(change.Pod, change.Annotations)
		}
	}
	for _, deletion := range d.DeletePods {
		writes--
		if writes == 0 {
			return true
		} else if pod := m.pods[deletion.Pod.Name]; m.allowsDeletion(pod, deletion) {
			m.delete(pod, deletion.Force)
		}
	}
	return d.HasWrites()
}

// create sets only the fields that a decision reads. It stores the size of the gang in the unused field Generation.
func (m *model) create(wanted PodToCreate, gang *layout.Gang) {
	status := &m.job.Status
	m.created++
	pod := &corev1.Pod{Status: corev1.PodStatus{Phase: corev1.PodPending}, ObjectMeta: metav1.ObjectMeta{
		Name:              wanted.Replica.Name(),
		UID:               types.UID(strconv.Itoa(m.created)),
		Generation:        int64(gang.Pods()),
		CreationTimestamp: metav1.NewTime(m.now),
		Labels:            map[string]string{ascend.LabelVersion: strconv.Itoa(int(status.Attempt))},
		Annotations: map[string]string{
			ascend.AnnotationGang:        strconv.Itoa(int(status.GangGeneration)),
			ascend.AnnotationRealDevices: "Ascend910-0",
		},
	}}
	if wanted.Source != "" {
		render.MarkAsBackup(pod, wanted.BackupName, wanted.Source)
	} else if len(status.AvoidedNodes) > 0 {
		pod.Annotations[ascend.AnnotationAvoidedNodes] = strings.Join(status.AvoidedNodes, ",")
	}
	m.require(status.CompletionTime == nil && status.State != v1.JobSuspended,
		"a pod is created for a job that is finished or suspended")
	m.require(int(m.group.Spec.MinMember) == gang.Pods(), "a pod is created for a PodGroup of another size")
	for _, other := range m.pods {
		m.require(ascend.GangGeneration(other) == status.GangGeneration && other.Generation == pod.Generation,
			"two gangs meet")
		m.require(!gang.RestartsAsGang() || ascend.Version(other) == status.Attempt, "two attempts meet")
	}
	m.pods[pod.Name] = pod
	m.expected[pod.UID] = pod
	m.pending = append(m.pending, podEvent{pod: pod})
}

func (m *model) checkStatus(before v1.AscendJobStatus, d Decision) {
	after := &d.Status
	limit := m.job.Spec.RunPolicy.BackoffLimit
	if limit == nil {
		limit = m.job.Spec.FailurePolicy.MaxRestarts
	}
	m.require(after.Restarts <= *limit, "restarts are over the limit")
	m.require(after.Attempt >= before.Attempt && after.GangGeneration >= before.GangGeneration &&
		len(after.Attempts) <= attemptsKept, "a counter has gone back")
	if before.CompletionTime != nil {
		m.require(after.State == before.State && after.Restarts == before.Restarts &&
			after.CompletionTime.Equal(before.CompletionTime), "a finished job has changed")
	}
	for _, attempt := range after.Attempts {
		m.actions[attempt.Number] = attempt.Action
		podCauses := []v1.CauseType{v1.CausePodFailed, v1.CausePodDeleted, v1.CausePodDisrupted, v1.CauseNodeLost}
		if !slices.Contains(podCauses, attempt.Cause.Type) {
			m.disturbed[attempt.Number] = true // Ended on request before the news of any crash had come.
		}
	}
	if after.GangGeneration > before.GangGeneration && after.Attempt == before.Attempt {
		m.disturbed[after.Attempt] = true // Likewise, before the news that it had been placed.
	}
	if after.State == v1.JobSucceeded && layout.Of(m.job).EndsWithLeader() {
		m.disturbed[after.Attempt] = true // The leader's success excuses every Worker.
	}
	m.require(after.CompletionTime != nil || after.Workers == nil ||
		*after.Workers >= 1 && *after.Workers <= *after.DesiredWorkers, "the size is out of bounds")
}

// runUntilStable requires that the job ends, or runs at its full size and is then left alone.
func (m *model) runUntilStable() {
	m.capacity = 5
	m.clusterFaults = clusterFaults{}
	fixture.Suspended(false)(m.job)
	for quiet, round := 0, 0; quiet < 2; round++ {
		m.require(round < 100, "the job does not become stable")
		status := &m.job.Status
		if m.quietRound() {
			quiet = 0
			m.now = m.now.Add(time.Second)
			continue
		}
		if len(status.SucceededPods) > 0 {
			m.finish(m.running()) // Those that had not started when their peers finished.
		}
		whole := status.State == v1.JobRunning && *status.Workers == *status.DesiredWorkers &&
			len(m.pods) == layout.Of(m.job).Pods() && m.probe == nil
		if status.CompletionTime != nil && m.group == nil && m.probe == nil || whole {
			quiet++
		}
		m.now = m.now.Add(time.Minute)
	}
}

// checkCounts compares the count with the record, and the record with what really happened.
func (m *model) checkCounts() {
	status := &m.job.Status
	if m.job.Spec.FailurePolicy == nil {
		return
	}
	var counted int32
	for _, action := range m.actions {
		if action == v1.ActionRestart {
			counted++
		}
	}
	m.require(counted == status.Restarts && int32(len(m.actions)) >= status.Attempt,
		"the count and the record disagree")
	if len(m.crashed) == 0 {
		m.require(status.Restarts == 0 && status.State != v1.JobFailed, "a job that never crashed is blamed")
	}
	for attempt := int32(0); layout.Of(m.job).RestartsAsGang() && attempt <= status.Attempt; attempt++ {
		blamed := m.actions[attempt] == v1.ActionRestart || m.actions[attempt] == v1.ActionFailJob
		m.require(!blamed || m.crashed[attempt], "an attempt that did not crash is counted")
		m.require(blamed || !m.crashed[attempt] || m.disturbed[attempt], "a crash is not counted")
	}
}
