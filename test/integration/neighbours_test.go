package integration

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"

	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
	"github.com/ascendjob/ascendjob-apiserver/pkg/ascend"
	. "github.com/ascendjob/ascendjob-apiserver/test/fixture"
	"github.com/ascendjob/ascendjob-apiserver/test/harness"
)

func TestHotSwitch(t *testing.T) {
	ns := simulated(t)
	ns.Create(Job(Size(2, 8), Label(ascend.LabelSubHealthy, "hotSwitch")))
	ns.AwaitReady("j", 3)
	before := ns.AwaitTable("j", "").HCCL

	ns.Annotate("j-worker-1", map[string]string{"inHotSwitchFlow": "true", "needOperatorOpe": "create"})
	source := ns.AwaitPod("j-worker-1", func(t *assert.CollectT, pod *corev1.Pod) {
		assert.NotContains(t, pod.Annotations, "needOperatorOpe")
	})
	backup := ns.AwaitPod(source.Annotations["backupNewPodName"], func(t *assert.CollectT, pod *corev1.Pod) {
		assert.NotEmpty(t, pod.Status.PodIP)
	})
	assert.Equal(t, "2", backup.Annotations[ascend.AnnotationRankIndex])
	assert.Equal(t, before, ns.AwaitTable("j", "").HCCL)

	ns.Annotate("j-worker-1", map[string]string{"needOperatorOpe": "delete"})
	ns.AwaitPod(backup.Name, func(t *assert.CollectT, pod *corev1.Pod) {
		assert.NotContains(t, pod.Annotations, "podType")
	})
	assert.Contains(t, string(ns.AwaitTable("j", "").HCCL.Raw),
		`"container_ip":"`+backup.Status.PodIP+`"}],"server_count":"3"`)
	assert.Zero(t, ns.AwaitReady("j", 3).Status.Restarts)
	assert.Len(t, ns.ListPods(t), 3)
}

func TestSecondBackupWaitsForTheFirstToGo(t *testing.T) {
	ns := manual(t)
	ns.Admit(Job())
	ns.RunPods(3)
	request := map[string]string{"inHotSwitchFlow": "true", "needOperatorOpe": "create"}
	awaitBackup := func() string {
		source := ns.AwaitPod("j-worker-1", func(t *assert.CollectT, pod *corev1.Pod) {
			assert.NotContains(t, pod.Annotations, "needOperatorOpe")
		})
		return source.Annotations["backupNewPodName"]
	}
	ns.Annotate("j-worker-1", request)
	backup := awaitBackup()
	ns.RunPod(backup, Place(ns.AwaitPod(backup, nil), 9))
	ns.Kubectl("delete", "pod", backup, "--wait=false")

	ns.Annotate("j-worker-1", request)
	ns.AwaitWaitingFor("j", "object is being deleted")
	ns.Annotate(backup, map[string]string{"needOperatorOpe": "delete"})
	assert.Empty(t, ns.AwaitPod(awaitBackup(), nil).Spec.NodeName)
}

func TestScalingRule(t *testing.T) {
	ns := manual(t)
	member := func(name, group string) *v1.AscendJob {
		return ns.Admit(Job(Named(name), Size(0, 8), MindIE,
			Label(ascend.LabelScalingRule, "rule"), Label(ascend.LabelScalingGroup, group)))
	}
	member("decode", "group1")
	ns.AwaitWaitingFor("decode", "scaling rule rule: its ConfigMap does not exist")
	ns.Kubectl("create", "configmap", "rule", "--from-literal=elastic_scaling.json={")
	ns.AwaitWaitingFor("decode", "must be JSON")

	const prefill = `{"group_name":"group0","group_num":"1","server_num_per_group":"1"}`
	ns.Kubectl("patch", "configmap", "rule", "-p", fmt.Sprintf(`{"data":{"elastic_scaling.json":%q}}`,
		`{"elastic_scaling_list":[`+
			`{"group_list":[`+prefill+`,{"group_name":"group1","group_num":"1","server_num_per_group":"1"}]},`+
			`{"group_list":[`+prefill+`]}]}`))
	ns.AwaitWaitingFor("decode", `needs no more of the group "group1"`)

	first := member("prefill", "group0")
	assert.Equal(t, "prefill-master-0", ns.AwaitPods(1)[0].Name)
	ns.SetPhase(first, "Running")
	ns.AwaitPods(2)
}

// This has a cluster of its own, because what it creates is shared by all namespaces.
func TestClusterDAndVolcanosRetries(t *testing.T) {
	t.Parallel()
	ns := harness.Start(t, "--simulate", "none").Namespace(t, "default")
	ns.Kubectl("create", "namespace", "volcano-system")
	ns.Kubectl("create", "namespace", "mindx-dl")
	ns.Cluster.Namespace(t, "mindx-dl").
		Kubectl("create", "service", "clusterip", "clusterd-grpc-svc", "--tcp=8899", "--clusterip=10.96.7.7")
	job := ns.Create(Job(Label(ascend.LabelFaultRetryTimes, "2")))
	setRetries := func(left int) {
		ns.Cluster.Namespace(t, "volcano-system").Apply(fmt.Sprintf(
			`{"apiVersion":"v1","kind":"ConfigMap","metadata":{"name":"vcjob-fault-npu-cm"},`+
				`"data":{"remain-retry-times":%q}}`,
			fmt.Sprintf(`{"default/j-%s":{"UUID":"%[1]s","Times":%d}}`, job.UID, left)))
	}
	setRetries(1)
	ns.SetPhase(job, "Inqueue")
	ns.Kubectl("label", "podgroup", "j-"+string(job.UID), "process-recover-enable=pause")
	ns.RunPods(3)
	assert.Contains(t, ns.AwaitPod("j-worker-0", nil).Spec.Containers[0].Env,
		corev1.EnvVar{Name: "MINDX_SERVER_IP", Value: "10.96.7.7"})

	ns.Exit("j-worker-0", 1)
	assert.Equal(t, v1.JobRestarting,
		ns.AwaitWaitingFor("j", "Volcano will delete it, with 1 retries left").Status.State)
	ns.DeletePod("j-worker-0")
	ns.AwaitPod("j-worker-0", hasVersion("1"))
	assert.Equal(t, "pause", ns.PodGroups(t)[0].Labels["process-recover-enable"],
		"ClusterD's changes are never reverted")

	ns.Exit("j-worker-1", 1)
	ns.AwaitState("j", v1.JobRestarting)
	setRetries(0)
	conditions := ns.AwaitState("j", v1.JobFailed).Status.Conditions
	assert.Contains(t, conditions[len(conditions)-1].Message, "no retries left")
}
