package cluster

import (
	"context"
	"sync"
	"time"
)

// sharedCall runs one call at a time for many callers. Unlike with singleflight, a caller gets the result of a call
// that began after it had asked, so the result is never out of date.
type sharedCall[T any] struct {
	call    func(context.Context) (T, error)
	timeout time.Duration

	mu sync.Mutex
	// next is the call that has not begun yet.
	next *callResult[T]
	// lastDone is closed when the latest call has ended.
	lastDone chan struct{}
}

type callResult[T any] struct {
	done  chan struct{}
	value T
	err   error
}

func (c *sharedCall[T]) do(ctx context.Context) (value T, err error) {
	c.mu.Lock()
	if c.next == nil {
		c.next = &callResult[T]{done: make(chan struct{})}
		go c.run(context.WithoutCancel(ctx), c.lastDone, c.next)
		c.lastDone = c.next.done
	}
	result := c.next
	c.mu.Unlock()
	select {
	case <-result.done:
		return result.value, result.err
	case <-ctx.Done():
		return value, ctx.Err()
	}
}

func (c *sharedCall[T]) run(ctx context.Context, previousDone <-chan struct{}, result *callResult[T]) {
	if previousDone != nil {
		<-previousDone
	}
	c.mu.Lock()
	c.next = nil
	c.mu.Unlock()

	ctx, cancel := context.WithTimeout(ctx, c.timeout)
	defer cancel()
	result.value, result.err = c.call(ctx)
	close(result.done)
}
