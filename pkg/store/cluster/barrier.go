package cluster

import (
	"context"
	"errors"
	"time"

	"github.com/google/uuid"
	"golang.org/x/time/rate"
)

const (
	barrierName    = "barrier"
	barrierTimeout = 5 * time.Second
	// Any tenant can list jobs in a loop. These limit the writes that this causes.
	barriersPerSecond = 50
	barrierBurst      = 50
)

// errBarrier marks a failed barrier. The store may still be readable, for example if a broken webhook blocks writes.
var errBarrier = errors.New("the envelope " + barrierName + " cannot be written")

// newBarrier returns a call that writes an empty envelope, and returns the revision of that write. Once the watch has
// delivered that write, the cache has everything that came before. etcd can report a watch's progress without a write,
// but kube-apiserver cannot be asked to.
//
// The barrier is not the anchor, so that lists do not conflict with checkpoints.
func newBarrier(envelopes client) *sharedCall[int64] {
	limiter := rate.NewLimiter(barriersPerSecond, barrierBurst)
	write := func(ctx context.Context) (int64, error) {
		for {
			if err := limiter.Wait(ctx); err != nil {
				return 0, err
			}
			written, err := envelopes.patch(ctx, barrierName, change{Nonce: uuid.NewString()})
			if errors.Is(err, errChanged) {
				barrier := newEnvelope(barrierName, "")
				barrier.Finalizers = nil
				written, err = envelopes.create(ctx, barrier)
			}
			if !errors.Is(err, errChanged) {
				return written.revision(), err
			}
		}
	}
	return &sharedCall[int64]{call: write, timeout: barrierTimeout}
}
