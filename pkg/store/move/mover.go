package move

import (
	"context"
	"errors"
	"time"

	coreclient "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/klog/v2"

	"github.com/ascendjob/ascendjob-apiserver/pkg/store"
	"github.com/ascendjob/ascendjob-apiserver/pkg/store/state"
)

// exportAttempts is how often an export may fail before the server abandons the move, and serves its jobs again.
const exportAttempts = 3

// Mover is the server's part of a move.
type Mover struct {
	backend    store.Interface
	configMaps coreclient.ConfigMapInterface

	freezeDelay    time.Duration
	maxExportBytes int

	// failures counts the failed attempts of the move with the ID failedMove.
	failedMove string
	failures   int
	// nextAttempt spaces out work that reads every job. It applies for as long as the record has attemptedMove.
	nextAttempt   time.Time
	attemptedMove state.Move
}

// NewMover returns a Mover for the server's store. configMaps are those of the server's namespace.
func NewMover(backend store.Interface, configMaps coreclient.ConfigMapInterface) *Mover {
	return &Mover{
		backend:        backend,
		configMaps:     configMaps,
		freezeDelay:    store.FreezeDelay,
		maxExportBytes: maxExportBytes,
	}
}

// Sync does what the record asks of this server, if anything. The server calls it repeatedly while it answers 503.
// If an export or an import fails, Sync writes the cause to the record and returns nil.
func (m *Mover) Sync(ctx context.Context) error {
	record, err := state.ReadRecord(ctx, m.configMaps)
	if err != nil {
		return err
	}
	if !record.Moving() {
		return m.thaw(ctx, record)
	}
	work := m.export
	switch kind := m.backend.Kind(); {
	case record.Move == m.attemptedMove && time.Now().Before(m.nextAttempt):
		return nil
	case kind == record.Move.To && record.Migration == state.Exported:
		work = m.importJobs
	case kind != record.Move.From:
		return nil
	}

	start := time.Now()
	err = m.backend.WithLock(ctx, func(ctx context.Context) error {
		// Another replica may have done the work while this one waited for the lock.
		current, err := state.ReadRecord(ctx, m.configMaps)
		if err != nil || !isSameStep(current, record) {
			return err
		}
		return work(ctx, current)
	})
	m.attemptedMove = record.Move
	m.nextAttempt = time.Now().Add(min(10*time.Since(start), time.Minute))
	if err == nil || ctx.Err() != nil {
		return ctx.Err()
	}
	klog.FromContext(ctx).Error(err, "The move to another back end cannot go on", "stage", record.Migration)
	return m.reportFailure(ctx, record, err)
}

// isSameStep is false if the move has gone on, has been abandoned, or has another export.
func isSameStep(a, b state.Record) bool {
	return a.Migration == b.Migration && a.Move.ID == b.Move.ID && a.Move.Export == b.Move.Export
}

// updateStep changes the record, unless the move has left the step at which the work began.
func (m *Mover) updateStep(ctx context.Context, began state.Record, change func(*state.Record)) error {
	return state.UpdateRecord(ctx, m.configMaps, func(record *state.Record) error {
		if isSameStep(*record, began) {
			change(record)
		}
		return nil
	})
}

func (m *Mover) reportFailure(ctx context.Context, began state.Record, cause error) error {
	if began.Migration == state.Exported && m.backend.Kind() == began.Move.From {
		return nil // The export stands. The switch may already have taken this server's permissions away.
	}
	if m.failedMove != began.Move.ID {
		m.failedMove = began.Move.ID
		m.failures = 0
	}
	m.failures++
	occupied := errors.As(cause, new(occupiedError))
	return m.updateStep(ctx, began, func(record *state.Record) {
		if occupied && record.Move.Replace {
			return // The flag has been given meanwhile.
		}
		record.Move.Problem = cause.Error()
		record.Move.Occupied = occupied
		if record.Migration == state.Exporting {
			m.nextAttempt = time.Time{} // The API is down for as long as the attempts last.
			if m.failures >= exportAttempts {
				record.AbandonMove()
			}
		}
	})
}

// thaw lets the cluster's store be served again after a move was abandoned.
func (m *Mover) thaw(ctx context.Context, record state.Record) error {
	identity, _, err := m.backend.Identity(ctx)
	if err != nil || !identity.Frozen || identity.ID != record.ID {
		return nil // The guard reads the identity next, and reports the error.
	}
	return m.backend.WithLock(ctx, func(ctx context.Context) error {
		// A new move may have frozen the store while this server waited for the lock.
		record, err := state.ReadRecord(ctx, m.configMaps)
		if err != nil || record.Moving() {
			return err
		}
		_, _, err = m.backend.UpdateIdentity(ctx, func(identity *store.Identity) error {
			if identity.ID == record.ID {
				identity.Frozen = false
			}
			return nil
		})
		return err
	})
}
