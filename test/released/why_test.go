package released

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
	"github.com/ascendjob/ascendjob-apiserver/test/fixture"
	"github.com/ascendjob/ascendjob-apiserver/test/harness"
)

const podName = "j-master-0"

func onePodJob(options ...fixture.Option) *v1.AscendJob {
	return fixture.Job(append(options, fixture.Without("Worker"))...)
}

// addNodes registers three nodes. Pods run on node-0, which serves logs and reports a faulty chip. The other two have
// three free NPUs each, which decides whether a waiting job fits.
func addNodes(t *testing.T, cluster *harness.Cluster) {
	kubelet := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		_, _ = io.WriteString(w, "a line of the log\n") // The test of the log notices a failure.
	}))
	t.Cleanup(kubelet.Close)
	endpoint := corev1.DaemonEndpoint{Port: int32(kubelet.Listener.Addr().(*net.TCPAddr).Port)}
	nodes := cluster.Kube.CoreV1().Nodes()
	for i, count := range []int64{0, 3, 3} {
		npus := fixture.NPUs("huawei.com/Ascend910", count).Limits
		node, err := nodes.Create(t.Context(), &corev1.Node{
			ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprint("node-", i)},
			Status: corev1.NodeStatus{
				Capacity:        npus,
				Allocatable:     npus,
				Conditions:      []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}},
				Addresses:       []corev1.NodeAddress{{Type: corev1.NodeInternalIP, Address: "127.0.0.1"}},
				DaemonEndpoints: corev1.NodeDaemonEndpoints{KubeletEndpoint: endpoint},
			},
		}, metav1.CreateOptions{})
		require.NoError(t, err)
		node.Spec.Taints = nil // Admission taints every new node as not ready.
		_, err = nodes.Update(t.Context(), node, metav1.UpdateOptions{})
		require.NoError(t, err)
	}

	const report = `{"DeviceInfo":{"DeviceList":{"huawei.com/Ascend910-Fault":"[{\"fault_type\":\"CardUnhealthy\",` +
		`\"npu_name\":\"Ascend910-7\",\"fault_level\":\"SeparateNPU\",\"fault_code\":\"80E01801\"}]"}}}`
	cluster.Namespace(t, "kube-system").Kubectl(
		"create", "configmap", "mindx-dl-deviceinfo-node-0", "--from-literal=DeviceInfoCfg="+report)
}

// causes has a scenario for each value of `cause`. Each scenario creates the job "j" in an empty namespace.
var causes = []struct {
	cause   string
	code    int
	arrange func(ns *harness.Namespace)
}{
	{"None", exitYes, runJob},
	{"Queue", exitUndecided, func(ns *harness.Namespace) { ns.Create(onePodJob()) }},
	{"Capacity", exitUndecided, func(ns *harness.Namespace) { ns.Create(fixture.Job(fixture.Size(1, 8))) }},
	{"Fragmentation", exitUndecided, func(ns *harness.Namespace) { ns.Create(fixture.Job(fixture.Size(2, 2))) }},
	{"Unschedulable", exitUndecided, func(ns *harness.Namespace) { ns.Admit(onePodJob()) }},
	{"Suspended", exitUndecided, func(ns *harness.Namespace) { ns.Create(onePodJob(fixture.Suspended(true))) }},
	{"JobFailed", exitNo, func(ns *harness.Namespace) { ns.Admit(onePodJob(fixture.Deadline(1))) }},
	{"Quota", exitUndecided, func(ns *harness.Namespace) {
		ns.Kubectl("create", "quota", "q", "--hard=pods=0")
		ns.Kubectl("wait", "quota/q", "--for=jsonpath={.status.used.pods}=0")
		ns.Admit(onePodJob())
	}},
	{"Refused", exitUndecided, func(ns *harness.Namespace) {
		ns.Admit(onePodJob(fixture.Pod(func(pod *corev1.PodSpec) { pod.ServiceAccountName = "missing" })))
	}},
	{"DeviceAnnotation", exitUndecided, func(ns *harness.Namespace) { runWithAnnotations(ns, nil) }},
	{"RankTable", exitUndecided, func(ns *harness.Namespace) {
		report := fixture.Chips(0, 2)
		report.Devices[1].IP = report.Devices[0].IP
		runWithAnnotations(ns, fixture.Reported(report))
	}},
	{"Starting", exitUndecided, func(ns *harness.Namespace) { holdContainer(ns, "ContainerCreating") }},
	{"ImagePull", exitUndecided, func(ns *harness.Namespace) { holdContainer(ns, "ImagePullBackOff") }},
	{"Container", exitUndecided, func(ns *harness.Namespace) { holdContainer(ns, "CreateContainerConfigError") }},
	{"Restarting", exitUndecided, func(ns *harness.Namespace) {
		runJob(ns)
		// No kubelet confirms the deletion of the running pod, so the next attempt cannot start.
		ns.Plugin("restart", "j").Exits(exitYes)
	}},
	{"PodFailed", exitNo, failTwice},
}

func runJob(ns *harness.Namespace) {
	ns.Admit(onePodJob())
	ns.RunPods(1)
	ns.AwaitState("j", v1.JobRunning)
}

func runWithAnnotations(ns *harness.Namespace, annotations map[string]string) {
	ns.Admit(onePodJob())
	ns.RunPod(podName, fixture.Placement{Node: "node-0", PodIP: "172.16.0.1", Annotations: annotations})
}

// holdContainer gives the job a pod on a node, whose container waits for this reason.
func holdContainer(ns *harness.Namespace, reason string) {
	ns.Admit(onePodJob())
	ns.AwaitPod(podName, nil)
	ns.Annotate(podName, fixture.Reported(fixture.Chips(0, 2)))
	binding := `{"apiVersion":"v1","kind":"Binding","metadata":{"name":"` + podName + `"},"target":{"name":"node-0"}}`
	ns.Try(binding, "create", "-f", "-") // If this fails, the cause is Unschedulable and the test fails.
	status := `{"status":{"containerStatuses":[{"name":"ascend","state":{"waiting":{"reason":"` + reason + `"}}}]}}`
	ns.Kubectl("patch", "pod", podName, "--subresource=status", "--type=merge", "-p", status)
}

// failTwice fails two attempts on the same node, so that the output has attempts and recurring nodes.
func failTwice(ns *harness.Namespace) {
	ns.Admit(onePodJob(fixture.Restart(v1.RestartPolicyExitCode)))
	ns.RunPods(1)
	ns.AwaitState("j", v1.JobRunning)
	ns.Exit(podName, 137)
	ns.RunPod(podName, fixture.Place(ns.AwaitPod(podName, nil), 0))
	ns.AwaitState("j", v1.JobRunning)
	ns.Exit(podName, 1)
	ns.AwaitState("j", v1.JobFailed)
}

func testWhy(t *testing.T, cluster *harness.Cluster) {
	present := facts{}
	var ns *harness.Namespace
	for _, test := range causes {
		ns = cluster.NewNamespace(t)
		test.arrange(ns)
		harness.Eventually(t, func(t *assert.CollectT) {
			result := runPlugin(t, ns, "why j", test.code)
			require.Equal(t, test.cause, result["cause"], "%v", result)
			present.addOutput("why", result)
		})
	}

	// This user may read the last job and nothing else, so the output lists what is unknown.
	ns.Kubectl("create", "role", "reader", "--verb=get", "--resource=ascendjobs")
	ns.Kubectl("create", "rolebinding", "reader", "--role=reader", "--user=reader")
	harness.Eventually(t, func(t *assert.CollectT) {
		present.addOutput("why", runPlugin(t, ns, "why j --as=reader", exitNo))
	})
	present.mustInclude(t, "why.txt")
}
