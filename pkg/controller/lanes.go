package controller

import (
	"sync"
	"sync/atomic"
	"time"
)

const (
	// wideLanes is how many requests all jobs together may have in flight, beyond one each. At this
	// width etcd batches the writes. Without priority and fairness it would crowd others out.
	wideLanes, unqueuedLanes = 96, 32
	// A job keeps to courtesyLanes for so long after another has begun to act, since each request in
	// flight lengthens every step of that one's start.
	courtesyLanes, courtesyTime = 4, 300 * time.Millisecond
	// turnLength is how long a pass goes on starting requests before the job is judged again.
	turnLength = time.Second
)

// lanes bounds our requests to the cluster. A job always has its worker's own lane, so that none
// waits for another, and borrows more from a shared pool.
type lanes struct {
	pool chan struct{}

	mu sync.Mutex
	// last is the job that most recently began to act, and before is the one that did so before it.
	last, before turnStart
}

type turnStart struct {
	job jobKey
	at  time.Time
}

func newLanes(shared int) *lanes { return &lanes{pool: make(chan struct{}, shared)} }

// announce has other jobs make way for this one.
func (l *lanes) announce(job jobKey) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.last.job != job {
		l.before = l.last
	}
	l.last = turnStart{job, time.Now()}
}

// spare is how many more lanes a job may borrow. Below zero, it must give some back.
func (l *lanes) spare(job jobKey) int {
	l.mu.Lock()
	defer l.mu.Unlock()
	other := l.last
	if other.job == job {
		other = l.before
	}
	if time.Since(other.at) < courtesyTime {
		return courtesyLanes - len(l.pool)
	}
	return cap(l.pool) - len(l.pool)
}

// run calls do for 0 to n-1, and starts no more calls after an error or once the turn is over.
// It begins with one and widens by one with each success, so a bad template costs one request.
// Of several errors it returns that of the lowest index, which keeps a job's status steady.
func (l *lanes) run(job jobKey, n int, turn time.Duration, do func(i int) error) (finished bool, err error) {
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

	var work func(borrowed bool)
	work = func(borrowed bool) {
		for i := int(next.Add(1)) - 1; i < n && proceed(i, do(i)); i = int(next.Add(1)) - 1 {
			if spare := l.spare(job); borrowed && spare < 0 {
				return
			} else if spare <= 0 || int(next.Load())+1 >= n {
				continue
			}
			select {
			case l.pool <- struct{}{}:
				helpers.Go(func() {
					defer func() { <-l.pool }()
					work(true)
				})
			default:
			}
		}
	}
	work(false)
	helpers.Wait()
	return err == nil && int(next.Load()) >= n, err
}
