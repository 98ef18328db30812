package controller

import (
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"
)

const (
	// progressDelay is the least time for which changes are batched that only move a job's counts on.
	progressDelay = 100 * time.Millisecond
	// delayPerPod keeps the syncs of a large job, which look at every pod, to a fixed share of a core.
	delayPerPod = 500 * time.Microsecond

	// So many failures each lead to a sync at once. If there are more, the whole gang is failing, and they are batched.
	failureBurst      = 16
	failuresPerSecond = 2
)

// syncThrottle says how soon after a change a job is synced. It is nil for a job that has not been synced yet.
type syncThrottle struct {
	pods     atomic.Int64
	failures *rate.Limiter
}

func newSyncThrottle() *syncThrottle {
	return &syncThrottle{failures: rate.NewLimiter(failuresPerSecond, failureBurst)}
}

func (t *syncThrottle) setPods(count int) { t.pods.Store(int64(count)) }

func (t *syncThrottle) batchDelay() time.Duration {
	if t == nil {
		return 0
	}
	return time.Duration(t.pods.Load()) * delayPerPod
}

func (t *syncThrottle) afterProgress() time.Duration { return max(t.batchDelay(), progressDelay) }

func (t *syncThrottle) afterFailure(now time.Time) time.Duration {
	if t == nil || t.failures.AllowN(now, 1) {
		return 0
	}
	return t.batchDelay()
}

func (c *Controller) throttleOf(key jobKey) *syncThrottle {
	if state := c.states.get(key); state != nil {
		return state.throttle
	}
	return nil
}

// enqueueAfterProgress syncs a job after a short delay, so that a thousand pods that start together cost a few syncs.
func (c *Controller) enqueueAfterProgress(key jobKey) {
	c.queue.AddAfter(key, c.throttleOf(key).afterProgress())
}

// enqueueAfterFailure syncs a job as soon as its throttle allows.
func (c *Controller) enqueueAfterFailure(key jobKey) {
	c.queue.AddAfter(key, c.throttleOf(key).afterFailure(time.Now()))
}
