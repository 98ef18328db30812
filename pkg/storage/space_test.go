package storage

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
)

func TestSpaceCountsStoredJobsAndWritesUnderWay(t *testing.T) {
	store, _ := openStore(t)
	require.NoError(t, store.Restore(t.Context(), backupOf(150, 0), false))
	space, err := NewSpace(t.Context(), store, SpaceOptions{Quota: DefaultQuota, NamespaceLimit: 151 * minJobBytes})
	require.NoError(t, err)
	smallJob := Growth(0, 600)

	done, err := space.Reserve("n", "first", smallJob)
	require.NoError(t, err)
	_, err = space.Reserve("n", "second", smallJob)
	assert.True(t, apierrors.IsForbidden(err), "%v", err)
	_, err = space.Reserve("other", "first", smallJob)
	assert.NoError(t, err)
	done(0)
	_, err = space.Reserve("n", "second", smallJob)
	assert.NoError(t, err, "a failed write gives its room back")

	require.NoError(t, store.Restore(t.Context(), backupOf(100, 0), true))
	assert.EventuallyWithT(t, func(t *assert.CollectT) {
		_, err := space.Reserve("n", "large", 50*minJobBytes)
		assert.NoError(t, err)
	}, time.Minute, 10*time.Millisecond)
}

func TestTenThousandJobsFitInANamespaceByDefault(t *testing.T) {
	store, _ := openStore(t)
	space, err := NewSpace(t.Context(), store, SpaceOptions{Quota: DefaultQuota})
	require.NoError(t, err)
	_, err = space.Reserve("n", "j", 10_000*Growth(0, 20_000))
	assert.NoError(t, err)
}
