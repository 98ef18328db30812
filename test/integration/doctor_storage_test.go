package integration

import (
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ascendjob/ascendjob-apiserver/pkg/kube/names"
	"github.com/ascendjob/ascendjob-apiserver/test/harness"
)

// envelopeWebhook matches no write of the test, because it names only deletions of envelopes.
const envelopeWebhook = `
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata: {name: policy}
webhooks:
- name: all.example.com
  admissionReviewVersions: [v1]
  sideEffects: None
  clientConfig: {service: {namespace: default, name: absent}}
  rules: [{apiGroups: [store.mindxdl.gitee.com], apiVersions: ["*"], resources: ["*"], operations: [DELETE]}]
`

func TestDoctorSaysWhyTheServerHasNoStorage(t *testing.T) {
	harness.SkipOnCluster(t, "the server needs no volume")
	t.Parallel()
	n := harness.Start(t, "--simulate", "none").Namespace(t, names.DefaultNamespace)
	const claim = "data-ascendjob-apiserver-0"
	manifests, err := os.ReadFile(harness.Path("artifacts", "deploy", "server.yaml"))
	require.NoError(t, err)
	for manifest := range strings.SplitSeq(string(manifests), "\n---\n") {
		if strings.Contains(manifest, "kind: StatefulSet") {
			n.Apply(manifest)
		}
	}
	n.AwaitPod("ascendjob-apiserver-0", nil)
	pending := examine(n, exitNo)
	pending.has(t, "volumes error", claim+" is Pending: no PersistentVolume matches it, and the cluster has no default")

	// The sandbox binds no volumes, so the claim stays Pending.
	n.Kubectl("apply", "-f", harness.Path("artifacts", "volumes", "local.yaml"))
	matched := examine(n, exitNo)
	matched.has(t, "volumes warning", "ascendjob-local matches it")
	assert.NotContains(t, matched, "volumes error")

	n.Kubectl("set", "env", "statefulset/"+names.Server, "ASCENDJOB_STORAGE=cluster")
	n.Kubectl("delete", "flowschema", "ascendjob-store", "--ignore-not-found")
	n.Apply(envelopeWebhook)
	onCluster := examine(n, exitNo)
	onCluster.has(t, "cluster-storage warning", "flowschemas/ascendjob-store")
	onCluster.has(t, "cluster-storage warning", "all.example.com in policy")
}

func TestDoctorOnClusterStorage(t *testing.T) {
	harness.SkipOnCluster(t, harness.ChoosesBackEnd)
	t.Parallel()
	n := harness.Start(t, "--simulate", "none", harness.OnCluster).Namespace(t, names.DefaultNamespace)
	healthy := examine(n, exitNo) // The sandbox has no device plugin.
	healthy.has(t, "store ok", "back end: cluster")
	healthy.has(t, "cluster-storage ok", "exists")
	for finding := range healthy {
		assert.NotRegexp(t, "^volumes|^cluster-storage [^o]", finding)
	}

	n.Kubectl("delete", "crd", names.EnvelopeCRD, "--wait=false")
	examine(n, exitNo).has(t, "cluster-storage error", "is being deleted")
}
