package etcd

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"go.etcd.io/etcd/api/v3/mvccpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"
	"k8s.io/client-go/util/retry"

	"github.com/ascendjob/ascendjob-apiserver/pkg/store"
)

// A page of a read, and a batch of writes, stay within etcd's default limits on a request.
const (
	jobsPerRequest  = 100
	bytesPerRequest = 1 << 20
)

// encryptedPrefix starts a value that is encrypted at rest.
const encryptedPrefix = "k8s:enc:"

// jobKey returns NAMESPACE/NAME for a key in etcd.
func (s *Store) jobKey(etcdKey []byte) string {
	return strings.TrimPrefix(string(etcdKey), s.jobsPrefix())
}

// Revisions implements store.Interface.
func (s *Store) Revisions(ctx context.Context) (map[string]int64, error) {
	response, err := s.client.Get(ctx, s.jobsPrefix(), clientv3.WithPrefix(), clientv3.WithKeysOnly())
	if err != nil {
		return nil, err
	}
	revisions := make(map[string]int64, len(response.Kvs))
	for _, kv := range response.Kvs {
		revisions[s.jobKey(kv.Key)] = kv.ModRevision
	}
	return revisions, nil
}

// ReadAll implements store.Interface. It starts again if its revision is compacted between two pages.
func (s *Store) ReadAll(ctx context.Context) (identity store.Identity, entries []store.Entry, err error) {
	isCompacted := func(err error) bool { return errors.Is(err, rpctypes.ErrCompacted) }
	err = retry.OnError(retry.DefaultBackoff, isCompacted, func() error {
		identity, entries, err = s.readAllOnce(ctx)
		return err
	})
	if err != nil {
		return identity, nil, err
	}
	for _, entry := range entries {
		if bytes.HasPrefix(entry.Data, []byte(encryptedPrefix)) {
			return identity, nil, fmt.Errorf("%q is not JSON; a store that is encrypted at rest "+
				"must be backed up with etcd's own tools", s.jobsPrefix()+entry.Key)
		}
	}
	return identity, entries, nil
}

func (s *Store) readAllOnce(ctx context.Context) (identity store.Identity, entries []store.Entry, err error) {
	identity, revision, err := s.Identity(ctx)
	if err != nil {
		return identity, nil, err
	}
	_, err = s.eachJob(ctx, revision, func(kv *mvccpb.KeyValue) {
		entries = append(entries, store.Entry{Key: s.jobKey(kv.Key), Data: kv.Value})
	})
	return identity, entries, err
}

// eachJob reads the jobs page by page, as of a revision. For zero it uses the current revision, and returns it.
func (s *Store) eachJob(ctx context.Context, revision int64, visit func(*mvccpb.KeyValue)) (int64, error) {
	from := s.jobsPrefix()
	toEnd := clientv3.WithRange(clientv3.GetPrefixRangeEnd(from))
	for {
		page, err := s.client.Get(ctx, from, toEnd, clientv3.WithRev(revision), clientv3.WithLimit(jobsPerRequest))
		if err != nil {
			return 0, err
		}
		for _, kv := range page.Kvs {
			visit(kv)
			from = string(kv.Key) + "\x00"
		}
		revision = cmp.Or(revision, page.Header.Revision)
		if !page.More {
			return revision, nil
		}
	}
}

// Write implements store.Interface.
func (s *Store) Write(ctx context.Context, entries []store.Entry, deleteKeys []string) error {
	var writes []clientv3.Op
	for _, entry := range entries {
		writes = append(writes, clientv3.OpPut(s.jobsPrefix()+entry.Key, string(entry.Data)))
	}
	for _, key := range deleteKeys {
		writes = append(writes, clientv3.OpDelete(s.jobsPrefix()+key))
	}
	for len(writes) > 0 {
		batch := firstBatch(writes)
		if _, err := s.client.Txn(ctx).Then(batch...).Commit(); err != nil {
			return fmt.Errorf("writing %q and %d more: %w", batch[0].KeyBytes(), len(batch)-1, err)
		}
		writes = writes[len(batch):]
	}
	return nil
}

// firstBatch returns the writes that fit in one request, and at least one.
func firstBatch(writes []clientv3.Op) []clientv3.Op {
	size := 0
	for i, write := range writes {
		size += len(write.ValueBytes())
		if i == jobsPerRequest || i > 0 && size >= bytesPerRequest {
			return writes[:i]
		}
	}
	return writes
}
