// Package space shares a store between namespaces, for any back end. It is not for use outside this module.
package space

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"math"
	"net/http"
	"slices"
	"sync"
	"time"

	"golang.org/x/time/rate"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
	"github.com/ascendjob/ascendjob-apiserver/pkg/kube/names"
	"github.com/ascendjob/ascendjob-apiserver/pkg/store"
)

const (
	// Jobs may take jobsPercent of the store's capacity. The rest is for history, status writes and the identity.
	jobsPercent = 75
	// minReserve matters in a small store. One write of a large job can take several MiB of new pages.
	minReserve = 16 << 20
	// namespaceShares is how many namespaces at their default limit make up the capacity.
	namespaceShares = 8
	// Small edits may exceed both limits by one part in overdraftDivisor.
	overdraftDivisor = 8

	// Each version of a job stays in the watch cache for over a minute, so a namespace's writes are throttled.
	writeBytesPerSecond = 1 << 20
	minWriteBurst       = 2 << 20
	maxWriteBurst       = 64 << 20
	maxWriteDelay       = 5 * time.Second
)

// FullError says why the store is full, and what to do. The text has no figure that changes, since it is recorded.
func FullError(cause string) error {
	return &apierrors.StatusError{ErrStatus: metav1.Status{
		Status: metav1.StatusFailure, Code: http.StatusInsufficientStorage, Reason: names.ReasonStoreFull,
		Message: "the store of AscendJobs is full: " + cause,
	}}
}

var errJobsFillStore = FullError("jobs take all the room that they may. Delete jobs that are no longer needed")

// Limits configure a Ledger.
type Limits struct {
	// Capacity is the size that the store may reach.
	Capacity int64
	// Namespace is how many bytes one namespace may store. Zero is an equal share of the capacity.
	Namespace int64
}

// Ledger limits each namespace, and keeps a reserve for the server's own writes. The back end must tell it of every
// write to the store.
type Ledger struct {
	mu     sync.Mutex
	limits Limits
	// shortage is why the back end is full, as last measured.
	shortage     error
	reservations []*reservation
	limiters     map[string]*rate.Limiter

	totals      Totals
	byKey       map[string]int64
	byNamespace map[string]int64
}

// reservation is the growth of a write that the Ledger has not seen yet.
type reservation struct {
	namespace string
	bytes     int64
	// revision is that of the write, once it is known.
	revision int64
}

// NewLedger returns the Ledger of an empty store.
func NewLedger(limits Limits) *Ledger {
	return &Ledger{
		limits:      limits,
		limiters:    map[string]*rate.Limiter{},
		byKey:       map[string]int64{},
		byNamespace: map[string]int64{},
	}
}

// SetCapacity records the size that the back end may reach, and why it is full. shortage is nil if it is not.
func (l *Ledger) SetCapacity(capacity int64, shortage error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.limits.Capacity = capacity
	l.shortage = shortage
}

// Full returns nil while the store takes new jobs, and otherwise why it does not.
func (l *Ledger) Full() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.full(0)
}

// UsedRatio is how much of the space for jobs is taken. At 1 the store is full.
func (l *Ledger) UsedRatio() float64 {
	l.mu.Lock()
	defer l.mu.Unlock()
	return float64(l.totals.Bytes) / float64(l.jobsLimit())
}

func (l *Ledger) jobsLimit() int64 {
	return min(l.limits.Capacity/100*jobsPercent, max(l.limits.Capacity-minReserve, l.limits.Capacity/2))
}

func (l *Ledger) full(reserved int64) error {
	if l.shortage == nil && l.totals.Bytes+reserved >= l.jobsLimit() {
		return errJobsFillStore
	}
	return l.shortage
}

func (l *Ledger) namespaceLimit() int64 {
	return cmp.Or(l.limits.Namespace, l.limits.Capacity/namespaceShares)
}

// Reserve implements store.Space.
func (l *Ledger) Reserve(namespace, name string, growth int64) (done func(revision int64), err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	isCounted := func(r *reservation) bool { return r.revision <= l.totals.Revision }
	l.reservations = slices.DeleteFunc(l.reservations, isCounted)
	used := l.byNamespace[namespace]
	var reserved int64
	for _, other := range l.reservations {
		reserved += other.bytes
		if other.namespace == namespace {
			used += other.bytes
		}
	}
	withOverdraft := func(limit int64) int64 { return limit + limit/overdraftDivisor }
	limit := l.namespaceLimit()
	withinOverdraft := used < withOverdraft(limit) && l.totals.Bytes+reserved < withOverdraft(l.jobsLimit())
	if growth <= store.MaxSmallEdit && withinOverdraft {
		return l.reserve(namespace, growth), nil
	}
	if used+growth > limit {
		return nil, apierrors.NewForbidden(v1.Resource("ascendjobs"), name, fmt.Errorf(
			"exceeded the storage limit of the namespace %s: its jobs take %d of %d bytes, "+
				"and this write needs %d more. Delete jobs that are no longer needed", namespace, used, limit, growth))
	}
	if err := l.full(reserved); err != nil {
		return nil, err
	}
	return l.reserve(namespace, growth), nil
}

func (l *Ledger) reserve(namespace string, growth int64) (done func(revision int64)) {
	own := &reservation{namespace: namespace, bytes: growth, revision: math.MaxInt64}
	l.reservations = append(l.reservations, own)
	return func(revision int64) {
		l.mu.Lock()
		defer l.mu.Unlock()
		own.revision = revision
	}
}

// Throttle implements store.Space.
func (l *Ledger) Throttle(ctx context.Context, namespace string, bytes int64) error {
	l.mu.Lock()
	limiter := l.limiters[namespace]
	if limiter == nil {
		burst := min(max(l.limits.Capacity/32, minWriteBurst), maxWriteBurst)
		limiter = rate.NewLimiter(writeBytesPerSecond, int(burst))
		l.limiters[namespace] = limiter
	}
	l.mu.Unlock()

	ctx, cancel := context.WithTimeout(ctx, maxWriteDelay)
	defer cancel()
	if limiter.WaitN(ctx, min(int(bytes), limiter.Burst())) != nil {
		message := fmt.Sprintf("the namespace %s writes AscendJobs faster than its limit of %d MiB a second",
			namespace, writeBytesPerSecond>>20)
		return apierrors.NewTooManyRequests(message, int(maxWriteDelay.Seconds()))
	}
	return nil
}

// ForgetIdleLimiters must be called now and then.
func (l *Ledger) ForgetIdleLimiters() {
	l.mu.Lock()
	defer l.mu.Unlock()
	maps.DeleteFunc(l.limiters, func(_ string, limiter *rate.Limiter) bool {
		return int(limiter.Tokens()) == limiter.Burst()
	})
}
