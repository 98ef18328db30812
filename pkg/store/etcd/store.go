package etcd

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"path"

	"github.com/google/uuid"
	clientv3 "go.etcd.io/etcd/client/v3"
	"go.etcd.io/etcd/client/v3/concurrency"

	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
)

// Format is the version of the storage format: v1 JSON for each job under its key, and an Identity.
// A store from before there were identities is of this format too.
const Format = 1

// lockSeconds is how long the lock of a process that was killed stays in the way.
const lockSeconds = 5

// Store is the part of etcd that is ours, seen from beside the API server's own client.
type Store struct {
	// Embedded is set if this process runs the etcd.
	Embedded *Etcd

	client *clientv3.Client
	prefix string
}

// Identity tells one store from another, and from an earlier state of itself. The zero value is
// that of a store that has none.
type Identity struct {
	Format int    `json:"format"`
	ID     string `json:"id"`
	// Mark rises as jobs come, finish and go. It is not etcd's revision, which a restore does not keep.
	Mark uint64 `json:"mark"`
	// Loading is set while the store's jobs are being replaced.
	Loading bool `json:"loading,omitempty"`
}

// NewIdentity returns one that no store has had.
func NewIdentity() Identity { return Identity{Format: Format, ID: uuid.NewString()} }

// CheckFormat fails for what a later release has written.
func (i Identity) CheckFormat() error {
	if i.Format > Format {
		return fmt.Errorf("its format is %d, and this release reads up to %d; run the release that wrote it", i.Format, Format)
	}
	return nil
}

func (s *Store) identityKey() string { return path.Join(s.prefix, "store") }
func (s *Store) jobsPrefix() string  { return path.Join(s.prefix, v1.GroupName, "ascendjobs") + "/" }

// Identity returns the store's identity as of now.
func (s *Store) Identity(ctx context.Context) (Identity, error) {
	identity, _, _, err := s.readIdentity(ctx)
	return identity, err
}

// IdentityAndRevision also returns how far etcd has come.
func (s *Store) IdentityAndRevision(ctx context.Context) (Identity, int64, error) {
	identity, _, revision, err := s.readIdentity(ctx)
	return identity, revision, err
}

// readIdentity also returns the revision at which the identity was written, and etcd's present one.
func (s *Store) readIdentity(ctx context.Context) (identity Identity, written, revision int64, err error) {
	answer, err := s.client.Get(ctx, s.identityKey())
	if err != nil {
		return identity, 0, 0, fmt.Errorf("reading the store's identity: %w", err)
	}
	if len(answer.Kvs) > 0 {
		if err := json.Unmarshal(answer.Kvs[0].Value, &identity); err != nil {
			return identity, 0, 0, fmt.Errorf("the key %s is not a store's identity: %w", s.identityKey(), err)
		}
		written = answer.Kvs[0].ModRevision
	}
	return identity, written, answer.Header.Revision, nil
}

// ChangeIdentity applies a change to the identity as it is now. It returns the result, and the
// revision of etcd that has it.
func (s *Store) ChangeIdentity(ctx context.Context, change func(*Identity) error) (Identity, int64, error) {
	for {
		identity, written, _, err := s.readIdentity(ctx)
		if err == nil {
			err = change(&identity)
		}
		if err != nil {
			return identity, 0, err
		}
		encoded, _ := json.Marshal(identity) // It has only strings and numbers.
		answer, err := s.client.Txn(ctx).
			If(clientv3.Compare(clientv3.ModRevision(s.identityKey()), "=", written)).
			Then(clientv3.OpPut(s.identityKey(), string(encoded))).Commit()
		if err != nil {
			return identity, 0, fmt.Errorf("writing the store's identity: %w", err)
		} else if answer.Succeeded {
			return identity, answer.Header.Revision, nil
		}
	}
}

// Count returns the number of jobs.
func (s *Store) Count(ctx context.Context) (int64, error) {
	answer, err := s.client.Get(ctx, s.jobsPrefix(), clientv3.WithPrefix(), clientv3.WithCountOnly())
	if err != nil {
		return 0, err
	}
	return answer.Count, nil
}

// Exclusively runs work while no other process does so on this store.
func (s *Store) Exclusively(ctx context.Context, work func(context.Context) error) error {
	session, err := concurrency.NewSession(s.client, concurrency.WithContext(ctx), concurrency.WithTTL(lockSeconds))
	if err != nil {
		return err
	}
	if err = concurrency.NewMutex(session, path.Join(s.prefix, "lock")).Lock(ctx); err == nil {
		err = work(session.Ctx()) // Which ends if the lock is lost.
	}
	return errors.Join(err, session.Close())
}

// Endpoints are the addresses of etcd.
func (s *Store) Endpoints() []string { return s.client.Endpoints() }

// Close also stops an embedded etcd.
func (s *Store) Close() {
	_ = s.client.Close() // Every write has been answered.
	if s.Embedded != nil {
		s.Embedded.Close()
	}
}
