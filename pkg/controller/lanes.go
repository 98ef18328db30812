package controller

import (
	"sync"
	"sync/atomic"
	"time"
)

const (
	// sharedLanes is how many requests all jobs together may have in flight, beyond one each.
	sharedLanes = 32
	// turnLength is how long a pass goes on starting requests before the job is judged again.
	turnLength = time.Second
)

// lanes bounds our requests to the cluster. A job always has its worker's own lane, so that none
// waits for another, and borrows more from a shared pool.
type lanes struct {
	pool chan struct{}
}

func newLanes(shared int) lanes { return lanes{pool: make(chan struct{}, shared)} }

// run calls do for 0 to n-1, and starts no more calls after an error or once the turn is over.
// It begins with one and widens by one with each success, so a bad template costs one request.
// Of several errors it returns that of the lowest index, which keeps a job's status steady.
func (l lanes) run(n int, turn time.Duration, do func(i int) error) (finished bool, err error) {
	var (
		deadline = time.Now().Add(turn)
		next     atomic.Int64
		helpers  sync.WaitGroup

		mu       sync.Mutex
		failedAt = n
	)
	proceed := func(i int, result error) bool {
		mu.Lock()
		defer mu.Unlock()
		if result != nil && i < failedAt {
			failedAt, err = i, result
		}
		return err == nil && time.Now().Before(deadline)
	}

	var work func()
	work = func() {
		for i := int(next.Add(1)) - 1; i < n && proceed(i, do(i)); i = int(next.Add(1)) - 1 {
			if int(next.Load())+1 >= n {
				continue
			}
			select {
			case l.pool <- struct{}{}:
				helpers.Go(func() {
					defer func() { <-l.pool }()
					work()
				})
			default:
			}
		}
	}
	work()
	helpers.Wait()
	return err == nil && int(next.Load()) >= n, err
}
