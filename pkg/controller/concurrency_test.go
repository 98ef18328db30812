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

	"github.com/ascendjob/ascendjob-apiserver/pkg/kube/panics"
)

func never(jobKey) bool { return false }

func TestABatchMakesEachCallOnceWithinTheLimit(t *testing.T) {
	const shared, n = 4, 200
	var inFlight, calls atomic.Int32
	done, full := make([]atomic.Int32, n), make(chan struct{})
	reachedFull := sync.OnceFunc(func() { close(full) })
	finished, err := newConcurrencyLimit(shared+1, never).run(jobKey{}, n, time.Hour, func(i int) error {
		now := inFlight.Add(1)
		defer inFlight.Add(-1)
		assert.LessOrEqual(t, now, int32(shared+1))
		if now == shared+1 {
			reachedFull()
		}
		if calls.Add(1) > shared { // Enough have succeeded to start every worker.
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

func TestABatchStops(t *testing.T) {
	calls := 0
	finished, err := newConcurrencyLimit(4, never).run(jobKey{}, 100, time.Hour, func(int) error {
		calls++
		return errors.New("refused")
	})
	assert.False(t, finished)
	assert.EqualError(t, err, "refused")
	assert.Equal(t, 1, calls, "after a first failure")

	finished, err = newConcurrencyLimit(4, never).run(jobKey{}, 100, 0, func(int) error { calls++; return nil })
	assert.False(t, finished)
	assert.NoError(t, err)
	assert.Equal(t, 2, calls, "at the end of the turn")

	_, err = newConcurrencyLimit(4, never).run(jobKey{}, 100, time.Hour, func(i int) error {
		if i < 20 {
			return nil
		}
		return fmt.Errorf("%d", i)
	})
	assert.EqualError(t, err, "20")
}

func TestAJobCanAlwaysMakeOneRequest(t *testing.T) {
	exhausted := newConcurrencyLimit(1, never)
	exhausted.take("")
	finished, err := exhausted.run(jobKey{}, 10, time.Hour, func(int) error { return nil })
	assert.True(t, finished)
	assert.NoError(t, err)
}

func TestABatchYieldsToAnotherJob(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const latency, n = 10 * time.Millisecond, 20_000
		var otherStarts atomic.Bool
		limit := newConcurrencyLimit(maxRequestsInFlight, func(jobKey) bool { return otherStarts.Load() })
		var inFlight, calls atomic.Int32
		inFlightAfter := func(d time.Duration) int {
			time.Sleep(d)
			return int(inFlight.Load())
		}
		var running sync.WaitGroup
		running.Go(func() {
			finished, err := limit.run(jobKey{}, n, time.Hour, func(int) error {
				calls.Add(1)
				inFlight.Add(1)
				defer inFlight.Add(-1)
				time.Sleep(latency)
				return nil
			})
			assert.True(t, finished)
			assert.NoError(t, err)
		})

		assert.Equal(t, maxRequestsInFlight, inFlightAfter(20*latency+latency/2))
		otherStarts.Store(true)
		assert.LessOrEqual(t, inFlightAfter(2*latency), maxRequestsWhileYielding)
		otherStarts.Store(false)
		assert.Equal(t, maxRequestsInFlight, inFlightAfter(20*latency))
		running.Wait()
		assert.EqualValues(t, n, calls.Load())
	})
}

// callsInOneBatch counts the requests, of 10 ms each, that a job gets done in a turn.
func callsInOneBatch(l *concurrencyLimit, job jobKey) int {
	var calls atomic.Int32
	_, _ = l.run(job, 1e6, batchTimeout, func(int) error { // Nothing fails.
		calls.Add(1)
		time.Sleep(10 * time.Millisecond)
		return nil
	})
	return int(calls.Load())
}

func TestHangingRequestsLeaveAnotherNamespaceItsShare(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		healthy := jobKey{Namespace: "healthy"}
		undisturbed := callsInOneBatch(newConcurrencyLimit(maxRequestsInFlight, never), healthy)

		hung := newConcurrencyLimit(maxRequestsInFlight, never)
		for range maxRequestsInFlight {
			hung.take("hung")
		}
		assert.Greater(t, callsInOneBatch(hung, healthy), undisturbed*2/5)
	})
}

func TestAPanicInAnExtraWorkerReachesTheCaller(t *testing.T) {
	l := newConcurrencyLimit(4, never)
	panicking := make(chan struct{})
	err := panics.Contain(t.Context(), func() error {
		_, err := l.run(jobKey{}, 100, time.Hour, func(i int) error {
			switch i {
			case 1:
				<-panicking
				return errors.New("refused")
			case 2:
				close(panicking)
				panic("a bug")
			}
			return nil
		})
		t.Errorf("the run returned %v", err)
		return nil
	})
	assert.ErrorIs(t, err, panics.ErrPanic)
	assert.Equal(t, 4, l.spare(jobKey{}), "every share is free again")
}
