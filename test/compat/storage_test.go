//go:build compat

package compat

import (
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ascendjob/ascendjob-apiserver/pkg/kube/names"
	"github.com/ascendjob/ascendjob-apiserver/pkg/store"
	"github.com/ascendjob/ascendjob-apiserver/pkg/store/state"
	"github.com/ascendjob/ascendjob-apiserver/test/harness"
)

const (
	releasedCommit = "1078f51"
	clusterStorage = "--set=storage=cluster"
	statefulSet    = "statefulset/" + names.Server
	deployment     = "deployment/" + names.Server
	envelopeCRD    = "crd/" + names.EnvelopeCRD
	uid            = ".metadata.uid"
)

const anchor = `
apiVersion: store.mindxdl.gitee.com/v1
kind: Envelope
metadata: {name: anchor}
`

// setRecord writes what the server would write. No server runs in these tests.
func (s site) setRecord(t *testing.T, record state.Record) {
	require.NoError(t, state.UpdateRecord(t.Context(), s.Kube.CoreV1().ConfigMaps(s.Name), func(r *state.Record) error {
		*r = record
		return nil
	}))
}

func TestChartWithClusterStorage(t *testing.T) {
	s := newSite(t, "npu-system")
	s.upgrade(clusterStorage, "--set=migration=true").Succeeded(t)
	s.AwaitPods(2)
	assert.Empty(t, s.Kubectl("get", "pvc,statefulsets", "-o", "name"))
	assert.Equal(t, "1", s.field("poddisruptionbudget/"+names.Server, ".spec.maxUnavailable"))
	if s.minor >= 20 {
		flows := serverFlows(s.Name)
		flows["POST /apis/authentication.k8s.io/v1/tokenreviews"] = "ascendjob-store"
		flows["GET /apis/"+names.EnvelopeGroup+"/v1/envelopes"] = "ascendjob-store"
		checkFlows(t, s.Namespace, flows)
	}
	s.Kubectl("wait", "--for=condition=Established", envelopeCRD)
	s.Apply(anchor)
	s.setRecord(t, state.Record{ID: "1", Storage: store.Cluster})
	anchorUID := s.field("envelope/anchor", uid)
	require.NotEmpty(t, anchorUID)

	forgotten := s.upgrade("--set=logFormat=json").Failed(t)
	assert.Contains(t, forgotten, "--set storage=cluster or --reuse-values")
	assert.Contains(t, forgotten, "ascendjob-apiserver move-store")
	s.upgrade("--reuse-values", "--set=migration=false").Succeeded(t)
	assert.Empty(t, s.field(statefulSet, uid))

	s.Helm("uninstall", "ascendjob", "--wait")
	assert.Empty(t, s.field(deployment, uid))
	assert.Empty(t, s.field(envelopeCRD, ".metadata.deletionTimestamp"))
	assert.Contains(t, s.upgrade().Failed(t), "storage=cluster")
	s.Kubectl("delete", "configmap", state.RecordName) // The deletion of the namespace would do this.
	assert.Contains(t, s.upgrade().Failed(t), "storage=cluster")
	s.upgrade(clusterStorage).Succeeded(t)
	assert.Equal(t, anchorUID, s.field("envelope/anchor", uid))

	// A move to the embedded etcd leaves the envelopes, and they must not block later upgrades.
	s.setRecord(t, state.Record{ID: "1", Storage: store.Cluster, Migration: state.Exported})
	s.upgrade("--reuse-values", "--set=storage=").Succeeded(t)
	assert.NotEmpty(t, s.field(statefulSet, uid))
	assert.Equal(t, anchorUID, s.field("envelope/anchor", uid))
	s.setRecord(t, state.Record{ID: "2", Storage: store.Embedded})
	s.upgrade("--reuse-values").Succeeded(t)
}

func releasedChart(t *testing.T) string {
	dir := t.TempDir()
	archive := filepath.Join(dir, "chart.tar")
	git := exec.Command("git", "-C", harness.Path(), "archive", "-o", archive, releasedCommit, "artifacts/chart")
	harness.Run(git, "").Succeeded(t)
	harness.Run(exec.Command("tar", "-xf", archive, "-C", dir), "").Succeeded(t)
	return filepath.Join(dir, "artifacts", "chart")
}

func TestChartKeepsTheBackEndOfTheRelease(t *testing.T) {
	s := newSite(t, "npu-system")
	s.upgradeTo(releasedChart(t), "--set=logFormat=json").Succeeded(t)
	s.AwaitPod("ascendjob-apiserver-0", nil)
	s.setRecord(t, state.Record{ID: "1"})
	before := s.field(statefulSet, uid)

	s.upgrade("--reuse-values").Succeeded(t)
	assert.Contains(t, s.upgrade("--reuse-values", clusterStorage).Failed(t), "move-store --to cluster")
	assert.Equal(t, before, s.field(statefulSet, uid))
	assert.Empty(t, s.field(envelopeCRD, uid))

	// This is the documented way for a site that has lost its store.
	s.Kubectl("patch", "configmap", state.RecordName, "-p", `{"data":{"storage":"cluster"}}`)
	s.upgrade("--reuse-values", clusterStorage).Succeeded(t)
	assert.Equal(t, "2", s.field(deployment, ".spec.replicas"))
	assert.Empty(t, s.field(statefulSet, uid))
	checkDataIsKept(t, s.Namespace)
}
