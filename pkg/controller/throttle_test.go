package controller

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestOneLossIsServedAtOnceAndAGangsAreGathered(t *testing.T) {
	p, now := newSyncThrottle(), time.Now()
	p.setPods(2000)
	for range failureBurst {
		assert.Zero(t, p.afterFailure(now))
	}
	assert.Equal(t, time.Second, p.afterFailure(now))
	assert.Equal(t, time.Second, p.afterProgress())

	p.setPods(4)
	assert.Equal(t, 2*time.Millisecond, p.afterFailure(now), "the last pods of a gang hold up the next for no time")
	assert.Equal(t, progressDelay, p.afterProgress())
	assert.Zero(t, p.afterFailure(now.Add(time.Second)))
}
