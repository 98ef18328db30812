package integration

import (
	"context"
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
	"github.com/ascendjob/ascendjob-apiserver/pkg/ascend"
	whycmd "github.com/ascendjob/ascendjob-apiserver/pkg/cli/why"
	"github.com/ascendjob/ascendjob-apiserver/pkg/ranktable"
	"github.com/ascendjob/ascendjob-apiserver/test/fixture"
	"github.com/ascendjob/ascendjob-apiserver/test/harness"
)

func why(n *harness.Namespace, code int, args ...string) whycmd.Explanation {
	return harness.Result[whycmd.Explanation](n.Plugin(append([]string{"why", "-o", "json"}, args...)...).Exits(code))
}

// addNode registers a ready node of 8 NPUs, labelled with the test's namespace as its pool.
func addNode(t *testing.T, n *harness.Namespace, suffix string, kubeletPort int) string {
	npus := fixture.NPUs(ascend.Resource910, 8).Limits
	nodes := n.Kube.CoreV1().Nodes()
	node, err := nodes.Create(t.Context(), &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: n.Name + "-" + suffix, Labels: map[string]string{"pool": n.Name}},
		Status: corev1.NodeStatus{
			Capacity:    npus,
			Allocatable: npus,
			Conditions:  []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}},
			Addresses:   []corev1.NodeAddress{{Type: corev1.NodeInternalIP, Address: "127.0.0.1"}},
			DaemonEndpoints: corev1.NodeDaemonEndpoints{
				KubeletEndpoint: corev1.DaemonEndpoint{Port: int32(kubeletPort)},
			},
		},
	}, metav1.CreateOptions{})
	require.NoError(t, err)
	t.Cleanup(func() {
		assert.NoError(t, nodes.Delete(context.Background(), n.Name+"-"+suffix, metav1.DeleteOptions{}))
	})
	node.Spec.Taints = nil // Admission taints every new node as not ready.
	_, err = nodes.Update(t.Context(), node, metav1.UpdateOptions{})
	require.NoError(t, err)
	return node.Name
}

// reportFault does what the device plugin does when chip 1 of a node fails.
func reportFault(t *testing.T, n *harness.Namespace, node string) {
	const report = `{"DeviceInfo":{"DeviceList":{"huawei.com/Ascend910-Unhealthy":"Ascend910-1",` +
		`"huawei.com/Ascend910-Fault":` +
		`"[{\"fault_type\":\"CardUnhealthy\",\"npu_name\":\"Ascend910-1\",` +
		`\"fault_level\":\"SeparateNPU\",\"fault_code\":\"80E01801\"}]"}}}`
	_, err := n.Kube.CoreV1().ConfigMaps("kube-system").Create(t.Context(), &corev1.ConfigMap{
		ObjectMeta: metav1.ObjectMeta{Name: "mindx-dl-deviceinfo-" + node},
		Data:       map[string]string{"DeviceInfoCfg": report},
	}, metav1.CreateOptions{})
	require.NoError(t, err)
}

func TestWhyAJobIsNotAdmitted(t *testing.T) {
	n := simulated(t)
	n.Kubectl("create", "quota", "q", "--hard=pods=0")
	harness.Eventually(t, func(t *assert.CollectT) {
		quota, err := n.Kube.CoreV1().ResourceQuotas(n.Name).Get(context.Background(), "q", metav1.GetOptions{})
		require.NoError(t, err)
		assert.NotEmpty(t, quota.Status.Used)
	})
	n.Create(fixture.Job(fixture.Named("lost"), fixture.Scheduling(v1.SchedulingPolicy{Queue: "nowhere"})))
	n.Create(fixture.Job(fixture.Named("huge"), fixture.Size(999, 8)))
	n.Create(fixture.Job(fixture.Named("capped")))
	for _, test := range []struct {
		job, waitingFor string
		cause           whycmd.Cause
	}{
		{"lost", "does not exist", whycmd.CauseQueue},
		{"huge", "overused", whycmd.CauseCapacity},
		{"capped", "exceeded quota", whycmd.CauseQuota},
	} {
		n.AwaitWaitingFor(test.job, test.waitingFor)
		answer := why(n, exitUndecided, test.job)
		assert.Equal(t, test.cause, answer.Cause)
		assert.Contains(t, answer.Details[0], test.waitingFor)
	}
}

func TestWhyAJobsPodsDoNotRun(t *testing.T) {
	n := manual(t)
	var nodes []string
	for i := range 3 {
		nodes = append(nodes, addNode(t, n, fmt.Sprint(i), 0))
		_, err := n.Pods.Create(t.Context(), &corev1.Pod{
			ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprint("small-", i)},
			Spec: corev1.PodSpec{
				NodeName: nodes[i],
				Containers: []corev1.Container{
					{Name: "c", Image: "i", Resources: fixture.NPUs(ascend.Resource910, 1)},
				},
			},
		}, metav1.CreateOptions{})
		require.NoError(t, err)
	}
	inPool := fixture.Pod(func(pod *corev1.PodSpec) { pod.NodeSelector = map[string]string{"pool": n.Name} })
	n.Admit(fixture.Job(fixture.Size(1, 8), inPool))
	n.AwaitPods(5)
	n.AwaitWaitingFor("j", "has no node")
	answer := why(n, exitUndecided, "j")
	assert.Equal(t, whycmd.CauseFragmentation, answer.Cause)
	assert.Contains(t, answer.Details,
		"it needs 16 more huawei.com/Ascend910; the nodes that it can use have 21 free, of 24")

	n.RunPod("j-master-0", fixture.Placement{
		Node:        nodes[0],
		PodIP:       "172.16.0.1",
		Annotations: fixture.Reported(fixture.Chips(0, 8)),
	})
	n.RunPod("j-worker-0", fixture.Placement{Node: nodes[1], PodIP: "172.16.0.2"})
	n.AwaitTable("j", ranktable.ReasonDevicesNotReported)
	answer = why(n, exitUndecided, "j")
	assert.Equal(t, whycmd.CauseDeviceAnnotation, answer.Cause)
	suspect := &whycmd.Pod{Name: "j-worker-0", Node: nodes[1], Reason: ranktable.ReasonDevicesNotReported}
	assert.Equal(t, suspect, answer.Pod)

	setContainer(t, n, "j-worker-0", corev1.ContainerState{
		Waiting: &corev1.ContainerStateWaiting{Reason: "ImagePullBackOff", Message: "no\x1b[2J such image"},
	})
	text := n.Plugin("why", "j").Exits(exitUndecided).Stdout.String()
	assert.Contains(t, text, "j cannot pull the image example.com/train:1.")
	assert.Contains(t, text, `no\x1b[2J such image`)
}

func TestWhyAPodStaysInCreation(t *testing.T) {
	n := manual(t)
	n.Admit(fixture.Job(fixture.Without("Worker")))
	pod := n.AwaitPod("j-master-0", nil)
	require.NoError(t, n.Pods.Bind(t.Context(), &corev1.Binding{
		ObjectMeta: metav1.ObjectMeta{Name: pod.Name, Annotations: fixture.Place(pod, 0).Annotations},
		Target:     corev1.ObjectReference{Name: "node-0"},
	}, metav1.CreateOptions{}))
	_, err := n.Kube.CoreV1().Events(n.Name).Create(t.Context(), &corev1.Event{
		ObjectMeta:     metav1.ObjectMeta{Name: "e"},
		InvolvedObject: corev1.ObjectReference{Kind: "Pod", Namespace: n.Name, Name: pod.Name, UID: pod.UID},
		Type:           corev1.EventTypeWarning, Reason: "FailedMount", Message: "the NFS server is silent",
	}, metav1.CreateOptions{})
	require.NoError(t, err)
	n.AwaitTable("j", ranktable.ReasonPodIPMissing)
	assert.Contains(t, why(n, exitUndecided, "j").Details,
		"the latest warning of pod j-master-0: FailedMount: the NFS server is silent")
}

func TestWhyAJobFailed(t *testing.T) {
	n := manual(t)
	kubelet := startKubelet(t, n)
	n.Admit(fixture.Job())
	for i, pod := range n.AwaitPods(3) {
		kubelet.run(pod.Name, i)
	}
	kubelet.write("j-worker-1", "old\n10%\r90%\nHCCL \x1b[31mtimeout\n")
	reportFault(t, n, kubelet.node)
	n.Exit("j-worker-1", 7)
	n.AwaitState("j", v1.JobFailed)
	n.Exit("j-master-0", 1)

	answer := why(n, exitNo, "j", "--tail=2")
	assert.Equal(t, whycmd.CausePodFailed, answer.Cause)
	assert.Equal(t, &whycmd.Pod{
		Name:      "j-worker-1",
		Node:      kubelet.node,
		Container: "ascend",
		ExitCode:  ptr.To[int32](7),
		Log:       []string{"90%", "HCCL \x1b[31mtimeout"},
	}, answer.Pod)
	assert.Equal(t, []ascend.Fault{{
		Node: kubelet.node, Device: "Ascend910-1", Kind: "CardUnhealthy",
		Level: "SeparateNPU", Codes: []string{"80E01801"},
	}}, answer.Faults)
	assert.Empty(t, answer.Unknown)
	text := n.Plugin("why", "j").Exits(exitNo).Stdout.String()
	assert.Contains(t, text, `HCCL \x1b[31mtimeout`)
	assert.Contains(t, text, "Ascend910-1 on "+kubelet.node+": CardUnhealthy, SeparateNPU, code 80E01801")
	located := n.Plugin("ranktable", "j", "--rank=5", "-o=json").Exits(exitYes)
	assert.Equal(t, "j-worker-1", harness.Result[ranktable.Location](located).Pod)

	n.Kubectl("create", "rolebinding", "viewer", "--clusterrole=view", "--user=viewer")
	harness.Eventually(t, func(t *assert.CollectT) {
		assert.NoError(t, n.Try("", "get", "acjob", "j", "--as=viewer").Err)
	})
	answer = why(n, exitNo, "j", "--as=viewer")
	assert.NotEmpty(t, answer.Pod.Log)
	require.Len(t, answer.Unknown, 1)
	assert.Contains(t, answer.Unknown[0], "the faults of chips and nodes: configmaps is forbidden")
}
