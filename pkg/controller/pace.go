package controller

import (
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"
)

const (
	// progressDelay is the least time for which changes are gathered that only move a job's counts on.
	progressDelay = 100 * time.Millisecond
	// delayPerPod makes a large job's passes, which look at every pod, take a fixed share of a core.
	delayPerPod = 500 * time.Microsecond

	// So many losses and failures are each served at once. More than that are a gang's, and are gathered.
	alarmBurst, alarmsPerSecond = 16, 2
)

// pace says how soon a change calls for a pass over a job. A nil pace is that of an unknown job.
type pace struct {
	pods   atomic.Int64
	alarms *rate.Limiter
}

func newPace() *pace { return &pace{alarms: rate.NewLimiter(alarmsPerSecond, alarmBurst)} }

func (p *pace) setPods(count int) { p.pods.Store(int64(count)) }

func (p *pace) gathering() time.Duration {
	if p == nil {
		return 0
	}
	return time.Duration(p.pods.Load()) * delayPerPod
}

func (p *pace) afterProgress() time.Duration { return max(p.gathering(), progressDelay) }

func (p *pace) afterAlarm(now time.Time) time.Duration {
	if p == nil || p.alarms.AllowN(now, 1) {
		return 0
	}
	return p.gathering()
}

func (c *Controller) paceOf(key jobKey) *pace {
	if memory := c.recall(key); memory != nil {
		return memory.pace
	}
	return nil
}

// progressed asks for a pass in a while, so that a thousand pods that start together cost a few.
func (c *Controller) progressed(key jobKey) { c.queue.AddAfter(key, c.paceOf(key).afterProgress()) }

// alarmed asks for a pass as soon as it can be afforded.
func (c *Controller) alarmed(key jobKey) { c.queue.AddAfter(key, c.paceOf(key).afterAlarm(time.Now())) }
