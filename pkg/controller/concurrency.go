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
	// maxRequestsInFlight is for all jobs together. With so many, etcd batches the writes, and the server's priority
	// level of about 100 seats still has some free.
	maxRequestsInFlight = 96
	// maxRequestsWithoutFairQueuing is lower, because nothing else would keep the controller from crowding others out.
	maxRequestsWithoutFairQueuing = 32
	// maxRequestsWhileYielding is for a namespace whose job yields to a job that is starting.
	maxRequestsWhileYielding = 5
	// batchTimeout is how long a sync keeps starting requests. After that, the job is observed again.
	batchTimeout = time.Second
)

// concurrencyLimit bounds the requests to the cluster. A job can always have one request in flight, so that no job
// waits for another. It takes more from the share of its namespace.
type concurrencyLimit struct {
	mustYield func(jobKey) bool

	mu       sync.Mutex
	inFlight *fairqueue.Shares
}

func newConcurrencyLimit(limit int, mustYield func(jobKey) bool) *concurrencyLimit {
	return &concurrencyLimit{mustYield: mustYield, inFlight: fairqueue.NewShares(limit)}
}

// spare returns how many more requests a job may have in flight. If it is negative, the job has too many.
func (l *concurrencyLimit) spare(job jobKey) int {
	l.mu.Lock()
	defer l.mu.Unlock()
	spare := l.inFlight.Spare(job.Namespace)
	if l.mustYield(job) {
		return min(spare, maxRequestsWhileYielding-l.inFlight.Held(job.Namespace))
	}
	return spare
}

func (l *concurrencyLimit) take(namespace string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.inFlight.Take(namespace)
}

func (l *concurrencyLimit) release(namespace string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.inFlight.Release(namespace)
}

// run calls do for 0 to n-1. It starts no more calls after an error or after the timeout.
//
// It has a slow start: it begins with one call at a time, and allows one more with each success. So a bad template
// costs one request. Of several errors it returns the one with the lowest index, which keeps a job's status steady. A
// panic in any call is passed on to the caller's goroutine.
func (l *concurrencyLimit) run(job jobKey, n int, timeout time.Duration, do func(int) error) (done bool, err error) {
	b := &batch{limit: l, job: job, size: n, do: do, deadline: time.Now().Add(timeout), failedAt: n}
	l.take(job.Namespace)
	b.work(false)
	b.extraWorkers.Wait()
	if errors.Is(b.err, panics.ErrPanic) {
		panic(b.err)
	}
	return b.err == nil && int(b.next.Load()) >= n, b.err
}

// batch is the state of one run.
type batch struct {
	limit    *concurrencyLimit
	job      jobKey
	size     int
	do       func(int) error
	deadline time.Time

	next         atomic.Int64
	extraWorkers sync.WaitGroup

	mu       sync.Mutex
	err      error
	failedAt int
}

// work makes one call at a time. The caller has taken a share of the limit for it.
func (b *batch) work(isExtra bool) {
	defer b.limit.release(b.job.Namespace)
	for i := int(b.next.Add(1)) - 1; i < b.size; i = int(b.next.Add(1)) - 1 {
		result := panics.Contain(context.Background(), func() error { return b.do(i) })
		if !b.proceed(i, result, isExtra) {
			return
		}
	}
}

// proceed takes the result of a call, starts another worker if it can, and reports whether this worker continues.
func (b *batch) proceed(i int, result error, isExtra bool) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	if errors.Is(result, panics.ErrPanic) {
		i = -1 // No other error may hide a panic.
	}
	if result != nil && i < b.failedAt {
		b.failedAt = i
		b.err = result
	}
	if b.err != nil || !time.Now().Before(b.deadline) {
		return false
	}
	spare := b.limit.spare(b.job)
	if spare > 0 && int(b.next.Load())+1 < b.size {
		b.limit.take(b.job.Namespace)
		b.extraWorkers.Go(func() { b.work(true) })
	}
	return spare >= 0 || !isExtra
}
