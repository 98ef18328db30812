package main

import (
	"context"
	"fmt"
	"time"
)

// createPods times a job until all its pods exist. The floor creates the pods and nothing else.
func (b *bench) createPods(ctx context.Context) error {
	return b.eachRun(ctx, func(ctx context.Context, s *cluster, run int) error {
		if err := b.warmUpPods(ctx, s); err != nil {
			return err
		}
		for _, size := range []int{b.scaled(512), b.pods} {
			measured, floor, err := b.timeStartAndFloor(ctx, s, run, size)
			if err != nil {
				return err
			}
			work := fmt.Sprintf("Job created → all %d pods exist", size)
			row := figure{row: "create", work: work, unit: seconds, target: timesFloor(1.15)}
			b.report.compare(row, measured.Seconds(), floor.Seconds())
		}
		return nil
	})
}

// warmUpPods is needed because the first few hundred pods are slow for kube-apiserver, whichever client creates them.
func (b *bench) warmUpPods(ctx context.Context, s *cluster) error {
	_, err := s.floorOfStart(ctx, b.floor, b.scaled(256))
	return err
}

func (b *bench) timeStartAndFloor(
	ctx context.Context, s *cluster, run, size int,
) (measured, floor time.Duration, err error) {
	return alternate(run,
		func() (time.Duration, error) { return s.timeStart(ctx, size) },
		func() (time.Duration, error) { return s.floorOfStart(ctx, b.floor, size) })
}

func (s *cluster) timeStart(ctx context.Context, size int) (time.Duration, error) {
	ns, err := s.newTestNamespace(ctx)
	if err != nil {
		return 0, err
	}
	took, err := ns.start(ctx, ns.job("large", size, usualChips))
	if err != nil {
		return 0, err
	}
	return took, s.awaitIdle(ctx)
}
