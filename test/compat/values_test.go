//go:build compat

package compat

import (
	"encoding/base64"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/ascendjob/ascendjob-apiserver/pkg/kube/names"
	"github.com/ascendjob/ascendjob-apiserver/test/harness"
)

const (
	dataClaim = "data-ascendjob-apiserver-0"
	hostPath  = "--set=embeddedEtcd.hostPath=/var/lib/ascendjob,embeddedEtcd.nodeName=node-1"
)

const defaultClass = `
apiVersion: storage.k8s.io/v1
kind: StorageClass
metadata:
  name: slow
  annotations: {storageclass.kubernetes.io/is-default-class: "true"}
provisioner: example.com/absent
volumeBindingMode: WaitForFirstConsumer
`

func (s site) awaitBound(t *testing.T, volume string) {
	harness.Eventually(t, func(c *assert.CollectT) {
		claim, err := s.Kube.CoreV1().PersistentVolumeClaims(s.Name).Get(t.Context(), dataClaim, metav1.GetOptions{})
		require.NoError(c, err)
		assert.Equal(c, corev1.ClaimBound, claim.Status.Phase)
		assert.Equal(c, volume, claim.Spec.VolumeName)
	})
}

func TestChartGivesAPendingClaimAHostPath(t *testing.T) {
	s := newSite(t, "npu-system")
	s.Apply(defaultClass)
	s.upgrade().Succeeded(t)
	s.AwaitPod("ascendjob-apiserver-0", nil)
	s.upgrade(hostPath).Succeeded(t)
	s.awaitBound(t, "ascendjob-apiserver-data")
	binding := s.field("pv/ascendjob-apiserver-data", ".spec.claimRef.uid")
	require.NotEmpty(t, binding)

	s.upgrade("--reuse-values").Succeeded(t)
	s.Helm("uninstall", "ascendjob", "--wait")
	s.upgrade(hostPath).Succeeded(t)
	assert.Equal(t, binding, s.field("pv/ascendjob-apiserver-data", ".spec.claimRef.uid"))
	assert.Empty(t, s.field("pv/ascendjob-apiserver-data", ".metadata.deletionTimestamp"))
}

func TestChartWithTheExampleVolumeAndAnExistingClaim(t *testing.T) {
	s := newSite(t, names.DefaultNamespace)
	s.Kubectl("apply", "-f", harness.Path("artifacts", "volumes", "local.yaml"))
	s.upgrade().Succeeded(t)
	s.awaitBound(t, "ascendjob-local")
	assert.Contains(t, s.upgrade(hostPath).Failed(t), "already bound to the volume ascendjob-local")

	const existing = "--set=embeddedEtcd.claimName=mine"
	assert.Contains(t, s.upgrade(existing).Failed(t), "cannot add or remove embeddedEtcd.claimName")
	s.Kubectl("delete", statefulSet, "--cascade=foreground")
	s.upgrade(existing).Succeeded(t)
	s.AwaitPod("ascendjob-apiserver-0", func(t *assert.CollectT, pod *corev1.Pod) {
		assert.Contains(t, pod.Spec.Volumes, corev1.Volume{Name: "data", VolumeSource: corev1.VolumeSource{
			PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: "mine"},
		}})
	})
	s.upgrade("--reuse-values").Succeeded(t)
	assert.Contains(t, s.upgrade("--reset-values").Failed(t), "cannot add or remove embeddedEtcd.claimName")
	checkDataIsKept(t, s.Namespace)
}

func TestChartMovesToTheHostNetworkAndBack(t *testing.T) {
	s := newSite(t, "npu-system")
	s.Kubectl("label", "namespace", s.Name, "--overwrite", "pod-security.kubernetes.io/enforce=privileged")
	const ports = ".spec.template.spec.containers[0].ports[*]"
	s.upgrade(clusterStorage).Succeeded(t)
	s.upgrade(clusterStorage, "--set=hostNetwork=true,ports.api=9443,ports.agent=9444").Succeeded(t)
	assert.Equal(t, "9443 9444", s.field(deployment, ports+".hostPort"))
	assert.Equal(t, "443 8444 9444", s.field("service/"+names.Server, ".spec.ports[*].port"))
	harness.Eventually(t, func(c *assert.CollectT) {
		var onHost []bool
		for _, pod := range s.ListPods(c) {
			onHost = append(onHost, pod.Spec.HostNetwork)
		}
		assert.Contains(c, onHost, true)
	})

	s.upgrade("--reuse-values", "--set=hostNetwork=false").Succeeded(t)
	assert.Empty(t, s.field(deployment, ports+".hostPort"))
}

func TestChartCreatesATokenForMetrics(t *testing.T) {
	s := newSite(t, "npu-system")
	s.upgrade("--set=monitoring.serviceMonitor.tokenSecret.create=true").Succeeded(t)
	const secret = "ascendjob-metrics-token"
	config := rest.AnonymousClientConfig(s.Config)
	harness.Eventually(t, func(c *assert.CollectT) {
		filled, err := s.Kube.CoreV1().Secrets(s.Name).Get(t.Context(), secret, metav1.GetOptions{})
		require.NoError(c, err)
		config.BearerToken = string(filled.Data["token"])
		assert.NotEmpty(c, config.BearerToken)
	})
	s.upgrade("--reuse-values").Succeeded(t)
	encoded := base64.StdEncoding.EncodeToString([]byte(config.BearerToken))
	assert.Equal(t, encoded, s.field("secret/"+secret, ".data.token"), "an upgrade keeps the token")

	// The server asks kube-apiserver who a token is and what it may do, so both give the same answer.
	scraper, err := kubernetes.NewForConfig(config)
	require.NoError(t, err)
	assert.NoError(t, scraper.RESTClient().Get().AbsPath("/metrics").Do(t.Context()).Error())
	_, err = scraper.CoreV1().Pods(s.Name).List(t.Context(), metav1.ListOptions{})
	assert.True(t, apierrors.IsForbidden(err), "%v", err)
}
