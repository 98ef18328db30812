package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"time"

	"github.com/ascendjob/ascendjob-apiserver/test/harness"
)

const requestsOfView = "requests, without further pages"

// clusterViews times the plugin's views of a large cluster, beside a client that only lists the same objects.
func (b *bench) clusterViews(ctx context.Context) (err error) {
	dir, err := os.MkdirTemp("", "views")
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(dir)) }()
	page := filepath.Join(dir, "report.html")
	size := sizeFor(b.scaled(5000))
	b.report.notef("The views are of %s.", size)

	return b.onCluster(ctx, func(ctx context.Context, s *cluster) (err error) {
		if s.sandbox == nil {
			defer func() { err = errors.Join(err, s.setNodes(context.WithoutCancel(ctx), 0)) }()
		}
		if err := s.fill(ctx, size); err != nil {
			return err
		}
		for _, args := range [][]string{{"nodes"}, {"queue"}, {"usage", "-A"}, {"report", "--file", page}} {
			if err := b.measureView(ctx, s, dir, args); err != nil {
				return err
			}
		}
		written, err := os.Stat(page)
		if err == nil {
			row := figure{row: "views", work: "`report`: size of the file", unit: megabytes, target: atMost(5)}
			b.report.record(row, float64(written.Size()))
		}
		return err
	})
}

func (b *bench) measureView(ctx context.Context, s *cluster, dir string, args []string) error {
	row := func(work string, unit unit, target *target) figure {
		return figure{row: "views", work: fmt.Sprintf("`%s`: %s", args[0], work), unit: unit, target: target}
	}
	// This run also warms the caches for those that are timed.
	seen, err := s.recordRequests(dir, func(kubeconfig string) error {
		_, err := runView(ctx, kubeconfig, args)
		return err
	})
	if err != nil {
		return err
	}
	b.report.record(row(requestsOfView, items, nil), float64(len(seen.first)))
	b.report.record(row("further pages", items, nil), float64(seen.furtherPages))

	for run := range b.runs {
		var peakBytes float64
		view := func() (err error) {
			peakBytes, err = runView(ctx, b.kubeconfigOf(s), args)
			return err
		}
		measured, listing, err := alternate(run,
			func() (time.Duration, error) { return timed(view) },
			func() (time.Duration, error) { return timed(func() error { return s.listAll(ctx, seen.first) }) })
		if err != nil {
			return err
		}
		took := row("time", seconds, timesFloor(1.5))
		took.floorIs = "listing the same objects"
		b.report.compare(took, measured.Seconds(), listing.Seconds())
		b.report.record(row("peak memory", mebibytes, atMost(500)), peakBytes)
	}
	return nil
}

// runView fails unless the plugin gives a full answer. It samples the peak memory, because the figure that Linux gives
// for an ended process can be that of its parent.
func runView(ctx context.Context, kubeconfig string, args []string) (peakBytes float64, err error) {
	const samplePeriod = 10 * time.Millisecond
	args = append([]string{"--kubeconfig", kubeconfig}, args...)
	command := exec.CommandContext(ctx, harness.Path("bin", "kubectl-acjob"), args...)
	var stderr bytes.Buffer
	command.Stderr = &stderr
	if err := command.Start(); err != nil {
		return 0, err
	}
	ended := make(chan error, 1)
	go func() { ended <- command.Wait() }()
	for ticks := time.Tick(samplePeriod); ; {
		sample, _ := process(command.Process.Pid).peakBytes() // It fails once the process has ended.
		peakBytes = max(peakBytes, sample)
		select {
		case <-ticks:
		case err := <-ended:
			if err != nil {
				return 0, fmt.Errorf("%v: %w: %s", command.Args, err, &stderr)
			}
			return peakBytes, nil
		}
	}
}
