package lifecycle

import (
	"math"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// clock tells the time of one decision. It remembers the earliest time that a stage has asked about in vain, because
// the job must be synced again then.
type clock struct {
	now         time.Time
	activeSince time.Time
	requeueAt   time.Time
}

func newClock(observed Observed) *clock {
	return &clock{now: observed.Now, activeSince: observed.ActiveSince}
}

// reached reports whether a time has come. If it has not, the job is synced again at that time.
func (c *clock) reached(at time.Time) bool {
	if c.now.Before(at) {
		c.requeue(at)
		return false
	}
	return true
}

// activeFor reports whether the controller has run for a period since a time. An outage starts the period again.
func (c *clock) activeFor(period time.Duration, since *metav1.Time) bool {
	if c.activeSince.After(since.Time) {
		return c.reached(c.activeSince.Add(period))
	}
	return c.reached(since.Add(period))
}

// passedSinceExit reports whether a delay has passed since a time that a node has reported. It does not wait for a node
// whose clock is far ahead.
func (c *clock) passedSinceExit(delay time.Duration, exit time.Time) bool {
	return exit.After(c.now.Add(delay)) || c.reached(exit.Add(delay))
}

func (c *clock) requeue(at time.Time) {
	if c.requeueAt.IsZero() || at.Before(c.requeueAt) {
		c.requeueAt = at
	}
}

// seconds returns at most 68 years, so that the result cannot overflow.
func seconds[N int32 | int64](count N) time.Duration {
	return time.Duration(min(count, math.MaxInt32)) * time.Second
}

// timeOrNil returns nil for the zero time.
func timeOrNil(at metav1.Time) *metav1.Time {
	if at.IsZero() {
		return nil
	}
	return &at
}
