package controller

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/ascendjob/ascendjob-apiserver/pkg/kube/fairqueue"
	"github.com/ascendjob/ascendjob-apiserver/pkg/kube/panics"
)

const (
	// wideLanes is how many requests all jobs together may have in flight. At this width etcd batches the writes, and
	// our priority level, of about 100 seats, still has some free. Without priority and fairness it would crowd others out.
	wideLanes, unqueuedLanes = 96, 32
	// courtesyLanes is how many a namespace keeps to while its job makes way for one that is starting.
	courtesyLanes = 5
	// turnLength is how long a pass goes on starting requests before the job is judged again.
	turnLength = time.Second
)

// lanes bounds our requests to the cluster. A job always has its worker's own lane, so that none
// waits for another, and borrows more from its namespace's share.
type lanes struct {
	mustMakeWay func(jobKey) bool

	mu       sync.Mutex
	inFlight *fairqueue.Shares
}

func newLanes(limit int, mustMakeWay func(jobKey) bool) *lanes {
	return &lanes{mustMakeWay: mustMakeWay, inFlight: fairqueue.NewShares(limit)}
}

// spare is how many more lanes a job may borrow. Below zero, it must give some back.
func (l *lanes) spare(job jobKey) int {
	l.mu.Lock()
	defer l.mu.Unlock()
	spare := l.inFlight.Spare(job.Namespace)
	if l.mustMakeWay(job) {
		return min(spare, courtesyLanes-l.inFlight.Held(job.Namespace))
	}
	return spare
}

func (l *lanes) take(namespace string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.inFlight.Take(namespace)
}

func (l *lanes) release(namespace string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.inFlight.Release(namespace)
}

// run calls do for 0 to n-1, and starts no more calls after an error or once the turn is over.
// It begins with one and widens by one with each success, so a bad template costs one request.
// Of several errors it returns that of the lowest index, which keeps a job's status steady.
// A panic in any call is passed on to the caller's goroutine.
func (l *lanes) run(job jobKey, n int, turn time.Duration, do func(i int) error) (finished bool, err error) {
	b := &batch{lanes: l, job: job, size: n, do: do, deadline: time.Now().Add(turn), failedAt: n}
	l.take(job.Namespace)
	b.work(false)
	b.borrowers.Wait()
	if errors.Is(b.err, panics.ErrPanic) {
		panic(b.err)
	}
	return b.err == nil && int(b.next.Load()) >= n, b.err
}

// batch is the state of one run.
type batch struct {
	lanes    *lanes
	job      jobKey
	size     int
	do       func(i int) error
	deadline time.Time

	next      atomic.Int64
	borrowers sync.WaitGroup

	mu       sync.Mutex
	err      error
	failedAt int
}

// work makes calls in one lane, which has been taken for it.
func (b *batch) work(borrowed bool) {
	defer b.lanes.release(b.job.Namespace)
	for i := int(b.next.Add(1)) - 1; i < b.size; i = int(b.next.Add(1)) - 1 {
		result := panics.Contain(context.Background(), func() error { return b.do(i) })
		if !b.proceed(i, result, borrowed) {
			return
		}
	}
}

// proceed takes the result of a call, opens another lane if it can, and reports whether this lane goes on.
func (b *batch) proceed(i int, result error, borrowed bool) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	if errors.Is(result, panics.ErrPanic) {
		i = -1 // No other error may hide it.
	}
	if result != nil && i < b.failedAt {
		b.failedAt = i
		b.err = result
	}
	if b.err != nil || !time.Now().Before(b.deadline) {
		return false
	}
	spare := b.lanes.spare(b.job)
	if spare > 0 && int(b.next.Load())+1 < b.size {
		b.lanes.take(b.job.Namespace)
		b.borrowers.Go(func() { b.work(true) })
	}
	return spare >= 0 || !borrowed
}
