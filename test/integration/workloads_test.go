package integration

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	batch "volcano.sh/apis/pkg/apis/batch/v1alpha1"

	"github.com/ascendjob/ascendjob-apiserver/pkg/ascend"
	"github.com/ascendjob/ascendjob-apiserver/pkg/ranktable"
	. "github.com/ascendjob/ascendjob-apiserver/test/fixture"
	"github.com/ascendjob/ascendjob-apiserver/test/harness"
)

func tablePod(name string) (corev1.PodTemplateSpec, *metav1.LabelSelector) {
	template := Job(Pod(withTableVolume)).Spec.ReplicaSpecs["Master"].Template
	template.Labels = map[string]string{ascend.LabelDeployName: name}
	return template, &metav1.LabelSelector{MatchLabels: template.Labels}
}

func makeDeployment(t *testing.T, ns *harness.Namespace, name string, replicas int32) {
	template, selector := tablePod(name)
	_, err := ns.Kube.AppsV1().Deployments(ns.Name).Create(t.Context(), &appsv1.Deployment{
		ObjectMeta: metav1.ObjectMeta{Name: name},
		Spec:       appsv1.DeploymentSpec{Replicas: &replicas, Selector: selector, Template: template},
	}, metav1.CreateOptions{})
	require.NoError(t, err)
}

// createVolcanoJobPods plays Volcano's job controller.
func createVolcanoJobPods(t *testing.T, ns *harness.Namespace, name string) {
	job, err := ns.Volcano.BatchV1alpha1().Jobs(ns.Name).Get(t.Context(), name, metav1.GetOptions{})
	require.NoError(t, err)
	for _, task := range job.Spec.Tasks {
		for index := range task.Replicas {
			_, err := ns.Pods.Create(t.Context(), &corev1.Pod{Spec: task.Template.Spec, ObjectMeta: metav1.ObjectMeta{
				Name:   fmt.Sprintf("%s-%s-%d", name, task.Name, index),
				Labels: map[string]string{ascend.LabelVolcanoJobName: name},
				OwnerReferences: []metav1.OwnerReference{
					*metav1.NewControllerRef(job, batch.SchemeGroupVersion.WithKind("Job")),
				},
			}}, metav1.CreateOptions{})
			require.NoError(t, err)
		}
	}
}

// rankIndexes returns the annotation of each pod by its name.
func rankIndexes(t *testing.T, ns *harness.Namespace) map[string]string {
	indexes := map[string]string{}
	for _, pod := range ns.ListPods(t) {
		indexes[pod.Name] = pod.Annotations[ascend.AnnotationRankIndex]
	}
	return indexes
}

func TestDeploymentKeepsItsRanks(t *testing.T) {
	t.Parallel()
	ns := harness.Start(t, "--simulate", "none").Namespace(t, "default")
	makeTableConfigMap(t, ns, "j")
	makeDeployment(t, ns, "j", 3)
	ns.RunPods(3)
	table := ns.AwaitTable("deployment:j", "").HCCL.Raw
	first := awaitBaseDelivery(t, ns, string(table))
	before := rankIndexes(t, ns)
	pods := ns.ListPods(t)
	assert.Equal(t, map[string]string{pods[0].Name: "0", pods[1].Name: "1", pods[2].Name: "2"}, before)

	ns.KillServer(t)()
	assert.Equal(t, table, ns.AwaitTable("deployment:j", "").HCCL.Raw)

	// The replacement comes and runs while no server is there to see it.
	awaitReturn := ns.KillServer(t)
	assert.Equal(t, first, [2]delivered{inConfigMap(t, ns, "j"), inDirectory(ns, "j")}, "a restart is no change")
	ns.DeletePod(pods[1].Name)
	delete(before, pods[1].Name)
	for _, pod := range ns.AwaitPods(3) {
		if pod.Spec.NodeName == "" {
			ns.RunPod(pod.Name, Place(&pod, 7))
			before[pod.Name] = "1"
		}
	}
	awaitReturn()
	awaitDelivery(t, ns, string(ns.AwaitTable("deployment:j", "").HCCL.Raw), first)
	assert.Equal(t, before, rankIndexes(t, ns))
}

func TestTableNeverMixesReplicaSets(t *testing.T) {
	ns := manual(t)
	makeDeployment(t, ns, "d", 2)
	ns.RunPods(2)
	ns.AwaitTable("deployment:d", "")

	ns.Kubectl("patch", "deployment", "d", "-p",
		`{"spec":{"strategy":{"rollingUpdate":{"maxSurge":2,"maxUnavailable":0}},`+
			`"template":{"metadata":{"annotations":{"sp-block":"4"}}}}}`)
	var fresh []corev1.Pod
	for _, pod := range ns.AwaitPods(4) {
		if pod.Spec.NodeName == "" {
			fresh = append(fresh, pod)
		}
	}
	ns.RunPod(fresh[0].Name, Place(&fresh[0], 10))
	harness.Eventually(t, func(t *assert.CollectT) {
		var awaited []string
		for _, pod := range ns.AwaitTable("deployment:d", ranktable.ReasonPodNotScheduled).Status.WaitingFor {
			awaited = append(awaited, pod.Pod)
		}
		assert.Equal(t, []string{fresh[1].Name, fresh[0].Name}, awaited, "the cause comes first")
	})

	ns.RunPod(fresh[1].Name, Place(&fresh[1], 11))
	table := ns.AwaitTable("deployment:d", "")
	assert.Equal(t, "1.2", table.Status.Format, "the template's annotations count")
	assert.Regexp(t, `"host_ip":"192.168.0.10".*"host_ip":"192.168.0.11"`, string(table.HCCL.Raw))
	assert.EqualValues(t, 4, table.Status.Ranks)
}

func TestStatefulSetIsRankedByOrdinal(t *testing.T) {
	ns := manual(t)
	template, selector := tablePod("s")
	replicas := int32(3)
	_, err := ns.Kube.AppsV1().StatefulSets(ns.Name).Create(t.Context(), &appsv1.StatefulSet{
		ObjectMeta: metav1.ObjectMeta{Name: "s"},
		Spec: appsv1.StatefulSetSpec{
			Replicas: &replicas, Selector: selector, Template: template,
			PodManagementPolicy: appsv1.ParallelPodManagement, Ordinals: &appsv1.StatefulSetOrdinals{Start: 9},
		},
	}, metav1.CreateOptions{})
	require.NoError(t, err)
	ns.RunPods(3) // By name: s-10, s-11, s-9.
	assert.Regexp(t, `"host_ip":"192.168.0.2".*"host_ip":"192.168.0.0".*"host_ip":"192.168.0.1"`,
		string(ns.AwaitTable("statefulset:s", "").HCCL.Raw))
	assert.Equal(t, "ranktable.mindxdl.gitee.com/statefulset:s\n", ns.Kubectl("get", "ranktables", "-o", "name"))
}

func TestWorkloadsSayWhyTheyHaveNoTable(t *testing.T) {
	ns := manual(t)
	ns.Kubectl("create", "deployment", "web", "--image=example.com/web:1", "--replicas=0")
	assert.Contains(t, ns.Try("", "get", "ranktable", "deployment:web").Stderr,
		"has a table if it asks for NPUs and has the label ring-controller.atlas")

	ns.Kubectl("set", "resources", "deployment", "web", "--limits=huawei.com/Ascend910=1")
	ns.Kubectl("label", "deployment", "web", "ring-controller.atlas=ascend-910b")
	ns.Kubectl("scale", "deployment", "web", "--replicas=1")
	unlabelled := ns.AwaitTable("deployment:web", ranktable.ReasonPodLabelMissing)
	assert.Contains(t, unlabelled.Status.Conditions[0].Message, "deploy-name=web")

	ns.Kubectl("label", "deployment", "web", "ring-controller.atlas-")
	harness.Eventually(t, func(t *assert.CollectT) {
		assert.Empty(t, ns.Try("", "get", "ranktables", "-o", "name").Stdout)
	})
}
