package main

import (
	"context"
	"fmt"
	"time"
)

// inPlaceRestart times a supervised job from a crash until every supervisor has been told to start again. It is
// compared with the gang restart of the row restart, on the same cluster.
func (b *bench) inPlaceRestart(ctx context.Context) error {
	return b.eachRun(ctx, func(ctx context.Context, s *cluster, run int) error {
		var results inPlaceResults
		_, gang, err := alternate(run,
			func() (_ time.Duration, err error) {
				results, err = s.restartInPlace(ctx, b.pods)
				return 0, err
			},
			func() (time.Duration, error) { return s.timeRestart(ctx, b.pods) })
		if err != nil {
			return err
		}
		row := figure{row: "inplace", unit: milliseconds, target: timesFloor(0.1), floorIs: "a gang restart"}
		row.work = fmt.Sprintf("One of %d supervised pods crashes → all are told to start again", b.pods)
		b.report.compare(row, results.one.took.Seconds(), gang.Seconds())
		row.work = "The same, if all the others crash too"
		b.report.compare(row, results.all.took.Seconds(), gang.Seconds())
		if s.process != 0 {
			cpu := figure{row: "inplace", work: "The server's CPU for the first restart", unit: milliseconds}
			b.report.record(cpu, results.one.cpuSeconds)
			cpu.work = "The server's CPU for the second restart"
			b.report.record(cpu, results.all.cpuSeconds)
		}
		changed := figure{row: "inplace", work: "Pods created or deleted", unit: items, target: never}
		b.report.record(changed, float64(results.podChanges))
		return nil
	})
}

type inPlaceResults struct {
	// one is a restart after one pod has crashed, and all is one after every pod has.
	one, all   restartCost
	podChanges int
}

type restartCost struct {
	usage
	took time.Duration
}

func (s *cluster) restartInPlace(ctx context.Context, size int) (results inPlaceResults, err error) {
	job, err := s.bringUpSupervised(ctx, size, inPlacePolicy)
	if err != nil {
		return results, err
	}
	ctx, disconnect := context.WithCancel(ctx)
	defer disconnect()
	all, err := job.connect(ctx, driverConcurrency)
	if err != nil {
		return results, err
	}
	before := job.podChanges()
	if results.one, err = job.timeCrash(ctx, all, all.supervisors[size/2:][:1], 1); err != nil {
		return results, err
	}
	if results.all, err = job.timeCrash(ctx, all, all.supervisors, 2); err != nil {
		return results, err
	}
	_, err = s.settledWrites(ctx)
	results.podChanges = job.podChanges() - before
	return results, err
}

// timeCrash times the restart that leads to an attempt. It then checks that the job has recorded it.
func (j *supervisedJob) timeCrash(
	ctx context.Context, all *fleet, crashing []*lightSupervisor, attempt int,
) (cost restartCost, err error) {
	if err := j.awaitIdle(ctx); err != nil {
		return cost, err
	}
	cost.usage, err = j.process.usageOf(func() (err error) {
		cost.took, err = timed(func() error {
			crash(crashing)
			return all.awaitStart(ctx, attempt)
		})
		return err
	})
	if err != nil {
		return cost, err
	}
	job, err := j.get(ctx)
	if err != nil {
		return cost, err
	}
	if records := job.Status.Attempts; len(records) != attempt || !records[attempt-1].InPlace {
		return cost, fmt.Errorf("the job has not recorded restart %d as one in place: %+v", attempt, records)
	}
	return cost, nil
}
