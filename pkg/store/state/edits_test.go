package state

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
)

func TestEditLogKnowsWhatItHasForgotten(t *testing.T) {
	var log *EditLog
	assert.False(t, log.Covers(0))

	log = log.With(nil, 7)
	assert.False(t, log.Covers(6), "an earlier release logged no edits")
	assert.True(t, log.Covers(7))

	log = log.With(map[types.UID]int64{"a": 3}, 8).With(map[types.UID]int64{"a": 2}, 9)
	assert.True(t, log.Has("a", 3), "a late report does not undo an edit")
	assert.False(t, log.Has("a", 4))
	assert.False(t, log.Has("b", 1))

	for i := range editsKept {
		assert.True(t, log.Covers(7))
		log = log.With(map[types.UID]int64{types.UID(fmt.Sprint(i)): 2}, uint64(10+i))
	}
	assert.False(t, log.Has("a", 3))
	assert.False(t, log.Covers(7))
	assert.True(t, log.Covers(8), "a backup with this sequence number has the edit that was forgotten")

	parsed, err := ParseRecord(&corev1.ConfigMap{Data: Record{ID: "store", Edits: log}.data()})
	require.NoError(t, err)
	assert.Equal(t, log, parsed.Edits)
}

func TestDamagedEditLogCoversNothing(t *testing.T) {
	data := map[string]string{"id": "store", "mark": "3", "edits": `{"since":"`}
	record, err := ParseRecord(&corev1.ConfigMap{Data: data})
	require.NoError(t, err)
	assert.False(t, record.Edits.Covers(3))
}
