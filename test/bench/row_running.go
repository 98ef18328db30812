package main

import (
	"context"
	"fmt"
)

// replacements is how many pods are replaced in one run, whose figure is their median.
const replacements = 5

// runningJob brings up a large job, reads what that cost, and then replaces some of its pods.
func (b *bench) runningJob(ctx context.Context) error {
	return b.eachRun(ctx, func(ctx context.Context, s *cluster, _ int) error {
		ns, err := s.newTestNamespace(ctx)
		if err != nil {
			return err
		}
		job := ns.job("large", b.pods, usualChips)
		used, err := s.process.usageOf(func() error { return ns.bringUp(ctx, job, usualChips) })
		if err != nil {
			return err
		}
		b.recordUsage(s, used)
		if !b.wants("replace") && !b.wants("table") {
			return nil
		}

		var times replacementTimes
		pods := podsOf(job)
		for i := range replacements {
			worker := pods[1+i*(len(pods)-1)/replacements]
			if err := times.add(ctx, ns, job.Name, worker, node{len(pods) + i, usualChips}); err != nil {
				return err
			}
		}
		b.recordReplacements(s, times)
		return nil
	})
}

// recordUsage reports the CPU from the job's creation until bringUp returns, and the peak of resident
// memory meanwhile. Both include answering the driver's few reads of the job and its table.
func (b *bench) recordUsage(s *cluster, used usage) {
	// The limit of CPU is a quarter of the 14.3 s that Ascend Operator took on two cores.
	cpu := figure{row: "cpu", work: fmt.Sprintf("CPU until %d pods run", b.pods), unit: seconds, target: atMost(3.575)}
	work := fmt.Sprintf("Peak memory, %d pods", b.pods)
	memory := figure{row: "memory", work: work, unit: mebibytes, target: atMost(150)}
	record := func(f figure, value float64) {
		if b.wants(f.row) && s.process == 0 {
			b.report.omit(f.row, errNoProcess)
		} else if b.wants(f.row) {
			b.report.record(f, value)
		}
	}
	record(cpu, used.cpuSeconds)
	record(memory, used.peakBytes)
}

func (b *bench) recordReplacements(s *cluster, times replacementTimes) {
	if b.wants("replace") {
		work := fmt.Sprintf("One pod of %d deleted → made again", b.pods)
		row := figure{row: "replace", work: work, unit: milliseconds, target: atMost(100)}
		b.report.record(row, median(times.recreated))
	}
	if b.wants("table") && !s.hasTables() {
		b.report.omit("table", errNoTables)
	} else if b.wants("table") {
		// The limit is a tenth of the 242 ms that Ascend Operator took on two cores.
		work := fmt.Sprintf("Last annotation → completed table read, %d pods", b.pods)
		b.report.record(figure{row: "table", work: work, unit: milliseconds, target: atMost(24.2)}, median(times.table))
		relative := figure{row: "table", work: "The same", unit: milliseconds, target: timesFloor(1)}
		relative.floorIs = "5 GETs of a pod, and the transfer"
		b.report.compare(relative, median(times.table), 5*median(times.podGet)+median(times.transfer))
	}
}

// replacementTimes has seconds. Each clock starts when kube-apiserver has answered the driver's write.
type replacementTimes struct {
	// recreated runs until the driver's watch shows the new pod.
	recreated []float64
	// table runs until a reader that asks every millisecond holds the whole table, unzipped.
	table []float64
	// transfer is one more read of that table, and podGet one of a pod.
	transfer, podGet []float64
}

// add deletes a pod, runs its successor on a new node, and gives it its chips last of all.
func (r *replacementTimes) add(ctx context.Context, ns *testNamespace, job, pod string, on node) error {
	clock := func(samples *[]float64, do func() error) func() error {
		return func() error {
			took, err := timed(do)
			*samples = append(*samples, took.Seconds())
			return err
		}
	}
	old := ns.uidOf(pod)
	idle := func() error { return ns.awaitIdle(ctx) }
	steps := []func() error{
		func() error { return ns.remove(ctx, pod, old) },
		clock(&r.recreated, func() error {
			return ns.await(ctx, func() bool { return ns.pods[pod] != old && ns.pods[pod] != "" })
		}),
		func() error { return ns.runPod(ctx, pod, on, nil) },
		idle,
		func() error { return ns.annotate(ctx, pod, on) },
	}
	if ns.hasTables() {
		steps = append(steps,
			clock(&r.table, func() error { return ns.awaitTable(ctx, job, on, fastPoll) }),
			idle,
			clock(&r.transfer, func() error { return ns.awaitTable(ctx, job, on, fastPoll) }),
			clock(&r.podGet, func() error { return ns.podRequest("GET", pod).Do(ctx).Error() }),
		)
	}
	return inOrder(append(steps, idle)...)
}
