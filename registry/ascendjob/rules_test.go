package ascendjob

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/layout"
	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
	. "github.com/ascendjob/ascendjob-apiserver/test/fixture"
)

func TestRefreshNeedsNativeSidecars(t *testing.T) {
	gang := layout.Of(Job(Delivered(v1.RankTableDelivery{Refresh: true})))
	assert.Empty(t, Rules{NativeSidecars: true}.check(gang).Errors)
	assert.ErrorContains(t, Rules{}.check(gang).Errors.ToAggregate(),
		"spec.rankTable.refresh: Forbidden: needs native sidecar containers")
}

func TestDeliveryNeedsPodTokens(t *testing.T) {
	assert.Empty(t, Rules{NoPodTokens: true}.check(layout.Of(Job())).Errors)
	delivered := layout.Of(Job(Delivered(v1.RankTableDelivery{})))
	assert.ErrorContains(t, Rules{NoPodTokens: true}.check(delivered).Errors.ToAggregate(),
		"spec.rankTable: Forbidden: needs projected service account tokens")
}

func TestSupervisorNeedsPodTokens(t *testing.T) {
	supervised := layout.Of(Job(Supervised(v1.Supervisor{})))
	assert.Empty(t, Rules{}.check(supervised).Errors)
	assert.ErrorContains(t, Rules{NoPodTokens: true}.check(supervised).Errors.ToAggregate(),
		"spec.supervisor: Forbidden: needs projected service account tokens")
}

func TestAStoredJobCanBeLabelledWhateverTheRulesAreNow(t *testing.T) {
	stored := layout.Of(Job(Role("Master", 2, 8)))
	assert.Empty(t, Rules{}.validate(t.Context(), layout.Of(Job(Role("Master", 2, 8), Label("team", "red"))), stored))
	assert.Len(t, Rules{}.validate(t.Context(), layout.Of(Job(Role("Master", 2, 8), Clean("Some"))), stored), 1)
}
