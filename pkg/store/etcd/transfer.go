package etcd

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"go.etcd.io/etcd/api/v3/mvccpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/util/retry"

	"github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/stored"
	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
)

// A page of a read, and a batch of writes, stay within etcd's default limits on a request.
const (
	jobsPerRequest  = 100
	bytesPerRequest = 1 << 20
)

// encryptedPrefix starts a record that is encrypted at rest.
const encryptedPrefix = "k8s:enc:"

// Summary says what a backup holds.
type Summary struct {
	Jobs int
	// Unreadable has a placeholder for each job that cannot be read.
	Unreadable []*v1.AscendJob
}

// Dump writes a backup of the store as it is at one moment. It reads all jobs first, because a slow reader of the
// backup could otherwise outlast the history of that moment.
func (s *Store) Dump(ctx context.Context, out io.Writer) (summary Summary, err error) {
	var identity Identity
	var entries []*mvccpb.KeyValue
	isCompacted := func(err error) bool { return errors.Is(err, rpctypes.ErrCompacted) }
	err = retry.OnError(retry.DefaultBackoff, isCompacted, func() error {
		identity, entries, err = s.readAll(ctx)
		return err
	})
	if err != nil {
		return summary, err
	}
	backup := Backup{Store: identity, Taken: time.Now().UTC().Truncate(time.Second)}
	for _, entry := range entries {
		if bytes.HasPrefix(entry.Value, []byte(encryptedPrefix)) {
			const format = "%q is not JSON; a store that is encrypted at rest must be backed up with etcd's own tools"
			return summary, fmt.Errorf(format, entry.Key)
		}
		record := newRecord(strings.TrimPrefix(string(entry.Key), s.jobsPrefix()), entry.Value)
		if stored.IsPlaceholder(record.job) {
			summary.Unreadable = append(summary.Unreadable, record.job)
		}
		line, err := record.line()
		if err != nil {
			return summary, err
		}
		backup.Jobs = append(backup.Jobs, line)
	}
	summary.Jobs = len(backup.Jobs)
	return summary, backup.Write(out)
}

// readAll returns the identity, and every job as of the same revision.
func (s *Store) readAll(ctx context.Context) (identity Identity, entries []*mvccpb.KeyValue, err error) {
	identity, _, revision, err := s.readIdentity(ctx)
	if err != nil {
		return identity, nil, err
	}
	if err := identity.CheckFormat(); err != nil {
		return identity, nil, fmt.Errorf("the store cannot be read: %w", err)
	}
	if identity.Loading {
		return identity, nil, errors.New("the store has only a part of its jobs: " +
			"a restore is under way, or was interrupted and must be run again")
	}
	_, err = s.eachJob(ctx, revision, func(entry *mvccpb.KeyValue) { entries = append(entries, entry) })
	return identity, entries, err
}

// eachJob reads the jobs page by page, as of a revision. For zero it uses the current revision, and returns it.
func (s *Store) eachJob(ctx context.Context, revision int64, visit func(*mvccpb.KeyValue)) (int64, error) {
	toEnd := clientv3.WithRange(clientv3.GetPrefixRangeEnd(s.jobsPrefix()))
	for from, more := s.jobsPrefix(), true; more; {
		page, err := s.client.Get(ctx, from, toEnd, clientv3.WithRev(revision), clientv3.WithLimit(jobsPerRequest))
		if err != nil {
			return 0, err
		}
		for _, entry := range page.Kvs {
			visit(entry)
			from = string(entry.Key) + "\x00"
		}
		revision = cmp.Or(revision, page.Header.Revision)
		more = page.More
	}
	return revision, nil
}

// Restore gives the store a backup's jobs and identity. Unless replace is set, it must have no jobs.
func (s *Store) Restore(ctx context.Context, backup *Backup, replace bool) error {
	records, err := backup.records()
	if err != nil {
		return err
	}
	identity := backup.Store
	if identity.ID == "" {
		identity = NewIdentity()
	}
	return s.Exclusively(ctx, func(ctx context.Context) error {
		present, err := s.Identity(ctx)
		count, countErr := s.Count(ctx)
		if err := errors.Join(err, countErr); err != nil {
			return err
		}
		if count > 0 && !replace && !present.Loading {
			return fmt.Errorf("the store has %d jobs already; back it up, and give --replace to put the backup's in their place", count)
		}
		var unreadable []clientv3.Op
		for _, record := range records {
			if stored.IsPlaceholder(record.job) {
				unreadable = append(unreadable, clientv3.OpPut(s.jobsPrefix()+stored.Key(record.job), string(record.data)))
			}
		}
		return s.Load(ctx, identity, jobsOf(records), unreadable...)
	})
}

// Load makes the store hold these jobs and no others. The identity comes last, so no server takes
// a store that is half done for whole. The caller must hold the store Exclusively. unreadable
// writes the record of each placeholder.
func (s *Store) Load(ctx context.Context, identity Identity, jobs []*v1.AscendJob, unreadable ...clientv3.Op) error {
	_, _, err := s.ChangeIdentity(ctx, func(present *Identity) error {
		present.Loading = true
		return present.CheckFormat()
	})
	if err != nil {
		return err
	}
	if err := s.commit(ctx, unreadable); err != nil {
		return err
	}
	return s.Rewrite(ctx, identity, jobs)
}

// Rewrite is Load for the jobs that the store has already, so that it is whole at every moment. The
// record of a placeholder stays as it is.
func (s *Store) Rewrite(ctx context.Context, identity Identity, jobs []*v1.AscendJob) error {
	present, err := s.client.Get(ctx, s.jobsPrefix(), clientv3.WithPrefix(), clientv3.WithKeysOnly())
	if err != nil {
		return err
	}
	surplus := sets.New[string]()
	for _, entry := range present.Kvs {
		surplus.Insert(string(entry.Key))
	}

	var writes []clientv3.Op
	for _, job := range jobs {
		key := s.jobsPrefix() + stored.Key(job)
		surplus.Delete(key)
		if stored.IsPlaceholder(job) {
			continue
		}
		unversioned := *job
		unversioned.ResourceVersion = ""
		encoded, err := json.Marshal(&unversioned)
		if err != nil {
			return err
		}
		writes = append(writes, clientv3.OpPut(key, string(encoded)))
	}
	for key := range surplus {
		writes = append(writes, clientv3.OpDelete(key))
	}
	if err := s.commit(ctx, writes); err != nil {
		return err
	}
	_, _, err = s.ChangeIdentity(ctx, func(present *Identity) error {
		*present = identity
		return nil
	})
	return err
}

func (s *Store) commit(ctx context.Context, writes []clientv3.Op) error {
	for len(writes) > 0 {
		n, size := 1, len(writes[0].ValueBytes())
		for ; n < min(len(writes), jobsPerRequest) && size+len(writes[n].ValueBytes()) < bytesPerRequest; n++ {
			size += len(writes[n].ValueBytes())
		}
		if _, err := s.client.Txn(ctx).Then(writes[:n]...).Commit(); err != nil {
			return fmt.Errorf("writing %q and %d more: %w", writes[0].KeyBytes(), n-1, err)
		}
		writes = writes[n:]
	}
	return nil
}
