//go:build resilience

package resilience

import (
	"context"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ascendjob/ascendjob-apiserver/pkg/store"
	"github.com/ascendjob/ascendjob-apiserver/pkg/store/etcd"
	"github.com/ascendjob/ascendjob-apiserver/test/harness"
)

// The test takes the steps of the restore command itself, so that it can pause between them.
func TestTheEmbeddedEtcdOutlastsALongRestore(t *testing.T) {
	harness.SkipOnCluster(t, harness.ChoosesBackEnd)
	t.Parallel()
	cluster := harness.Start(t, harness.OnEmbedded, "--simulate", "none")
	server := cluster.ServerPID(t)
	location := etcd.Location{DataDir: filepath.Join(cluster.Dir, "server-data"), Prefix: etcd.DefaultPrefix}
	backend, err := location.Join(t.Context(), false)
	require.NoError(t, err)
	defer backend.Close()

	require.NoError(t, backend.WithLock(t.Context(), func(ctx context.Context) error {
		setLoading := func(loading bool) error {
			_, _, err := backend.UpdateIdentity(ctx, func(identity *store.Identity) error {
				identity.Loading = loading
				return nil
			})
			return err
		}
		require.NoError(t, setLoading(true))
		harness.Eventually(t, func(t *assert.CollectT) {
			log, err := os.ReadFile(filepath.Join(cluster.Dir, "server.log"))
			require.NoError(t, err)
			assert.Contains(t, string(log), "Waiting for the store's lock")
		})
		assert.Equal(t, server, cluster.ServerPID(t))
		return setLoading(false)
	}))
	harness.Eventually(t, func(t *assert.CollectT) { assert.NotEqual(t, server, cluster.ServerPID(t)) })
	cluster.AwaitServing(t)
}
