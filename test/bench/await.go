package main

import (
	"context"
	"time"

	"golang.org/x/sync/errgroup"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/wait"
)

const (
	// fastPoll is for what is timed in milliseconds, and slowPoll for the rest.
	fastPoll = time.Millisecond
	slowPoll = 50 * time.Millisecond

	// driverConcurrency is how many requests the driver has in flight in each of its parts.
	driverConcurrency = 32
)

func poll(ctx context.Context, interval time.Duration, done func() (bool, error)) error {
	return wait.PollUntilContextCancel(ctx, interval, true, func(context.Context) (bool, error) { return done() })
}

// awaitSteady returns a counter once it has grown by no more than tolerance within a window. No API
// reports that an implementation has finished its work.
func awaitSteady(
	ctx context.Context, window time.Duration, tolerance float64, read func() (float64, error),
) (float64, error) {
	last, err := read()
	if err != nil {
		return 0, err
	}
	err = wait.PollUntilContextCancel(ctx, window, false, func(context.Context) (bool, error) {
		before := last
		last, err = read()
		return last-before <= tolerance, err
	})
	return last, err
}

// awaitIdle waits until the implementation uses almost no CPU, if its process is known.
func (s *cluster) awaitIdle(ctx context.Context) error {
	if s.process == 0 {
		return nil
	}
	_, err := awaitSteady(ctx, 200*time.Millisecond, 1.5/ticksPerSecond, s.process.cpuSeconds)
	return err
}

// inParallel calls do for 0 to count-1, with limited concurrency, and stops at the first error.
func inParallel(ctx context.Context, count, concurrency int, do func(ctx context.Context, i int) error) error {
	group, running := errgroup.WithContext(ctx)
	group.SetLimit(concurrency)
	for i := 0; i < count && running.Err() == nil; i++ {
		group.Go(func() error { return do(running, i) })
	}
	if err := group.Wait(); err != nil {
		return err
	}
	return ctx.Err()
}

func timed(do func() error) (time.Duration, error) {
	start := time.Now()
	err := do()
	return time.Since(start), err
}

func ignoreTimeout(err error) error {
	if apierrors.IsTimeout(err) {
		return nil
	}
	return err
}

// inOrder stops at the first step that fails.
func inOrder(steps ...func() error) error {
	for _, step := range steps {
		if err := step(); err != nil {
			return err
		}
	}
	return nil
}
