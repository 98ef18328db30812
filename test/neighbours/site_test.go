package neighbours

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
	"github.com/ascendjob/ascendjob-apiserver/pkg/ascend"
	"github.com/ascendjob/ascendjob-apiserver/pkg/sandbox/simulator"
	"github.com/ascendjob/ascendjob-apiserver/test/fixture"
	"github.com/ascendjob/ascendjob-apiserver/test/harness"
)

// site is one scenario's namespace and nodes. Its job is named "j".
type site struct {
	*harness.Namespace
	t *testing.T
	// real is nil under the simulator.
	real *neighbours
	// nodes is as they were at the start, one super pod after the other.
	nodes []*corev1.Node
}

func newSite(t *testing.T, cluster *harness.Cluster, real *neighbours, firstSuperPod, superPods int) *site {
	s := &site{Namespace: cluster.NewNamespace(t), t: t, real: real}
	for i := range superPods * superPodSize {
		name := fmt.Sprint("node-", firstSuperPod*superPodSize+i)
		node, err := s.Kube.CoreV1().Nodes().Get(t.Context(), name, metav1.GetOptions{})
		require.NoError(t, err)
		s.nodes = append(s.nodes, node)
	}
	s.requireNeighbours()
	t.Cleanup(func() {
		s.requireNeighbours()
		if t.Failed() {
			for _, args := range [][]string{
				{"pods", "-o", "wide"},
				{"podgroups", "-o", "jsonpath={..status}"},
				{"events"},
			} {
				output := cluster.Kubectl(context.Background(), "", append([]string{"-n", s.Name, "get"}, args...)...)
				t.Logf("%s:\n%.8000s", args[0], output.Stdout)
			}
		}
	})
	return s
}

func (s *site) requireNeighbours() {
	if s.real != nil {
		require.True(s.t, s.real.scheduler.alive(), "the scheduler is dead")
		require.True(s.t, s.real.clusterD.alive(), "ClusterD is dead")
	}
}

// eventually polls less often than the harness does, because all the scenarios poll at once.
func eventually(t *testing.T, check func(t *assert.CollectT)) {
	t.Helper()
	require.EventuallyWithT(t, check, harness.Timeout, 400*time.Millisecond)
}

// on keeps the given roles, or all, to some nodes.
func on(nodes []*corev1.Node, roles ...v1.ReplicaType) fixture.Option {
	requirement := corev1.NodeSelectorRequirement{Key: corev1.LabelHostname, Operator: corev1.NodeSelectorOpIn}
	for _, node := range nodes {
		requirement.Values = append(requirement.Values, node.Name)
	}
	return fixture.Pod(func(pod *corev1.PodSpec) {
		pod.Affinity = &corev1.Affinity{NodeAffinity: &corev1.NodeAffinity{
			RequiredDuringSchedulingIgnoredDuringExecution: &corev1.NodeSelector{
				NodeSelectorTerms: []corev1.NodeSelectorTerm{
					{MatchExpressions: []corev1.NodeSelectorRequirement{requirement}},
				},
			},
		}}
	}, roles...)
}

// chips is the number of chips of each node.
func (s *site) chips() int64 { return s.nodes[0].Status.Capacity.Name(ascend.Resource910, "").Value() }

// job returns a Master and a number of Workers on the site's nodes, each with the same number of NPUs.
func (s *site) job(workers int32, npus int64, options ...fixture.Option) *v1.AscendJob {
	all := []fixture.Option{fixture.Size(workers, npus), on(s.nodes)}
	if workers == 0 {
		all = append(all, fixture.Without("Worker"))
	}
	if accelerator := s.nodes[0].Labels[ascend.LabelAcceleratorType]; accelerator != "" {
		all = append(all, fixture.Accelerator(accelerator))
	}
	return fixture.Job(append(all, options...)...)
}

// run starts a job of whole nodes, and returns its pods once it runs with a right table.
func (s *site) run(workers int32, options ...fixture.Option) []corev1.Pod {
	s.t.Helper()
	s.Create(s.job(workers, s.chips(), options...))
	_, pods := s.awaitRunning(workers+1, nil)
	return pods
}

// awaitRunning waits until the job runs with a number of pods, none of which is a former pod, and checks its table. It
// returns the pods in rank order.
func (s *site) awaitRunning(count int32, former []corev1.Pod) (job *v1.AscendJob, pods []corev1.Pod) {
	s.t.Helper()
	ctx := s.t.Context()
	eventually(s.t, func(t *assert.CollectT) {
		var err error
		job, err = s.Jobs.Get(ctx, "j", metav1.GetOptions{})
		require.NoError(t, err)
		require.Equal(t, v1.JobRunning, job.Status.State, "%+v", job.Status)
		require.Equal(t, count, job.Status.ReadyPods, "%+v", job.Status)
		require.Empty(t, job.Status.WaitingFor)

		list, err := s.Pods.List(ctx, metav1.ListOptions{LabelSelector: ascend.LabelJobName + "=j"})
		require.NoError(t, err)
		pods = list.Items
		require.Equal(t, int(count), len(pods), "pods")
		for _, pod := range pods {
			require.Equal(t, corev1.PodRunning, pod.Status.Phase, pod.Name)
			isSame := func(p corev1.Pod) bool { return p.UID == pod.UID }
			require.False(t, slices.ContainsFunc(former, isSame), "%s is not replaced", pod.Name)
		}
		slices.SortFunc(pods, func(a, b corev1.Pod) int { return rankOf(&a) - rankOf(&b) })
		s.checkTable(t, job, pods)

		// The status was read first, and must not be of the former pods.
		current, err := s.Jobs.Get(ctx, "j", metav1.GetOptions{})
		require.NoError(t, err)
		require.Equal(t, job.ResourceVersion, current.ResourceVersion, "the status still changes")
	})
	return job, pods
}

func rankOf(pod *corev1.Pod) int {
	rank, _ := strconv.Atoi(pod.Annotations[ascend.AnnotationRankIndex]) // checkTable finds a bad one.
	return rank
}

func nodeNames(pods []corev1.Pod) []string {
	var names []string
	for _, pod := range pods {
		names = append(names, pod.Spec.NodeName)
	}
	return names
}

func (s *site) node(name string) *corev1.Node {
	return s.nodes[slices.IndexFunc(s.nodes, func(node *corev1.Node) bool { return node.Name == name })]
}

func (s *site) patchNode(name, patch string) {
	s.t.Helper()
	nodes := s.Kube.CoreV1().Nodes()
	_, err := nodes.Patch(s.t.Context(), name, types.MergePatchType, []byte(patch), metav1.PatchOptions{})
	require.NoError(s.t, err)
}

func (s *site) annotateNode(name, key, value string) {
	s.t.Helper()
	s.patchNode(name, fmt.Sprintf(`{"metadata": {"annotations": {%q: %q}}}`, key, value))
}

func (s *site) heal(name string) {
	s.t.Helper()
	s.patchNode(name, fmt.Sprintf(`{"metadata": {"annotations": {%q: null, %q: null}}}`,
		simulator.AnnotationFault, simulator.AnnotationChipFault))
}

// reserve taints nodes, or takes that taint away.
func (s *site) reserve(reserved bool, nodes ...*corev1.Node) {
	s.t.Helper()
	taints := "null"
	if reserved {
		taints = `[{"key": "reserved", "effect": "NoSchedule"}]`
	}
	for _, node := range nodes {
		s.patchNode(node.Name, `{"spec": {"taints": `+taints+`}}`)
	}
}

func (s *site) crash(pod corev1.Pod) {
	s.t.Helper()
	s.Annotate(pod.Name, map[string]string{simulator.AnnotationExitCode: "1"})
}

func (s *site) patchJob(patch string, subresources ...string) {
	s.t.Helper()
	request := s.Ascend.MindxdlV1().RESTClient().Patch(types.MergePatchType).
		Namespace(s.Name).Resource("ascendjobs").Name("j")
	require.NoError(s.t, request.SubResource(subresources...).Body([]byte(patch)).Do(s.t.Context()).Error())
}

func (s *site) scale(workers int) {
	s.t.Helper()
	s.patchJob(fmt.Sprintf(`{"spec": {"replicas": %d}}`, workers), "scale")
}
