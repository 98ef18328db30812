package cluster

import (
	"context"
	"errors"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/ascendjob/ascendjob-apiserver/pkg/kube/names"
	"github.com/ascendjob/ascendjob-apiserver/pkg/store"
)

func TestMonitorChecksEachAnchor(t *testing.T) {
	for name, c := range map[string]struct {
		next  *envelope
		cause error
	}{
		"a checkpoint":     {ownAnchor(11, 6), nil},
		"the same again":   {ownAnchor(11, 5), nil},
		"a late event":     {ownAnchor(9, 4), nil},
		"a lower sequence": {ownAnchor(11, 4), errReplaced},
		"another store":    {anchorAt(11, store.Identity{ID: "other", Sequence: 6}), errReplaced},
		"a restore":        {anchorAt(11, store.Identity{ID: storeID, Sequence: 6, Loading: true}), errReplaced},
		"damaged":          {at(11, newEnvelope(names.Anchor, "!")), errReplaced},
		"missing":          {nil, errReplaced},
		"terminating":      {terminating(ownAnchor(11, 5)), errBeingDeleted},
	} {
		t.Run(name, func(t *testing.T) {
			monitor, causes := newMonitor()
			require.NoError(t, monitor.check(ownAnchor(10, 5)))
			err := monitor.check(c.next)
			if c.cause == nil {
				assert.NoError(t, err)
				return
			}
			require.True(t, apierrors.IsServiceUnavailable(err), "%v", err)
			assert.Equal(t, c.cause, <-causes)
			assert.Equal(t, err, monitor.check(ownAnchor(12, 7)), "it stays stopped")
		})
	}
}

func TestMonitorNoticesAnEarlierRevision(t *testing.T) {
	monitor, causes := newMonitor()
	require.NoError(t, monitor.checkList(listAt(20, *ownAnchor(10, 5)), 20))
	require.Error(t, monitor.checkList(listAt(19, *ownAnchor(10, 5)), 20))
	assert.Equal(t, errRewound, <-causes)
}

func TestNoStatusOfAnEnvelopeReachesAClient(t *testing.T) {
	monitor, causes := newMonitor()
	for _, err := range []error{
		absent("a.b"), apierrors.NewUnauthorized(""), apierrors.NewResourceExpired(""), context.DeadlineExceeded,
	} {
		assert.True(t, apierrors.IsServiceUnavailable(monitor.toAPIError(err)), "%v", err)
	}
	tooLarge := errors.New("etcdserver: request is too large")
	assert.True(t, apierrors.IsRequestEntityTooLargeError(monitor.toAPIError(tooLarge)))
	require.NoError(t, monitor.err(), "a failed request is no reason to stop")

	require.True(t, apierrors.IsServiceUnavailable(monitor.toAPIError(errNoCRD)))
	assert.Equal(t, errNoCRD, <-causes)
}
