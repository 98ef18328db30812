package lifecycle

import (
	corev1 "k8s.io/api/core/v1"

	"github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/layout"
	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
	"github.com/ascendjob/ascendjob-apiserver/pkg/ascend"
)

// podSummary is a job's pods, sorted by replica and counted.
type podSummary struct {
	// replicas is in rank order.
	replicas []replicaPods
	// otherGangs are the pods of other generations, and those that are withdrawn. They belong to no replica.
	otherGangs []*corev1.Pod

	// present counts the replicas that have a pod, and scheduled those whose pod has a node.
	present, scheduled int
	// These count the same pods by phase.
	running, succeeded, failed int
	// retired counts the replicas whose pod has succeeded and been deleted. They still count as present, scheduled
	// and succeeded.
	retired int
	ready   int32
}

// replicaPods is one replica and its pods.
type replicaPods struct {
	layout.Replica
	// pod is nil if the replica has no pod, or only a terminating one.
	pod *corev1.Pod
	// terminating is a pod that is being deleted. The replica gets no new pod until it is gone.
	terminating *corev1.Pod
	// backup runs beside pod during a hot switch.
	backup *corev1.Pod
	// deleted is the last state of a pod that has just gone.
	deleted *corev1.Pod
	// done is set once a pod of the replica has succeeded. completed is that pod, if it is still known.
	done      bool
	completed *corev1.Pod
}

// classify says what has happened to one of the replica's pods.
func (r *replicaPods) classify(pod *corev1.Pod) failure {
	f := classifyFailure(pod)
	f.role = r.Role.Type
	return f
}

func (r *replicaPods) isRetired() bool { return r.done && r.pod == nil }

// lacksPod reports whether the replica has work to do, and no pod to do it.
func (r *replicaPods) lacksPod() bool { return !r.done && r.pod == nil }

// summarizePods sorts pods by replica. deleted can have a pod twice: as it succeeded, and as it went.
func summarizePods(gang *layout.Gang, status *v1.AscendJobStatus, pods, deleted []*corev1.Pod) podSummary {
	summary := podSummary{replicas: make([]replicaPods, 0, gang.Pods())}
	succeeded := succeededSetOf(status)
	for replica := range gang.Replicas() {
		position := len(summary.replicas)
		summary.replicas = append(summary.replicas, replicaPods{Replica: replica, done: succeeded.has(position)})
	}
	for _, pod := range pods {
		if ascend.GangGeneration(pod) != status.GangGeneration || isWithdrawn(pod, status) {
			summary.otherGangs = append(summary.otherGangs, pod)
		} else if position, ok := gang.PositionOf(ascend.ReplicaName(pod.Name)); ok {
			summary.replicas[position].add(pod)
		}
	}
	for _, pod := range deleted {
		position, ok := gang.PositionOf(ascend.ReplicaName(pod.Name))
		isCurrent := ascend.GangGeneration(pod) == status.GangGeneration && !isWithdrawn(pod, status)
		if !ok || !isCurrent || ascend.IsBackup(pod) {
			continue
		}
		if replica := &summary.replicas[position]; hasCompleted(pod) {
			replica.completed = pod
		} else {
			replica.deleted = pod
		}
	}
	for i := range summary.replicas {
		replica := &summary.replicas[i]
		replica.findCompleted()
		if replica.lacksPod() && replica.backup != nil {
			// A backup takes over as soon as its source is deleted.
			replica.pod = replica.backup
			replica.backup = nil
			replica.findCompleted()
		}
		summary.count(replica)
	}
	return summary
}

func (r *replicaPods) add(pod *corev1.Pod) {
	slot := &r.pod
	if pod.DeletionTimestamp != nil {
		slot = &r.terminating
	} else if ascend.IsBackup(pod) {
		slot = &r.backup
	}
	if *slot == nil || pod.Name < (*slot).Name {
		*slot = pod
	}
}

// findCompleted sets done and completed. If the replica has a pod, its phase decides, whatever earlier pods did.
func (r *replicaPods) findCompleted() {
	switch {
	case r.pod != nil && r.pod.Status.Phase != corev1.PodSucceeded:
		r.completed = nil
	case r.pod != nil:
		r.completed = r.pod
	case hasCompleted(r.terminating):
		r.completed = r.terminating
	}
	r.done = r.completed != nil || r.done && r.pod == nil
}

func (s *podSummary) count(replica *replicaPods) {
	if replica.isRetired() {
		s.retired++
		s.present++
		s.scheduled++
		s.succeeded++
	}
	pod := replica.pod
	if pod == nil {
		return
	}
	s.present++
	if pod.Spec.NodeName != "" {
		s.scheduled++
	}
	switch pod.Status.Phase {
	case corev1.PodRunning:
		s.running++
		if trueCondition(pod, corev1.PodReady) != nil {
			s.ready++
		}
	case corev1.PodSucceeded:
		s.succeeded++
	case corev1.PodFailed:
		s.failed++
	}
}

// replicaStatuses counts the pods of each role. The result is empty until the job starts.
func replicaStatuses(snap *snapshot, status *statusBuilder) map[v1.ReplicaType]v1.ReplicaStatus {
	statuses := map[v1.ReplicaType]v1.ReplicaStatus{}
	if status.StartTime == nil {
		return statuses
	}
	replicas := snap.pods.replicas
	for _, role := range snap.Gang.Roles {
		var counts podSummary
		for ; len(replicas) > 0 && replicas[0].Role == role; replicas = replicas[1:] {
			counts.count(&replicas[0])
		}
		if succeededWithLeader(snap, status) {
			counts.running = 0 // These counts are the job's last, and its pods are being stopped.
			if role.IsLeader() {
				counts = podSummary{succeeded: 1}
			}
		}
		statuses[role.Type] = v1.ReplicaStatus{
			Active:    int32(counts.running),
			Succeeded: int32(counts.succeeded),
			Failed:    int32(counts.failed),
		}
	}
	return statuses
}

func hasEnded(pod *corev1.Pod) bool {
	return pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed
}
