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
