package lifecycle

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/layout"
	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
	"github.com/ascendjob/ascendjob-apiserver/pkg/ascend"
)

// Hold is something that keeps a job from making progress or from finishing, although its pods seem to run.
type Hold struct {
	Reason v1.WaitingReason
	// Pod and Node are where to look.
	Pod, Node string
	// Message says what holds the job, and Remedy says what would end that.
	Message, Remedy string
}

// FindHold returns the hold on an unfinished job, or nil.
func FindHold(job *v1.AscendJob, pods []*corev1.Pod, dead DeadChips) *Hold {
	if isFinished(&job.Status) {
		return nil
	}
	observed := Observed{Gang: layout.Current(job), Schedulers: layout.DefaultSchedulers(), Pods: pods, DeadChips: dead}
	return findHold(newSnapshot(observed))
}

func findHold(snap *snapshot) *Hold {
	for _, find := range []func(*replicaPods, *snapshot) *Hold{lostNodeHold, deadChipHold, sidecarHold} {
		for i := range snap.pods.replicas {
			if hold := find(&snap.pods.replicas[i], snap); hold != nil {
				return hold
			}
		}
	}
	return workersHold(snap)
}

func lostNodeHold(replica *replicaPods, _ *snapshot) *Hold {
	pod := replica.pod
	if replica.lacksPod() {
		pod = replica.terminating
	}
	if pod == nil || !IsOnLostNode(pod) {
		return nil
	}
	hold := &Hold{Reason: v1.WaitingNodeLost, Pod: pod.Name, Node: pod.Spec.NodeName, Remedy: lostPodRemedy(pod)}
	if pod.DeletionTimestamp != nil {
		hold.Message = fmt.Sprintf("pod %s is terminating on %s, which is lost", pod.Name, hold.Node)
		return hold
	}
	hold.Message = fmt.Sprintf("pod %s is on %s, which is lost or not ready", pod.Name, hold.Node)
	hold.Remedy = "Kubernetes evicts the pod when its tolerations run out, by default after 5 minutes, and then " +
		hold.Remedy
	return hold
}

// IsOnLostNode reports whether a pod that has not ended is on a node that is lost.
func IsOnLostNode(pod *corev1.Pod) bool {
	_, lost := readNodeLoss(pod)
	return lost && !hasEnded(pod)
}

func lostPodRemedy(pod *corev1.Pod) string {
	return "it is replaced when the node comes back or is deleted, " +
		"after spec.failurePolicy.terminationTimeoutSeconds, or after `kubectl delete pod " + pod.Name + " --force`"
}

func deadChipHold(replica *replicaPods, snap *snapshot) *Hold {
	if replica.pod == nil || hasEnded(replica.pod) {
		return nil
	}
	fault, ok := snap.DeadChips.faultOf(replica.pod)
	if !ok {
		return nil
	}
	hold := &Hold{Reason: v1.WaitingDeviceFault, Pod: fault.Pod, Node: fault.Node, Message: fault.String()}
	restart := "`kubectl acjob restart " + snap.job.Name + "`"
	switch {
	case snap.Gang.RecoveredByClusterD():
		hold.Remedy = "the job leaves that to ClusterD; if it does not act, run " + restart
	case snap.Schedulers.RescheduledByVolcano(snap.Gang):
		hold.Remedy = "the job leaves that to Ascend's Volcano plugin; if it does not act, run " + restart
	case controllerHandlesDeadChips(snap):
		hold.Remedy = "the job's failurePolicy is about to replace the pod"
	default:
		hold.Remedy = "run " + restart +
			"; with spec.failurePolicy or the label fault-scheduling, a job restarts by itself"
	}
	return hold
}

func sidecarHold(replica *replicaPods, snap *snapshot) *Hold {
	pod := replica.pod
	if pod == nil || pod.Status.Phase != corev1.PodRunning {
		return nil
	}
	exit := mainContainerExit(pod)
	policy := replica.Role.RestartPolicy
	if exit == nil || policy == v1.RestartPolicyAlways || policy == v1.RestartPolicyOnFailure && exit.ExitCode != 0 {
		return nil // The container runs, or the kubelet is about to start it again.
	}
	sidecar := runningSidecar(pod)
	if sidecar == "" || exit.ExitCode == 0 && snap.Gang.EndsWithLeader() {
		return nil
	}
	hold := &Hold{
		Reason: v1.WaitingSidecar, Pod: pod.Name, Node: pod.Spec.NodeName,
		Message: fmt.Sprintf("in pod %s, container %s has exited with code %d, but container %s keeps the pod running",
			pod.Name, ascend.ContainerName, exit.ExitCode, sidecar),
		Remedy: "stop " + sidecar + " or delete the job; " +
			"a sidecar that is an init container with restartPolicy Always stops by itself",
	}
	if exit.ExitCode == 0 {
		hold.Remedy += leaderPolicyRemedy(snap.Gang)
	}
	return hold
}

// runningSidecar returns the name of a container that outlives the container "ascend", or "".
func runningSidecar(pod *corev1.Pod) string {
	i := slices.IndexFunc(pod.Status.ContainerStatuses, func(status corev1.ContainerStatus) bool {
		return status.State.Terminated == nil
	})
	if i < 0 || mainContainerExit(pod) == nil {
		return ""
	}
	return pod.Status.ContainerStatuses[i].Name
}

// leaderPolicyRemedy is empty for a job that cannot have the success policy Leader.
func leaderPolicyRemedy(gang *layout.Gang) string {
	if gang.Leader() == nil || gang.MindIE() {
		return ""
	}
	return "; with spec.successPolicy Leader, which you can still set, the job ends when its leader has succeeded"
}

func workersHold(snap *snapshot) *Hold {
	replicas := snap.pods.replicas
	if snap.Gang.Leader() == nil || len(replicas) == 0 || !replicas[0].done {
		return nil
	}
	i := slices.IndexFunc(replicas, func(replica replicaPods) bool {
		return replica.pod != nil && replica.pod.Status.Phase == corev1.PodRunning
	})
	if i < 0 {
		return nil
	}
	leader := replicas[0].Name()
	worker := replicas[i].pod
	return &Hold{
		Reason: v1.WaitingWorkers, Pod: worker.Name, Node: worker.Spec.NodeName,
		Message: fmt.Sprintf("the leader %s has succeeded, but Workers such as %s still run", leader, worker.Name),
		Remedy: "the job succeeds when they exit with 0; if they never will, delete the job to free their NPUs" +
			leaderPolicyRemedy(snap.Gang),
	}
}
