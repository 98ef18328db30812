package integration

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/ascendjob/ascendjob-apiserver/pkg/cli/doctor"
	"github.com/ascendjob/ascendjob-apiserver/pkg/kube/names"
	"github.com/ascendjob/ascendjob-apiserver/test/fixture"
	"github.com/ascendjob/ascendjob-apiserver/test/harness"
)

// looseCRD takes a plural, a group, a kind, and a scope.
const looseCRD = `
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: %[1]s.%[2]s}
spec:
  group: %[2]s
  names: {plural: %[1]s, kind: %[3]s}
  scope: %[4]s
  versions:
  - name: v1
    served: true
    storage: true
    schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}
`

const devicePluginAndItsPod = `
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: chips}
spec:
  selector: {matchLabels: {name: chips}}
  template:
    metadata: {labels: {name: chips}}
    spec: {containers: [{name: ascend, image: "example.com:5000/hub/ascend-k8sdeviceplugin:v26.1.0"}]}
---
apiVersion: v1
kind: Pod
metadata: {name: chips, labels: {name: chips}}
spec: {containers: [{name: ascend, image: i}]}
`

const managingPolicy = `
apiVersion: npu.openfuyao.com/v1
kind: NPUClusterPolicy
metadata: {name: cluster}
spec: {trainer: {managed: true}}
status: {componentStatuses: [{name: /components/noded, state: {type: deploying, reason: Reconciling}}]}
`

// strayPod has a finalizer, so that it stays even if the garbage collector deletes it.
const strayPod = `
apiVersion: v1
kind: Pod
metadata:
  name: stray
  finalizers: [example.com/keep]
  ownerReferences: [{apiVersion: mindxdl.gitee.com/v1, kind: AscendJob, name: gone, uid: "1"}]
spec: {containers: [{name: c, image: i}]}
`

// examined holds what doctor says, by check and status.
type examined map[string]string

func examine(n *harness.Namespace, code int, args ...string) examined {
	said := examined{}
	run := n.Plugin(append([]string{"doctor", "-o", "json"}, args...)...).Exits(code)
	for _, finding := range harness.Result[doctor.Report](run).Findings {
		said[finding.Check+" "+string(finding.Status)] += finding.Message + " " + finding.Advice + "\n"
	}
	return said
}

func (e examined) has(t *testing.T, finding, words string) {
	t.Helper()
	assert.Contains(t, e[finding], words, "%s in %v", finding, e)
}

func TestDoctorCallsWhatItMayNotReadUnknown(t *testing.T) {
	n := simulated(t)
	admin := examine(n, exitUndecided)
	admin.has(t, "apiservice ok", "answers")
	admin.has(t, "queue ok", "open")
	admin.has(t, "nodes ok", "64 of 64")

	stranger := examine(n, exitUndecided, "--as=stranger")
	stranger.has(t, "kubernetes ok", "v1.")
	delete(stranger, "kubernetes ok")
	for finding := range stranger {
		assert.Regexp(t, " unknown$", finding)
	}
	for _, check := range []string{
		"aggregation", "crd", "apiservice", "certificates", "store", "queue",
		"device-plugin", "npu-operator", "nodes", "chips",
	} {
		stranger.has(t, check+" unknown", "forbidden")
	}
}

func TestDoctorAfterAnInstallAndBeforeOne(t *testing.T) {
	t.Parallel()
	n := harness.Start(t, "--simulate", "none").Namespace(t, metav1.NamespaceDefault)
	n.Apply(fmt.Sprintf(looseCRD, "npuclusterpolicies", "npu.openfuyao.com", "NPUClusterPolicy", "Cluster"))
	kubelet := startKubelet(t, n)
	reportFault(t, n, kubelet.node)
	kubelet.write("chips", "[INFO] device-plugin set npu docker as: true\n")
	n.Apply(devicePluginAndItsPod)
	n.RunPod("chips", fixture.Placement{Node: kubelet.node, PodIP: "172.16.0.1"})
	daemonSets := n.Kube.AppsV1().DaemonSets(n.Name)
	daemonSet, err := daemonSets.Get(t.Context(), "chips", metav1.GetOptions{})
	require.NoError(t, err)
	daemonSet.Status.DesiredNumberScheduled = 1
	daemonSet.Status.NumberReady = 1
	_, err = daemonSets.UpdateStatus(t.Context(), daemonSet, metav1.UpdateOptions{})
	require.NoError(t, err)

	installed := examine(n, exitYes)
	installed.has(t, "aggregation ok", "set up")
	installed.has(t, "store ok", "knows the store")
	installed.has(t, "certificates ok", names.APISecret)
	installed.has(t, "certificates ok", names.AgentSecret)
	installed.has(t, "device-plugin ok", "v26.1.0, 1 of 1 ready")
	installed.has(t, "ascend-docker-runtime ok", kubelet.node)
	installed.has(t, "chips warning", "Ascend910-1 on "+kubelet.node)

	n.Kubectl("create", "deployment", names.OperatorDeployment, "--image=ascend-operator:v6.0.0")
	n.Kubectl("wait", "--for=condition=Established", "crd/npuclusterpolicies.npu.openfuyao.com")
	n.Apply(managingPolicy)
	contested := examine(n, exitNo)
	contested.has(t, "ascend-operator error", "runs beside this server")
	contested.has(t, "npu-operator error", "spec.trainer.managed")
	contested.has(t, "npu-operator warning", "noded is deploying")

	n.Apply(strayPod)
	n.Kubectl("delete", "apiservice", names.APIService)
	bare := examine(n, exitYes, "--server-namespace="+n.Name)
	bare.has(t, "apiservice note", "not registered")
	bare.has(t, "ownerless-pods warning", n.Name+"/stray")

	n.Apply(fmt.Sprintf(looseCRD, "ascendjobs", "mindxdl.gitee.com", "AscendJob", "Namespaced"))
	assert.Regexp(t, `warning +crd +AscendJobs are served by the CRD.*\n +> .*ascendjob-apiserver migrate --dry-run`,
		n.Plugin("doctor").Exits(exitYes).Stdout.String())
}
