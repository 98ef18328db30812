package guard

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/ascendjob/ascendjob-apiserver/pkg/store"
	"github.com/ascendjob/ascendjob-apiserver/pkg/store/state"
)

func TestValidate(t *testing.T) {
	known := state.Record{ID: "a", Sequence: 5}
	at := func(id string, sequence uint64) store.Identity { return store.Identity{ID: id, Sequence: sequence} }
	for name, test := range map[string]struct {
		identity store.Identity
		record   state.Record
		mismatch string
	}{
		"a first start":                  {},
		"a store in a new cluster":       {identity: at("a", 9)},
		"the same":                       {identity: at("a", 5), record: known},
		"killed between the two writes":  {identity: at("a", 6), record: known},
		"empty":                          {record: known, mismatch: "is empty"},
		"foreign, and further on":        {identity: at("b", 9), record: known, mismatch: "is foreign"},
		"stale":                          {identity: at("a", 4), record: known, mismatch: "is stale"},
		"half restored in a new cluster": {identity: store.Identity{Loading: true}, mismatch: "being restored"},
		"from a later release": {
			identity: store.Identity{Format: store.Format + 1, ID: "a", Sequence: 5},
			record:   known,
			mismatch: "run the release that wrote it",
		},
		"frozen, as a replica sees it whose record is late": {
			identity: store.Identity{ID: "a", Sequence: 5, Frozen: true},
			record:   known,
			mismatch: "frozen",
		},
		"left by a move, and the record is lost": {identity: store.Identity{ID: "a", Frozen: true}, mismatch: "frozen"},
		"moving": {
			identity: at("a", 0),
			record:   state.Record{ID: "a", Migration: state.Exported, Move: state.Move{To: store.Cluster}},
			mismatch: "move-store --to cluster",
		},
		"given back": {
			identity: at("a", 0),
			record:   state.Record{ID: "a", Migration: state.Reverted},
			mismatch: "given back",
		},
	} {
		err := validate(test.identity, test.record)
		if test.mismatch == "" {
			assert.NoError(t, err, name)
		} else {
			assert.ErrorContains(t, err, test.mismatch, name)
			assert.ErrorAs(t, err, new(MismatchError), name)
		}
	}
}

func TestTheWrongBackEndIsNamed(t *testing.T) {
	record := state.Record{ID: "a", Storage: store.Cluster}
	left := store.Identity{ID: "b", Frozen: true}
	assert.ErrorContains(t, validateBackEnd(store.Embedded, left, record),
		"foreign: this server uses the embedded back end, but this cluster's jobs are in the cluster back end")
	assert.ErrorContains(t, validateBackEnd(store.Cluster, store.Identity{}, state.Record{ID: "a"}),
		"empty: this server uses the cluster back end, but this cluster's jobs are in the embedded or external")
	assert.NoError(t, validateBackEnd(store.External, store.Identity{ID: "a"}, record), "a backup was restored there")
	assert.NoError(t, validateBackEnd(store.Cluster, left, record), "validate reports this one")
}
