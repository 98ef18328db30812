package etcd

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"path"

	clientv3 "go.etcd.io/etcd/client/v3"
	"go.etcd.io/etcd/client/v3/concurrency"

	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
	"github.com/ascendjob/ascendjob-apiserver/pkg/store"
)

// lockSeconds is how long the lock of a killed process lasts.
const lockSeconds = 5

// Store is the server's part of an etcd. It has its own client, beside that of the API's storage.
type Store struct {
	// Embedded is set if this process runs the etcd.
	Embedded *Embedded

	client *clientv3.Client
	prefix string
	kind   store.Kind
}

var _ store.Interface = &Store{}

func (s *Store) identityKey() string { return path.Join(s.prefix, "store") }
func (s *Store) jobsPrefix() string  { return path.Join(s.prefix, v1.GroupName, "ascendjobs") + "/" }

// Kind implements store.Interface.
func (s *Store) Kind() store.Kind { return s.kind }

// Identity implements store.Interface.
func (s *Store) Identity(ctx context.Context) (store.Identity, int64, error) {
	identity, _, revision, err := s.readIdentity(ctx)
	return identity, revision, err
}

// readIdentity also returns the revision at which the identity was written, and etcd's current revision.
func (s *Store) readIdentity(ctx context.Context) (identity store.Identity, written, current int64, err error) {
	response, err := s.client.Get(ctx, s.identityKey())
	if err != nil {
		return identity, 0, 0, fmt.Errorf("reading the store's identity: %w", err)
	}
	if len(response.Kvs) > 0 {
		if err := json.Unmarshal(response.Kvs[0].Value, &identity); err != nil {
			return identity, 0, 0, fmt.Errorf("the key %s is not a store's identity: %w", s.identityKey(), err)
		}
		written = response.Kvs[0].ModRevision
	}
	return identity, written, response.Header.Revision, nil
}

// UpdateIdentity implements store.Interface.
func (s *Store) UpdateIdentity(ctx context.Context, update func(*store.Identity) error) (store.Identity, int64, error) {
	for {
		identity, written, _, err := s.readIdentity(ctx)
		if err != nil {
			return identity, 0, err
		}
		if err := update(&identity); err != nil {
			return identity, 0, err
		}
		encoded, _ := json.Marshal(identity) // It has only strings and numbers.
		response, err := s.client.Txn(ctx).
			If(clientv3.Compare(clientv3.ModRevision(s.identityKey()), "=", written)).
			Then(clientv3.OpPut(s.identityKey(), string(encoded))).
			Commit()
		if err != nil {
			return identity, 0, fmt.Errorf("writing the store's identity: %w", err)
		}
		if response.Succeeded {
			return identity, response.Header.Revision, nil
		}
	}
}

// WithLock implements store.Interface.
func (s *Store) WithLock(ctx context.Context, work func(context.Context) error) error {
	session, err := concurrency.NewSession(s.client, concurrency.WithContext(ctx), concurrency.WithTTL(lockSeconds))
	if err != nil {
		return err
	}
	err = concurrency.NewMutex(session, path.Join(s.prefix, "lock")).Lock(ctx)
	if err == nil {
		err = work(session.Ctx())
	}
	return errors.Join(err, session.Close())
}

// Endpoints returns the addresses of etcd.
func (s *Store) Endpoints() []string { return s.client.Endpoints() }

// Close also stops an embedded etcd.
func (s *Store) Close() {
	_ = s.client.Close() // Every write has been answered.
	if s.Embedded != nil {
		s.Embedded.Close()
	}
}
