package cluster

import (
	"context"
	"errors"

	"github.com/ascendjob/ascendjob-apiserver/pkg/kube/election"
)

const lockName = "ascendjob-store"

// WithLock implements store.Interface with a Lease.
func (s *Store) WithLock(ctx context.Context, work func(context.Context) error) error {
	lease := election.NewLease(s.clients.Kube.CoordinationV1(), s.namespace, lockName)
	if err := lease.Check(ctx); err != nil {
		return err
	}
	err := errors.New("the wait for the store's lock has ended")
	lease.Hold(ctx, func(ctx context.Context) { err = work(ctx) })
	return err
}
