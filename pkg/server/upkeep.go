package server

import (
	"context"
	"fmt"
	"path/filepath"
	"time"

	"github.com/spf13/pflag"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/ascendjob/ascendjob-apiserver/pkg/metrics"
	"github.com/ascendjob/ascendjob-apiserver/pkg/storage"
)

const (
	gaugeInterval = 15 * time.Second
	// defragmentInterval is the library's interval between compactions, which free the space.
	defragmentInterval = 5 * time.Minute
)

type snapshotOptions struct {
	dir      string
	interval time.Duration
	kept     int
}

func (o *snapshotOptions) addFlags(flags *pflag.FlagSet) {
	flags.StringVar(&o.dir, "snapshot-dir", "", "Folder for periodic backups. Defaults to snapshots under --data-dir, and with an external etcd to none.")
	flags.DurationVar(&o.interval, "snapshot-interval", time.Hour, "How often one is taken, if the store has changed. 0 takes none.")
	flags.IntVar(&o.kept, "snapshots-kept", 24, "How many are kept.")
}

func (o *snapshotOptions) complete(dataDir string) error {
	if o.interval < 0 || o.kept < 1 {
		return fmt.Errorf("--snapshot-interval is %v and --snapshots-kept %d; they must be at least 0 and 1", o.interval, o.kept)
	}
	if o.dir == "" && dataDir != "" {
		o.dir = filepath.Join(dataDir, "snapshots")
	}
	return nil
}

// lookAfterStore measures the store, defragments it and takes its snapshots, until ctx ends.
func (s *server) lookAfterStore(ctx context.Context) {
	every := func(interval time.Duration, what string, do func(context.Context) error) {
		wait.UntilWithContext(ctx, func(ctx context.Context) {
			if err := do(ctx); err != nil && ctx.Err() == nil {
				utilruntime.HandleErrorWithContext(ctx, err, "Upkeep of the store failed", "task", what)
			}
		}, interval)
	}
	go every(defragmentInterval, "defragment", s.store.Defragment)
	go every(gaugeInterval, "measure", func(ctx context.Context) error {
		usage, err := s.store.Usage(ctx)
		if err == nil {
			metrics.StoreSize.Set(float64(usage.Size))
			metrics.StoreQuota.Set(float64(usage.Quota))
		}
		return err
	})
	if s.snapshots.dir == "" || s.snapshots.interval == 0 {
		return
	}

	snapshots := &storage.Snapshots{Store: s.store, Dir: s.snapshots.dir, Kept: s.snapshots.kept}
	newest := snapshots.Newest()
	metrics.SnapshotTime.WithLabelValues().Set(float64(max(newest.Unix(), 0)))
	select {
	case <-time.After(time.Until(newest.Add(s.snapshots.interval))): // Or a crash loop would push out every good one.
	case <-ctx.Done():
	}
	every(s.snapshots.interval, "snapshot", func(ctx context.Context) error {
		err := s.guard.Verify(ctx)
		if err == nil {
			err = snapshots.Take(ctx)
		}
		if err == nil {
			metrics.SnapshotTime.WithLabelValues().SetToCurrentTime()
		}
		return err
	})
}
