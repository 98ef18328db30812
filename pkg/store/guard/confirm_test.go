package guard

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ascendjob/ascendjob-apiserver/pkg/store"
	"github.com/ascendjob/ascendjob-apiserver/pkg/store/state"
)

func TestNoWriteIsConfirmedOnceAMoveMayReadTheStore(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		identity := store.NewIdentity()
		// The replica has not seen the record change, and its requests do not read the store.
		guard := Passive{&Guard{backend: storeAfter(t, identity, 1), known: state.Record{ID: identity.ID}}}
		require.NoError(t, guard.Confirm(t.Context()))

		identity.Frozen = true
		guard.backend = storeAfter(t, identity, 2)
		assert.NoError(t, guard.Confirm(t.Context()), "the move is still waiting for this write")
		time.Sleep(store.FreezeDelay) // The clock is synctest's.
		assert.Equal(t, errFrozen, guard.Confirm(t.Context()))
	})
}
