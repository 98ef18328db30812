package lifecycle

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
	"github.com/ascendjob/ascendjob-apiserver/pkg/controller/gate"
)

const (
	// leaderReportDelay is how long the crash of a Worker waits for the leader's result. Workers often crash when the
	// leader has gone, and their kubelets can be the first to report.
	leaderReportDelay = 5 * time.Second
	// stopGraceSeconds replaces Kubernetes' default grace period, for which a shell as PID 1 would hold its chips.
	stopGraceSeconds = 5
	// leaderEndTimeout is how long the leader's pod may take to end by itself after the job has succeeded.
	leaderEndTimeout = time.Minute
	// leaderLogPeriod is how long a sidecar may keep the leader's pod. The kubelet removes the log of an exited
	// container as soon as its pod is deleted, so a client would otherwise miss all output of a short command.
	leaderLogPeriod = 5 * time.Second
)

// decidingLeader returns the leader of a job that ends with it, or else nil.
func decidingLeader(snap *snapshot) *replicaPods {
	if !snap.Gang.EndsWithLeader() || snap.Gang.Leader() == nil || len(snap.pods.replicas) == 0 {
		return nil
	}
	return &snap.pods.replicas[0]
}

// succeedWithLeader ends the job if the command of its leader has succeeded.
func succeedWithLeader(snap *snapshot, status *statusBuilder, clock *clock) bool {
	leader := decidingLeader(snap)
	if leader == nil || !leaderHasSucceeded(leader, snap.reportOf(leader.pod, status.Attempt), clock) {
		return false
	}
	status.setState(v1.JobSucceeded, reasonSucceeded, fmt.Sprintf("the leader %s succeeded", leader.Name()))
	return true
}

// leaderHasSucceeded also believes the supervisor, which keeps its container running if a restart in place is possible.
// The report can be nil.
func leaderHasSucceeded(leader *replicaPods, report *Report, clock *clock) bool {
	if leader.done || report != nil && report.Exit != nil && report.Exit.Code == 0 {
		return true
	}
	pod := cmp.Or(leader.pod, leader.terminating, leader.deleted)
	if !commandHasSucceeded(pod) {
		return false
	}
	if hasEnded(pod) || runningSidecar(pod) != "" || pod.DeletionTimestamp != nil {
		return true
	}
	// A kubelet that evicts a pod can report the exits first, and the reason only with the pod's last phase.
	return clock.passedSinceExit(evictionReportDelay, lastContainerExit(pod))
}

// commandHasSucceeded reports whether the container "ascend" has exited with 0 by itself. The pod can be nil.
func commandHasSucceeded(pod *corev1.Pod) bool {
	if pod == nil {
		return false
	}
	exit := mainContainerExit(pod)
	return exit != nil && exit.ExitCode == 0 && pod.Status.Reason == "" && !wasToldToStop(pod) &&
		endedBeforeDeletion(pod)
}

func lastContainerExit(pod *corev1.Pod) (last time.Time) {
	for _, container := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
		if exit := container.State.Terminated; exit != nil {
			last = latest(last, exit.FinishedAt.Time)
		}
	}
	return last
}

// waitForLeader delays the failure policy while the crash of a Worker may still turn out to follow from the leader's
// success.
func waitForLeader(snap *snapshot, status *statusBuilder, clock *clock) gate.Wait {
	leader := decidingLeader(snap)
	if leader == nil || status.attempts.isAtBarrier() {
		return gate.Wait{}
	}
	isEnding := commandHasSucceeded(leader.pod)
	report := snap.reportOf(leader.pod, status.Attempt)
	// The phase can still be Pending, because a kubelet reports later than a supervisor.
	isOpen := leader.pod != nil && !hasEnded(leader.pod) && mainContainerExit(leader.pod) == nil &&
		(report == nil || report.Exit == nil)
	if !isEnding && !isOpen {
		return gate.Wait{}
	}
	crash, ok := findOnlyCrashes(snap, status)
	if !ok || !isEnding && clock.passedSinceExit(leaderReportDelay, crash.Time.Time) {
		return gate.Wait{}
	}
	message := "the result of the leader, whose success would end the job: " + crash.String()
	return gate.Wait{Reason: v1.WaitingPodFailed, Message: message}
}

// findOnlyCrashes returns the first crash, provided that nothing else has happened to the pods. No leader explains a
// deletion or an eviction, and a deleted pod may be gone by the next sync.
func findOnlyCrashes(snap *snapshot, status *statusBuilder) (first failure, ok bool) {
	var crashes []failure
	for i := range snap.pods.replicas {
		switch replica := &snap.pods.replicas[i]; {
		case replica.pod != nil && (hasFailed(replica.pod) || isBeingDisrupted(replica.pod)):
			crashes = append(crashes, replica.classify(replica.pod))
		case replica.lacksPod():
			return failure{}, false
		}
	}
	if crash, reported := findReportedCrash(snap, status.Attempt); reported {
		crashes = append(crashes, crash)
	}
	if len(crashes) == 0 || slices.ContainsFunc(crashes, func(f failure) bool { return f.Type != v1.CausePodFailed }) {
		return failure{}, false
	}
	first = rootCause(crashes, snap, status)
	return first, first.Type == v1.CausePodFailed && first.Time != nil
}

// succeededWithLeader reports whether the job has succeeded without waiting for its Workers.
func succeededWithLeader(snap *snapshot, status *statusBuilder) bool {
	return status.State == v1.JobSucceeded && decidingLeader(snap) != nil
}

// isEndingLeader reports whether a pod is the leader, and is still given time to end. Its deletion would take the job's
// log with it.
func isEndingLeader(pod *corev1.Pod, snap *snapshot, status *statusBuilder, clock *clock) bool {
	period := leaderEndTimeout
	if runningSidecar(pod) != "" {
		period = leaderLogPeriod
	}
	return pod == decidingLeader(snap).pod && !hasEnded(pod) &&
		status.CompletionTime != nil && !clock.reached(status.CompletionTime.Add(period))
}

// stopGracePeriod returns nil if the pod's role has chosen its own period. kube-apiserver writes the default into every
// PodTemplate, so that value is no choice.
func stopGracePeriod(pod *corev1.Pod, snap *snapshot) *int64 {
	const unchosen = corev1.DefaultTerminationGracePeriodSeconds
	kind := snap.Gang.RoleOf(pod.Name)
	for _, role := range snap.Gang.Roles {
		if role.Type == kind && ptr.Deref(role.Template.Spec.TerminationGracePeriodSeconds, unchosen) != unchosen {
			return nil
		}
	}
	return ptr.To[int64](stopGraceSeconds)
}
