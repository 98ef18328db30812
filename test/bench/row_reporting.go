package main

import (
	"context"
	"fmt"
	"math"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// reportingSupervisors compares the server while the supervisors of a large job report with the same server before they
// have connected.
func (b *bench) reportingSupervisors(ctx context.Context) error {
	count := b.scaled(5000)
	// At full size, this is long enough to have a status write for the job's progress.
	window := time.Duration(count) * 20 * time.Millisecond
	return b.eachRun(ctx, func(ctx context.Context, s *cluster, _ int) error {
		if s.process == 0 {
			return errNoProcess
		}
		job, err := s.bringUpSupervised(ctx, count, inPlacePolicy)
		if err != nil {
			return err
		}
		// The memory that the job's start has left behind would hide some of what the supervisors need.
		if s.sandbox != nil {
			if _, _, err := s.restartServer(ctx); err != nil {
				return err
			}
		}
		if _, err := s.settledWrites(ctx); err != nil {
			return err
		}
		if err := s.awaitIdle(ctx); err != nil {
			return err
		}
		without, err := job.observe(ctx, window/4)
		if err != nil {
			return err
		}

		var all *fleet
		connecting, err := s.process.usageOf(func() (err error) {
			all, err = job.connect(ctx)
			return err
		})
		if err == nil {
			err = job.awaitStep(ctx)
		}
		if err != nil {
			return err
		}
		answered := all.directives.Load()
		began := time.Now()
		with, err := job.observe(ctx, window)
		if err != nil {
			return err
		}
		rate := float64(all.directives.Load()-answered) / time.Since(began).Seconds()
		work := fmt.Sprintf("%d supervisors report for %s: reports each second", count, window)
		b.report.record(figure{row: "reporting", work: work, unit: items}, rate)
		b.recordReporting(without, with, connecting)
		return nil
	})
}

// period is what the server did while the driver sent no requests.
type period struct {
	usage
	length        time.Duration
	bytesAfter    float64
	before, after serverRequests
	statusWrites  float64
}

func (p period) cores() float64 { return p.cpuSeconds / p.length.Seconds() }

func (j *supervisedJob) observe(ctx context.Context, length time.Duration) (p period, err error) {
	p.length = length
	job, err := j.get(ctx)
	if err != nil {
		return p, err
	}
	sinceNow := metav1.ListOptions{ResourceVersion: job.ResourceVersion}
	changes, err := j.metadata.Resource(jobResource).Namespace(j.namespace).Watch(ctx, sinceNow)
	if err != nil {
		return p, err
	}
	defer changes.Stop()
	if p.before, err = j.serverRequests(ctx); err != nil {
		return p, err
	}
	p.usage, err = j.process.usageOf(func() (err error) {
		p.statusWrites, err = countChanges(changes, length)
		return err
	})
	if err != nil {
		return p, err
	}
	if p.bytesAfter, err = j.process.residentBytes(); err != nil {
		return p, err
	}
	p.after, err = j.serverRequests(ctx)
	return p, err
}

func (b *bench) recordReporting(without, with period, connecting usage) {
	record := func(work string, unit unit, target *target, value float64) {
		b.report.record(figure{row: "reporting", work: work, unit: unit, target: target}, value)
	}
	compare := func(work string, unit unit, target *target, of func(period) float64) {
		row := figure{row: "reporting", work: work, unit: unit, target: target, floorIs: "not connected"}
		b.report.compare(row, of(with), of(without))
	}
	compare("The server's CPU", percentOfCore, atMost(25), period.cores)
	compare("The server's memory at the end", mebibytes, nil, func(p period) float64 { return p.bytesAfter })
	record("The difference", mebibytes, atMost(100), with.bytesAfter-without.bytesAfter)
	record("The difference at its peak, after all have connected at once", mebibytes, nil,
		max(connecting.peakBytes, with.peakBytes)-without.bytesAfter)
	record("The server's CPU while they connect", seconds, nil, connecting.cpuSeconds)

	// These two counts include the time in which the supervisors connect.
	record("Requests to kube-apiserver: token reviews", items, nil, with.after.tokenReviews-without.after.tokenReviews)
	record("Requests for any resource but reviews and the Lease", items, never, with.after.other-without.after.other)
	compare("Access reviews each minute", items, nil, func(p period) float64 {
		return (p.after.accessReviews - p.before.accessReviews) / p.length.Minutes()
	})
	compare("Requests for the Lease each minute", items, nil, func(p period) float64 {
		return (p.after.lease - p.before.lease) / p.length.Minutes()
	})
	record("Writes of the job's status", items, atMost(math.Ceil(with.length.Minutes())), with.statusWrites)
}
