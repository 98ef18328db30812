package harness

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"

	"github.com/ascendjob/ascendjob-apiserver/pkg/kube"
	"github.com/ascendjob/ascendjob-apiserver/pkg/kube/names"
)

// ChoosesBackEnd is a reason for SkipOnCluster.
const ChoosesBackEnd = "it chooses its own back end, so it would only repeat itself"

// SkipOnCluster leaves a test out of the run in which sandboxes use cluster storage.
func SkipOnCluster(t *testing.T, reason string) {
	t.Helper()
	if Storage != "" {
		t.Skip("Not in the run on cluster storage: " + reason)
	}
}

// UsesEnvelopes reports whether the sandbox runs on cluster storage.
func (c *Cluster) UsesEnvelopes() bool { return c.Storage != "" }

// EnvelopeClient reads and writes envelopes as the administrator.
func (c *Cluster) EnvelopeClient() dynamic.ResourceInterface {
	return dynamic.NewForConfigOrDie(c.Config).Resource(names.Envelopes)
}

// LoseStore destroys the embedded etcd's volume, or every envelope. Call it while the server is away.
func (c *Cluster) LoseStore(t *testing.T) {
	t.Helper()
	if !c.UsesEnvelopes() {
		require.NoError(t, os.RemoveAll(filepath.Join(c.Dir, "server-data")))
		return
	}
	envelopes := c.EnvelopeClient()
	all, err := envelopes.List(t.Context(), metav1.ListOptions{})
	require.NoError(t, err)
	release := []byte(`{"metadata":{"finalizers":null}}`)
	for _, envelope := range all.Items {
		_, err := envelopes.Patch(t.Context(), envelope.GetName(), types.MergePatchType, release, metav1.PatchOptions{})
		require.NoError(t, kube.IgnoreStale(err))
		require.NoError(t, kube.IgnoreStale(envelopes.Delete(t.Context(), envelope.GetName(), metav1.DeleteOptions{})))
	}
}
