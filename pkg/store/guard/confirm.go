package guard

import (
	"context"
	"time"

	"github.com/ascendjob/ascendjob-apiserver/pkg/store"
	"github.com/ascendjob/ascendjob-apiserver/pkg/store/state"
)

// confirmedFor is how long a Verify shows that no move has read the store. It leaves a margin for another host's clock.
const confirmedFor = store.FreezeDelay * 9 / 10

// Confirm returns nil if a move to another back end will take along every write that has ended by now.
// It reads the store only if no Verify has done so a moment ago.
func (g *Guard) Confirm(ctx context.Context) error {
	if began := g.verifyBegan.Load(); began != nil && time.Since(*began) < confirmedFor {
		return nil
	}
	return g.Verify(ctx)
}

// clearUnavailable takes back what a replica on another store has written to the record, such as one that is left
// over from a move. The caller has just verified its own store.
func (g *Guard) clearUnavailable(ctx context.Context) error {
	known := g.record()
	if known.Unavailable == "" {
		return nil
	}
	return state.UpdateRecord(ctx, g.configMaps, func(record *state.Record) error {
		if record.ID == known.ID && record.Migration == known.Migration && record.Sequence <= known.Sequence {
			record.Unavailable = ""
		}
		return nil
	})
}
