package controller

import (
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
	"github.com/ascendjob/ascendjob-apiserver/pkg/controller/evidence"
	"github.com/ascendjob/ascendjob-apiserver/pkg/controller/kueue"
	"github.com/ascendjob/ascendjob-apiserver/pkg/controller/volcano"
	"github.com/ascendjob/ascendjob-apiserver/pkg/kube/expectations"
	"github.com/ascendjob/ascendjob-apiserver/pkg/kube/informers"
)

// jobState is what the controller remembers about a job between syncs. Losing it can cost a repeated request, a
// back-off, or details of a failure's cause. It never costs a running pod.
type jobState struct {
	uid types.UID

	// These have the writes that the caches have not seen yet.
	pods    expectations.Tracker[*corev1.Pod]
	service expectations.Tracker[*corev1.Service]
	volcano volcano.JobState
	kueue   kueue.JobState

	// The event handlers use these too.
	deletedPods deletedPods
	throttle    *syncThrottle
	createError createError

	// Only the job's worker uses these.
	quota       quotaBackOff
	churn       churnBackOff
	scalingRule cachedScalingRule
	evidence    evidence.JobState
	// checkpointed is whether the guard knows of the job, and of its end if it has ended.
	checkpointed bool
	// lastStall is when a fault of the server last held the job up.
	lastStall time.Time
}

func newJobState(uid types.UID) *jobState {
	return &jobState{
		uid:         uid,
		pods:        expectations.Tracker[*corev1.Pod]{Trim: informers.TrimPod},
		throttle:    newSyncThrottle(),
		createError: createError{backOff: newBackOff(initialCreateDelay, maxCreateDelay)},
		quota:       quotaBackOff{backOff: newBackOff(initialQuotaDelay, maxQuotaDelay)},
		churn:       churnBackOff{backOff: newBackOff(initialChurnDelay, maxChurnDelay)},
	}
}

func (s *jobState) hasPendingCreates() bool {
	return s.pods.Pending() || s.service.Pending() || s.volcano.PodGroup.Pending() || s.kueue.Workload.Pending()
}

// jobStates has the state of every job that this replica has synced.
type jobStates struct {
	mu    sync.Mutex
	byKey map[jobKey]*jobState
}

func newJobStates() *jobStates { return &jobStates{byKey: map[jobKey]*jobState{}} }

// ensure returns the state of a job. It drops the state of an earlier job with the same name.
func (s *jobStates) ensure(job *v1.AscendJob) *jobState {
	s.mu.Lock()
	defer s.mu.Unlock()
	key := keyOf(job)
	if known := s.byKey[key]; known == nil || known.uid != job.UID {
		s.byKey[key] = newJobState(job.UID)
	}
	return s.byKey[key]
}

// get returns nil for a job that has not been synced.
func (s *jobStates) get(key jobKey) *jobState {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.byKey[key]
}

func (s *jobStates) delete(key jobKey) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.byKey, key)
}

func (s *jobStates) clear() {
	s.mu.Lock()
	defer s.mu.Unlock()
	clear(s.byKey)
}
