package controller

import (
	"sync"
	"time"
)

const (
	heartbeatPeriod = time.Second
	// A longer gap between two heartbeats means that the process or its machine was frozen.
	outageThreshold = 5 * time.Second
)

// uptime knows since when the controller has run without a break. A job's timeouts do not count earlier time.
type uptime struct {
	mu              sync.Mutex
	since, lastBeat time.Time
}

// beat notes that the controller runs now, and returns since when it has.
func (u *uptime) beat(now time.Time) time.Time {
	u.mu.Lock()
	defer u.mu.Unlock()
	if now.Sub(u.lastBeat) > outageThreshold {
		u.since = now
	}
	u.lastBeat = now
	return u.since
}
