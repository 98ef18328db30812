package main

import (
	"context"
	"fmt"
	"time"

	"github.com/ascendjob/ascendjob-apiserver/test/harness"
)

const embeddedName = "embedded etcd"

// The back ends are indexes into a pair of results.
const (
	onEnvelopes = iota
	onEmbedded
)

var backEnds = [2]struct{ name, sandboxArg string }{
	onEnvelopes: {"cluster storage", harness.OnCluster},
	onEmbedded:  {embeddedName, harness.OnEmbedded},
}

// backEndsInTurn changes the order with each run, so that a drift in the machine's speed favours neither.
func backEndsInTurn(run int) []int { return []int{run % 2, 1 - run%2} }

// compareStorage repeats parts of the rows create, many and stored on cluster storage and on the embedded etcd.
func (b *bench) compareStorage(ctx context.Context) error {
	if b.kubeconfig != "" {
		return unsupportedError("it starts its own sandboxes")
	}
	for run := range b.runs {
		if err := b.compareWork(ctx, run); err != nil {
			return err
		}
	}
	// Filling a store takes long, so both stay up for all runs. One is idle while the other is measured.
	return b.onCluster(ctx, func(ctx context.Context, envelopes *cluster) error {
		return b.onCluster(ctx, func(ctx context.Context, embedded *cluster) error {
			return b.compareStored(ctx, [2]*cluster{onEnvelopes: envelopes, onEmbedded: embedded})
		}, harness.OnEmbedded)
	}, harness.OnCluster)
}

// versusEmbedded records a figure of cluster storage, with that of the embedded etcd in the place of the floor.
func (b *bench) versusEmbedded(work string, unit unit, target *target, results [2]float64) {
	row := figure{row: "storage", work: work, unit: unit, target: target, floorIs: embeddedName}
	b.report.compare(row, results[onEnvelopes], results[onEmbedded])
}

// workResults have one figure for each back end.
type workResults struct {
	large, floor, peak, small            [2]float64
	requests, serverCPU, controlPlaneCPU [2]float64
}

// compareWork measures one run, with a fresh sandbox for each back end.
func (b *bench) compareWork(ctx context.Context, run int) error {
	var results workResults
	for _, backEnd := range backEndsInTurn(run) {
		err := b.onCluster(ctx, func(ctx context.Context, s *cluster) error {
			return inOrder(
				func() error { return b.warmUpPods(ctx, s) },
				func() error { return b.measureSmallJobs(ctx, s, backEnd, &results) },
				func() error { return b.measureLargeJob(ctx, s, run, backEnd, &results) })
		}, backEnds[backEnd].sandboxArg)
		if err != nil {
			return fmt.Errorf("on %s: %w", backEnds[backEnd].name, err)
		}
	}
	for i, backEnd := range backEnds {
		work := fmt.Sprintf("Job created → all %d pods exist, on %s", b.pods, backEnd.name)
		row := figure{row: "storage", work: work, unit: seconds, target: timesFloor(1.15)}
		b.report.compare(row, results.large[i], results.floor[i])
	}
	work := fmt.Sprintf("%d two-pod jobs at once → all pods exist", b.scaled(200))
	b.versusEmbedded(work, seconds, timesFloor(1.3), results.small)
	b.versusEmbedded("Requests to kube-apiserver for each job, until its pods run", items, nil, results.requests)
	b.versusEmbedded("The server's CPU for each job, until its pods run", milliseconds, nil, results.serverCPU)
	b.versusEmbedded("The same for kube-apiserver", milliseconds, nil, results.controlPlaneCPU)
	b.versusEmbedded("The server's peak memory with all these jobs", mebibytes, timesFloor(1), results.peak)
	return nil
}

func (b *bench) measureLargeJob(ctx context.Context, s *cluster, run, backEnd int, results *workResults) error {
	measured, floor, err := b.timeStartAndFloor(ctx, s, run, b.pods)
	if err != nil {
		return err
	}
	results.large[backEnd] = measured.Seconds()
	results.floor[backEnd] = floor.Seconds()
	results.peak[backEnd], err = s.process.peakBytes()
	return err
}

func (b *bench) measureSmallJobs(ctx context.Context, s *cluster, backEnd int, results *workResults) error {
	count := b.scaled(200)
	before, err := s.controlPlaneCPU(ctx)
	if err != nil {
		return err
	}
	used, err := s.process.usageOf(func() error {
		took, requests, err := s.timeMany(ctx, count)
		results.small[backEnd] = took.Seconds()
		results.requests[backEnd] = (requests.running - requests.before) / float64(count)
		return err
	})
	if err != nil {
		return err
	}
	after, err := s.controlPlaneCPU(ctx)
	results.serverCPU[backEnd] = used.cpuSeconds / float64(count)
	results.controlPlaneCPU[backEnd] = (after - before) / float64(count)
	return err
}

func (b *bench) compareStored(ctx context.Context, clusters [2]*cluster) error {
	count := b.scaled(10000)
	window := time.Duration(count) * time.Millisecond
	for _, s := range clusters {
		if err := s.storeFinishedJobs(ctx, count); err != nil {
			return err
		}
	}
	for run := range b.runs {
		var serving, working, writes, resident [2]float64
		for _, backEnd := range backEndsInTurn(run) {
			s := clusters[backEnd]
			untilServing, untilWorking, err := s.restartServer(ctx)
			if err == nil {
				writes[backEnd], err = s.idleWrites(ctx, window)
			}
			if err == nil {
				resident[backEnd], err = s.process.residentBytes()
			}
			if err != nil {
				return fmt.Errorf("on %s: %w", backEnds[backEnd].name, err)
			}
			serving[backEnd] = untilServing.Seconds()
			working[backEnd] = untilWorking.Seconds()
		}
		work := fmt.Sprintf("Start with %d finished jobs → serves jobs and tables", count)
		b.versusEmbedded(work, seconds, atMost(10), serving)
		b.versusEmbedded("The same → a new job has its pods", seconds, atMost(10), working)
		b.versusEmbedded(fmt.Sprintf("Writes in %s of idling, except to Leases", window), items, never, writes)
		b.versusEmbedded("The server's memory after that", mebibytes, timesFloor(1), resident)
	}
	return nil
}
