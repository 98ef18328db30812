package lifecycle

import (
	corev1 "k8s.io/api/core/v1"

	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
	"github.com/ascendjob/ascendjob-apiserver/pkg/controller/gate"
)

// failurePolicy says what the failure of a pod means for its job. There are two: rulePolicy for a job with
// spec.failurePolicy, and operatorPolicy for all others. Both find and rank causes with causeTable.
type failurePolicy interface {
	// handleFailures ends the attempt if a pod has failed or is lost, and sets the job's state.
	handleFailures(*snapshot, *statusBuilder, *clock) failureResult
	// correctLastAttempt changes the last record if a late report shows an earlier failure.
	correctLastAttempt(*snapshot, *statusBuilder)
	// waitBeforeCreating says what delays the pods of the next attempt.
	waitBeforeCreating(*snapshot, *statusBuilder, *clock) createDelay
	// isCurrent reports whether the loss of a pod during an attempt causes a restart.
	isCurrent(pod *corev1.Pod, attempt int32) bool
}

// failureResult is what remains to be done after a policy has handled the failures.
type failureResult struct {
	// replacesGang is set if all pods must be replaced.
	replacesGang bool
	// podsToReplace are single pods that must be deleted, so that they are created again.
	podsToReplace []*corev1.Pod
	// pending is set while the policy waits for more reports about a failure. Nothing may be created meanwhile.
	pending gate.Wait
}

func policyOf(job *v1.AscendJob) failurePolicy {
	if job.Spec.FailurePolicy != nil {
		return rulePolicy{spec: job.Spec.FailurePolicy}
	}
	return operatorPolicy{}
}

// countCurrentPods counts the pods whose loss would cause a restart.
func countCurrentPods(snap *snapshot, status *statusBuilder) (count int32) {
	for i := range snap.pods.replicas {
		replica := &snap.pods.replicas[i]
		if replica.pod != nil && !replica.done && snap.policy.isCurrent(replica.pod, status.Attempt) {
			count++
		}
	}
	return count
}

// findLostPods returns a failure for each replica whose pod was deleted. It considers only the pods that isNew accepts.
// lost is the number of pods that are known to be gone. If some of them went unseen, one more failure stands for those.
func findLostPods(pods *podSummary, lost int32, isNew func(*corev1.Pod) bool) (found []failure) {
	var unexplained []*replicaPods
	for i := range pods.replicas {
		switch replica := &pods.replicas[i]; {
		case !replica.lacksPod():
		case replica.terminating != nil && isNew(replica.terminating):
			found = append(found, replica.classify(replica.terminating))
		case replica.deleted != nil && isNew(replica.deleted):
			found = append(found, replica.classify(replica.deleted))
		case lost > 0:
			unexplained = append(unexplained, replica)
		}
	}
	if unseen := int(lost) - len(found); unseen > 0 {
		gone := failure{Cause: v1.Cause{Type: v1.CausePodDeleted, Reason: "Deleted"}}
		if len(unexplained) == unseen { // Otherwise some of these replicas never had a pod.
			gone.Pod = unexplained[0].Name()
			gone.role = unexplained[0].Role.Type
		}
		found = append(found, gone)
	}
	return found
}

// reportExit records an event for the exit that interrupts a job, but not for the exits that follow from it.
func reportExit(cause failure, status *statusBuilder) {
	if cause.Container != "" && status.State != v1.JobRestarting {
		status.eventf("ExitedWithCode", "pod %s exited with code %d", cause.Pod, cause.ExitCode)
	}
}
