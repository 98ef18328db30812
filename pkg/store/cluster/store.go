package cluster

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/google/uuid"

	"github.com/ascendjob/ascendjob-apiserver/pkg/kube"
	"github.com/ascendjob/ascendjob-apiserver/pkg/kube/names"
	"github.com/ascendjob/ascendjob-apiserver/pkg/store"
)

const errBeingDeleted store.UnusableError = "The store is being deleted: someone has deleted the CRD " +
	names.EnvelopeCRD + ", or its objects. Finalizers keep the jobs, and running pods are not affected. " +
	"Do not remove those finalizers. To undo the deletion, uninstall and install again, " +
	"or run `" + names.Server + " accept-store --storage cluster`. " +
	"To complete it, run `" + names.Server + " purge-store`."

// Store is the envelopes of one cluster.
type Store struct {
	envelopes client
	clients   kube.Clients
	// namespace is the server's. It has the store's lock, and the record of the store.
	namespace string
	// anchor shares the reads of the anchor. The controller asks for the identity before each job's writes.
	anchor sharedCall[*envelope]
}

var _ store.Interface = &Store{}

// New sends no request.
func New(clients kube.Clients, namespace string) (*Store, error) {
	envelopes, err := newClient(clients.Config)
	return newStore(envelopes, clients, namespace), err
}

func newStore(envelopes client, clients kube.Clients, namespace string) *Store {
	s := &Store{envelopes: envelopes, clients: clients, namespace: namespace}
	s.anchor = sharedCall[*envelope]{call: s.readAnchor, timeout: readTimeout}
	return s
}

// Kind implements store.Interface.
func (*Store) Kind() store.Kind { return store.Cluster }

// Identity implements store.Interface. It returns a store.UnusableError if the store is missing or being deleted.
func (s *Store) Identity(ctx context.Context) (store.Identity, int64, error) {
	anchor, err := s.anchor.do(ctx)
	if anchor == nil {
		return store.Identity{}, 0, err
	}
	return identityIn(anchor), anchor.revision(), nil
}

// readAnchor returns nil if there is none.
func (s *Store) readAnchor(ctx context.Context) (*envelope, error) {
	anchor, err := s.envelopes.get(ctx, names.Anchor)
	if err != nil {
		return nil, fmt.Errorf("reading the store's identity: %w", err)
	}
	if anchor != nil && anchor.DeletionTimestamp != nil {
		return nil, errBeingDeleted
	}
	return anchor, nil
}

// identityIn takes a damaged anchor for a missing one, so that accept-store can replace it.
func identityIn(anchor *envelope) (identity store.Identity) {
	if anchor == nil || json.Unmarshal(anchor.content(), &identity) != nil {
		return store.Identity{}
	}
	return identity
}

// UpdateIdentity implements store.Interface.
func (s *Store) UpdateIdentity(ctx context.Context, update func(*store.Identity) error) (store.Identity, int64, error) {
	for {
		anchor, err := s.readAnchor(ctx)
		if err != nil {
			return store.Identity{}, 0, err
		}
		identity := identityIn(anchor)
		if err := update(&identity); err != nil {
			return identity, 0, err
		}
		anchor, err = s.writeAnchor(ctx, anchor, identity)
		if err == nil {
			return identity, anchor.revision(), nil
		}
		if !errors.Is(err, errChanged) {
			return identity, 0, fmt.Errorf("writing the store's identity: %w", err)
		}
	}
}

func (s *Store) writeAnchor(ctx context.Context, old *envelope, identity store.Identity) (*envelope, error) {
	encoded, _ := json.Marshal(identity) // It has only strings and numbers.
	if old == nil {
		return s.envelopes.create(ctx, newEnvelope(names.Anchor, pack(encoded)))
	}
	return s.envelopes.patch(ctx, names.Anchor, change{
		Metadata: metadataChange{ResourceVersion: old.ResourceVersion},
		Data:     pack(encoded),
		Nonce:    uuid.NewString(),
	})
}
