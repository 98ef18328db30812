package lifecycle

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/layout"
	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
	"github.com/ascendjob/ascendjob-apiserver/pkg/ascend"
)

// HoldKind is a way in which a job can look as if it ran, and get no further.
type HoldKind string

// The kinds of hold.
const (
	HoldNodeLost    HoldKind = "NodeLost"
	HoldDeviceFault HoldKind = "DeviceFault"
	HoldSidecar     HoldKind = "Sidecar"
	HoldWorkers     HoldKind = "Workers"
)

// Hold is what keeps a job that has started from going on or from finishing.
type Hold struct {
	Kind HoldKind
	// Pod and Node are where to look.
	Pod, Node string
	// Message says what holds the job, and Remedy what would end that.
	Message, Remedy string
}

func (h *Hold) String() string { return h.Message + "; " + h.Remedy }

// FindHold returns the hold on a job that has not finished, or nil.
func FindHold(job *v1.AscendJob, pods []*corev1.Pod, dead DeadChips) *Hold {
	p := newPass(Observed{Gang: layout.Current(job), Schedulers: layout.DefaultSchedulers(), Pods: pods, DeadChips: dead})
	if p.finished() {
		return nil
	}
	return p.findHold()
}

func (p *pass) findHold() *Hold {
	for _, find := range []func(*occupancy) *Hold{p.lostNodeHold, p.deadChipHold, sidecarHold} {
		for i := range p.census.seats {
			if hold := find(&p.census.seats[i]); hold != nil {
				return hold
			}
		}
	}
	return p.workersHold()
}

func (p *pass) lostNodeHold(seat *occupancy) *Hold {
	pod := seat.pod
	if seat.lacksPod() {
		pod = seat.leaving
	}
	if pod == nil || !isOnLostNode(pod) {
		return nil
	}
	hold := &Hold{Kind: HoldNodeLost, Pod: pod.Name, Node: pod.Spec.NodeName}
	if pod.DeletionTimestamp != nil {
		hold.Message, hold.Remedy = fmt.Sprintf("pod %s is terminating on %s, which is lost", pod.Name, hold.Node), lostPodRemedy(pod)
		return hold
	}
	hold.Message = fmt.Sprintf("pod %s is on %s, which is lost or not ready", pod.Name, hold.Node)
	hold.Remedy = "Kubernetes evicts the pod when its tolerations run out, by default after 5 minutes, and then " + lostPodRemedy(pod)
	return hold
}

func isOnLostNode(pod *corev1.Pod) bool {
	_, lost := readNodeLoss(pod)
	return lost && !hasEnded(pod)
}

func lostPodRemedy(pod *corev1.Pod) string {
	return fmt.Sprintf("it is replaced when the node comes back or is deleted, after spec.failurePolicy.terminationTimeoutSeconds, "+
		"or after `kubectl delete pod %s --force`", pod.Name)
}

func (p *pass) deadChipHold(seat *occupancy) *Hold {
	if seat.pod == nil || hasEnded(seat.pod) {
		return nil
	}
	fault, ok := p.DeadChips.faultOf(seat.pod)
	if !ok {
		return nil
	}
	hold := &Hold{Kind: HoldDeviceFault, Pod: fault.Pod, Node: fault.Node, Message: fault.String()}
	restart := "`kubectl acjob restart " + p.job.Name + "`"
	switch {
	case p.Gang.RecoveredByClusterD():
		hold.Remedy = "the job leaves that to ClusterD; if it does not act, run " + restart
	case p.Schedulers.RescheduledByVolcano(p.Gang):
		hold.Remedy = "the job leaves that to Ascend's Volcano plugin; if it does not act, run " + restart
	case p.actsOnDeadChips():
		hold.Remedy = "the job's failurePolicy is about to replace the pod"
	default:
		hold.Remedy = "run " + restart + "; with spec.failurePolicy or the label fault-scheduling, a job restarts by itself"
	}
	return hold
}

func sidecarHold(seat *occupancy) *Hold {
	pod := seat.pod
	if pod == nil || pod.Status.Phase != corev1.PodRunning {
		return nil
	}
	exit, policy := programExit(pod), seat.Role.RestartPolicy
	if exit == nil || policy == v1.RestartPolicyAlways || policy == v1.RestartPolicyOnFailure && exit.ExitCode != 0 {
		return nil // The program runs, or the kubelet is about to start it again.
	}
	i := slices.IndexFunc(pod.Status.ContainerStatuses, func(status corev1.ContainerStatus) bool { return status.State.Terminated == nil })
	if i < 0 {
		return nil
	}
	sidecar := pod.Status.ContainerStatuses[i].Name
	return &Hold{
		Kind: HoldSidecar, Pod: pod.Name, Node: pod.Spec.NodeName,
		Message: fmt.Sprintf("in pod %s, container %s has exited with code %d, but container %s keeps the pod running",
			pod.Name, ascend.ContainerName, exit.ExitCode, sidecar),
		Remedy: "stop " + sidecar + " or delete the job; " +
			"a sidecar that is an init container with restartPolicy Always stops by itself",
	}
}

func (p *pass) workersHold() *Hold {
	seats := p.census.seats
	if p.Gang.Leader() == nil || len(seats) == 0 || !seats[0].done {
		return nil
	}
	i := slices.IndexFunc(seats, func(seat occupancy) bool { return seat.pod != nil && seat.pod.Status.Phase == corev1.PodRunning })
	if i < 0 {
		return nil
	}
	worker := seats[i].pod
	return &Hold{
		Kind: HoldWorkers, Pod: worker.Name, Node: worker.Spec.NodeName,
		Message: fmt.Sprintf("the leader %s has succeeded, but Workers such as %s still run", seats[0].Name(), worker.Name),
		Remedy:  "the job succeeds when they exit with 0; if they never will, delete the job to free their NPUs",
	}
}
