package main

import (
	"context"
	"fmt"
	"time"
)

// createPods times a job until all its pods exist. The floor makes the pods and nothing else.
func (b *bench) createPods(ctx context.Context) error {
	return b.eachRun(ctx, func(ctx context.Context, s *site, run int) error {
		// The first few hundred pods are slow for kube-apiserver, whoever makes them.
		if _, err := s.floorOfStart(ctx, b.floor, b.scaled(256)); err != nil {
			return err
		}
		for _, size := range []int{b.scaled(512), b.pods} {
			ours, floor, err := inTurns(run,
				func() (time.Duration, error) { return s.timeStart(ctx, size) },
				func() (time.Duration, error) { return s.floorOfStart(ctx, b.floor, size) })
			if err != nil {
				return err
			}
			work := fmt.Sprintf("Job created → all %d pods exist", size)
			b.report.compare(figure{row: "create", work: work, unit: seconds, target: timesFloor(1.15)}, ours.Seconds(), floor.Seconds())
		}
		return nil
	})
}

func (s *site) timeStart(ctx context.Context, size int) (time.Duration, error) {
	st, err := s.newStage(ctx)
	if err != nil {
		return 0, err
	}
	took, err := st.start(ctx, st.job("large", size, usualChips))
	if err != nil {
		return 0, err
	}
	return took, s.awaitCalm(ctx)
}
