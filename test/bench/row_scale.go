package main

import (
	"context"
	"encoding/json"
	"fmt"
	"time"
)

// largestJob brings up a job in super pods at two sizes, each on a fresh cluster, and compares what a pod
// costs. Memory is the peak less what the process had before, so that the fixed part does not count.
func (b *bench) largestJob(ctx context.Context) error {
	for range b.runs {
		small, err := b.costOfJob(ctx, b.scaled(1024))
		if err != nil {
			return err
		}
		large, err := b.costOfJob(ctx, b.scaled(8192))
		if err != nil {
			return err
		}
		work := fmt.Sprintf("%d pods of %d NPUs: job created → all run, table of format 1.2 read",
			large.pods, superPodChips)
		b.report.record(figure{row: "scale", work: work, unit: seconds}, large.took.Seconds())
		b.report.record(figure{row: "scale", work: "That table", unit: mebibytes}, float64(large.tableBytes))
		if b.kubeconfig != "" && b.pid == 0 {
			b.report.omit("scale", errNoProcess)
			continue
		}
		perPod := func(work string, unit unit) figure {
			atSmall := fmt.Sprintf("at %d pods", small.pods)
			return figure{row: "scale", work: work, unit: unit, target: timesFloor(1.25), floorIs: atSmall}
		}
		b.report.compare(perPod("CPU for each pod", milliseconds), large.cpuPerPod(), small.cpuPerPod())
		b.report.compare(perPod("Memory for each pod", kibibytes), large.bytesPerPod(), small.bytesPerPod())
		b.report.record(figure{row: "scale", work: "Peak memory", unit: mebibytes}, large.peakBytes)
	}
	return nil
}

type jobCost struct {
	usage
	pods, tableBytes int
	// took is mostly the driver's and kube-apiserver's time.
	took time.Duration
}

func (c jobCost) cpuPerPod() float64   { return c.cpuSeconds / float64(c.pods) }
func (c jobCost) bytesPerPod() float64 { return (c.peakBytes - c.bytesBefore) / float64(c.pods) }

func (b *bench) costOfJob(ctx context.Context, pods int) (jobCost, error) {
	cost := jobCost{pods: pods}
	err := b.onCluster(ctx, func(ctx context.Context, s *cluster) error {
		if !s.hasTables() {
			return errNoTables
		}
		ns, err := s.newTestNamespace(ctx)
		if err != nil {
			return err
		}
		job := ns.job("largest", pods, superPodChips)
		cost.usage, err = s.process.usageOf(func() (err error) {
			cost.took, err = timed(func() error { return ns.bringUp(ctx, job, superPodChips) })
			return err
		})
		if err != nil {
			return err
		}
		table, err := ns.readTable(ctx, job.Name)
		if err != nil {
			return err
		}
		cost.tableBytes = len(table)
		return checkFormat12(table, pods*superPodChips)
	})
	return cost, err
}

func checkFormat12(content []byte, wantedRanks int) error {
	var table struct {
		Version string `json:"version"`
		Servers []struct {
			Devices []struct{} `json:"device"`
		} `json:"server_list"`
	}
	if err := json.Unmarshal(content, &table); err != nil {
		return err
	}
	ranks := 0
	for _, server := range table.Servers {
		ranks += len(server.Devices)
	}
	if table.Version != "1.2" || ranks != wantedRanks {
		return fmt.Errorf("the table has format %q and %d ranks, not 1.2 and %d", table.Version, ranks, wantedRanks)
	}
	return nil
}
