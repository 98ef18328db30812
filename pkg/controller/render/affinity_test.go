package render

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"

	"github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/layout"
	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
	"github.com/ascendjob/ascendjob-apiserver/pkg/ascend"
	. "github.com/ascendjob/ascendjob-apiserver/test/fixture"
)

// allowedNodes says which of the nodes a, b, c and d the scheduler's own code allows for a pod.
func allowedNodes(t *testing.T, pod *corev1.Pod) (allowed string) {
	for _, name := range []string{"a", "b", "c", "d"} {
		node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{
			Name: name, Labels: map[string]string{corev1.LabelHostname: "host-" + name},
		}}
		matches, err := nodeaffinity.GetRequiredNodeAffinity(pod).Match(node)
		require.NoError(t, err)
		if matches && (pod.Spec.NodeName == "" || pod.Spec.NodeName == name) {
			allowed += name
		}
	}
	return allowed
}

// onHosts gives a pod one term for each list of hosts.
func onHosts(terms ...[]string) func(*corev1.PodSpec) {
	return func(spec *corev1.PodSpec) {
		required := &corev1.NodeSelector{NodeSelectorTerms: make([]corev1.NodeSelectorTerm, len(terms))}
		for i, hosts := range terms {
			if hosts != nil {
				required.NodeSelectorTerms[i].MatchExpressions = []corev1.NodeSelectorRequirement{
					{Key: corev1.LabelHostname, Operator: corev1.NodeSelectorOpIn, Values: hosts},
				}
			}
		}
		spec.Affinity = &corev1.Affinity{
			NodeAffinity: &corev1.NodeAffinity{RequiredDuringSchedulingIgnoredDuringExecution: required},
		}
	}
}

func TestPodsAndProbesKeepOffAvoidedNodes(t *testing.T) {
	avoided := []string{"a", "b"}
	for name, c := range map[string]struct {
		own    func(*corev1.PodSpec)
		want   string
		pinned bool
	}{
		"no affinity":   {own: func(*corev1.PodSpec) {}, want: "cd"},
		"two terms":     {own: onHosts([]string{"host-a", "host-c"}, []string{"host-b"}), want: "c"},
		"an empty term": {own: onHosts(nil, []string{"host-a", "host-d"}), want: "d"},
		"a node's name": {own: func(spec *corev1.PodSpec) { spec.NodeName = "a" }, want: "a", pinned: true},
		"one host":      {own: onHosts([]string{"host-b"}), want: "b", pinned: true},
		"a selector": {
			own:  func(spec *corev1.PodSpec) { spec.NodeSelector = map[string]string{corev1.LabelHostname: "host-a"} },
			want: "a", pinned: true,
		},
	} {
		r := renderer(Pod(c.own), func(job *v1.AscendJob) { job.Status.AvoidedNodes = avoided })
		template := r.gang.Worker().Template.DeepCopy()
		pod := r.Pod(layout.Replica{Role: r.gang.Worker()}, PodOptions{AvoidedNodes: avoided})
		assert.Equal(t, c.want, allowedNodes(t, pod), name)
		assert.Equal(t, c.pinned, len(ascend.AvoidedNodes(pod)) == 0, name)

		probe := r.ProbeGroup(&v1.AscendJobStatus{Elastic: &v1.ElasticStatus{ProbedWorkers: 3}})
		assert.Equal(t, c.want, allowedNodes(t, r.Placeholder(probe, 0)), name)
		assert.Equal(t, template, r.gang.Worker().Template, "the job is changed")
	}
}
