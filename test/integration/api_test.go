package integration

import (
	"fmt"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"
	coreapply "k8s.io/client-go/applyconfigurations/core/v1"
	"k8s.io/utils/ptr"

	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
	jobapply "github.com/ascendjob/ascendjob-apiserver/generated/applyconfiguration/mindxdl/v1"
	. "github.com/ascendjob/ascendjob-apiserver/test/fixture"
	"github.com/ascendjob/ascendjob-apiserver/test/harness"
)

func listNames(t *testing.T, ns *harness.Namespace, options metav1.ListOptions) (names []string, next string) {
	list, err := ns.Jobs.List(t.Context(), options)
	require.NoError(t, err)
	for _, job := range list.Items {
		names = append(names, job.Name)
	}
	return names, list.Continue
}

// nextEvent skips events until one is of a type.
func nextEvent(t *testing.T, watcher watch.Interface, kind watch.EventType) watch.Event {
	t.Helper()
	for event := range watcher.ResultChan() {
		if event.Type == kind {
			return event
		}
	}
	require.FailNow(t, "the watch ended", "without an event of type %s", kind)
	return watch.Event{}
}

func watching(options metav1.ListOptions) metav1.ListOptions {
	options.TimeoutSeconds = ptr.To(int64(harness.Timeout.Seconds()))
	return options
}

func TestSelectorsPagingAndWatch(t *testing.T) {
	ns := manual(t)
	running, err := ns.Jobs.Watch(t.Context(), watching(metav1.ListOptions{FieldSelector: "status.state=Running"}))
	require.NoError(t, err)
	defer running.Stop()
	ns.Create(Job(Named("a"), Label("team", "red")))
	ns.Create(Job(Named("b")))
	ns.Admit(Job(Named("c"), Label("team", "red")))
	ns.RunPods(3)
	assert.Equal(t, "c", nextEvent(t, running, watch.Added).Object.(*v1.AscendJob).Name)

	names, _ := listNames(t, ns, metav1.ListOptions{LabelSelector: "team=red"})
	assert.Equal(t, []string{"a", "c"}, names)
	names, _ = listNames(t, ns, metav1.ListOptions{FieldSelector: "status.state=Created"})
	assert.Equal(t, []string{"a", "b"}, names)
	_, err = ns.Jobs.List(t.Context(), metav1.ListOptions{FieldSelector: "spec.nonsense=1"})
	assert.True(t, apierrors.IsBadRequest(err), err)

	names, next := listNames(t, ns, metav1.ListOptions{Limit: 2})
	assert.Equal(t, []string{"a", "b"}, names)
	names, next = listNames(t, ns, metav1.ListOptions{Limit: 2, Continue: next})
	assert.Equal(t, []string{"c"}, names)
	assert.Empty(t, next)

	ns.Exit("c-worker-0", 1)
	assert.Equal(t, "c", nextEvent(t, running, watch.Deleted).Object.(*v1.AscendJob).Name)
}

func TestPatchesAndGeneration(t *testing.T) {
	ns := manual(t)
	assert.EqualValues(t, 1, ns.Create(Job(Env("A", "1"))).Generation)
	patch := func(kind types.PatchType, body string, subresource ...string) *v1.AscendJob {
		job, err := ns.Jobs.Patch(t.Context(), "j", kind, []byte(body), metav1.PatchOptions{}, subresource...)
		require.NoError(t, err)
		return job
	}

	assert.EqualValues(t, 1, patch(types.MergePatchType, `{"metadata":{"labels":{"team":"red"}}}`).Generation)
	job := patch(types.JSONPatchType, `[{"op":"add","path":"/spec/runPolicy/backoffLimit","value":4}]`)
	assert.EqualValues(t, 2, job.Generation)
	assert.EqualValues(t, 4, *job.Spec.RunPolicy.BackoffLimit)

	job = patch(types.StrategicMergePatchType,
		`{"spec":{"replicaSpecs":{"Worker":{"template":{"spec":{"containers":[`+
			`{"name":"ascend","env":[{"name":"B","value":"2"}]}]}}}}}}`)
	container := job.Spec.ReplicaSpecs["Worker"].Template.Spec.Containers[0]
	assert.ElementsMatch(t, []corev1.EnvVar{{Name: "A", Value: "1"}, {Name: "B", Value: "2"}}, container.Env)
	assert.NotEmpty(t, container.Image)

	_, err := ns.Jobs.Patch(t.Context(), "j", types.StrategicMergePatchType,
		[]byte(`{"metadata":{"resourceVersion":"1"}}`), metav1.PatchOptions{})
	assert.True(t, apierrors.IsConflict(err), err)
	_, err = ns.Jobs.Patch(t.Context(), "j", types.StrategicMergePatchType,
		[]byte(`{"spec":{"nonsense":1}}`), metav1.PatchOptions{FieldValidation: "Strict"})
	assert.ErrorContains(t, err, `unknown field "spec.nonsense"`)

	_, err = ns.Jobs.Patch(t.Context(), "j", types.StrategicMergePatchType,
		[]byte(`{"spec":{"replicaSpecs":{"Worker":{"template":{"spec":{"containers":[{"name":{"a":1}}]}}}}}}`),
		metav1.PatchOptions{})
	assert.True(t, apierrors.IsBadRequest(err), err)

	assert.Zero(t, patch(types.MergePatchType, `{"status":{"restarts":7}}`).Status.Restarts,
		"the status is written only through /status")
	job = patch(types.MergePatchType,
		`{"metadata":{"labels":{"team":"blue"}},"spec":{"schedulerName":"x"},"status":{"restarts":7}}`, "status")
	assert.EqualValues(t, 7, job.Status.Restarts)
	assert.Empty(t, job.Spec.SchedulerName)
	assert.Equal(t, "red", job.Labels["team"])
	ns.AwaitJob("j", func(t *assert.CollectT, status v1.AscendJobStatus) {
		assert.EqualValues(t, 3, status.ObservedGeneration)
	})
}

func TestConcurrentStrategicPatchesAllLand(t *testing.T) {
	ns := manual(t)
	ns.Create(Job())
	const patches = 8
	var clients sync.WaitGroup
	for i := range patches {
		clients.Go(func() {
			patch := fmt.Appendf(nil, `{"spec":{"replicaSpecs":{"Master":{"template":{"spec":{"containers":[`+
				`{"name":"ascend","env":[{"name":"V%d"}]}]}}}}}}`, i)
			_, err := ns.Jobs.Patch(t.Context(), "j", types.StrategicMergePatchType, patch, metav1.PatchOptions{})
			assert.NoError(t, err)
		})
	}
	clients.Wait()
	master := ns.AwaitState("j", v1.JobCreated).Spec.ReplicaSpecs["Master"]
	assert.Len(t, master.Template.Spec.Containers[0].Env, patches)
}

func TestServerSideApply(t *testing.T) {
	ns := manual(t)
	withContainer := func(container *coreapply.ContainerApplyConfiguration) *jobapply.AscendJobApplyConfiguration {
		pod := coreapply.PodTemplateSpec().WithSpec(coreapply.PodSpec().WithContainers(container))
		return jobapply.AscendJob("j", ns.Name).WithLabels(map[string]string{"framework": "pytorch"}).
			WithSpec(jobapply.AscendJobSpec().
				WithReplicaSpecs(map[v1.ReplicaType]jobapply.ReplicaSpecApplyConfiguration{
					"Master": *jobapply.ReplicaSpec().WithTemplate(pod),
				}))
	}
	apply := func(manager, container, image string) (*v1.AscendJob, error) {
		configuration := withContainer(coreapply.Container().WithName(container).WithImage(image))
		return ns.Jobs.Apply(t.Context(), configuration, metav1.ApplyOptions{FieldManager: manager})
	}

	_, err := apply("user", "ascend", "train:1")
	require.NoError(t, err)
	job, err := apply("platform", "logs", "logs:1")
	require.NoError(t, err)
	assert.Len(t, job.Spec.ReplicaSpecs["Master"].Template.Spec.Containers, 2, "containers merge by name")
	// The controller's status writes must keep the fields' owners.
	ns.AwaitJob("j", func(t *assert.CollectT, status v1.AscendJobStatus) {
		assert.Equal(t, job.Generation, status.ObservedGeneration)
	})
	_, err = apply("platform", "ascend", "train:2")
	assert.True(t, apierrors.IsConflict(err), err)
}

func TestCreate(t *testing.T) {
	ns := manual(t)
	_, err := ns.Jobs.Create(t.Context(), Job(), metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
	require.NoError(t, err)
	_, err = ns.Jobs.Get(t.Context(), "j", metav1.GetOptions{})
	assert.True(t, apierrors.IsNotFound(err), err)

	defaultReplicas := Replica(func(spec *v1.ReplicaSpec) { spec.Replicas = nil })
	job := Job(Named(""), Framework("mindspore", "Scheduler"), defaultReplicas)
	job.GenerateName = strings.Repeat("x", 60)
	job.Status.State = v1.JobSucceeded
	job = ns.Create(job)
	assert.Len(t, job.Name+"-scheduler-0", 63, "a generated name leaves room for the Service's")
	assert.Equal(t, v1.JobCreated, job.Status.State)
	assert.EqualValues(t, 1, *job.Spec.ReplicaSpecs["Worker"].Replicas)
	assert.Equal(t, v1.RestartPolicyNever, job.Spec.ReplicaSpecs["Worker"].RestartPolicy)
}

func TestAdmissionPolicy(t *testing.T) {
	ns := manual(t)
	ns.Apply(fmt.Sprintf(`
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: %[1]s}
spec:
  matchConstraints:
    namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: %[1]s}}
    resourceRules: [{apiGroups: [mindxdl.gitee.com], apiVersions: [v1], operations: [CREATE], resources: [ascendjobs]}]
  validations: [{expression: "object.spec.replicaSpecs['Worker'].replicas < 2", message: too many workers}]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: %[1]s}
spec: {policyName: %[1]s, validationActions: [Deny]}
`, ns.Name))
	harness.Eventually(t, func(ct *assert.CollectT) {
		_, err := ns.Jobs.Create(t.Context(), Job(), metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
		assert.ErrorContains(ct, err, "too many workers")
	})
	ns.Create(Job(Size(1, 8)))
}

func TestObjectCountQuota(t *testing.T) {
	ns := manual(t)
	ns.Kubectl("create", "quota", "jobs", "--hard=count/ascendjobs.mindxdl.gitee.com=1")
	ns.Kubectl("wait", "quota/jobs", "--for=jsonpath={.status.used}", "--timeout=2m")
	harness.Eventually(t, func(ct *assert.CollectT) {
		_, err := ns.Jobs.Create(t.Context(), Job(Named("first")), metav1.CreateOptions{})
		assert.NoError(ct, err)
	})
	harness.Eventually(t, func(ct *assert.CollectT) {
		_, err := ns.Jobs.Create(t.Context(), Job(), metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
		assert.ErrorContains(ct, err, "exceeded quota")
	})
	_, err := ns.Jobs.Create(t.Context(), Job(), metav1.CreateOptions{})
	assert.True(t, apierrors.IsForbidden(err), err)
}
