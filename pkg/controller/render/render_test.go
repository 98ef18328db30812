package render

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/layout"
	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
	"github.com/ascendjob/ascendjob-apiserver/pkg/ascend"
	. "github.com/ascendjob/ascendjob-apiserver/test/fixture"
)

// The recorded cases in test/integration cover ordinary jobs. These are the rules beyond them.

func renderer(options ...Option) Renderer {
	return New(layout.Of(Job(options...)), layout.DefaultSchedulers())
}

func pods(options ...Option) (pods []*corev1.Pod) {
	r := renderer(options...)
	for replica := range r.gang.Replicas() {
		pods = append(pods, r.Pod(replica, PodOptions{LeaderIP: "10.96.0.7"}))
	}
	return pods
}

const unset = "<unset>"

func TestVariables(t *testing.T) {
	mindspore := Framework("mindspore", "Scheduler")
	tensorflow := Framework("tensorflow", "Chief")
	strategy := func(list string) Option { return Annotation(ascend.AnnotationRecoverStrategy, list) }
	hotSwitch := Label(ascend.LabelSubHealthy, "hotSwitch")
	rescheduling := Label(ascend.LabelPodRescheduling, "on")
	limitsOnly := Container(func(c *corev1.Container) { c.Resources.Requests = nil })

	// Each variable lists its value in every pod, or one value for all.
	type values = map[string][]string
	for name, c := range map[string]struct {
		job  []Option
		want values
	}{
		"pods of unequal size": {[]Option{Role("Master", 1, 4)},
			values{
				"WORLD_SIZE":       {"8"},
				"LOCAL_WORLD_SIZE": {"4", "2", "2"},
				"LOCAL_RANK":       {"0,1,2,3", "0,1", "0,1"},
				"RANK":             {"0", "1", "2"},
			}},
		"limits alone": {
			[]Option{limitsOnly},
			values{"WORLD_SIZE": {"6"}, "ASCEND_VISIBLE_DEVICES": {"metadata.annotations['huawei.com/Ascend910']"}},
		},
		"a Master without NPUs": {
			[]Option{Role("Master", 1, 0)},
			values{"RANK": {"0", "0", "1"}, "WORLD_SIZE": {"4"}, "HCCL_LOGIC_SUPERPOD_ID": {unset, "0", "0"}},
		},
		"no NPUs at all": {
			[]Option{Size(2, 0)}, values{"MASTER_ADDR": {unset}, "REPLICA_TYPE": {"Master", "Worker", "Worker"}},
		},
		"not every Huawei resource is an NPU": {
			[]Option{Resource("huawei.com/rdma", 2)}, values{"WORLD_SIZE": {unset}, "ASCEND_VISIBLE_DEVICES": {unset}},
		},
		"cores cut on demand": {
			[]Option{Resource(ascend.ResourceNPUCore, 2), tensorflow},
			values{"CM_WORKER_SIZE": {unset}, "CM_RANK": {"0", "1", "2"}},
		},
		"soft share": {
			[]Option{SoftShare(30), mindspore},
			values{"MS_LOCAL_WORKER": {"1"}, "MS_WORKER_NUM": {"3"}, "ASCEND_VISIBLE_DEVICES": {unset}},
		},
		"multilevel": {
			[]Option{
				Annotation(ascend.AnnotationSchedulePolicy, "multilevel"),
				Annotation(ascend.AnnotationAffinityConfig, "level1=2,level2=4"),
			},
			values{"HCCL_LOGIC_SUPERPOD_ID": {"0", "0", "1"}},
		},
		"a block is counted in the pod's own NPUs": {
			[]Option{Size(3, 2), Role("Master", 1, 1), Annotation("sp-block", "4")},
			values{"HCCL_LOGIC_SUPERPOD_ID": {"0", "0", "1", "1"}},
		},
		"soft super pods on A5": {
			[]Option{
				Resource(ascend.ResourceA5, 8), Label(ascend.LabelSuperPodAffinity, "soft"),
				Annotation("sp-block", "8"),
			},
			values{"HCCL_LOGIC_SUPERPOD_ID": {"0", "1", "2"}},
		},

		"only unknown strategies": {
			[]Option{strategy("recovr, dump")},
			values{"HIGH_AVAILABILITY": {""}, "HCCL_ASYNC_ERROR_HANDLING": {"0"}, "PROCESS_RECOVER": {unset}},
		},
		"exit": {
			[]Option{strategy("exit,recover")},
			values{"HIGH_AVAILABILITY": {"recover"}, "ELASTIC_PROCESS_RECOVER_ENABLE": {"1"}},
		},
		"elastic training": {
			[]Option{strategy("elastic-training")},
			values{"PROCESS_RECOVER": {"on"}, "ELASTIC_PROCESS_RECOVER_ENABLE": {unset}},
		},
		"which MindSpore lacks": {
			[]Option{strategy("elastic-training"), mindspore},
			values{"MS_ENABLE_TFT": {"{}"}, "PROCESS_RECOVER": {unset}},
		},
		"TensorFlow has none": {
			[]Option{strategy("recover"), hotSwitch, tensorflow}, values{"PROCESS_RECOVER": {unset}},
		},
		"a list beats the user's": {
			[]Option{strategy("dump"), Env("HIGH_AVAILABILITY", "retry")}, values{"HIGH_AVAILABILITY": {"dump"}},
		},
		"hot switch adds to it": {
			[]Option{hotSwitch, Env("HIGH_AVAILABILITY", "retry, dump")},
			values{"HIGH_AVAILABILITY": {"dump,recover,retry"}, "HCCL_ASYNC_ERROR_HANDLING": {unset}},
		},
		"rescheduling": {
			[]Option{rescheduling, mindspore}, values{"MS_ENABLE_TFT": {"{RSC:1}"}, "MINDIO_FOR_MINDSPORE": {unset}},
		},
		"yields to the user": {
			[]Option{rescheduling, mindspore, Env("MS_ENABLE_TFT", "{TTP:1}")}, values{"MS_ENABLE_TFT": {"{TTP:1}"}},
		},
		"hot switch for MindSpore": {
			[]Option{rescheduling, hotSwitch, mindspore},
			values{"MS_ENABLE_TFT": {"{ARF:1,RSC:1}"}, "MINDIO_FOR_MINDSPORE": {"1"}, "MS_ENABLE_THM": {unset}},
		},
	} {
		t.Run(name, func(t *testing.T) {
			for i, pod := range pods(c.job...) {
				got := map[string]string{}
				for _, variable := range pod.Spec.Containers[0].Env {
					require.NotContains(t, got, variable.Name)
					got[variable.Name] = variable.Value
					if variable.ValueFrom != nil {
						got[variable.Name] = variable.ValueFrom.FieldRef.FieldPath
					}
				}
				for variable, want := range c.want {
					if _, ok := got[variable]; !ok {
						got[variable] = unset
					}
					assert.Equal(t, want[min(i, len(want)-1)], got[variable], "%s of %s", variable, pod.Name)
				}
			}
		})
	}
}

func TestReferencesBetweenVariablesStillResolve(t *testing.T) {
	env := pods(Env("RANK", "9"), Env("OLD", "1"), Env("PATH", "/a"), Env("LOG", "$(RANK).log"),
		Env("PATH", "$(PATH):/b"), Env("OLD", "2"), Env("RANK", "8"))[1].Spec.Containers[0].Env
	assert.Equal(t, []corev1.EnvVar{
		{Name: "RANK", Value: "1"}, {Name: "PATH", Value: "/a"}, {Name: "LOG", Value: "$(RANK).log"},
		{Name: "PATH", Value: "$(PATH):/b"}, {Name: "OLD", Value: "2"},
	}, env[:5])
}

func TestTemplateCannotPlaceOrOwnThePod(t *testing.T) {
	meta := Replica(func(spec *v1.ReplicaSpec) {
		spec.Template.ObjectMeta = metav1.ObjectMeta{
			Name: "other", Namespace: "kube-system", OwnerReferences: []metav1.OwnerReference{{Name: "stranger"}},
			Finalizers: []string{"example.com/kept"}, Labels: map[string]string{ascend.LabelJobName: "other"},
		}
	})
	r := renderer(meta)
	before := r.gang.Job.DeepCopy()
	pod := r.Pod(layout.Replica{Role: r.gang.Leader()}, PodOptions{})
	assert.Equal(t, []string{"j-master-0", "", "j", "example.com/kept"},
		[]string{pod.Name, pod.Namespace, pod.Labels[ascend.LabelJobName], pod.Finalizers[0]})
	require.Len(t, pod.OwnerReferences, 1)
	assert.Equal(t, "j", pod.OwnerReferences[0].Name)
	assert.Equal(t, before, r.gang.Job, "the job is shared with the cache")
}

func TestSchedulerIsResolvedForEachRole(t *testing.T) {
	scheduler := func(name string) Option {
		return Pod(func(pod *corev1.PodSpec) { pod.SchedulerName = name }, "Master")
	}
	assert.Equal(t, "volcano", pods(scheduler("volcano"))[1].Spec.SchedulerName)

	mixed := pods(scheduler("other"))
	assert.NotContains(t, mixed[0].Annotations, ascend.AnnotationPodGroup)
	assert.Contains(t, mixed[1].Annotations, ascend.AnnotationPodGroup)
	assert.Equal(t, map[string]int32{"worker": 2}, renderer(scheduler("other")).PodGroup().Spec.MinTaskMember)

	renamed := New(layout.Of(Job(Scheduler("npu"))), layout.Schedulers{Gang: true, Volcano: []string{"npu"}})
	assert.EqualValues(t, 3, renamed.PodGroup().Spec.MinMember)
}

func TestMinResources(t *testing.T) {
	cpu := corev1.ResourceList{"cpu": resource.MustParse("500m")}
	for name, c := range map[string]struct {
		job  []Option
		want map[corev1.ResourceName]string
	}{
		"the leader comes first": {
			[]Option{Role("Master", 1, 8), Scheduling(v1.SchedulingPolicy{MinAvailable: ptr.To[int32](2)})},
			map[corev1.ResourceName]string{ascend.Resource910: "10"},
		},
		"NPUs under limits count": {
			[]Option{Container(func(c *corev1.Container) { c.Resources.Requests = cpu })},
			map[corev1.ResourceName]string{ascend.Resource910: "6", "cpu": "1500m"},
		},
		"a given list is kept": {
			[]Option{Scheduling(v1.SchedulingPolicy{MinResources: &cpu})},
			map[corev1.ResourceName]string{"cpu": "500m"},
		},
	} {
		got := map[corev1.ResourceName]string{}
		for resource, quantity := range *renderer(c.job...).PodGroup().Spec.MinResources {
			got[resource] = quantity.String()
		}
		assert.Equal(t, c.want, got, name)
	}
}

func TestServicePortsAreNamedAndDistinct(t *testing.T) {
	var got []string
	for _, port := range renderer(Container(func(c *corev1.Container) {
		c.Ports = []corev1.ContainerPort{
			{ContainerPort: 80}, {ContainerPort: 80, Protocol: "UDP"}, {Name: "ssh", ContainerPort: 2222},
		}
	})).Service("").Spec.Ports {
		got = append(got, port.Name)
	}
	assert.Equal(t, []string{"tcp-80", "udp-80", "ascendjob-port"}, got)
}

func TestLeaderIsReachableBeforeItIsReady(t *testing.T) {
	assert.True(t, renderer().Service("").Spec.PublishNotReadyAddresses)
	assert.True(t, renderer(Framework("mindspore", "Scheduler")).Service("").Spec.PublishNotReadyAddresses)
	assert.False(t, renderer(MindIE).Service("").Spec.PublishNotReadyAddresses, "its clients rely on its probes")
}
