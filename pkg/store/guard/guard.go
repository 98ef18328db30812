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
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	coreclient "k8s.io/client-go/kubernetes/typed/core/v1"

	"github.com/ascendjob/ascendjob-apiserver/pkg/kube"
	"github.com/ascendjob/ascendjob-apiserver/pkg/kube/informers"
	"github.com/ascendjob/ascendjob-apiserver/pkg/kube/names"
	storage "github.com/ascendjob/ascendjob-apiserver/pkg/store/etcd"
	"github.com/ascendjob/ascendjob-apiserver/pkg/store/state"
)

const (
	// patrolInterval is how soon a swapped store is noticed if no request comes.
	patrolInterval    = 2 * time.Second
	verifyTimeout     = 10 * time.Second
	checkpointTimeout = 10 * time.Second
)

// Guard holds one store against one cluster.
type Guard struct {
	store   *storage.Store
	clients kube.Clients
	records coreclient.ConfigMapInterface

	mu sync.Mutex
	// known is the record, with the highest mark that we have seen there or have written.
	known state.Record
	// unrecorded is set from the deletion of the record until it is back.
	unrecorded bool
	// requested is the highest revision of etcd for which a checkpoint was asked for. The last checkpoint covers
	// every write up to checkpointed.
	requested, checkpointed int64
	// pendingEdits has the generations of the jobs whose edits are not yet in the record.
	pendingEdits map[types.UID]int64

	// verified is a revision of etcd at which the store was the right one.
	verified atomic.Int64
	// raising is held while the mark is raised.
	raising *semaphore.Weighted
	// wake ends Patrol's wait.
	wake chan struct{}
}

// New returns a Guard whose record is in the server's namespace.
func New(store *storage.Store, clients kube.Clients, namespace string) *Guard {
	return &Guard{
		store: store, clients: clients, records: clients.Kube.CoreV1().ConfigMaps(namespace),
		pendingEdits: map[types.UID]int64{}, raising: semaphore.NewWeighted(1), wake: make(chan struct{}, 1),
	}
}

// Admit returns nil if the store may be served, and a Refusal if not, which it also records. A
// cluster that knows no store is introduced to this one.
func (g *Guard) Admit(ctx context.Context) error {
	var verdict error
	err := state.ChangeRecord(ctx, g.records, func(record *state.Record) error {
		record.Refusal = ""
		var refusal Refusal
		if verdict = g.introduce(ctx, record); errors.As(verdict, &refusal) {
			record.Refusal = string(refusal)
		} else if verdict != nil {
			return verdict
		}
		g.mu.Lock()
		defer g.mu.Unlock()
		g.known = *record
		return nil
	})
	return cmp.Or(err, verdict)
}

// introduce reads the store after the record was read, since the store's mark is raised first.
func (g *Guard) introduce(ctx context.Context, record *state.Record) error {
	identity, err := g.store.Identity(ctx)
	if err != nil {
		return err
	}
	if err := judge(identity, *record); err != nil || record.ID != "" {
		return err
	}
	if _, err := g.clients.Metadata.Resource(names.CRDs).Get(ctx, names.CRD, metav1.GetOptions{}); !apierrors.IsNotFound(err) {
		return cmp.Or(err, error(awaitsMigration))
	}
	identity, _, err = g.store.ChangeIdentity(ctx, func(identity *storage.Identity) error {
		if identity.ID == "" && !identity.Loading {
			*identity = storage.NewIdentity()
		}
		return judge(*identity, *record)
	})
	if err == nil {
		record.ID, record.Mark = identity.ID, identity.Mark
	}
	return err
}

// Verify returns nil if the store that was admitted is still the one behind us. An external etcd
// can be emptied or restored at any time.
func (g *Guard) Verify(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, verifyTimeout)
	defer cancel()
	record, verified := g.record(), g.verified.Load()
	identity, revision, err := g.store.IdentityAndRevision(ctx)
	if err != nil {
		return err
	}
	if err := judge(identity, record); err != nil {
		return err
	} else if revision < verified {
		return rewound
	}
	g.verified.CompareAndSwap(verified, revision)
	return nil
}

// VerifyVersion is Verify for what the store held at a version. One Verify serves all versions up to its own.
func (g *Guard) VerifyVersion(ctx context.Context, resourceVersion string) error {
	if revisionOf(resourceVersion) <= g.verified.Load() {
		return nil
	}
	return g.Verify(ctx)
}

// Patrol follows the record and makes pending checkpoints until ctx ends, or the store must no longer be served,
// which it returns. The server must then start afresh, because its caches are of the other store.
func (g *Guard) Patrol(ctx context.Context) error {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	records := informers.NewNamed(g.records, &corev1.ConfigMap{}, state.RecordName)
	records.OnChange(g.recordChanged)
	go records.Run(ctx)
	for {
		err := g.Verify(ctx)
		if err == nil {
			err = g.flushPending(ctx)
		}
		var refusal Refusal
		if errors.As(err, &refusal) {
			return refusal
		}
		wake := g.wake
		if err != nil && ctx.Err() == nil {
			utilruntime.HandleErrorWithContext(ctx, err, "Guarding the store failed, and will be retried")
			wake = nil
		}
		select {
		case <-wake:
		case <-time.After(patrolInterval):
		case <-ctx.Done():
			return nil
		}
	}
}

func (g *Guard) recordChanged(_, now *corev1.ConfigMap) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if now == nil {
		g.unrecorded = true
		return
	}
	record, err := state.ParseRecord(now)
	g.unrecorded = record.ID == ""
	if err != nil {
		return
	}
	g.known.Migration = record.Migration
	if record.ID == g.known.ID {
		g.learnProgress(record)
	} else if record.ID != "" {
		g.known = record
	}
}

// learnProgress never lowers the known mark, because the watch may lag behind our writes. g.mu must be held.
func (g *Guard) learnProgress(record state.Record) {
	if record.Mark >= g.known.Mark {
		g.known.Mark = record.Mark
		g.known.Edits = record.Edits
	}
}

func (g *Guard) record() state.Record {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.known
}

// Migrating is true while a migration has yet to hand the jobs' pods over to us.
func (g *Guard) Migrating() bool { return g.record().Migration != "" }
