package guard

import (
	"cmp"
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	coreclient "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/klog/v2"

	"github.com/ascendjob/ascendjob-apiserver/pkg/kube"
	"github.com/ascendjob/ascendjob-apiserver/pkg/kube/informers"
	"github.com/ascendjob/ascendjob-apiserver/pkg/store"
	"github.com/ascendjob/ascendjob-apiserver/pkg/store/state"
)

const (
	// verifyInterval is how soon a swapped store is noticed if no request comes.
	verifyInterval    = 2 * time.Second
	verifyTimeout     = 10 * time.Second
	checkpointTimeout = 10 * time.Second
)

// Guard compares one store with the record of one cluster.
type Guard struct {
	backend    store.Interface
	clients    kube.Clients
	configMaps coreclient.ConfigMapInterface

	mu sync.Mutex
	// known is the record, with the highest sequence number that this process has read or written.
	known state.Record
	// recordMissing is set from the deletion of the record until it is back.
	recordMissing bool
	// requested is the highest revision for which a checkpoint was requested. The last checkpoint covers every
	// write up to checkpointed.
	requested, checkpointed int64
	// pendingEdits has the generations of the jobs whose edits are not yet in the record.
	pendingEdits map[types.UID]int64
	// mismatch is what has ended Run.
	mismatch error

	// verified is a revision at which the store was the right one.
	verified atomic.Int64
	// verifyBegan is when a Verify began that has succeeded.
	verifyBegan atomic.Pointer[time.Time]
	// checkpointing is held while a checkpoint is written.
	checkpointing *semaphore.Weighted
	// wake ends Run's wait.
	wake chan struct{}
}

// New returns a Guard whose record is in the server's namespace.
func New(backend store.Interface, clients kube.Clients, namespace string) *Guard {
	return &Guard{
		backend:       backend,
		clients:       clients,
		configMaps:    clients.Kube.CoreV1().ConfigMaps(namespace),
		pendingEdits:  map[types.UID]int64{},
		checkpointing: semaphore.NewWeighted(1),
		wake:          make(chan struct{}, 1),
	}
}

// Init returns nil if the store may be served. Otherwise it returns a MismatchError, and writes that to the record.
// In a cluster that has no record of a store, Init records this one.
func (g *Guard) Init(ctx context.Context) error {
	var validationErr error
	err := state.UpdateRecord(ctx, g.configMaps, func(record *state.Record) error {
		validationErr = g.validateOrRegister(ctx, record)
		var mismatch MismatchError
		if validationErr != nil && !errors.As(validationErr, &mismatch) {
			return validationErr
		}
		record.Unavailable = string(mismatch)
		if validationErr == nil {
			record.Storage = g.backend.Kind()
		}
		g.mu.Lock()
		defer g.mu.Unlock()
		g.known = *record
		return nil
	})
	return cmp.Or(err, validationErr)
}

// validateOrRegister must read the store after the record was read, because a checkpoint writes the store first.
func (g *Guard) validateOrRegister(ctx context.Context, record *state.Record) error {
	identity, _, err := g.identity(ctx)
	if err != nil {
		return err
	}
	err = cmp.Or(validateBackEnd(g.backend.Kind(), identity, *record), validate(identity, *record))
	if err != nil || record.ID != "" {
		return err
	}
	// After a migration the CRD stays, unserved. The record is then missing only if someone has deleted it.
	crd, err := kube.ReadCRD(ctx, g.clients.Dynamic)
	if err != nil {
		return err
	}
	if crd.Served || crd.Exists && (identity.ID == "" || g.backend.Kind() != store.Cluster) {
		return errAwaitsMigration
	}
	identity, _, err = g.backend.UpdateIdentity(ctx, func(identity *store.Identity) error {
		if identity.ID == "" && !identity.Loading {
			*identity = store.NewIdentity()
		}
		return validate(*identity, *record)
	})
	if err != nil {
		return err
	}
	klog.FromContext(ctx).Info("Recording the store as this cluster's own", "id", identity.ID)
	record.ID = identity.ID
	record.Sequence = identity.Sequence
	return nil
}

// identity reports a store that is missing or being deleted as a mismatch.
func (g *Guard) identity(ctx context.Context) (store.Identity, int64, error) {
	identity, revision, err := g.backend.Identity(ctx)
	var unusable store.UnusableError
	if errors.As(err, &unusable) {
		err = MismatchError(unusable)
	}
	return identity, revision, err
}

// Verify returns nil if the store still matches the record. An external etcd can be emptied or
// restored at any time.
func (g *Guard) Verify(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, verifyTimeout)
	defer cancel()
	began := time.Now()
	record := g.record()
	verified := g.verified.Load()
	identity, revision, err := g.identity(ctx)
	if err != nil {
		return err
	}
	if err := validate(identity, record); err != nil {
		return err
	}
	if revision < verified {
		return errRewound
	}
	g.verified.CompareAndSwap(verified, revision)
	g.verifyBegan.Store(&began)
	return nil
}

// VerifyVersion is Verify for what the store held at a version. One Verify serves all versions up to its own.
func (g *Guard) VerifyVersion(ctx context.Context, resourceVersion string) error {
	if revisionOf(resourceVersion) <= g.verified.Load() {
		return nil
	}
	return g.Verify(ctx)
}

// Run watches the record and writes pending checkpoints until ctx ends. If the store no longer matches, it returns a
// MismatchError. The server must then restart, because its caches hold the jobs of the other store.
func (g *Guard) Run(ctx context.Context) error {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	records := informers.NewNamed(g.configMaps, &corev1.ConfigMap{}, state.RecordName)
	records.OnChange(g.recordChanged)
	go records.Run(ctx)
	for {
		err := g.Verify(ctx)
		if err == nil {
			err = errors.Join(g.flushPending(ctx), g.clearUnavailable(ctx))
		}
		var mismatch MismatchError
		if errors.As(err, &mismatch) {
			g.mu.Lock()
			g.mismatch = mismatch
			g.mu.Unlock()
			return mismatch
		}
		wake := g.wake
		if err != nil && ctx.Err() == nil {
			utilruntime.HandleErrorWithContext(ctx, err, "Guarding the store failed, and will be retried")
			wake = nil
		}
		select {
		case <-wake:
		case <-time.After(verifyInterval):
		case <-ctx.Done():
			return nil
		}
	}
}

func (g *Guard) recordChanged(_, current *corev1.ConfigMap) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if current == nil {
		g.recordMissing = true
		return
	}
	record, err := state.ParseRecord(current)
	g.recordMissing = record.ID == ""
	if err != nil {
		return
	}
	if record.Migration != g.known.Migration || record.ID != g.known.ID {
		g.wakeUp()
	}
	g.known.Migration = record.Migration
	g.known.Move = record.Move
	g.known.Unavailable = record.Unavailable
	if record.ID == g.known.ID {
		g.observeSequence(record)
	} else if record.ID != "" {
		g.known = record
	}
}

// observeSequence never lowers the known sequence number, because the watch may lag behind the guard's own writes.
// g.mu must be held.
func (g *Guard) observeSequence(record state.Record) {
	if record.Sequence >= g.known.Sequence {
		g.known.Sequence = record.Sequence
		g.known.Edits = record.Edits
	}
}

func (g *Guard) record() state.Record {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.known
}

// StoreID is the ID of the store that Init has accepted.
func (g *Guard) StoreID() string { return g.record().ID }

// Migrating is true while a migration has yet to hand the jobs' pods over to the controller.
func (g *Guard) Migrating() bool { return g.record().Migration != "" }
