package guard

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	storage "github.com/ascendjob/ascendjob-apiserver/pkg/store/etcd"
	"github.com/ascendjob/ascendjob-apiserver/pkg/store/state"
)

// storeAfter returns an etcd that has had so many writes, none of which raised the mark.
func storeAfter(t *testing.T, identity storage.Identity, writes int) *storage.Store {
	store, err := storage.Location{DataDir: t.TempDir(), Prefix: storage.DefaultPrefix}.Open(t.Context())
	require.NoError(t, err)
	t.Cleanup(store.Close)
	for range writes {
		_, _, err := store.ChangeIdentity(t.Context(), func(stored *storage.Identity) error {
			*stored = identity
			return nil
		})
		require.NoError(t, err)
	}
	return store
}

func TestEtcdThatGoesBackEndsOnlyTheRunningServer(t *testing.T) {
	identity := storage.NewIdentity()
	record := state.Record{ID: identity.ID}
	running := &Guard{store: storeAfter(t, identity, 3), known: record}
	require.NoError(t, running.Verify(t.Context()))

	running.store = storeAfter(t, identity, 2)
	assert.Equal(t, rewound, running.Verify(t.Context()))
	fresh := &Guard{store: running.store, known: record}
	assert.NoError(t, fresh.Verify(t.Context()))
}
