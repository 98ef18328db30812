package server

import (
	"context"
	"fmt"
	"time"

	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/ascendjob/ascendjob-apiserver/pkg/metrics"
	"github.com/ascendjob/ascendjob-apiserver/pkg/store"
	"github.com/ascendjob/ascendjob-apiserver/pkg/store/backup"
	"github.com/ascendjob/ascendjob-apiserver/pkg/store/guard"
)

const (
	spaceInterval = time.Second
	// snapshotRetryInterval is how soon a failed snapshot is retried.
	snapshotRetryInterval = time.Minute
)

// startMaintenance frees space in the store, reports a lack of it, and takes snapshots, until ctx ends.
func startMaintenance(ctx context.Context, deps dependencies, namespace string, snapshotInterval time.Duration) {
	go repeat(ctx, spaceInterval, "free space", deps.served.maintain)
	go repeat(ctx, spaceInterval, "check the volume", func(ctx context.Context) error {
		err := deps.snapshots.Evict(ctx)
		deps.served.checkVolume()
		return err
	})
	reporter := &spaceReporter{
		space:     deps.served,
		snapshots: deps.snapshots,
		core:      deps.clients.Kube.CoreV1(),
		namespace: namespace,
	}
	go repeat(ctx, spaceInterval, "report", reporter.report)
	if deps.snapshots.Dir != "" && snapshotInterval > 0 {
		go takeSnapshots(ctx, deps.snapshots, snapshotInterval, deps.backend, deps.guard)
	}
}

// repeat runs a task periodically. It logs a failure once, however often it recurs in a row.
func repeat(ctx context.Context, interval time.Duration, task string, run func(context.Context) error) {
	var last string
	wait.UntilWithContext(ctx, func(ctx context.Context) {
		err := run(ctx)
		if err != nil && err.Error() != last && ctx.Err() == nil {
			utilruntime.HandleErrorWithContext(ctx, err, "Maintenance of the store failed", "task", task)
		}
		last = fmt.Sprint(err)
	}, interval)
}

func takeSnapshots(ctx context.Context, snapshots *backup.Snapshots, interval time.Duration, source store.Interface,
	storeGuard *guard.Guard) {
	last := snapshots.LastTaken()
	metrics.SnapshotTime.WithLabelValues().Set(float64(max(last.Unix(), 0)))
	// Without this wait, a crash loop would replace every good snapshot.
	select {
	case <-time.After(time.Until(last.Add(interval))):
	case <-ctx.Done():
	}
	var due time.Time
	repeat(ctx, min(interval, snapshotRetryInterval), "snapshot", func(ctx context.Context) error {
		start := time.Now()
		if start.Before(due) {
			return nil
		}
		if err := storeGuard.Verify(ctx); err != nil {
			return err
		}
		if err := snapshots.Take(ctx, source); err != nil {
			return err
		}
		due = start.Add(interval)
		metrics.SnapshotTime.WithLabelValues().SetToCurrentTime()
		return nil
	})
}
