// Command bench measures an implementation of AscendJob on a real control plane, beside a bare client
// that does the same work. It prints a Markdown table. Run it with `make bench`.
package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/pflag"
)

// A trial yields one row of the report, or several that share a costly preparation.
type trial struct {
	rows       []string
	measure    func(*bench, context.Context) error
	needsFloor bool
}

// trials starts with the one that reads peak memory, for a process that cannot be started afresh.
var trials = []trial{
	{rows: []string{"cpu", "memory", "replace", "table"}, measure: (*bench).runningJob},
	{rows: []string{"create"}, measure: (*bench).createPods, needsFloor: true},
	{rows: []string{"fairness"}, measure: (*bench).fairness},
	{rows: []string{"webhook"}, measure: (*bench).hangingWebhook},
	{rows: []string{"many"}, measure: (*bench).manyJobs, needsFloor: true},
	{rows: []string{"restart"}, measure: (*bench).gangRestart, needsFloor: true},
	{rows: []string{"agents"}, measure: (*bench).waitingAgents},
	{rows: []string{"scale"}, measure: (*bench).largestJob},
	{rows: []string{"stored"}, measure: (*bench).storedJobs},
	{rows: []string{"unrelated"}, measure: (*bench).unrelatedPods},
}

// bench is one invocation.
type bench struct {
	options
	report report
}

func main() {
	log.SetFlags(log.Ltime)
	var b bench
	b.addFlags(pflag.CommandLine)
	pflag.Parse()
	if err := b.validate(pflag.Args()); err != nil {
		log.Fatal(err)
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := b.run(ctx)
	stop()
	fmt.Print(b.report.markdown())
	if err != nil {
		log.Fatal(err)
	}
}

// run goes on after a trial has failed, so that one bad row does not cost the others.
func (b *bench) run(ctx context.Context) error {
	b.describe()
	chosen := slices.DeleteFunc(slices.Clone(trials), func(t trial) bool { return !slices.ContainsFunc(t.rows, b.wants) })
	var failures []error
	for _, t := range chosen {
		if ctx.Err() != nil {
			return errors.Join(append(failures, context.Cause(ctx))...)
		}
		if t.needsFloor && b.floor == (method{}) {
			if err := b.findFloor(ctx); err != nil {
				return errors.Join(append(failures, fmt.Errorf("finding the floor: %w", err))...)
			}
		}
		name, start := strings.Join(slices.DeleteFunc(slices.Clone(t.rows), func(row string) bool { return !b.wants(row) }), ", "), time.Now()
		log.Printf("%s: starting", name)
		var reason impossible
		if err := t.measure(b, ctx); errors.As(err, &reason) {
			b.report.omit(name, reason)
		} else if err != nil {
			b.report.explain(name, "failed: "+err.Error())
			failures = append(failures, fmt.Errorf("%s: %w", name, err))
		}
		log.Printf("%s: took %s", name, time.Since(start).Round(time.Second))
	}
	return errors.Join(failures...)
}

// impossible says why a row cannot be measured on this implementation. It is no failure.
type impossible string

func (i impossible) Error() string { return string(i) }

// eachRun measures once for each run, on a fresh site.
func (b *bench) eachRun(ctx context.Context, measure func(ctx context.Context, s *site, run int) error) error {
	for run := range b.runs {
		if err := b.onSite(ctx, func(ctx context.Context, s *site) error { return measure(ctx, s, run) }); err != nil {
			return err
		}
	}
	return nil
}

// inTurns takes both measurements, in an order that changes with each run, so that neither always
// meets the fuller cluster.
func inTurns(run int, measureOurs, measureFloor func() (time.Duration, error)) (ours, floor time.Duration, err error) {
	for turn := range 2 {
		if turn == run%2 {
			ours, err = measureOurs()
		} else {
			floor, err = measureFloor()
		}
		if err != nil {
			break
		}
	}
	return ours, floor, err
}
