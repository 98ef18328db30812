package etcd

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"net/http"
	"slices"
	"time"

	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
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

// fullError says why the store is full, and what to do. The text has no figure that changes, since it is recorded.
func fullError(cause string) error {
	return &apierrors.StatusError{ErrStatus: metav1.Status{
		Status: metav1.StatusFailure, Code: http.StatusInsufficientStorage, Reason: names.ReasonStoreFull,
		Message: "the store of AscendJobs is full: " + cause,
	}}
}

var (
	errJobsFillStore = fullError("jobs take all the room that they may. Delete jobs that are no longer needed")
	errNearQuota     = fullError("etcd has nearly reached its quota. Delete jobs, or raise the quota")
	errVolumeLow     = fullError("its volume has little room left. Delete jobs or other files, or enlarge the volume")
	errNoSpace       = fullError("etcd has reached its quota (NOSPACE), so no job can start or restart. " +
		"Delete jobs that have no finalizers, with --cascade=background, or raise the quota")
)

// SpaceOptions configure a Space.
type SpaceOptions struct {
	// Quota is assumed for an etcd that does not report its own.
	Quota int64
	// NamespaceLimit is how many bytes one namespace may store. Zero is an equal share of the capacity.
	NamespaceLimit int64
	// CompactExternal allows compacting an external etcd, and defragmenting it when it is full.
	CompactExternal bool
}

// Space shares the store's space between namespaces, and keeps a reserve for the server's own writes.
type Space struct {
	sizeTracker
	options SpaceOptions
	history history

	// The sizeTracker's lock guards these too.
	capacity int64
	// shortage is why etcd or its volume is full, as last measured.
	shortage     error
	reservations []*reservation
	limiters     map[string]*rate.Limiter
}

var _ store.Space = &Space{}

// reservation is the growth of a write that the sizeTracker has not seen yet.
type reservation struct {
	namespace string
	bytes     int64
	// revision is that of the write, once it is known.
	revision int64
}

// NewSpace measures the store, and tracks it until ctx ends. The caller must call Maintain about once a second.
func NewSpace(ctx context.Context, backend *Store, options SpaceOptions) (*Space, error) {
	s := &Space{
		sizeTracker: sizeTracker{backend: backend, byKey: map[string]int64{}, byNamespace: map[string]int64{}},
		options:     options,
		capacity:    options.Quota,
		limiters:    map[string]*rate.Limiter{},
	}
	if err := s.load(ctx); err != nil {
		return nil, fmt.Errorf("reading the sizes of the stored jobs: %w", err)
	}
	go s.run(ctx)
	return s, nil
}

// Full returns nil while the store takes new jobs, and otherwise why it does not.
func (s *Space) Full() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.full(0)
}

// UsedRatio is how much of the space for jobs is taken. At 1 the store is full.
func (s *Space) UsedRatio() float64 {
	s.mu.Lock()
	defer s.mu.Unlock()
	return float64(s.total) / float64(s.jobsLimit())
}

func (s *Space) jobsLimit() int64 {
	return min(s.capacity/100*jobsPercent, max(s.capacity-minReserve, s.capacity/2))
}

func (s *Space) full(reserved int64) error {
	if s.shortage == nil && s.total+reserved >= s.jobsLimit() {
		return errJobsFillStore
	}
	return s.shortage
}

func (s *Space) namespaceLimit() int64 {
	return cmp.Or(s.options.NamespaceLimit, s.capacity/namespaceShares)
}

// Reserve implements store.Space.
func (s *Space) Reserve(namespace, name string, growth int64) (done func(revision int64), err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.reservations = slices.DeleteFunc(s.reservations, func(r *reservation) bool { return r.revision <= s.revision })
	used := s.byNamespace[namespace]
	var reserved int64
	for _, other := range s.reservations {
		reserved += other.bytes
		if other.namespace == namespace {
			used += other.bytes
		}
	}
	withOverdraft := func(limit int64) int64 { return limit + limit/overdraftDivisor }
	limit := s.namespaceLimit()
	withinOverdraft := used < withOverdraft(limit) && s.total+reserved < withOverdraft(s.jobsLimit())
	if growth <= store.MaxSmallEdit && withinOverdraft {
		return s.reserve(namespace, growth), nil
	}
	if used+growth > limit {
		return nil, apierrors.NewForbidden(v1.Resource("ascendjobs"), name, fmt.Errorf(
			"exceeded the storage limit of the namespace %s: its jobs take %d of %d bytes, "+
				"and this write needs %d more. Delete jobs that are no longer needed", namespace, used, limit, growth))
	}
	if err := s.full(reserved); err != nil {
		return nil, err
	}
	return s.reserve(namespace, growth), nil
}

func (s *Space) reserve(namespace string, growth int64) (done func(revision int64)) {
	own := &reservation{namespace: namespace, bytes: growth, revision: math.MaxInt64}
	s.reservations = append(s.reservations, own)
	return func(revision int64) {
		s.mu.Lock()
		defer s.mu.Unlock()
		own.revision = revision
	}
}

// Throttle implements store.Space.
func (s *Space) Throttle(ctx context.Context, namespace string, bytes int64) error {
	s.mu.Lock()
	limiter := s.limiters[namespace]
	if limiter == nil {
		limiter = rate.NewLimiter(writeBytesPerSecond, int(min(max(s.capacity/32, minWriteBurst), maxWriteBurst)))
		s.limiters[namespace] = limiter
	}
	s.mu.Unlock()

	ctx, cancel := context.WithTimeout(ctx, maxWriteDelay)
	defer cancel()
	if limiter.WaitN(ctx, min(int(bytes), limiter.Burst())) != nil {
		message := fmt.Sprintf("the namespace %s writes AscendJobs faster than its limit of %d MiB a second",
			namespace, writeBytesPerSecond>>20)
		return apierrors.NewTooManyRequests(message, int(maxWriteDelay.Seconds()))
	}
	return nil
}

func (s *Space) forgetIdleLimiters() {
	s.mu.Lock()
	defer s.mu.Unlock()
	maps.DeleteFunc(s.limiters, func(_ string, limiter *rate.Limiter) bool {
		return int(limiter.Tokens()) == limiter.Burst()
	})
}

// ExplainNoSpace implements store.Space.
func (*Space) ExplainNoSpace(err error) error {
	if errors.Is(err, rpctypes.ErrNoSpace) {
		return errNoSpace
	}
	return err
}
