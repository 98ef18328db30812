//go:build !race

package lifecycle

import (
	"flag"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"
	scheduling "volcano.sh/apis/pkg/apis/scheduling/v1beta1"

	"github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/layout"
	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
	"github.com/ascendjob/ascendjob-apiserver/pkg/ascend"
	"github.com/ascendjob/ascendjob-apiserver/test/fixture"
)

var (
	histories = flag.Uint64("histories", 10_000, "How many random histories TestRandomHistories plays.")
	firstSeed = flag.Uint64("seed", 0, "The seed of the first.")
)

// The histories have one goroutine, and `make test` runs them without the race detector.

// model is a cluster with one job, and a controller whose cache lags and which dies at any point.
// Pods never change: each state of one is a new value, as in a cache.
type model struct {
	t      *testing.T
	seed   uint64
	random *rand.Rand
	now    time.Time

	job            *v1.AscendJob
	pods           map[string]*corev1.Pod
	group, probe   *scheduling.PodGroup
	capacity       int
	serviceDeleted bool
	clusterFaults
	deadChips DeadChips

	// What the controller knows: its cache, the events that have yet to reach it, and its expectations.
	cache, expected map[types.UID]*corev1.Pod
	pending         []podEvent
	deletedPods     []*corev1.Pod
	createErr       CreateError
	exceeded        []string
	activeSince     time.Time

	// What really happened, to compare the status with.
	created            int
	crashed, disturbed map[int32]bool
	actions            map[int32]v1.FailureAction
	// ranWhole is the start of the last attempt that the controller saw running with all its pods.
	ranWhole *metav1.Time
	// seen counts events over all histories, to show that they are played.
	seen map[string]int
	// unchecked is set after a restore, when the status no longer has the whole history.
	unchecked bool
}

type podEvent struct {
	pod  *corev1.Pod
	gone bool
}

// historyCount is smaller under -short, so that `make test-unit` is quick.
func historyCount() uint64 {
	if testing.Short() {
		return min(*histories, 1000)
	}
	return *histories
}

func TestRandomHistories(t *testing.T) {
	count := historyCount()
	ends := map[v1.JobConditionType]int{}
	seen := map[string]int{}
	for seed := *firstSeed; seed < *firstSeed+count; seed++ {
		m := newModel(t, seed, seen)
		for range 14 {
			m.randomEvent()
			for range m.random.IntN(4) {
				m.progress()
			}
		}
		m.runUntilStable()
		m.checkStable()
		m.checkStopped()
		m.checkCounts()
		ends[m.job.Status.State]++
	}
	for _, state := range []v1.JobConditionType{v1.JobRunning, v1.JobFailed, v1.JobSucceeded} {
		if ends[state] < int(count)/100 {
			t.Errorf("too few histories end as %s to prove anything: %v", state, ends)
		}
	}
	for _, event := range []string{
		"a create error", "a released quota", "a hot switch", "a start timeout", "a device fault", "a withdrawn pod",
		"a Worker that is reported before its leader",
	} {
		if seen[event] < int(count)/200 {
			t.Errorf("too few histories have %s to prove anything: %v", event, seen)
		}
	}
}

func newModel(t *testing.T, seed uint64, seen map[string]int) *model {
	m := &model{
		t: t, seed: seed, random: rand.New(rand.NewPCG(seed, 0)), now: time.Unix(1e9, 0), capacity: 5,
		pods: map[string]*corev1.Pod{}, cache: map[types.UID]*corev1.Pod{}, expected: map[types.UID]*corev1.Pod{},
		crashed: map[int32]bool{}, disturbed: map[int32]bool{}, actions: map[int32]v1.FailureAction{},
		deadChips: DeadChips{}, seen: seen,
	}
	limit := m.random.Int32N(4)
	policy := v1.FailurePolicy{
		MaxRestarts: &limit,
		Rules:       []v1.FailureRule{{Action: v1.ActionFailJob, OnExitCodes: []int32{42}}},
	}
	if m.random.IntN(2) == 0 {
		policy.StartTimeoutSeconds = ptr.To[int32](modelStartTimeout)
	}
	policy.AvoidNodeAfter = modelAvoidNodeAfter(seed)
	options := []fixture.Option{fixture.Restart(v1.RestartPolicyExitCode), fixture.Backoff(limit + 1)}
	switch m.random.IntN(5) {
	case 0:
	case 1:
		policy.RestartScope = v1.RestartScopePod
		fallthrough
	default:
		options = []fixture.Option{fixture.Policy(policy)}
	}
	if m.random.IntN(3) == 0 {
		options = append(options, fixture.Elastic(1, 20))
	}
	if seed%4 == 3 {
		options = append(options, fixture.EndsWithLeader)
	}
	m.job = fixture.Job(options...)
	m.job.UID = "uid"
	m.job.Generation = 1
	m.job.Status = InitialStatus(metav1.NewTime(m.now))
	for range 4 {
		m.quietRound()
	}
	return m
}

func (m *model) require(holds bool, what string) {
	if !holds {
		m.t.Fatalf("with -seed %d -histories 1: %s\n%+v\n%v",
			m.seed, what, m.job.Status, slices.Sorted(maps.Keys(m.pods)))
	}
}

func (m *model) sorted() []*corev1.Pod {
	pods := make([]*corev1.Pod, 0, len(m.pods))
	for _, name := range slices.Sorted(maps.Keys(m.pods)) {
		pods = append(pods, m.pods[name])
	}
	return pods
}

func (m *model) change(pod *corev1.Pod, alter func(*corev1.Pod)) {
	next := *pod
	next.Status.Conditions = slices.Clone(pod.Status.Conditions)
	alter(&next)
	m.pods[pod.Name] = &next
	m.pending = append(m.pending, podEvent{pod: &next})
}

func (m *model) delete(pod *corev1.Pod, force bool) {
	pod = m.pods[pod.Name]
	if pod.DeletionTimestamp == nil {
		m.change(pod, func(pod *corev1.Pod) { pod.DeletionTimestamp = ptr.To(metav1.NewTime(m.now)) })
	}
	if force || pod.Spec.NodeName == "" || hasEnded(pod) {
		m.pending = append(m.pending, podEvent{m.pods[pod.Name], true})
		delete(m.pods, pod.Name)
	}
}

// randomEvent lets the world or a user do one thing.
func (m *model) randomEvent() {
	m.now = m.now.Add(seconds(1 + m.random.Int32N(30)))
	running := m.running()
	if m.random.IntN(4) == 0 {
		m.injectFault(running)
		return
	}
	event := m.random.IntN(40)
	if event >= 22 && len(running) > 0 {
		m.failPod(running[m.random.IntN(len(running))], event)
		return
	}
	switch {
	case event < 2:
		m.edit(fixture.Suspended(true))
	case event < 7:
		m.edit(fixture.Suspended(false))
	case event < 9:
		m.edit(fixture.Size(1+m.random.Int32N(4), 2))
	case event < 10:
		m.edit(fixture.Annotation(v1.AnnotationRestart, RestartRequest(m.job)))
	case event < 13:
		m.capacity = 2 + m.random.IntN(4)
	case event < 16:
		m.restartController()
	case event == 16 && m.random.IntN(4) == 0:
		m.finish(running)
	case event == 17 && layout.Of(m.job).EndsWithLeader():
		m.finishLeader()
	}
}

func (m *model) edit(option fixture.Option) {
	option(m.job)
	m.job.Generation++
}

func (m *model) running() []*corev1.Pod {
	return slices.DeleteFunc(m.sorted(), func(pod *corev1.Pod) bool {
		return pod.Status.Phase != corev1.PodRunning || pod.DeletionTimestamp != nil || ascend.IsBackup(pod)
	})
}

func (m *model) finish(pods []*corev1.Pod) {
	for _, pod := range pods {
		m.releaseChip(pod)
		m.change(pod, func(pod *corev1.Pod) { fixture.ExitAt(pod, 0, m.now) })
	}
}

func (m *model) failPod(pod *corev1.Pod, event int) {
	attempt := ascend.Version(pod)
	switch {
	case event < 31:
		code := []int32{1, 137, 137, 137, 137, 137, 137, 137, 137, 42}[m.random.IntN(10)]
		m.change(pod, func(pod *corev1.Pod) { fixture.ExitAt(pod, code, m.now) })
		m.crashed[attempt] = true
		return
	case event < 34:
		m.change(pod, func(pod *corev1.Pod) {
			fixture.ExitAt(pod, 137, m.now)
			fixture.Disrupt(pod, "TerminationByKubelet", m.now)
		})
	case event < 36:
		m.change(pod, func(pod *corev1.Pod) { fixture.Disrupt(pod, "DeletionByTaintManager", m.now) })
		m.delete(pod, false)
	default:
		m.delete(pod, event%2 == 0)
	}
	m.disturbed[attempt] = true
}

// progress lets the controller and the cluster advance, each by a random amount.
func (m *model) progress() {
	if m.random.IntN(3) > 0 {
		m.deliver(len(m.pending))
	} else {
		m.deliver(m.random.IntN(len(m.pending) + 1))
	}
	if m.random.IntN(8) > 0 {
		m.sync(-1)
	} else {
		m.sync(m.random.IntN(3))
		m.restartController()
	}
	if m.random.IntN(4) > 0 {
		m.playCluster()
	}
}

func (m *model) quietRound() (acted bool) {
	m.deliver(len(m.pending))
	acted = m.sync(-1)
	m.playCluster()
	return acted || len(m.pending) > 0
}

func (m *model) deliver(events int) {
	for _, event := range m.pending[:events] {
		delete(m.expected, event.pod.UID)
		m.cache[event.pod.UID] = event.pod
		if event.gone {
			delete(m.cache, event.pod.UID)
			m.deletedPods = append(m.deletedPods, event.pod)
		}
	}
	m.pending = m.pending[events:]
}

func (m *model) restartController() {
	m.deliver(len(m.pending)) // As its first list does.
	m.deletedPods = nil
	m.createErr = CreateError{}
	m.exceeded = nil
	m.activeSince = m.now
}

func (m *model) playCluster() {
	m.playClusterD()
	held := 0
	for _, pod := range m.sorted() {
		if pod.DeletionTimestamp != nil {
			m.delete(pod, true)
		} else if pod.Spec.NodeName != "" {
			held++
		}
	}
	if m.probe != nil && held+int(m.probe.Spec.MinMember) <= m.capacity {
		if m.probe.Status.Phase == "" {
			m.probe.Status.Phase = scheduling.PodGroupInqueue
		} else {
			m.probe.Status.Phase = scheduling.PodGroupRunning
		}
	}
	if m.group == nil {
		return
	}
	m.group.Status.Phase = scheduling.PodGroupInqueue
	if int(m.group.Spec.MinMember) > max(m.capacity, held) {
		m.group.Status.Phase = scheduling.PodGroupPending
		return
	}
	for _, pod := range m.sorted() {
		switch {
		case pod.Spec.NodeName == "" && (len(m.pods) < int(m.group.Spec.MinMember) || m.lacksSpareNode()):
		case pod.Spec.NodeName == "" || pod.Status.Phase == corev1.PodPending && !m.slowKubelets:
			m.change(pod, func(pod *corev1.Pod) {
				pod.Spec.NodeName = "node-" + string(pod.UID)
				if !m.slowKubelets {
					fixture.Start(pod, "10.0.0.1")
				}
			})
		}
	}
}
