package cluster

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/ascendjob/ascendjob-apiserver/pkg/store"
)

const (
	errReplaced store.UnusableError = "The store has been restored or replaced, so the server must restart."
	errRewound  store.UnusableError = "The cluster's etcd has gone back to an earlier revision, " +
		"so the server must restart."
)

// monitor checks each version of the anchor that the server sees. A watch delivers the anchor in order with the jobs,
// and a restore or a deletion changes the anchor first. So the cache needs no request to be safe.
//
// Once a check has failed, the monitor stays stopped, because the caches hold the jobs of another store.
type monitor struct {
	id     string
	onStop func(error)

	mu      sync.Mutex
	stopped error
	// sequence is that of the anchor at anchorRevision.
	sequence       uint64
	anchorRevision int64
	// watched is the revision up to which the cache's list and watch have been checked.
	watched int64
}

// check takes nil for a missing anchor.
func (m *monitor) check(anchor *envelope) error {
	identity := identityIn(anchor)
	switch {
	case anchor != nil && anchor.DeletionTimestamp != nil:
		return m.stop(errBeingDeleted)
	case anchor == nil || identity.ID != m.id || identity.Loading:
		return m.stop(errReplaced)
	case !m.sequenceHolds(identity.Sequence, anchor.revision()):
		return m.stop(errReplaced)
	}
	return m.err()
}

func (m *monitor) sequenceHolds(sequence uint64, revision int64) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	if revision <= m.anchorRevision {
		return true // The watch can be behind a get.
	}
	holds := sequence >= m.sequence
	m.sequence = sequence
	m.anchorRevision = revision
	return holds
}

// checkList checks a list of the current revision. before is the watched revision from before the request.
func (m *monitor) checkList(list *envelopeList, before int64) error {
	if list.revision() < before {
		return m.stop(errRewound)
	}
	return m.check(list.anchor())
}

func (m *monitor) watchedRevision() int64 {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.watched
}

func (m *monitor) advance(revision int64) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.watched = revision
}

func (m *monitor) stop(cause error) error {
	m.mu.Lock()
	if m.stopped == nil {
		m.stopped = cause
		go m.onStop(cause)
	}
	m.mu.Unlock()
	return m.err()
}

// err returns 503 if the monitor has stopped.
func (m *monitor) err() error {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.stopped != nil {
		return apierrors.NewServiceUnavailable(m.stopped.Error())
	}
	return nil
}

// toAPIError turns the failure of a request for envelopes into an answer for the API's client. kube-apiserver's own
// status would seem to be about the job, or about the client's permissions.
func (m *monitor) toAPIError(err error) error {
	var unusable store.UnusableError
	switch {
	case err == nil || errors.Is(err, context.Canceled):
		return err
	case errors.As(err, &unusable):
		return m.stop(unusable)
	case m.err() != nil:
		return m.err()
	// kube-apiserver passes etcd's and gRPC's errors on as text.
	case strings.Contains(err.Error(), "request is too large") || strings.Contains(err.Error(), "larger than max"):
		return apierrors.NewRequestEntityTooLargeError("the job does not fit in the cluster's etcd, even compressed")
	}
	return apierrors.NewServiceUnavailable(fmt.Sprintf("the server cannot reach its store in the cluster: %v", err))
}
