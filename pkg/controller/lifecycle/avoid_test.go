package lifecycle

import (
	"fmt"
	"maps"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	scheduling "volcano.sh/apis/pkg/apis/scheduling/v1beta1"

	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
	"github.com/ascendjob/ascendjob-apiserver/pkg/ascend"
	. "github.com/ascendjob/ascendjob-apiserver/test/fixture"
)

// patient is a policy that never runs out of restarts.
func patient(changes ...func(*v1.FailurePolicy)) Option {
	policy := v1.FailurePolicy{MaxRestarts: new(int32(1000))}
	for _, change := range changes {
		change(&policy)
	}
	return Policy(policy)
}

func avoidAfter(failures int32) func(*v1.FailurePolicy) {
	return func(policy *v1.FailurePolicy) { policy.AvoidNodeAfter = &failures }
}

func singlePods(policy *v1.FailurePolicy) { policy.RestartScope = v1.RestartScopePod }

// failOn runs the job for longer than any back-off applies, and then lets something happen to a pod on a node.
func (w *world) failOn(node, pod string, events ...step) {
	w.runAll()
	w.pods["j-"+pod].Spec.NodeName = node
	w.wait(earlyCrashPeriod)
	w.play(events...)
}

func (w *world) crashOn(node, pod string) { w.failOn(node, pod, crashed(pod, 1, 0)) }

func (w *world) messages(reason string) (messages []string) {
	for _, event := range w.events {
		if event.Reason == reason {
			messages = append(messages, event.Message)
		}
	}
	return messages
}

// keptOff names the pods that keep off a node.
func (w *world) keptOff() (names []string) {
	for _, name := range slices.Sorted(maps.Keys(w.pods)) {
		if w.pods[name].Spec.Affinity != nil {
			names = append(names, name[len("j-"):])
		}
	}
	return names
}

func (w *world) findNoRoom() {
	for _, pod := range w.pods {
		if pod.Spec.NodeName == "" {
			pod.Status.Conditions = []corev1.PodCondition{
				{Type: corev1.PodScheduled, Status: corev1.ConditionFalse, Message: "no room"},
			}
		}
	}
	w.settle()
}

func TestANodeIsAvoidedUntilTheFailureFollowsTheRank(t *testing.T) {
	w := running(t, patient())
	w.crashOn("a", w0)
	w.crashOn("b", w1)
	assert.Empty(t, w.job.Status.AvoidedNodes)
	assert.Empty(t, w.keptOff())

	w.crashOn("a", w0)
	assert.Equal(t, []string{"a"}, w.job.Status.AvoidedNodes)
	assert.Equal(t, []string{m0, w0, w1}, w.keptOff())
	assert.Equal(t, []string{"new pods keep off a, where 2 failures began"}, w.warnings("NodeAvoided"))

	for range 3 * nodeFailuresKept {
		w.crashOn("c", w0)
		require.Empty(t, w.job.Status.AvoidedNodes)
	}
	assert.Empty(t, w.keptOff())
	assert.Equal(t,
		[]string{"new pods may use a again, because the failures have followed pod j-worker-0 to another node"},
		w.messages("NodeCleared"))

	w.crashOn("b", w1)
	assert.Equal(t, []string{"b"}, w.job.Status.AvoidedNodes, "the first failure has long left status.attempts")
}

func TestWhichCausesCountAgainstANode(t *testing.T) {
	endedWith := func(reason, message string) step {
		return altered(w0, func(s *corev1.PodStatus) {
			*s = corev1.PodStatus{Phase: corev1.PodFailed, Reason: reason, Message: message}
		})
	}
	ownCodes := func(policy *v1.FailurePolicy) {
		policy.Rules = []v1.FailureRule{{Action: v1.ActionRestartUncounted, OnExitCodes: []int32{75, 137}}}
	}
	for name, c := range map[string]struct {
		events []step
		counts bool
	}{
		"a crash":                    {[]step{crashed(w0, 1, 0)}, true},
		"a signal that a rule names": {[]step{crashed(w0, 137, 0)}, true},
		"a code that a rule names":   {[]step{crashed(w0, 75, 0)}, false},
		"a lost node":                {[]step{targeted(w0, "DeletionByTaintManager", 0), deleted(w0, 0)}, true},
		"no chips from the kubelet":  {[]step{endedWith("UnexpectedAdmissionError", "")}, true},
		"a deletion":                 {[]step{deleted(w0, 0)}, false},
		"a preemption":               {[]step{targeted(w0, "PreemptionByScheduler", 0), deleted(w0, 0)}, false},
		"a drain":                    {[]step{targeted(w0, "EvictionByEvictionAPI", 0), deleted(w0, 0)}, false},
		"its own storage limit":      {[]step{endedWith("Evicted", "Usage of EmptyDir volume")}, false},
	} {
		w := running(t, patient(avoidAfter(1), ownCodes))
		w.failOn("a", w0, c.events...)
		require.Len(t, w.job.Status.Attempts, 1, name)
		assert.Equal(t, c.counts, slices.Contains(w.job.Status.AvoidedNodes, "a"), name)
	}

	gang := running(t, patient()).Gang
	assert.Equal(t, v1.BlameNodeOrPod, blameFor(v1.Cause{Type: v1.CauseHung, Pod: "j-worker-0", Node: "a"}, gang))
	assert.Empty(t, blameFor(v1.Cause{Type: v1.CauseHung}, gang), "a hang without a suspect")
	assert.Empty(t, blameFor(v1.Cause{Type: v1.CauseDeviceFault, Node: "a,B c"}, gang), "no name of a node")
}

func TestJobsThatAvoidNoNode(t *testing.T) {
	for name, options := range map[string][]Option{
		"turned off": {patient(avoidAfter(0))},
		"no policy":  {Restart(v1.RestartPolicyExitCode)},
		"pinned":     {patient(), Pod(func(p *corev1.PodSpec) { p.NodeSelector = hostname("a") }, "Worker")},
	} {
		w := running(t, options...)
		for range 3 {
			w.failOn("a", w0, crashed(w0, 137, 0))
		}
		require.Len(t, w.job.Status.Attempts, 3, name)
		assert.Empty(t, w.job.Status.AvoidedNodes, name)
		assert.Nil(t, w.job.Status.NodeAvoidance, name)
	}
}

func hostname(node string) map[string]string { return map[string]string{corev1.LabelHostname: node} }

func TestALostNodeDoesNotClearAnother(t *testing.T) {
	w := running(t, patient(avoidAfter(1)))
	w.crashOn("a", w0)
	w.failOn("b", w0, targeted(w0, "DeletionByTaintManager", 0), deletedAndReported(w0))
	assert.Equal(t, []string{"a", "b"}, w.job.Status.AvoidedNodes)
}

func TestACorrectedCauseMovesTheBlame(t *testing.T) {
	w := running(t, patient(avoidAfter(1)))
	w.crashOn("a", w0)
	w.runAll()
	w.slowDeletion = true
	w.pods["j-worker-1"].Spec.NodeName = "c"
	w.crashOn("b", w0)
	assert.Empty(t, w.job.Status.AvoidedNodes, "the failure seems to have followed the rank")

	w.play(crashed(w1, 137, 5))
	assert.Equal(t, "j-worker-1", w.job.Status.Attempts[1].Cause.Pod)
	assert.Equal(t, []string{"a", "c"}, w.job.Status.AvoidedNodes)
}

func TestAvoidedNodesAreBounded(t *testing.T) {
	const workers = nodeFailuresKept + 2
	w := running(t, Size(workers, 2), patient(avoidAfter(1)))
	for i := range workers {
		w.crashOn(fmt.Sprintf("n%02d", i), fmt.Sprint("worker-", i))
	}
	assert.Equal(t, []string{"n10", "n11", "n12", "n13", "n14", "n15", "n16", "n17"}, w.job.Status.AvoidedNodes)
	assert.Len(t, w.job.Status.NodeAvoidance.Failures, nodeFailuresKept)
}

func TestAnAvoidedNodeExpiresInOneWrite(t *testing.T) {
	w := running(t, patient())
	w.crashOn("b", m0)
	w.crashOn("a", w0)
	w.crashOn("a", w0)
	expiry := w.Now.Add(nodeFailureLifetime)
	w.runAll()
	pods := w.uids()

	before := w.job.Status
	for w.last.RequeueAt.Before(expiry) {
		require.False(t, w.last.RequeueAt.IsZero())
		w.wait(w.last.RequeueAt.Sub(w.Now))
		require.Equal(t, before, w.job.Status)
	}
	w.wait(w.last.RequeueAt.Sub(w.Now))
	assert.Equal(t, expiry, w.Now)
	assert.Empty(t, w.job.Status.AvoidedNodes)
	assert.Equal(t, []string{"new pods may use a again, because its failures are older than 24 hours"},
		w.messages("NodeCleared"))
	assert.Zero(t, w.last.RequeueAt)
	assert.Equal(t, pods, w.uids())
}

func (w *world) uids() map[string]types.UID {
	uids := map[string]types.UID{}
	for name, pod := range w.pods {
		uids[name] = pod.UID
	}
	return uids
}

func TestAGangThatLeavesANodeGetsNewSuperPods(t *testing.T) {
	w := running(t, Size(1, 16), Annotation(ascend.AnnotationSuperPodBlock, "32"), patient())
	w.crashOn("a", w0)
	assert.NotNil(t, w.Volcano.PodGroup)
	w.crashOn("a", w0)
	assert.Nil(t, w.Volcano.PodGroup)

	w.wait(schedulingRoundsTimeout)
	w.setPhase(scheduling.PodGroupInqueue)
	w.crashOn("b", m0)
	assert.NotNil(t, w.Volcano.PodGroup, "this gang did not use the avoided node")
}
