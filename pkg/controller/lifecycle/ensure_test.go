package lifecycle

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	scheduling "volcano.sh/apis/pkg/apis/scheduling/v1beta1"

	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
	"github.com/ascendjob/ascendjob-apiserver/pkg/ascend"
	. "github.com/ascendjob/ascendjob-apiserver/test/fixture"
)

func TestWhatAJobWaitsFor(t *testing.T) {
	w := newWorld(t)
	expect := func(want string) {
		t.Helper()
		w.settle()
		assert.Equal(t, want, w.job.Status.WaitingFor)
	}
	event := func(message string) {
		w.Now = w.Now.Add(time.Second)
		w.Volcano.Events = append(w.Volcano.Events, &corev1.Event{
			Reason:        "Unschedulable",
			Message:       message,
			LastTimestamp: metav1.NewTime(w.Now),
		})
	}
	condition := func(kind scheduling.PodGroupConditionType, message string) {
		w.Now = w.Now.Add(time.Second)
		status := &w.Volcano.PodGroup.Status
		status.Conditions = append(status.Conditions, scheduling.PodGroupCondition{
			Type:               kind,
			Status:             "True",
			Message:            message,
			LastTransitionTime: metav1.NewTime(w.Now),
		})
	}

	expect("waiting for Volcano to admit the job")
	w.Volcano.Queue = nil
	expect(`the queue "default" does not exist`)
	w.Volcano.Queue = &scheduling.Queue{Status: scheduling.QueueStatus{State: scheduling.QueueStateClosed}}
	expect(`the queue "default" is Closed`)
	w.Volcano.Queue.Status.State = scheduling.QueueStateOpen
	event("resource in cluster is overused")
	event("queue resource quota insufficient")
	event("0/0 tasks in gang unschedulable: pod group is not ready, 3 minAvailable")
	expect("Volcano: queue resource quota insufficient")

	w.setPhase(scheduling.PodGroupInqueue)
	expect("pod j-master-0 has no node yet")
	condition(scheduling.PodGroupUnschedulableType, "1/3 tasks in gang unschedulable")
	expect("Volcano: 1/3 tasks in gang unschedulable")
	condition(scheduling.PodGroupScheduled, "")
	w.run(m0, w0)
	w.pods["j-"+w1].Status.Conditions = []corev1.PodCondition{{
		Type:    corev1.PodScheduled,
		Status:  "False",
		Message: "3 Insufficient cpu",
	}}
	expect("pod j-worker-1 has no node: 3 Insufficient cpu")

	pod := w.pods["j-"+w1]
	pod.Spec.NodeName = "node-17"
	expect("rank table: j-worker-1: the device plugin on node-17 has not annotated the pod with its chips")
	pod.Status.ContainerStatuses = []corev1.ContainerStatus{{Name: "ascend", State: corev1.ContainerState{
		Waiting: &corev1.ContainerStateWaiting{Reason: "ImagePullBackOff", Message: "no such image"},
	}}}
	expect("pod j-worker-1 on node-17, container ascend: ImagePullBackOff no such image")
	pod.Status.ContainerStatuses = nil
	w.run(w1)
	expect("")
	w.terminate(w0)
	expect("pod j-worker-0 is terminating on node-6")
}

func TestACreateErrorNeverHidesThatAJobRuns(t *testing.T) {
	w := running(t)
	w.CreateError = NewCreateError(ascend.ReasonPodFailed, "exceeded quota")
	w.delete(w0)
	assert.Equal(t, v1.JobRunning, w.job.Status.State)
	assert.Equal(t, ascend.ReasonPodFailed, w.job.Status.Conditions[0].Reason)
	assert.Equal(t, "exceeded quota", w.job.Status.WaitingFor)
	assert.Contains(t, w.events, Event{corev1.EventTypeWarning, ascend.ReasonPodFailed, "exceeded quota"})

	w.CreateError = CreateError{}
	w.settle()
	assert.Equal(t, ascend.ReasonCreated, w.job.Status.Conditions[0].Reason)
	assert.EqualValues(t, 1, w.job.Status.Restarts, "however often the create was refused")
}

func TestServiceKeepsItsAddressWhilePodsKnowIt(t *testing.T) {
	w := running(t)
	address := w.Service.Spec.ClusterIP
	w.Service = nil
	w.settle()
	assert.Equal(t, address, w.Service.Spec.ClusterIP)

	w.Service = nil
	w.delete(m0, w0, w1)
	assert.NotEqual(t, address, w.Service.Spec.ClusterIP)
	assert.Contains(t, w.pods["j-"+w0].Spec.Containers[0].Env, corev1.EnvVar{
		Name:  "MASTER_ADDR",
		Value: w.Service.Spec.ClusterIP,
	})
}

func TestPodGroupFollowsOnlyEditsThatConcernIt(t *testing.T) {
	w := newWorld(t)
	w.setPhase(scheduling.PodGroupPending)
	edit := func(option Option) {
		option(w.job)
		w.job.Generation++
		w.settle()
	}
	edit(TTL(5))
	assert.Equal(t, scheduling.PodGroupPending, w.Volcano.PodGroup.Status.Phase, "the job keeps its place in the queue")

	w.Volcano.PodGroup.Spec.Queue = "chosen-by-a-webhook"
	w.settle()
	assert.Equal(t, "chosen-by-a-webhook", w.Volcano.PodGroup.Spec.Queue)

	w.Volcano.PodGroup.Status.Phase = scheduling.PodGroupInqueue
	edit(Size(5, 8))
	assert.Equal(t, "PodGroup", w.objects(), "Volcano admitted a smaller job")
	assert.EqualValues(t, 6, w.Volcano.PodGroup.Spec.MinMember)
}

func TestJobsOfOtherSchedulersNeedNoVolcano(t *testing.T) {
	w := newWorld(t, Scheduler("other"), Label(ascend.LabelFaultRetryTimes, "2"))
	w.Volcano.Installed = false
	w.runAll()
	assert.Equal(t, finished, w.objects())
	w.exit(1, w0)
	assert.Equal(t, isFailed, w.conditions(), "no plugin is going to delete the pod")
}

func TestHotSwitch(t *testing.T) {
	begin := func(t *testing.T) (w *world, backup string) {
		w = running(t, Backoff(1))
		w.annotate(w1, ascend.AnnotationInHotSwitch, "true")
		w.annotate(w1, ascend.AnnotationRequest, ascend.RequestCreate)
		source := w.pods["j-"+w1].Annotations
		require.Regexp(t, `^j-worker-1-hot-\d{4}$`, source[ascend.AnnotationBackupName])
		assert.NotContains(t, source, ascend.AnnotationRequest)
		return w, source[ascend.AnnotationBackupName][len("j-"):]
	}

	t.Run("the backup takes over", func(t *testing.T) {
		w, backup := begin(t)
		pod := w.pods["j-"+backup]
		assert.Subset(t, pod.Annotations, map[string]string{
			"inHotSwitchFlow":     "true",
			"podType":             "backup",
			"backupSourcePodName": "j-worker-1",
			"hccl/rankIndex":      "2",
		})
		assert.Equal(t, "1", pod.Labels[ascend.LabelReplicaIndex])
		assert.Contains(t, pod.Spec.Containers[0].Env, corev1.EnvVar{Name: "RANK", Value: "2"})

		before := string(w.Table.JSON)
		w.run(backup)
		assert.Equal(t, "M a1, W a2", w.replicas())
		assert.Equal(t, before, string(w.Table.JSON), "the table stays until the source goes")

		w.terminate(w1)
		assert.Contains(t, string(w.Table.JSON), pod.Status.PodIP)
		w.delete(w1)
		assert.Equal(t, "master-0:0 worker-0:0 "+backup+":0 Service PodGroup", w.objects())
		assert.NotContains(t, pod.Annotations, ascend.AnnotationPodType)
		assert.NotContains(t, pod.Annotations, ascend.AnnotationBackupSource)
		assert.Zero(t, w.job.Status.Restarts)

		w.delete(backup)
		assert.Equal(t, "master-0:0 worker-0:0 worker-1:1 Service PodGroup", w.objects())
	})
	t.Run("a source that is stuck Terminating is removed on request", func(t *testing.T) {
		w, _ := begin(t)
		w.terminate(w1)
		w.annotate(w1, ascend.AnnotationRequest, ascend.RequestDelete)
		assert.NotContains(t, w.pods, "j-"+w1)
	})
	t.Run("the backup fails and is called off", func(t *testing.T) {
		w, backup := begin(t)
		w.exit(1, backup)
		assert.Equal(t, isRunning, w.conditions())
		w.annotate(backup, ascend.AnnotationRequest, ascend.RequestDelete)
		assert.Equal(t, intact, w.objects())
		assert.NotContains(t, w.pods["j-"+w1].Annotations, ascend.AnnotationInHotSwitch)
		assert.NotContains(t, w.pods["j-"+w1].Annotations, ascend.AnnotationBackupName)
	})
}

const twoShapes = `{"version":"1.0","elastic_scaling_list":[
	{"group_list":[{"group_name":"prefill","group_num":"2","server_num_per_group":"2"},
			{"group_name":"decode","group_num":"1","server_num_per_group":"4"}]},
	{"group_list":[{"group_name":"prefill","group_num":"1","server_num_per_group":"2"}]}]}`

func TestScalingRule(t *testing.T) {
	rule, err := ParseScalingRule(twoShapes)
	require.NoError(t, err)
	for _, c := range []struct {
		group           string
		prefill, decode int
		message         string
	}{
		{"prefill", 0, 0, ""},
		{"decode", 0, 0, `entry 1, the next to reach, needs no more of the group "decode"`},
		{"decode", 1, 0, ""},
		{"prefill", 2, 0, `entry 0, the next to reach, needs no more of the group "prefill"`},
		{"prefill", 2, 1, "every group is at its full size"},
	} {
		w := newWorld(t, Label(ascend.LabelScalingRule, "rule"), Label(ascend.LabelScalingGroup, c.group))
		w.Scaling = &Scaling{Rule: rule, Running: map[string]int{"prefill": c.prefill, "decode": c.decode}}
		w.setPhase(scheduling.PodGroupInqueue)
		if c.message == "" {
			assert.Equal(t, intact, w.objects())
			continue
		}
		assert.Equal(t, "Service PodGroup", w.objects())
		assert.Equal(t, []string{ascend.ReasonPodFailed, "scaling rule rule: " + c.message},
			[]string{w.job.Status.Conditions[0].Reason, w.job.Status.WaitingFor})
	}
}

var badRules = []string{
	``, `null`, `{"elastic_scaling_list":[{"group_list":[{"group_name":"a","group_num":1}]}]}`,
	`{"elastic_scaling_list":[{"group_list":[]},{"group_list":[{"group_name":"a","group_num":"1"}]}]}`,
	`{"elastic_scaling_list":[{"group_list":[{"group_name":"a","group_num":"1"}]},` +
		`{"group_list":[{"group_name":"a","group_num":"2"}]}]}`,
}

func TestBadScalingRules(t *testing.T) {
	for _, text := range badRules {
		_, err := ParseScalingRule(text)
		assert.Error(t, err, text)
	}
}

func FuzzScalingRule(f *testing.F) {
	for _, text := range append(badRules, twoShapes) {
		f.Add(text, "prefill", 1)
	}
	f.Fuzz(func(t *testing.T, text, group string, count int) {
		rule, err := ParseScalingRule(text)
		scaling := &Scaling{Rule: rule, Err: err, Running: map[string]int{group: count}}
		if scaling.permit(group) == nil {
			largest, ok := rule[0].group(group)
			assert.True(t, ok && count < largest.Count, "a group grows only up to its size in the first entry")
		}
	})
}
