package cluster

import (
	"context"
	"errors"
	"strings"
	"time"

	"go.etcd.io/etcd/api/v3/mvccpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	etcd "go.etcd.io/etcd/client/v3/kubernetes"
	"golang.org/x/sync/semaphore"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/ascendjob/ascendjob-apiserver/pkg/store"
	"github.com/ascendjob/ascendjob-apiserver/pkg/store/space"
)

const (
	readTimeout  = time.Minute
	maxPastLists = 2
)

// keyValues is the narrow client through which the library's store uses etcd, over envelopes. So preconditions, retries
// and paging are the same code for every back end.
type keyValues struct {
	store   *Store
	monitor *monitor
	ledger  *space.Ledger
	// prefix comes before NAMESPACE/NAME in the library's keys.
	prefix string

	current sharedCall[*envelopeList]
	// pastLists limits the lists of earlier revisions. Any tenant can ask for one, and each holds all envelopes.
	pastLists *semaphore.Weighted
}

var _ etcd.Interface = &keyValues{}

func newKeyValues(backend *Store, monitor *monitor, ledger *space.Ledger, prefix string) *keyValues {
	list := func(ctx context.Context) (*envelopeList, error) { return backend.envelopes.list(ctx, 0) }
	return &keyValues{
		store:     backend,
		monitor:   monitor,
		ledger:    ledger,
		prefix:    prefix,
		current:   sharedCall[*envelopeList]{call: list, timeout: readTimeout},
		pastLists: semaphore.NewWeighted(maxPastLists),
	}
}

func (k *keyValues) jobKey(key string) string { return strings.TrimPrefix(key, k.prefix) }

func (k *keyValues) keyValue(job *envelope) *mvccpb.KeyValue {
	return &mvccpb.KeyValue{Key: []byte(k.prefix + job.key()), Value: job.content(), ModRevision: job.revision()}
}

// Get reads the anchor too, unless the watch has checked this version of the job.
func (k *keyValues) Get(ctx context.Context, key string, options etcd.GetOptions) (etcd.GetResponse, error) {
	if options.Revision > 0 {
		return k.getAt(ctx, key, options.Revision)
	}
	response := etcd.GetResponse{Revision: k.monitor.watchedRevision()}
	job, err := k.store.getJob(ctx, k.jobKey(key))
	if err != nil {
		return response, k.monitor.toAPIError(err)
	}
	if job != nil {
		response.KV = k.keyValue(job)
		if job.revision() <= response.Revision {
			return response, k.monitor.err()
		}
		response.Revision = job.revision()
	}
	anchor, err := k.store.anchor.do(ctx)
	if err != nil {
		return response, k.monitor.toAPIError(err)
	}
	if err := k.monitor.check(anchor); err != nil {
		return response, err
	}
	response.Revision = max(response.Revision, anchor.revision())
	return response, nil
}

func (k *keyValues) getAt(ctx context.Context, key string, revision int64) (etcd.GetResponse, error) {
	list, err := k.List(ctx, key, etcd.ListOptions{Revision: revision, Limit: 1})
	response := etcd.GetResponse{Revision: revision}
	if len(list.Kvs) > 0 && string(list.Kvs[0].Key) == key {
		response.KV = list.Kvs[0]
	}
	return response, err
}

// List reads all envelopes, so it is only for what the cache cannot answer. It ignores the limit. The library applies
// that too, and would otherwise ask for page after page.
func (k *keyValues) List(ctx context.Context, prefix string, options etcd.ListOptions) (etcd.ListResponse, error) {
	all, err := k.listAt(ctx, options.Revision)
	if err != nil {
		return etcd.ListResponse{}, err
	}
	response := etcd.ListResponse{Revision: all.revision()}
	for _, job := range all.jobs() {
		if key := k.prefix + job.key(); strings.HasPrefix(key, prefix) && key >= options.Continue {
			response.Kvs = append(response.Kvs, k.keyValue(job))
		}
	}
	response.Count = int64(len(response.Kvs))
	return response, nil
}

func (k *keyValues) listAt(ctx context.Context, revision int64) (*envelopeList, error) {
	if revision == 0 {
		before := k.monitor.watchedRevision()
		all, err := k.current.do(ctx)
		if err != nil {
			return nil, k.monitor.toAPIError(err)
		}
		return all, k.monitor.checkList(all, before)
	}
	if err := k.pastLists.Acquire(ctx, 1); err != nil {
		return nil, k.monitor.toAPIError(err)
	}
	defer k.pastLists.Release(1)
	all, err := k.store.envelopes.list(ctx, revision)
	switch {
	case apierrors.IsResourceExpired(err):
		return nil, rpctypes.ErrCompacted
	case apierrors.HasStatusCause(err, metav1.CauseTypeResourceVersionTooLarge):
		return nil, rpctypes.ErrFutureRev
	case err != nil:
		return nil, k.monitor.toAPIError(err)
	}
	// The client chooses the revision, so another store there is no reason to stop.
	if identity := identityIn(all.anchor()); identity.ID != k.monitor.id || identity.Loading {
		return nil, rpctypes.ErrCompacted
	}
	return all, nil
}

// Count is only for the library's metrics and estimates.
func (k *keyValues) Count(context.Context, string, etcd.CountOptions) (int64, error) {
	return int64(k.ledger.Totals().Jobs), nil
}

func (k *keyValues) OptimisticPut(ctx context.Context, key string, value []byte, expected int64,
	options etcd.PutOptions) (etcd.PutResponse, error) {
	return k.write(ctx, key, options.GetOnFailure, func() (int64, error) {
		return k.store.put(ctx, store.Entry{Key: k.jobKey(key), Data: value}, expected)
	})
}

func (k *keyValues) OptimisticDelete(ctx context.Context, key string, expected int64,
	options etcd.DeleteOptions) (etcd.DeleteResponse, error) {
	response, err := k.write(ctx, key, options.GetOnFailure, func() (int64, error) {
		return k.store.remove(ctx, nameOf(k.jobKey(key)), expected)
	})
	return etcd.DeleteResponse(response), err
}

func (k *keyValues) write(ctx context.Context, key string, getOnFailure bool,
	write func() (revision int64, err error)) (etcd.PutResponse, error) {
	if err := k.monitor.err(); err != nil {
		return etcd.PutResponse{}, err
	}
	revision, err := write()
	if !errors.Is(err, errChanged) {
		return etcd.PutResponse{Succeeded: err == nil, Revision: revision}, k.monitor.toAPIError(err)
	}
	if !getOnFailure {
		return etcd.PutResponse{}, nil
	}
	current, err := k.Get(ctx, key, etcd.GetOptions{})
	return etcd.PutResponse{KV: current.KV, Revision: current.Revision}, err
}
