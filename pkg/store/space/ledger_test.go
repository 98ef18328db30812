package space

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/ascendjob/ascendjob-apiserver/pkg/store"
)

func TestSmallEditsHaveALimitedOverdraft(t *testing.T) {
	const limit = 16 * store.MinJobBytes
	ledger := NewLedger(Limits{Capacity: 2 << 30, Namespace: limit})
	ledger.Put("n/j", limit, 1)

	_, err := ledger.Reserve("n", "j", store.MaxSmallEdit+1)
	assert.True(t, apierrors.IsForbidden(err), "%v", err)
	for range limit / overdraftDivisor / store.MaxSmallEdit {
		_, err = ledger.Reserve("n", "j", store.MaxSmallEdit)
		require.NoError(t, err)
	}
	_, err = ledger.Reserve("n", "j", 1)
	assert.True(t, apierrors.IsForbidden(err), "%v", err)
}

func TestTotalsFollowTheWrites(t *testing.T) {
	const large = 3 * store.MinJobBytes
	ledger := NewLedger(Limits{Capacity: 2 << 30})
	ledger.Put("a/gone", large, 1)
	ledger.Replace(map[string]int64{"a/small": 100, "b/large": large}, 5)
	assert.Equal(t, Totals{Revision: 5, Jobs: 2, Bytes: store.MinJobBytes + large}, ledger.Totals())

	ledger.Put("a/small", 200, 6)
	ledger.Remove("b/large", 7)
	assert.Equal(t, Totals{Revision: 7, Jobs: 1, Bytes: store.MinJobBytes, Replaced: 100 + large}, ledger.Totals())
}
