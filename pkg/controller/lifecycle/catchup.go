package lifecycle

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/layout"
	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
	"github.com/ascendjob/ascendjob-apiserver/pkg/ascend"
)

// A status is stored before anything is done about it, so it is normally ahead of the job's pods. One from a backup
// can be behind them. Acting on it would delete pods that run, so the pods correct it first.

// statusIsBehindPods reports whether the job has pods that it could not have under its status.
func (p *pass) statusIsBehindPods() bool {
	status := &p.Status
	expectsNoPods := status.PlacementResetTime != nil || status.State == v1.JobSuspended && !layout.WantsSuspension(p.job)
	return !p.finished() && p.defect == nil && (p.hasUnknownGang() || p.newestAttempt() > status.Attempt || expectsNoPods && p.census.seated > 0)
}

// hasUnknownGang reports whether the pods belong to a gang that the status has not seen start.
func (p *pass) hasUnknownGang() bool {
	return p.newestGang() > p.Status.GangGeneration || p.Status.StartTime == nil && len(p.Pods) > 0
}

func (p *pass) newestGang() int32 {
	return highest(p.Status.GangGeneration, p.Pods, ascend.GangGeneration)
}
func (p *pass) newestAttempt() int32 { return highest(p.Status.Attempt, p.Pods, ascend.Version) }

func highest(least int32, pods []*corev1.Pod, number func(*corev1.Pod) int32) int32 {
	for _, pod := range pods {
		least = max(least, number(pod))
	}
	return least
}

// catchUp makes the status describe the newest pods.
func (p *pass) catchUp() {
	status := &p.Status
	if p.hasUnknownGang() {
		p.Gang = p.Gang.WithWorkers(p.workersUnderSpec())
		p.Table = nil
		status.Workers = ptr.To(int32(p.Gang.Workers()))
		status.DesiredWorkers = ptr.To(int32(layout.Of(p.job).Workers()))
		status.GangGeneration = p.newestGang()
		status.SucceededPods = nil
		status.Elastic = nil
		p.census = takeCensus(p.Gang, status, p.Pods, nil)
	}
	status.Attempt = p.newestAttempt()
	status.StartTime = cmp.Or(status.StartTime, &p.now)
	status.AttemptStartTime = &p.now
	status.PlacementResetTime = nil
	if status.State == v1.JobSuspended && !layout.WantsSuspension(p.job) {
		p.resume()
	}
	p.recordSuccesses()
	status.CurrentPods = p.currentPods()
}

// workersUnderSpec is the size of the newest gang, given that the job's spec is current.
func (p *pass) workersUnderSpec() int {
	if p.job.Spec.Elastic == nil {
		return layout.Of(p.job).Workers()
	}
	return max(p.workersSeen(), int(p.job.Spec.Elastic.MinWorkers))
}

// workersSeen is the size of the newest gang, as the cluster shows it. Some of its pods may be missing, so the
// highest index counts, and so does the PodGroup.
func (p *pass) workersSeen() (workers int) {
	largest := p.Gang.WithWorkers(layout.MaxReplicas)
	role := largest.Worker()
	if role == nil {
		return 0
	}
	leaders := largest.Pods() - role.Replicas
	newest := p.newestGang()
	for _, pod := range p.Pods {
		if position, ok := largest.PositionOf(ascend.ReplicaName(pod.Name)); ok && ascend.GangGeneration(pod) == newest {
			workers = max(workers, position-leaders+1)
		}
	}
	if group := p.Volcano.PodGroup; group != nil {
		workers = max(workers, min(int(group.Spec.MinTaskMember[role.Label()]), layout.MaxReplicas))
	}
	return workers
}

// AnyActive reports whether any of the pods has yet to end, and is not being deleted.
func AnyActive(pods []*corev1.Pod) bool {
	return slices.ContainsFunc(pods, func(pod *corev1.Pod) bool { return !hasEnded(pod) && pod.DeletionTimestamp == nil })
}
