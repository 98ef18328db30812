//go:build e2e

package e2e

import (
	"fmt"
	"os"
	"testing"

	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/ascendjob/ascendjob-apiserver/pkg/kube/names"
)

// trainingImage has bash, Python, PyTorch and Ray. hack/e2e.sh builds it only for --exec.
const trainingImage = "ascendjob.local/training:dev"

// TestClusterForExec is the cluster of `hack/e2e.sh --exec`. It runs until that script ends its namespaces.
func TestClusterForExec(t *testing.T) {
	ready := os.Getenv("E2E_READY")
	require.NotEmpty(t, ready, "only `hack/e2e.sh --exec` runs this")
	cluster := startCluster(t)
	importImages(t, released("images", names.Server+".oci.tar"), released("images", "ranktable-agent.oci.tar"))
	playPrerequisites(cluster.Namespace(t, metav1.NamespaceSystem))
	prepareNamespace(t, cluster, names.DefaultNamespace).Helm("install", release, chart, "--wait")
	awaitServer(t, cluster)

	cluster.Namespace(t, metav1.NamespaceDefault).Apply(fmt.Sprintf(`{
		"apiVersion": "v1", "kind": "PodTemplate", "metadata": {"name": "default"},
		"template": {"spec": {"containers": [{"name": "ascend", "image": %q}]}}}`, trainingImage))
	require.False(t, t.Failed())
	require.NoError(t, os.WriteFile(ready, nil, 0o600))
	select {}
}
