package server

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"time"

	"github.com/spf13/pflag"
	"k8s.io/apimachinery/pkg/api/resource"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/ascendjob/ascendjob-apiserver/pkg/metrics"
	storage "github.com/ascendjob/ascendjob-apiserver/pkg/store/etcd"
)

const (
	gaugeInterval = 15 * time.Second
	spaceInterval = time.Second
	// snapshotRetryInterval is how soon a snapshot that has failed is tried again.
	snapshotRetryInterval = time.Minute
	// minStoreQuota leaves room for a few of the largest jobs.
	minStoreQuota = 16 << 20
)

type spaceOptions struct {
	quota, namespaceLimit resource.QuantityValue
}

func (o *spaceOptions) addFlags(flags *pflag.FlagSet) {
	o.quota.Quantity = *resource.NewQuantity(storage.DefaultQuota, resource.BinarySI)
	flags.Var(&o.quota, "store-quota", "The size that the embedded etcd's database may reach. "+
		"It is also assumed for an external etcd older than 3.6, which does not tell its own.")
	flags.Var(&o.namespaceLimit, "namespace-storage-limit", "How many bytes of jobs one namespace may store, such as 512Mi. "+
		"0 is an eighth of the store's capacity.")
}

func (o *spaceOptions) check() error {
	if o.quota.Value() < minStoreQuota || o.namespaceLimit.Sign() < 0 {
		return fmt.Errorf("--store-quota is %v and --namespace-storage-limit %v; they must be at least %dMi and 0",
			&o.quota, &o.namespaceLimit, minStoreQuota>>20)
	}
	return nil
}

type snapshotOptions struct {
	dir      string
	interval time.Duration
	kept     int
}

func (o *snapshotOptions) addFlags(flags *pflag.FlagSet) {
	flags.StringVar(&o.dir, "snapshot-dir", "", "Folder for periodic backups. Defaults to snapshots under --data-dir, and with an external etcd to none.")
	flags.DurationVar(&o.interval, "snapshot-interval", time.Hour, "How often one is taken, if the store has changed. 0 takes none.")
	flags.IntVar(&o.kept, "snapshots-kept", 24, "How many are kept, if the volume has room for them.")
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

// maintainStore starts to measure the store, to free room in it and to take its snapshots, until ctx ends.
func (s *server) maintainStore(ctx context.Context) (err error) {
	s.space, err = storage.NewSpace(ctx, s.store, storage.SpaceOptions{
		Quota:           s.spaceLimits.quota.Value(),
		NamespaceLimit:  s.spaceLimits.namespaceLimit.Value(),
		CompactExternal: s.generic.Etcd.StorageConfig.CompactionInterval > 0,
	})
	if err != nil {
		return err
	}
	go repeat(ctx, spaceInterval, "free room", s.freeRoom)
	go repeat(ctx, spaceInterval, "watch the volume", s.watchVolume)
	go repeat(ctx, spaceInterval, "report", (&spaceReporter{server: s}).report)
	if s.snapshots.dir != "" && s.snapshots.interval > 0 {
		go s.takeSnapshots(ctx)
	}
	return nil
}

// repeat logs a failure once, however often it recurs in a row.
func repeat(ctx context.Context, interval time.Duration, task string, do func(context.Context) error) {
	var last string
	wait.UntilWithContext(ctx, func(ctx context.Context) {
		err := do(ctx)
		if err != nil && err.Error() != last && ctx.Err() == nil {
			utilruntime.HandleErrorWithContext(ctx, err, "Maintenance of the store failed", "task", task)
		}
		last = fmt.Sprint(err)
	}, interval)
}

func (s *server) freeRoom(ctx context.Context) error {
	usage, err := s.space.Maintain(ctx)
	if usage.Size > 0 {
		metrics.StoreSize.Set(float64(usage.Size))
		metrics.StoreQuota.Set(float64(usage.Quota))
	}
	return err
}

// watchVolume ends the server before a full volume makes etcd do so. The next server refuses until there is room.
func (s *server) watchVolume(context.Context) error {
	err := s.snapshotFiles.MakeRoom()
	if etcd := s.store.Embedded; etcd != nil {
		if full := etcd.CheckVolume(); errors.As(full, new(storage.Unusable)) {
			s.fail(full)
		}
	}
	return err
}

func (s *server) takeSnapshots(ctx context.Context) {
	newest := s.snapshotFiles.Newest()
	metrics.SnapshotTime.WithLabelValues().Set(float64(max(newest.Unix(), 0)))
	select {
	case <-time.After(time.Until(newest.Add(s.snapshots.interval))): // Or a crash loop would push out every good one.
	case <-ctx.Done():
	}
	var due time.Time
	repeat(ctx, min(s.snapshots.interval, snapshotRetryInterval), "snapshot", func(ctx context.Context) error {
		start := time.Now()
		if start.Before(due) {
			return nil
		}
		err := s.guard.Verify(ctx)
		if err == nil {
			err = s.snapshotFiles.Take(ctx, s.store)
		}
		if err == nil {
			due = start.Add(s.snapshots.interval)
			metrics.SnapshotTime.WithLabelValues().SetToCurrentTime()
		}
		return err
	})
}
