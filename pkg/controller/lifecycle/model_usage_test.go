//go:build !race

package lifecycle

import (
	"fmt"
	"math"
	"reflect"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/layout"
	"github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/usage"
	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
	"github.com/ascendjob/ascendjob-apiserver/pkg/ascend"
	"github.com/ascendjob/ascendjob-apiserver/test/fixture"
)

const (
	modelChips = 8
	// timeInQueue is kept beside the categories. It is in seconds, and they are in NPU-seconds.
	timeInQueue v1.UsageCategory = "queued"
	// timeInTwoWaits is for a job that waits both for an old pod to go and in the queue. It may count as either.
	timeInTwoWaits v1.UsageCategory = "two waits"
)

var modelContainers = []corev1.Container{{Resources: fixture.NPUs(ascend.Resource910, modelChips)}}

// timedModel plays the model's events in real time: the controller reacts within a fraction of a second, unless it is
// down. It measures the truth from the cluster's own pods, whenever time passes.
type timedModel struct {
	*model
	truth map[v1.UsageCategory]float64
	// starting is set from the job's creation or resumption until it runs or fails. firstAttempt is that attempt.
	starting     bool
	firstAttempt int32
	hadOutage    bool
}

// TestRandomHistoriesAreAccountedFor compares each job's totals with the truth. Every other job meets outages.
func TestRandomHistoriesAreAccountedFor(t *testing.T) {
	truth := map[v1.UsageCategory]float64{}
	reported := map[v1.UsageCategory]float64{}
	seen := map[string]int{}
	for seed := *firstSeed; seed < *firstSeed+historyCount()/10; seed++ {
		m := newTimedModel(t, seed, seen)
		for range 10 {
			if seed%2 == 1 && m.random.IntN(4) == 0 {
				m.outage()
			} else {
				m.event()
			}
			m.react()
		}
		m.checkTotals()
		for category, seconds := range m.reported() {
			if !m.hadOutage {
				truth[category] += m.truth[category]
				reported[category] += seconds
			}
		}
	}
	for _, category := range []v1.UsageCategory{
		v1.UsageStarting, v1.UsageRunning, v1.UsageRestarting, v1.UsageUnknown, timeInQueue,
	} {
		assert.InEpsilon(t, truth[category], reported[category], 0.01, category)
	}
	t.Logf("truth %v\nreported %v\n%v", truth, reported, seen)
}

func newTimedModel(t *testing.T, seed uint64, seen map[string]int) *timedModel {
	// newModel has already started the job, so only its spec is kept.
	m := &timedModel{model: newModel(t, seed, seen), truth: map[v1.UsageCategory]float64{}, starting: true}
	m.job.Status = InitialStatus(metav1.NewTime(m.now))
	m.group = nil
	m.pending = nil
	m.ranWhole = nil
	clear(m.pods)
	clear(m.cache)
	clear(m.expected)
	m.react()
	return m
}

func (m *timedModel) randomTime(least, most time.Duration) time.Duration {
	return least + time.Duration(m.random.Int64N(int64(most-least)))
}

// event is randomEvent, which lets some time pass before its event.
func (m *timedModel) event() {
	start := m.now
	rates := m.rates()
	m.randomEvent()
	m.charge(rates, m.now.Sub(start))
}

func (m *timedModel) outage() {
	m.hadOutage = true
	m.event()
	m.pass(m.randomTime(time.Second, 5*time.Minute))
	m.playTimedCluster()
	m.pass(m.randomTime(time.Second, 5*time.Minute))
	m.restartController()
}

// react lets the controller and the cluster take some steps, and then leaves the job alone for a while.
func (m *timedModel) react() {
	for range 1 + m.random.IntN(6) {
		m.syncUntilQuiet()
		m.pass(m.randomTime(time.Second, 30*time.Second))
		m.playTimedCluster()
	}
	m.syncUntilQuiet()

	before := m.job.Status
	m.pass(m.randomTime(time.Second, 10*time.Minute))
	m.syncUntilQuiet()
	if changes := m.job.Status; reflect.DeepEqual(withoutUsage(before), withoutUsage(changes)) {
		m.seen["an idle period"]++
		m.require(reflect.DeepEqual(before, changes), "the status of a job in which nothing changes is written")
	}
}

func (m *timedModel) syncUntilQuiet() {
	for range 8 {
		m.pass(m.randomTime(time.Millisecond, 20*time.Millisecond))
		before := m.job.Status
		m.deliver(len(m.pending))
		acted := m.sync(-1)
		if !reflect.DeepEqual(withoutUsage(before), withoutUsage(m.job.Status)) {
			m.seen["a status write"]++
		} else if !reflect.DeepEqual(before, m.job.Status) {
			m.seen["a status write only for the totals"]++
		} else if !acted {
			return
		}
	}
}

// playTimedCluster gives the pods the chips and the timestamps that the model leaves out.
func (m *timedModel) playTimedCluster() {
	m.playCluster()
	now := metav1.NewTime(m.now).Rfc3339Copy()
	for _, pod := range m.sorted() {
		if pod.Spec.NodeName != "" && pod.Status.StartTime == nil {
			m.change(pod, func(pod *corev1.Pod) {
				pod.Spec.Containers = modelContainers
				pod.Status.StartTime = &now
			})
		}
		if ready := trueCondition(pod, corev1.PodReady); ready != nil && ready.LastTransitionTime.IsZero() {
			m.change(m.pods[pod.Name], func(pod *corev1.Pod) { pod.Status.Conditions[0].LastTransitionTime = now })
		}
	}
}

func (m *timedModel) pass(d time.Duration) {
	m.charge(m.rates(), d)
	m.now = m.now.Add(d)
}

func (m *timedModel) charge(rates map[v1.UsageCategory]float64, d time.Duration) {
	for category, rate := range rates {
		m.truth[category] += rate * d.Seconds()
	}
}

// rates says what one second counts for now. From the status it takes only what the controller alone decides: the
// job's end, suspension, size, attempt and back-off.
func (m *timedModel) rates() map[v1.UsageCategory]float64 {
	status := &m.job.Status
	var chips float64
	bound := map[string]bool{}
	working := map[string]bool{}
	var hasFailure, hasTerminating, hasUnbound bool
	for _, pod := range m.pods {
		phase := pod.Status.Phase
		if pod.Spec.NodeName != "" && phase != corev1.PodSucceeded && phase != corev1.PodFailed {
			chips += modelChips
		}
		if pod.DeletionTimestamp != nil {
			hasTerminating = hasTerminating || !ascend.IsBackup(pod) ||
				ascend.GangGeneration(pod) != status.GangGeneration
			continue
		}
		hasFailure = hasFailure || phase == corev1.PodFailed
		hasUnbound = hasUnbound || pod.Spec.NodeName == ""
		if pod.Spec.NodeName != "" {
			bound[ascend.ReplicaName(pod.Name)] = true
		}
		if phase == corev1.PodRunning || phase == corev1.PodSucceeded {
			working[ascend.ReplicaName(pod.Name)] = true
		}
	}

	size := layout.Current(m.job).Pods()
	suspended := status.State == v1.JobSuspended
	allRun := len(working) == size && !hasFailure
	if suspended {
		m.starting = true
		m.firstAttempt = status.Attempt
	} else if allRun || hasFailure || status.Attempt != m.firstAttempt || status.State == v1.JobRestarting {
		m.starting = false
	}
	category := v1.UsageRestarting
	switch {
	case status.CompletionTime != nil:
		return map[v1.UsageCategory]float64{v1.UsageUnknown: chips}
	case suspended:
		return map[v1.UsageCategory]float64{v1.UsageRestarting: chips}
	case allRun:
		category = v1.UsageRunning
	case m.starting:
		category = v1.UsageStarting
	}
	rates := map[v1.UsageCategory]float64{category: chips}
	isHeldUp := hasFailure || status.WaitingReason == v1.WaitingBackOff ||
		m.createErr.Quota == "" && !m.createErr.IsZero()
	switch {
	case len(bound) == size || isHeldUp:
	case !hasTerminating:
		rates[timeInQueue] = 1
	case hasUnbound || m.createErr.Quota != "":
		rates[timeInTwoWaits] = 1
	}
	return rates
}

func (m *timedModel) reported() map[v1.UsageCategory]float64 {
	totals := usage.At(&m.job.Status, m.now)
	return map[v1.UsageCategory]float64{
		v1.UsageStarting:   float64(totals.NPUSeconds.Starting),
		v1.UsageRunning:    float64(totals.NPUSeconds.Running),
		v1.UsageHung:       float64(totals.NPUSeconds.Hung),
		v1.UsageRestarting: float64(totals.NPUSeconds.Restarting),
		v1.UsageUnknown:    float64(totals.NPUSeconds.Unknown),
		timeInQueue:        float64(totals.QueuedSeconds),
	}
}

// checkTotals allows each figure an error of 1%, or of a few seconds if it is small. After an outage, time may be
// unknown, but it must not be lost or be in a wrong category.
func (m *timedModel) checkTotals() {
	reported := m.reported()
	for category, got := range reported {
		want := m.truth[category]
		allowed := math.Max(want/100, 2*modelChips)
		if category == timeInQueue {
			allowed = math.Max(want/100, 5) // Each wait is rounded to a second.
		}
		least, most := want-allowed, want+allowed
		switch {
		case !m.hadOutage && category == timeInQueue:
			most += m.truth[timeInTwoWaits]
		case !m.hadOutage:
		case category == timeInQueue:
			continue // The job may have waited for the controller, or for the queue.
		case category == v1.UsageUnknown:
			most = math.Inf(1)
		default:
			least -= reported[v1.UsageUnknown] - m.truth[v1.UsageUnknown] + 10*modelChips
			most += 10 * modelChips // The pods' timestamps are in whole seconds.
		}
		if got < least || got > most {
			m.require(false, fmt.Sprintf("%s is wrong: the status has %v, and the truth is %v",
				category, reported, m.truth))
		}
	}
}
