package lifecycle

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/layout"
	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
	"github.com/ascendjob/ascendjob-apiserver/pkg/ascend"
)

// census is a job's pods, each in its seat.
type census struct {
	// seats is in rank order.
	seats []occupancy
	// These count the pods that hold a seat.
	running, succeeded, failed int
	ready                      int32
}

// occupancy is a seat and the pods that have to do with it.
type occupancy struct {
	layout.Seat
	// pod holds the seat. It is nil if there is none, or only one that is being deleted.
	pod *corev1.Pod
	// leaving is a pod that is being deleted. The seat gets no new pod until it is gone.
	leaving *corev1.Pod
	// backup stands beside pod during a hot switch.
	backup *corev1.Pod
}

func takeCensus(gang *layout.Gang, pods []*corev1.Pod) census {
	bySeat := make(map[string][]*corev1.Pod, len(pods))
	for _, pod := range pods {
		seat := ascend.SeatName(pod.Name)
		bySeat[seat] = append(bySeat[seat], pod)
	}
	c := census{seats: make([]occupancy, 0, max(gang.Pods(), 0))}
	for seat := range gang.Seats() {
		next := occupancy{Seat: seat}
		for _, pod := range bySeat[seat.Name()] {
			next.admit(pod)
		}
		if next.pod == nil {
			next.pod, next.backup = next.backup, nil // A backup takes over as soon as its source goes.
		}
		c.count(next.pod)
		c.seats = append(c.seats, next)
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

func (c *census) count(pod *corev1.Pod) {
	if pod == nil {
		return
	}
	switch pod.Status.Phase {
	case corev1.PodRunning:
		c.running++
		if slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
			return c.Type == corev1.PodReady && c.Status == corev1.ConditionTrue
		}) {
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
	for _, role := range p.Gang.Roles {
		p.Status.ReplicaStatuses[role.Type] = v1.ReplicaStatus{}
	}
	for _, seat := range p.census.seats {
		if seat.pod == nil {
			continue
		}
		counts := p.Status.ReplicaStatuses[seat.Role.Type]
		switch seat.pod.Status.Phase {
		case corev1.PodRunning:
			counts.Active++
		case corev1.PodSucceeded:
			counts.Succeeded++
		case corev1.PodFailed:
			counts.Failed++
		}
		p.Status.ReplicaStatuses[seat.Role.Type] = counts
	}
}

func hasEnded(pod *corev1.Pod) bool {
	return pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed
}
