package controller

import (
	"fmt"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/util/flowcontrol"

	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
	"github.com/ascendjob/ascendjob-apiserver/pkg/controller/gate"
	"github.com/ascendjob/ascendjob-apiserver/pkg/controller/lifecycle"
)

// backOff is an exponential delay for one job.
type backOff struct {
	delays  *flowcontrol.Backoff
	retryAt time.Time
}

func newBackOff(initial, limit time.Duration) backOff {
	delays := flowcontrol.NewBackOff(initial, limit)
	// Only reset ends a back-off. By default, a slow try would end it too.
	delays.HasExpiredFunc = func(_, _ time.Time, _ time.Duration) bool { return false }
	return backOff{delays: delays}
}

// next doubles the delay, and starts to wait.
func (b *backOff) next(now time.Time) {
	b.delays.Next("", now)
	b.retryAt = now.Add(b.delay())
}

func (b *backOff) reset() {
	b.delays.Reset("")
	b.retryAt = time.Time{}
}

// delay is zero until next is called.
func (b *backOff) delay() time.Duration { return b.delays.Get("") }

func (b *backOff) remaining(now time.Time) time.Duration { return max(b.retryAt.Sub(now), 0) }

const (
	initialCreateDelay = 100 * time.Millisecond
	maxCreateDelay     = 30 * time.Second
	// permanentCreateDelay is the delay from which an error has occurred too often to be transient.
	permanentCreateDelay = 10 * time.Second
)

// createError is the last failure to create one of a job's objects, and the time of the next try.
type createError struct {
	mu      sync.Mutex
	err     lifecycle.CreateError
	backOff backOff
}

func (c *createError) record(err lifecycle.CreateError) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.backOff.next(time.Now())
	c.err = err
	c.err.Permanent = err.Permanent || c.backOff.delay() >= permanentCreateDelay
}

// show has a wait shown in the job's status, without a delay of its own. It reports whether that is a change.
func (c *createError) show(wait gate.Wait) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	before := c.err
	c.err = lifecycle.CreateError{Wait: wait}
	return c.err != before
}

func (c *createError) clear() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.err = lifecycle.CreateError{}
	c.backOff.reset()
}

// retryNow ends the wait, because the cause of the error may be gone.
func (c *createError) retryNow() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.backOff.retryAt = time.Time{}
}

func (c *createError) get() (err lifecycle.CreateError, wait time.Duration) {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.err, c.backOff.remaining(time.Now())
}

const (
	initialQuotaDelay = 500 * time.Millisecond
	maxQuotaDelay     = 30 * time.Second
)

// quotaBackOff keeps a gang that cannot be completed from being created and deleted in a tight loop.
type quotaBackOff struct {
	backOff
	// exceeded names the quotas that have refused a pod.
	exceeded []string
}

func (b *quotaBackOff) noteError(err lifecycle.CreateError) {
	if err.Quota != "" && !slices.Contains(b.exceeded, err.Quota) {
		b.exceeded = append(b.exceeded, err.Quota)
	}
}

// noteReleased adds jitter to the delay, so that two incomplete gangs do not meet again.
func (b *quotaBackOff) noteReleased(now time.Time) {
	b.next(now)
	b.retryAt = now.Add(wait.Jitter(b.delay(), 1))
}

func (b *quotaBackOff) noteRunning() {
	b.reset()
	b.exceeded = nil
}

const (
	initialChurnDelay = time.Second
	maxChurnDelay     = time.Minute
	// createsWithoutDelay is how often each of a job's objects can be created in one attempt, on average.
	createsWithoutDelay = 4
	// churnResetPeriod is the time without a create after which the count starts again.
	churnResetPeriod = 10 * time.Minute
)

// churnBackOff slows down a job whose objects disappear without causing a restart, which has its own back-off.
// Examples are a Service or PodGroup that something keeps deleting, and a pod that is deleted before it is counted.
type churnBackOff struct {
	backOff
	attempt        int32
	gangGeneration int32
	created        int
	lastCreated    time.Time
}

// resetIfOver starts the count again if the job has restarted, or if nothing has been created for a while.
func (b *churnBackOff) resetIfOver(status *v1.AscendJobStatus, now time.Time) {
	restarted := status.Attempt != b.attempt || status.GangGeneration != b.gangGeneration
	if restarted || now.Sub(b.lastCreated) > churnResetPeriod {
		b.reset()
		*b = churnBackOff{backOff: b.backOff, attempt: status.Attempt, gangGeneration: status.GangGeneration}
	}
}

// noteCreated counts created objects. needed is the number of objects that the job has when it is complete.
func (b *churnBackOff) noteCreated(count, needed int, now time.Time) {
	if count == 0 {
		return
	}
	b.created += count
	b.lastCreated = now
	if b.created > createsWithoutDelay*needed {
		b.next(now)
	}
}

func (b *churnBackOff) asWait(conditionReason string) gate.Wait {
	const format = "a back-off of %v, since the job's pods, Service or PodGroup keep being deleted"
	message := fmt.Sprintf(format, b.delay())
	return gate.Wait{Reason: v1.WaitingBackOff, Message: message, ConditionReason: conditionReason}
}

// deservesPriority reports whether a job creates objects and is in no back-off. Other jobs then yield to it.
func deservesPriority(writes lifecycle.Writes, state *jobState) bool {
	err, _ := state.createError.get()
	backsOff := writes.BacksOff || !err.IsZero() || state.quota.delay() > 0 || state.churn.delay() > 0
	return writes.Creates() && !backsOff
}
