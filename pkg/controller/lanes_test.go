package controller

import (
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestLanesDoEachOnceWithinTheirBound(t *testing.T) {
	const shared, n = 4, 200
	var inFlight, calls atomic.Int32
	done, full := make([]atomic.Int32, n), make(chan struct{})
	reachedFull := sync.OnceFunc(func() { close(full) })
	finished, err := newLanes(shared).run(jobKey{}, n, time.Hour, func(i int) error {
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
	finished, err := newLanes(4).run(jobKey{}, 100, time.Hour, func(int) error { calls++; return errors.New("refused") })
	assert.False(t, finished)
	assert.EqualError(t, err, "refused")
	assert.Equal(t, 1, calls, "after a first failure")

	finished, err = newLanes(4).run(jobKey{}, 100, 0, func(int) error { calls++; return nil })
	assert.False(t, finished)
	assert.NoError(t, err)
	assert.Equal(t, 2, calls, "at the end of the turn")

	_, err = newLanes(4).run(jobKey{}, 100, time.Hour, func(i int) error {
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
	finished, err := exhausted.run(jobKey{}, 10, time.Hour, func(int) error { return nil })
	assert.True(t, finished)
	assert.NoError(t, err)
}

func TestLanesMakeWayForAnotherJob(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const latency, n = 10 * time.Millisecond, 20_000
		large, small := jobKey{Name: "large"}, jobKey{Name: "small"}
		lanes := newLanes(wideLanes)
		var inFlight, calls atomic.Int32
		inFlightAfter := func(d time.Duration) int {
			time.Sleep(d)
			return int(inFlight.Load())
		}
		var running sync.WaitGroup
		lanes.announce(large)
		running.Go(func() {
			finished, err := lanes.run(large, n, time.Hour, func(int) error {
				calls.Add(1)
				inFlight.Add(1)
				defer inFlight.Add(-1)
				time.Sleep(latency)
				return nil
			})
			assert.True(t, finished)
			assert.NoError(t, err)
		})

		assert.Equal(t, wideLanes+1, inFlightAfter(20*latency+latency/2))
		lanes.announce(small)
		lanes.announce(large)
		assert.LessOrEqual(t, inFlightAfter(2*latency), courtesyLanes+1)
		assert.Equal(t, wideLanes+1, inFlightAfter(courtesyTime+20*latency))
		running.Wait()
		assert.EqualValues(t, n, calls.Load())
	})
}
