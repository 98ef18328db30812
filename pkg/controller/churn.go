package controller

import (
	"fmt"
	"time"

	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
	"github.com/ascendjob/ascendjob-apiserver/pkg/controller/lifecycle"
)

const (
	// freeCreations is how often each of a job's objects can be created in one attempt, on average, without a delay.
	freeCreations = 4
	// churnResetPeriod is the time without a create after which the count starts again.
	churnResetPeriod = 10 * time.Minute

	firstChurnDelay   = time.Second
	longestChurnDelay = time.Minute
)

// churnBackOff slows down a job whose objects disappear without causing a restart, which has a back-off of its own.
// Examples are a Service or PodGroup that something keeps deleting, and a pod that is deleted before we have counted
// it. Only the job's worker uses it.
type churnBackOff struct {
	attempt        int32
	gangGeneration int32

	created     int
	lastCreated time.Time
	delay       time.Duration
}

// follow starts again if the job has restarted, or has been quiet.
func (b *churnBackOff) follow(status *v1.AscendJobStatus, now time.Time) {
	restarted := status.Attempt != b.attempt || status.GangGeneration != b.gangGeneration
	if restarted || now.Sub(b.lastCreated) > churnResetPeriod {
		*b = churnBackOff{attempt: status.Attempt, gangGeneration: status.GangGeneration}
	}
}

// noteCreated counts objects that were created for a job that needs so many in all.
func (b *churnBackOff) noteCreated(count, needed int, now time.Time) {
	if count == 0 {
		return
	}
	b.created += count
	b.lastCreated = now
	if b.created > freeCreations*needed {
		b.delay = min(max(2*b.delay, firstChurnDelay), longestChurnDelay)
	}
}

func (b *churnBackOff) remaining(now time.Time) time.Duration {
	return max(b.lastCreated.Add(b.delay).Sub(now), 0)
}

func (b *churnBackOff) String() string {
	return fmt.Sprintf("%s%v, since the job's pods, Service or PodGroup keep being deleted", lifecycle.BackOffPrefix, b.delay)
}
