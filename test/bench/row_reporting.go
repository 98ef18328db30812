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

		connected, disconnect := context.WithCancel(ctx)
		defer disconnect()
		all, err := job.connect(connected, driverConcurrency)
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
		b.recordReporting(without, with)
		disconnect()
		if s.sandbox == nil {
			return nil // Only a sandbox's server can be started again.
		}
		return b.reconnectAtOnce(ctx, job)
	})
}

// reconnectAtOnce is the worst case after a failover. The new server has reviewed no token yet.
func (b *bench) reconnectAtOnce(ctx context.Context, job *supervisedJob) error {
	if _, _, err := job.restartServer(ctx); err != nil {
		return err
	}
	if err := job.awaitIdle(ctx); err != nil {
		return err
	}
	ctx, disconnect := context.WithCancel(ctx)
	defer disconnect()
	used, err := job.process.usageOf(func() error {
		_, err := job.connect(ctx, len(job.tokens))
		return err
	})
	if err != nil {
		return err
	}
	cpu := figure{row: "reporting", work: "All connect to a new server at once: its CPU", unit: seconds}
	b.report.record(cpu, used.cpuSeconds)
	peak := figure{row: "reporting", work: "Its peak memory meanwhile", unit: mebibytes, floorIs: "before"}
	b.report.compare(peak, used.peakBytes, used.bytesBefore)
	return nil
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

func (b *bench) recordReporting(without, with period) {
	record := func(work string, unit unit, target *target, value float64) {
		b.report.record(figure{row: "reporting", work: work, unit: unit, target: target}, value)
	}
	compare := func(work string, unit unit, target *target, of func(period) float64) {
		row := figure{row: "reporting", work: work, unit: unit, target: target, floorIs: "not connected"}
		b.report.compare(row, of(with), of(without))
	}
	compare("The server's CPU", percentOfCore, atMost(25), period.cores)
	compare("The server's peak memory", mebibytes, nil, func(p period) float64 { return p.peakBytes })
	record("Its peak, less its memory just before they connect", mebibytes, atMost(100),
		with.peakBytes-without.bytesAfter)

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
