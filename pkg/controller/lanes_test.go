package controller

import (
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestLanesDoEachOnceWithinTheirBound(t *testing.T) {
	const shared, n = 4, 200
	var inFlight, calls atomic.Int32
	done, full := make([]atomic.Int32, n), make(chan struct{})
	reachedFull := sync.OnceFunc(func() { close(full) })
	finished, err := newLanes(shared).run(n, time.Hour, func(i int) error {
		now := inFlight.Add(1)
		defer inFlight.Add(-1)
		assert.LessOrEqual(t, now, int32(shared+1))
		if now == shared+1 {
			reachedFull()
		}
		if calls.Add(1) > shared { // Enough have succeeded to open every lane.
			<-full
		}
		done[i].Add(1)
		return nil
	})
	assert.True(t, finished)
	assert.NoError(t, err)
	for i := range done {
		assert.EqualValues(t, 1, done[i].Load())
	}
}

func TestLanesStop(t *testing.T) {
	calls := 0
	finished, err := newLanes(4).run(100, time.Hour, func(int) error { calls++; return errors.New("refused") })
	assert.False(t, finished)
	assert.EqualError(t, err, "refused")
	assert.Equal(t, 1, calls, "after a first failure")

	finished, err = newLanes(4).run(100, 0, func(int) error { calls++; return nil })
	assert.False(t, finished)
	assert.NoError(t, err)
	assert.Equal(t, 2, calls, "at the end of the turn")

	_, err = newLanes(4).run(100, time.Hour, func(i int) error {
		if i < 20 {
			return nil
		}
		return fmt.Errorf("%d", i)
	})
	assert.EqualError(t, err, "20")
}

func TestAJobNeedsNoSharedLane(t *testing.T) {
	exhausted := newLanes(1)
	exhausted.pool <- struct{}{}
	finished, err := exhausted.run(10, time.Hour, func(int) error { return nil })
	assert.True(t, finished)
	assert.NoError(t, err)
}
