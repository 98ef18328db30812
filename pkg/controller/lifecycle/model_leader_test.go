//go:build !race

package lifecycle

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/layout"
	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
	"github.com/ascendjob/ascendjob-apiserver/pkg/ascend"
	"github.com/ascendjob/ascendjob-apiserver/test/fixture"
)

// finishLeader lets the leader succeed, and some Workers crash because it has gone. The reports come in any order. A
// job that nothing else was happening to must succeed without a restart.
func (m *model) finishLeader() {
	isCalm := !m.quietRound() && m.job.Status.State == v1.JobRunning && m.job.Status.WaitingFor == "" &&
		len(m.running()) == layout.Current(m.job).Pods() && len(m.deadChips) == 0 && m.probe == nil
	before := m.job.Status
	pods := m.running()
	m.random.Shuffle(len(pods), func(i, j int) { pods[i], pods[j] = pods[j], pods[i] })
	hasCrash := false
	for _, pod := range pods {
		switch pod = m.pods[pod.Name]; {
		case pod == nil || pod.DeletionTimestamp != nil:
		case strings.Contains(pod.Name, "master"):
			m.finish([]*corev1.Pod{pod})
			if isCalm && hasCrash {
				m.seen["a Worker that is reported before its leader"]++
			}
		case m.random.IntN(4) > 0:
			hasCrash = true
			m.crashed[ascend.Version(pod)] = true
			m.change(pod, func(pod *corev1.Pod) { fixture.ExitAt(pod, 1, m.now) })
		}
		m.progress()
	}
	m.quietRound()
	after := &m.job.Status
	m.require(!isCalm || after.State == v1.JobSucceeded && after.Attempt == before.Attempt &&
		len(after.Attempts) == len(before.Attempts), "the leader's success does not simply end the job")
}

// checkStopped checks a job after runUntilStable.
func (m *model) checkStopped() {
	if !layout.Of(m.job).EndsWithLeader() {
		return
	}
	succeeded := m.job.Status.State == v1.JobSucceeded
	m.require(!succeeded || !AnyActive(m.sorted()), "a pod runs after the leader has succeeded")
	leaderSucceeded := slices.ContainsFunc(m.sorted(), func(pod *corev1.Pod) bool {
		return strings.Contains(pod.Name, "master") && pod.Status.Phase == corev1.PodSucceeded
	})
	m.require(!leaderSucceeded || m.job.Status.CompletionTime != nil, "a job outlives its leader")
}
