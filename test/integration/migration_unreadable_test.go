package integration

import (
	"encoding/json"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	. "github.com/ascendjob/ascendjob-apiserver/test/fixture"
	"github.com/ascendjob/ascendjob-apiserver/test/harness"
)

// assertUnreadableJobsStopAMigration puts jobs into the CRD that the store could not serve, and deletes them again.
func assertUnreadableJobsStopAMigration(t *testing.T, ns *harness.Namespace) {
	api := ns.Ascend.MindxdlV1().RESTClient()
	for _, damage := range Damages {
		if !slices.Contains([]string{"year-9999", "deep", "slow-quantity"}, damage.Name) {
			continue
		}
		record, err := json.Marshal(Job(Named(damage.Name)))
		require.NoError(t, err)
		body := []byte(damage.Apply(string(record)))
		_, err = api.Post().Namespace(ns.Name).Resource("ascendjobs").Body(body).DoRaw(t.Context())
		require.NoError(t, err, damage.Name)
		said := harness.Run(ns.Tool(t.Context(), "migrate"), "").Failed(t)
		assert.Regexp(t, "correct or delete the job "+ns.Name+"/"+damage.Name+":.*"+damage.Cause, said)
		assert.NotContains(t, said, "[1/", "no step may have begun")
		_, err = api.Delete().Namespace(ns.Name).Resource("ascendjobs").Name(damage.Name).DoRaw(t.Context())
		require.NoError(t, err, damage.Name)
	}
}
