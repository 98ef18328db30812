package guard

import (
	"testing"

	"github.com/stretchr/testify/assert"

	storage "github.com/ascendjob/ascendjob-apiserver/pkg/store/etcd"
	"github.com/ascendjob/ascendjob-apiserver/pkg/store/state"
)

func TestJudge(t *testing.T) {
	known := state.Record{ID: "a", Mark: 5}
	for name, c := range map[string]struct {
		store   storage.Identity
		record  state.Record
		refusal string
	}{
		"a first start":                  {},
		"a store in a new cluster":       {store: storage.Identity{ID: "a", Mark: 9}},
		"the same":                       {store: storage.Identity{ID: "a", Mark: 5}, record: known},
		"killed between the two writes":  {store: storage.Identity{ID: "a", Mark: 6}, record: known},
		"empty":                          {record: known, refusal: "is empty"},
		"foreign, and further on":        {store: storage.Identity{ID: "b", Mark: 9}, record: known, refusal: "is foreign"},
		"stale":                          {store: storage.Identity{ID: "a", Mark: 4}, record: known, refusal: "is stale"},
		"half restored in a new cluster": {store: storage.Identity{Loading: true}, refusal: "being restored"},
		"from a later release":           {store: storage.Identity{Format: storage.Format + 1, ID: "a", Mark: 5}, record: known, refusal: "run the release that wrote it"},
		"given back":                     {store: storage.Identity{ID: "a"}, record: state.Record{ID: "a", Migration: state.Reverted}, refusal: "given back"},
	} {
		if err := judge(c.store, c.record); c.refusal == "" {
			assert.NoError(t, err, name)
		} else {
			assert.ErrorContains(t, err, c.refusal, name)
			assert.ErrorAs(t, err, new(Refusal), name)
		}
	}
}
