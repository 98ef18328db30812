package etcd

import (
	"context"
	"errors"
	"fmt"
	"time"

	"go.etcd.io/etcd/api/v3/mvccpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/ascendjob/ascendjob-apiserver/pkg/store"
	"github.com/ascendjob/ascendjob-apiserver/pkg/store/space"
)

var (
	errNearQuota = space.FullError("etcd has nearly reached its quota. Delete jobs, or raise the quota")
	errVolumeLow = space.FullError("its volume has little room left. Delete jobs or other files, or enlarge the volume")
	errNoSpace   = space.FullError("etcd has reached its quota (NOSPACE), so no job can start or restart. " +
		"Delete jobs that have no finalizers, with --cascade=background, or raise the quota")
)

// SpaceOptions configure a Space.
type SpaceOptions struct {
	// Quota is assumed for an etcd that does not report its own.
	Quota int64
	// NamespaceLimit is how many bytes one namespace may store. Zero is an equal share of the capacity.
	NamespaceLimit int64
	// CompactExternal allows compacting an external etcd, and defragmenting it when it is full.
	CompactExternal bool
}

// Space keeps a ledger current from etcd, so the ledger has the writes of other replicas too.
type Space struct {
	*space.Ledger
	backend *Store
	options SpaceOptions
	history history
}

var _ store.Space = &Space{}

// NewSpace measures the store, and tracks it until ctx ends. The caller must call Maintain about once a second.
func NewSpace(ctx context.Context, backend *Store, options SpaceOptions) (*Space, error) {
	limits := space.Limits{Capacity: options.Quota, Namespace: options.NamespaceLimit}
	s := &Space{Ledger: space.NewLedger(limits), backend: backend, options: options}
	if err := s.load(ctx); err != nil {
		return nil, fmt.Errorf("reading the sizes of the stored jobs: %w", err)
	}
	go wait.UntilWithContext(ctx, s.follow, time.Second)
	return s, nil
}

func (s *Space) load(ctx context.Context) error {
	sizes := map[string]int64{}
	revision, err := s.backend.eachJob(ctx, 0, func(kv *mvccpb.KeyValue) {
		sizes[s.backend.jobKey(kv.Key)] = int64(len(kv.Value))
	})
	if err == nil {
		s.Replace(sizes, revision)
	}
	return err
}

// follow watches the jobs. If the watch ends, it reads them all again.
func (s *Space) follow(ctx context.Context) {
	watching, stop := context.WithCancel(clientv3.WithRequireLeader(ctx))
	defer stop()
	from := clientv3.WithRev(s.Totals().Revision + 1)
	for response := range s.backend.client.Watch(watching, s.backend.jobsPrefix(), clientv3.WithPrefix(), from) {
		for _, event := range response.Events {
			key := s.backend.jobKey(event.Kv.Key)
			if event.Type == clientv3.EventTypeDelete {
				s.Remove(key, event.Kv.ModRevision)
			} else {
				s.Put(key, int64(len(event.Kv.Value)), event.Kv.ModRevision)
			}
		}
	}
	if err := s.load(ctx); err != nil && ctx.Err() == nil {
		utilruntime.HandleErrorWithContext(ctx, err, "The sizes of the stored jobs could not be read")
	}
}

// ExplainNoSpace implements store.Space.
func (*Space) ExplainNoSpace(err error) error {
	if errors.Is(err, rpctypes.ErrNoSpace) {
		return errNoSpace
	}
	return err
}
