package server

import (
	"fmt"
	"path/filepath"
	"time"

	"github.com/spf13/pflag"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/ascendjob/ascendjob-apiserver/pkg/store/backup"
	"github.com/ascendjob/ascendjob-apiserver/pkg/store/cluster"
	"github.com/ascendjob/ascendjob-apiserver/pkg/store/etcd"
	"github.com/ascendjob/ascendjob-apiserver/pkg/store/location"
	"github.com/ascendjob/ascendjob-apiserver/pkg/store/space"
)

// minStoreQuota leaves space for a few of the largest jobs.
const minStoreQuota = 16 << 20

type limitOptions struct {
	quota, namespaceLimit resource.QuantityValue
	quotaFlag             *pflag.Flag
}

func (o *limitOptions) addFlags(flags *pflag.FlagSet) {
	o.quota.Quantity = *resource.NewQuantity(etcd.DefaultQuota, resource.BinarySI)
	o.quotaFlag = flags.VarPF(&o.quota, "store-quota", "", "The size that the embedded etcd's database may reach. "+
		"It is also assumed for an external etcd older than 3.6, which does not report its own. "+
		"With --storage cluster, it is the jobs' share of the cluster's etcd, and defaults to 1Gi.")
	flags.Var(&o.namespaceLimit, "namespace-storage-limit",
		"How many bytes of jobs one namespace may store, such as 512Mi. 0 is an eighth of the store's capacity.")
}

func (o *limitOptions) validate() error {
	if o.quota.Value() < minStoreQuota || o.namespaceLimit.Sign() < 0 {
		return fmt.Errorf("--store-quota is %v and --namespace-storage-limit %v; they must be at least %dMi and 0",
			&o.quota, &o.namespaceLimit, minStoreQuota>>20)
	}
	return nil
}

func (o *limitOptions) forCluster() space.Limits {
	limits := space.Limits{Capacity: cluster.DefaultQuota, Namespace: o.namespaceLimit.Value()}
	if o.quotaFlag.Changed {
		limits.Capacity = o.quota.Value()
	}
	return limits
}

type snapshotOptions struct {
	dir      string
	interval time.Duration
	kept     int
}

func (o *snapshotOptions) addFlags(flags *pflag.FlagSet) {
	flags.StringVar(&o.dir, "snapshot-dir", "", "Directory for snapshots, which are periodic backups. "+
		"Defaults to snapshots under --data-dir. Without that flag, none are taken unless this is set.")
	flags.DurationVar(&o.interval, "snapshot-interval", time.Hour,
		"How often a snapshot is taken, if the store has changed. 0 turns snapshots off.")
	flags.IntVar(&o.kept, "snapshots-kept", 24, "How many snapshots are kept, if the volume has space for them.")
}

func (o *snapshotOptions) complete(dataDir string) {
	if o.dir == "" && dataDir != "" {
		o.dir = filepath.Join(dataDir, "snapshots")
	}
}

func (o *snapshotOptions) validate() error {
	if o.interval < 0 || o.kept < 1 {
		return fmt.Errorf("--snapshot-interval is %v and --snapshots-kept %d; they must be at least 0 and 1",
			o.interval, o.kept)
	}
	return nil
}

// newSnapshots is needed even if no snapshots are taken, so that earlier ones are evicted when the store needs space.
func (o *snapshotOptions) newSnapshots(embedded etcd.Location) *backup.Snapshots {
	return &backup.Snapshots{Dir: o.dir, Kept: o.kept, StoreNeeds: embedded.VolumeNeeds}
}

func (o *Options) location() location.Location {
	config := o.generic.Etcd.StorageConfig
	return location.Location{Storage: o.storage, Etcd: etcd.Location{
		DataDir:  o.dataDir,
		External: config.Transport,
		Prefix:   config.Prefix,
		Quota:    o.limits.quota.Value(),
	}}
}

func (o *Options) spaceOptions() etcd.SpaceOptions {
	return etcd.SpaceOptions{
		Quota:           o.limits.quota.Value(),
		NamespaceLimit:  o.limits.namespaceLimit.Value(),
		CompactExternal: o.generic.Etcd.StorageConfig.CompactionInterval > 0,
	}
}
