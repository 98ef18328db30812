package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"time"

	"github.com/ascendjob/ascendjob-apiserver/test/harness"
)

// printingScript has 32 silent processes, and prints each file whose name it reads.
const printingScript = `for i in {1..32}; do sleep 3600 >/dev/null & done
while read -r file; do cat "$file"; done
kill $(jobs -p)`

// outputKinds are lines of output. A line with a step is the most work for the supervisor.
var outputKinds = []struct{ name, line string }{
	{"log lines", "[INFO] HCCL(4242,python):2026-01-01-00:00:00.000 [op_base.cc:12] AllReduce, count 4096\n"},
	{"lines with steps", " iteration     1200/    5000 | consumed samples: 76800 | elapsed time (ms): 812.4 |\n"},
}

// supervisorAlone runs the real supervisor as that of a pod, connected to the server.
func (b *bench) supervisorAlone(ctx context.Context) error {
	return b.eachRun(ctx, func(ctx context.Context, s *cluster, run int) (err error) {
		job, err := s.bringUpSupervised(ctx, 2)
		if err != nil {
			return err
		}
		dir, err := os.MkdirTemp("", "bench-")
		if err != nil {
			return err
		}
		defer func() { err = errors.Join(err, os.RemoveAll(dir)) }()
		if err := os.WriteFile(filepath.Join(dir, "token"), []byte(job.tokens[0]), 0o600); err != nil {
			return err
		}
		plain, err := startPrinter(ctx, dir)
		if err != nil {
			return err
		}
		defer func() { err = errors.Join(err, plain.stop()) }()
		supervised, err := startPrinter(ctx, dir, harness.Path("bin", "ranktable-agent"), "--supervise",
			"--servers="+job.server.address, "--ca="+job.server.ca, "--token-file=token",
			"--status-dir="+filepath.Join(dir, "status"), "--termination-log="+filepath.Join(dir, "message"), "--")
		if err != nil {
			return err
		}
		defer func() { err = errors.Join(err, supervised.stop()) }()

		return inOrder(
			func() error { return b.measureOutput(run, supervised, plain) },
			func() error { return job.awaitStep(ctx) },
			func() error { return b.measureIdle(ctx, supervised.process()) })
	})
}

func (b *bench) measureOutput(run int, supervised, plain *printer) error {
	const copies = 100
	for _, kind := range outputKinds {
		text := bytes.Repeat([]byte(kind.line), b.scaled(10_000_000/len(kind.line)))
		file := filepath.Join(plain.command.Dir, "output")
		if err := os.WriteFile(file, text, 0o600); err != nil {
			return err
		}
		size := copies * len(text)
		var measured, floor time.Duration
		used, err := supervised.process().usageOf(func() (err error) {
			measured, floor, err = alternate(run,
				func() (time.Duration, error) { return supervised.timePrinting(file, copies, size) },
				func() (time.Duration, error) { return plain.timePrinting(file, copies, size) })
			return err
		})
		if err != nil {
			return err
		}
		speed := figure{row: "supervisor", unit: megabytesPerSecond, target: atLeast(100), floorIs: "a plain pipe"}
		speed.work = fmt.Sprintf("Output of %.0f MB of %s", float64(size)/1e6, kind.name)
		b.report.compare(speed, float64(size)/measured.Seconds(), float64(size)/floor.Seconds())
		cpu := figure{row: "supervisor", work: "The supervisor's CPU for the " + kind.name, unit: seconds}
		b.report.record(cpu, used.cpuSeconds)
		peak := figure{row: "supervisor", work: "Its peak memory for the " + kind.name, unit: mebibytes}
		peak.target = atMost(20)
		b.report.record(peak, used.peakBytes)
	}
	return nil
}

func (b *bench) measureIdle(ctx context.Context, supervisor process) error {
	window := time.Duration(b.scaled(30000)) * time.Millisecond
	used, err := supervisor.usageOf(func() error {
		select {
		case <-time.After(window):
			return nil
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	})
	if err != nil {
		return err
	}
	work := fmt.Sprintf("Its CPU during %s with 32 silent processes", window)
	b.report.record(figure{row: "supervisor", work: work, unit: percentOfCore, target: atMost(1)},
		used.cpuSeconds/window.Seconds())
	b.report.record(figure{row: "supervisor", work: "Its peak memory meanwhile", unit: mebibytes, target: atMost(20)},
		used.peakBytes)
	return nil
}

// printer is a running printingScript.
type printer struct {
	command *exec.Cmd
	input   io.WriteCloser
	output  io.ReadCloser
}

// startPrinter runs the script as the arguments of a wrapper, if there is one.
func startPrinter(ctx context.Context, dir string, wrapper ...string) (p *printer, err error) {
	words := append(wrapper, "bash", "-c", printingScript)
	p = &printer{command: exec.CommandContext(ctx, words[0], words[1:]...)}
	p.command.Dir = dir
	p.command.Stderr = os.Stderr
	p.command.Cancel = p.closePipes // A signal would end the script before it has ended its processes.
	p.command.WaitDelay = harness.Timeout
	if p.input, err = p.command.StdinPipe(); err != nil {
		return nil, err
	}
	if p.output, err = p.command.StdoutPipe(); err != nil {
		return nil, err
	}
	return p, p.command.Start()
}

func (p *printer) process() process { return process(p.command.Process.Pid) }

func (p *printer) closePipes() error { return errors.Join(p.input.Close(), p.output.Close()) }

func (p *printer) stop() error { return errors.Join(p.input.Close(), p.command.Wait()) }

// timePrinting has a file printed several times, and reads that many bytes.
func (p *printer) timePrinting(file string, copies, size int) (time.Duration, error) {
	buffer := make([]byte, 64<<10)
	return timed(func() error {
		_, err := p.input.Write(bytes.Repeat([]byte(filepath.Base(file)+"\n"), copies))
		for read := 0; size > 0 && err == nil; size -= read {
			read, err = p.output.Read(buffer)
		}
		return err
	})
}
