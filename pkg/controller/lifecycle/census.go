package lifecycle

import (
	corev1 "k8s.io/api/core/v1"

	"github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/layout"
	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
	"github.com/ascendjob/ascendjob-apiserver/pkg/ascend"
)

// census is a job's pods, each in its seat.
type census struct {
	// seats is in rank order.
	seats []occupancy
	// former are the pods of earlier gangs, which have no seat.
	former []*corev1.Pod
	// These count the pods that hold a seat. One that is placed has a node. One that is retired has
	// succeeded and been deleted, and still counts as seated, placed and succeeded.
	seated, placed, running, succeeded, failed, retired int
	ready                                               int32
}

// occupancy is a seat and the pods that have to do with it.
type occupancy struct {
	layout.Replica
	// pod holds the seat. It is nil if there is none, or only one that is being deleted.
	pod *corev1.Pod
	// leaving is a pod that is being deleted. The seat gets no new pod until it is gone.
	leaving *corev1.Pod
	// backup stands beside pod during a hot switch.
	backup *corev1.Pod
	// departed is the last state of a pod that has just gone.
	departed *corev1.Pod
	// done is set once a pod has succeeded here. completed is that pod, if it is still known.
	done      bool
	completed *corev1.Pod
}

func (o *occupancy) explain(pod *corev1.Pod) failure {
	f := explain(pod)
	f.role = o.Role.Type
	return f
}

func (o *occupancy) isRetired() bool { return o.done && o.pod == nil }

// lacksPod is true of a seat that has work to do, and no pod to do it.
func (o *occupancy) lacksPod() bool { return !o.done && o.pod == nil }

// takeCensus seats the pods. departed may have a pod twice: as it succeeded, and as it went.
func takeCensus(gang *layout.Gang, status *v1.AscendJobStatus, pods, departed []*corev1.Pod) census {
	c := census{seats: make([]occupancy, 0, gang.Pods())}
	recorded := successesOf(status)
	for seat := range gang.Replicas() {
		c.seats = append(c.seats, occupancy{Replica: seat, done: recorded.has(len(c.seats))})
	}
	for _, pod := range pods {
		if ascend.GangGeneration(pod) != status.GangGeneration {
			c.former = append(c.former, pod)
		} else if position, ok := gang.PositionOf(ascend.ReplicaName(pod.Name)); ok {
			c.seats[position].admit(pod)
		}
	}
	for _, pod := range departed {
		position, ok := gang.PositionOf(ascend.ReplicaName(pod.Name))
		if !ok || ascend.GangGeneration(pod) != status.GangGeneration || ascend.IsBackup(pod) {
			continue
		}
		if seat := &c.seats[position]; hasCompleted(pod) {
			seat.completed = pod
		} else {
			seat.departed = pod
		}
	}
	for i := range c.seats {
		seat := &c.seats[i]
		seat.findCompleted()
		if seat.lacksPod() && seat.backup != nil {
			seat.pod, seat.backup = seat.backup, nil // A backup takes over as soon as its source goes.
			seat.findCompleted()
		}
		c.count(seat)
	}
	return c
}

func (o *occupancy) admit(pod *corev1.Pod) {
	slot := &o.pod
	if pod.DeletionTimestamp != nil {
		slot = &o.leaving
	} else if ascend.IsBackup(pod) {
		slot = &o.backup
	}
	if *slot == nil || pod.Name < (*slot).Name {
		*slot = pod
	}
}

// findCompleted lets a pod that exists speak for its seat, whatever became of earlier ones.
func (o *occupancy) findCompleted() {
	switch {
	case o.pod != nil && o.pod.Status.Phase != corev1.PodSucceeded:
		o.completed = nil
	case o.pod != nil:
		o.completed = o.pod
	case hasCompleted(o.leaving):
		o.completed = o.leaving
	}
	o.done = o.completed != nil || o.done && o.pod == nil
}

func (c *census) count(seat *occupancy) {
	pod := seat.pod
	if seat.isRetired() {
		c.retired++
		c.seated++
		c.placed++
		c.succeeded++
	}
	if pod == nil {
		return
	}
	c.seated++
	if pod.Spec.NodeName != "" {
		c.placed++
	}
	switch pod.Status.Phase {
	case corev1.PodRunning:
		c.running++
		if trueCondition(pod, corev1.PodReady) != nil {
			c.ready++
		}
	case corev1.PodSucceeded:
		c.succeeded++
	case corev1.PodFailed:
		c.failed++
	}
}

func (p *pass) countReplicas() {
	p.Status.ReplicaStatuses = map[v1.ReplicaType]v1.ReplicaStatus{}
	if p.Status.StartTime == nil {
		return
	}
	seats := p.census.seats
	for _, role := range p.Gang.Roles {
		var ofRole census
		for ; len(seats) > 0 && seats[0].Role == role; seats = seats[1:] {
			ofRole.count(&seats[0])
		}
		p.Status.ReplicaStatuses[role.Type] = v1.ReplicaStatus{Active: int32(ofRole.running), Succeeded: int32(ofRole.succeeded), Failed: int32(ofRole.failed)}
	}
}

func hasEnded(pod *corev1.Pod) bool {
	return pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed
}
