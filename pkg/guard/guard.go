package guard

import (
	"cmp"
	"context"
	"errors"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apimachinery/pkg/watch"
	coreclient "k8s.io/client-go/kubernetes/typed/core/v1"

	"github.com/ascendjob/ascendjob-apiserver/pkg/cluster"
	"github.com/ascendjob/ascendjob-apiserver/pkg/installation"
	"github.com/ascendjob/ascendjob-apiserver/pkg/storage"
)

const (
	// patrolInterval is how soon a swapped store is noticed if no request comes.
	patrolInterval = 2 * time.Second
	verifyTimeout  = 10 * time.Second
)

// Guard holds one store against one cluster.
type Guard struct {
	store   *storage.Store
	clients cluster.Clients
	records coreclient.ConfigMapInterface

	mu sync.Mutex
	// known is the record, with the highest mark that we have seen there or have written.
	known installation.Record
	// unrecorded is set from the deletion of the record until it is back.
	unrecorded bool

	// reached is a revision that etcd has had.
	reached atomic.Int64

	raising sync.Mutex
	// covered is a revision of etcd up to which the recorded mark covers every write.
	covered int64
}

// New returns a Guard whose record is in the server's namespace.
func New(store *storage.Store, clients cluster.Clients, namespace string) *Guard {
	return &Guard{store: store, clients: clients, records: clients.Kube.CoreV1().ConfigMaps(namespace)}
}

// Admit returns nil if the store may be served, and a Refusal if not, which it also records. A
// cluster that knows no store is introduced to this one.
func (g *Guard) Admit(ctx context.Context) error {
	var verdict error
	err := installation.ChangeRecord(ctx, g.records, func(record *installation.Record) error {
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
func (g *Guard) introduce(ctx context.Context, record *installation.Record) error {
	identity, err := g.store.Identity(ctx)
	if err != nil {
		return err
	}
	if err := judge(identity, *record); err != nil || record.ID != "" {
		return err
	}
	if _, err := g.clients.Metadata.Resource(installation.CRDs).Get(ctx, installation.CRD, metav1.GetOptions{}); !apierrors.IsNotFound(err) {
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
	record, reached := g.record(), g.reached.Load()
	identity, revision, err := g.store.IdentityAndRevision(ctx)
	if err != nil {
		return err
	}
	if err := judge(identity, record); err != nil {
		return err
	} else if revision < reached {
		return rewound
	}
	g.reached.CompareAndSwap(reached, revision)
	return nil
}

// Patrol follows the record until ctx ends, or the store must no longer be served, which it returns.
// The server must then start afresh, because its caches are of the other store.
func (g *Guard) Patrol(ctx context.Context) (refusal error) {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	go installation.Follow(ctx, g.records, installation.RecordName, g.recordChanged)
	wait.UntilWithContext(ctx, func(ctx context.Context) {
		err := g.Verify(ctx)
		if err == nil && g.lacksRecord() {
			err = g.Raise(ctx)
		}
		if errors.As(err, new(Refusal)) {
			refusal = err
			stop()
		} else if err != nil && ctx.Err() == nil {
			utilruntime.HandleErrorWithContext(ctx, err, "The store could not be verified")
		}
	}, patrolInterval)
	return refusal
}

func (g *Guard) recordChanged(event watch.Event) {
	record, err := installation.ParseRecord(event.Object.(*corev1.ConfigMap))
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.unrecorded = event.Type == watch.Deleted || record.ID == ""; err != nil || event.Type == watch.Deleted {
		return
	}
	g.known.Migration = record.Migration
	if record.ID == g.known.ID {
		g.known.Mark = max(g.known.Mark, record.Mark)
	} else if record.ID != "" {
		g.known = record
	}
}

func (g *Guard) record() installation.Record {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.known
}

func (g *Guard) lacksRecord() bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.unrecorded
}

// Migrating is true while a migration has yet to hand the jobs' pods over to us.
func (g *Guard) Migrating() bool { return g.record().Migration != "" }

// Cover returns once no store that lacks this version of a job can be admitted any more. Callers
// that come together share one write.
func (g *Guard) Cover(ctx context.Context, resourceVersion string) error {
	revision, err := strconv.ParseInt(resourceVersion, 10, 64)
	if err != nil {
		return err
	}
	g.raising.Lock()
	defer g.raising.Unlock()
	if revision <= g.covered {
		return nil
	}
	return g.raise(ctx)
}

// Raise is Cover for all that has been written so far.
func (g *Guard) Raise(ctx context.Context) error {
	g.raising.Lock()
	defer g.raising.Unlock()
	return g.raise(ctx)
}

func (g *Guard) raise(ctx context.Context) error {
	known := g.record()
	identity, revision, err := g.store.ChangeIdentity(ctx, func(identity *storage.Identity) error {
		defer func() { identity.Mark++ }()
		return judge(*identity, known)
	})
	if err != nil {
		return err
	}
	err = installation.ChangeRecord(ctx, g.records, func(record *installation.Record) error {
		if record.ID != "" && record.ID != identity.ID {
			return judge(identity, *record)
		}
		record.ID, record.Mark = identity.ID, max(record.Mark, identity.Mark)
		return nil
	})
	if err != nil {
		return err
	}
	g.covered = revision
	g.mu.Lock()
	defer g.mu.Unlock()
	g.known.Mark = max(g.known.Mark, identity.Mark)
	return nil
}
