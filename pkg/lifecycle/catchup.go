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
	expectsNoPods := status.StartTime == nil || status.PlacementResetTime != nil ||
		status.State == v1.JobSuspended && !WantsSuspension(p.job)
	return !p.finished() && (p.newestGang() > status.GangGeneration || expectsNoPods && p.census.seated > 0)
}

func (p *pass) newestGang() int32 {
	newest := p.Status.GangGeneration
	for _, pod := range p.Pods {
		newest = max(newest, ascend.GangGeneration(pod))
	}
	return newest
}

// catchUp makes the status describe the newest pods.
func (p *pass) catchUp() {
	status := &p.Status
	workers := p.workersUnderSpec()
	p.countRestartsOfPods()
	if newest := p.newestGang(); newest > status.GangGeneration {
		status.GangGeneration = newest
		status.SucceededPods = nil
	}
	status.StartTime = cmp.Or(status.StartTime, &p.now)
	status.AttemptStartTime = &p.now
	status.PlacementResetTime = nil
	status.Elastic = nil
	if status.State == v1.JobSuspended && !WantsSuspension(p.job) {
		p.resume()
	}
	if p.defect == nil {
		status.Workers = ptr.To(int32(workers))
		status.DesiredWorkers = ptr.To(int32(layout.Of(p.job).Workers()))
		p.Gang = p.Gang.WithWorkers(workers)
		p.Table = nil
		p.census = takeCensus(p.Gang, status, p.Pods, nil)
	}
	p.recordSuccesses()
	status.CurrentPods = p.currentPods()
}

// countRestartsOfPods takes the attempt from the pods. Under a failurePolicy they do not tell which restarts
// counted, and the job gets the benefit of the doubt.
func (p *pass) countRestartsOfPods() {
	status := &p.Status
	known := max(status.Attempt, status.Restarts)
	status.Attempt = known
	for _, pod := range p.Pods {
		status.Attempt = max(status.Attempt, ascend.Version(pod))
	}
	if p.job.Spec.FailurePolicy == nil {
		uncounted := p.newestGang() - status.GangGeneration
		status.Restarts += max(status.Attempt-known-uncounted, 0)
	}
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
		if position, ok := largest.PositionOf(ascend.SeatName(pod.Name)); ok && ascend.GangGeneration(pod) == newest {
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
