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

// A scenario produces one row of the report, or several that share a costly preparation.
type scenario struct {
	rows       []string
	measure    func(*bench, context.Context) error
	needsFloor bool
}

// scenarios starts with the one that reads peak memory, for a process that cannot be started afresh.
var scenarios = []scenario{
	{rows: []string{"cpu", "memory", "replace", "table"}, measure: (*bench).runningJob},
	{rows: []string{"create"}, measure: (*bench).createPods, needsFloor: true},
	{rows: []string{"fairness"}, measure: (*bench).fairness},
	{rows: []string{"webhook"}, measure: (*bench).hangingWebhook},
	{rows: []string{"many"}, measure: (*bench).manyJobs, needsFloor: true},
	{rows: []string{"restart"}, measure: (*bench).gangRestart, needsFloor: true},
	{rows: []string{"agents"}, measure: (*bench).waitingAgents},
	{rows: []string{"inplace"}, measure: (*bench).inPlaceRestart},
	{rows: []string{"reporting"}, measure: (*bench).reportingSupervisors},
	{rows: []string{"supervisor"}, measure: (*bench).supervisorAlone},
	{rows: []string{"run"}, measure: (*bench).runCommand},
	{rows: []string{"scale"}, measure: (*bench).largestJob},
	{rows: []string{"stored"}, measure: (*bench).storedJobs},
	{rows: []string{"unrelated"}, measure: (*bench).unrelatedPods},
	{rows: []string{"views"}, measure: (*bench).clusterViews},
	{rows: []string{"storage"}, measure: (*bench).compareStorage, needsFloor: true},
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

// run continues after a scenario has failed, so that one bad row does not lose the others.
func (b *bench) run(ctx context.Context) error {
	b.describe()
	var failures []error
	for _, t := range scenarios {
		rows := slices.DeleteFunc(slices.Clone(t.rows), func(row string) bool { return !b.wants(row) })
		if len(rows) == 0 {
			continue
		}
		if ctx.Err() != nil {
			return errors.Join(append(failures, context.Cause(ctx))...)
		}
		if t.needsFloor && b.floor == (method{}) {
			if err := b.findFloor(ctx); err != nil {
				return errors.Join(append(failures, fmt.Errorf("finding the floor: %w", err))...)
			}
		}
		name := strings.Join(rows, ", ")
		start := time.Now()
		log.Printf("%s: starting", name)
		var reason unsupportedError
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

// unsupportedError says why a row cannot be measured on this implementation. It is not a failure.
type unsupportedError string

func (i unsupportedError) Error() string { return string(i) }

// eachRun measures once for each run, on a fresh cluster.
func (b *bench) eachRun(ctx context.Context, measure func(ctx context.Context, s *cluster, run int) error) error {
	for run := range b.runs {
		err := b.onCluster(ctx, func(ctx context.Context, s *cluster) error { return measure(ctx, s, run) })
		if err != nil {
			return err
		}
	}
	return nil
}

// alternate takes both measurements, in an order that changes with each run, so that neither always
// runs on the fuller cluster.
func alternate(
	run int, measureImplementation, measureFloor func() (time.Duration, error),
) (measured, floor time.Duration, err error) {
	for turn := range 2 {
		if turn == run%2 {
			measured, err = measureImplementation()
		} else {
			floor, err = measureFloor()
		}
		if err != nil {
			break
		}
	}
	return measured, floor, err
}
