package ascendjob

import (
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apiserver/pkg/endpoints/request"
	"k8s.io/apiserver/pkg/storage/value"

	"github.com/ascendjob/ascendjob-apiserver/test/fixture"
)

var etcdKey = value.DefaultContext("/registry/ascendjobs/n/j")

func TestARecordThatCannotBeDecryptedGetsNoPlaceholder(t *testing.T) {
	_, _, err := newRecordChecker(nil).TransformFromStorage(t.Context(), []byte("k8s:enc:aesgcm:v1:key:"), etcdKey)
	assert.ErrorContains(t, err, "encrypted")
}

func TestNoRequestWritesAnUnreadableRecord(t *testing.T) {
	ctx := request.WithRequestInfo(t.Context(), &request.RequestInfo{})
	record, err := json.Marshal(fixture.Job())
	require.NoError(t, err)
	_, err = newRecordChecker(nil).TransformToStorage(ctx, record, etcdKey)
	assert.NoError(t, err)
	_, err = newRecordChecker(nil).TransformToStorage(ctx, []byte(fixture.NestedFields(9992)(string(record))), etcdKey)
	assert.ErrorContains(t, err, "max depth")
}
