package run

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	"github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/layout"
	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
	"github.com/ascendjob/ascendjob-apiserver/pkg/ascend"
	"github.com/ascendjob/ascendjob-apiserver/pkg/cli/run/shape"
	"github.com/ascendjob/ascendjob-apiserver/test/fixture"
)

func fromTemplate(t *testing.T, text string, framework layout.Framework) *v1.AscendJob {
	var template corev1.PodTemplate
	require.NoError(t, yaml.UnmarshalStrict([]byte(text), &template))
	job, err := jobFromTemplate(&template, framework)
	require.NoError(t, err)
	job.Name = "j"
	return job
}

func pods(count int, npus int64) shape.Shape {
	return shape.Shape{Pods: count, NPUs: ascend.NPURequest{Resource: ascend.Resource910, Count: npus}}
}

// sizes returns the replicas and the NPUs of each role.
func sizes(job *v1.AscendJob) map[v1.ReplicaType][2]int {
	all := map[v1.ReplicaType][2]int{}
	for _, role := range layout.Of(job).Roles {
		all[role.Key] = [2]int{role.Replicas, int(role.NPUs.Count)}
	}
	return all
}

// storedTemplate has the defaults that kube-apiserver adds.
const storedTemplate = `
metadata:
  name: site
  labels: {app.kubernetes.io/managed-by: Helm, fault-scheduling: force}
template:
  metadata:
    labels: {team: speech}
    annotations: {sp-block: "32", scheduling.volcano.sh/queue-name: research}
  spec:
    containers:
    - name: main
      image: train:1
      imagePullPolicy: IfNotPresent
      command: [old]
      args: [older]
      env: [{name: A, valueFrom: {fieldRef: {fieldPath: spec.nodeName}}}, {name: B, value: $(A)}]
      terminationMessagePath: /dev/termination-log
      terminationMessagePolicy: File
    dnsPolicy: ClusterFirst
    priorityClassName: high
    restartPolicy: Always
    schedulerName: default-scheduler
    securityContext: {}
    terminationGracePeriodSeconds: 30
    volumes: [{name: shm, emptyDir: {}}]
`

func TestTheManifestOfATemplateIsClean(t *testing.T) {
	job := fromTemplate(t, storedTemplate, "")
	c := changes{
		command: []string{"torchrun", "", "a 'b'", "$(A)", "$$", "$中"},
		env:     []corev1.EnvVar{{Name: "A", Value: "$(B)"}, {Name: "EMPTY"}},
	}
	require.NoError(t, c.apply(job))
	resize(job, pods(1, 2))
	fields, err := manifest(job)
	require.NoError(t, err)
	text, err := yaml.Marshal(fields)
	require.NoError(t, err)
	assert.YAMLEq(t, `
metadata:
  name: j
  labels: {framework: pytorch, fault-scheduling: force}
  annotations: {sp-block: "32"}
spec:
  launcher: Torchrun
  supervisor: {}
  failurePolicy: {}
  runPolicy:
    cleanPodPolicy: Running
    schedulingPolicy: {queue: research, priorityClass: high}
  replicaSpecs:
    Master:
      replicas: 1
      template:
        metadata:
          labels: {team: speech}
        spec:
          priorityClassName: high
          containers:
          - name: ascend
            image: train:1
            command: [torchrun, "", a 'b', $$(A), $$$$, $$中]
            env:
            - {name: A, value: $$(B)}
            - {name: B, value: $(A)}
            - {name: PYTHONUNBUFFERED, value: "1"}
            - {name: EMPTY}
            resources:
              requests: {huawei.com/Ascend910: "2"}
              limits: {huawei.com/Ascend910: "2"}
            volumeMounts: [{name: dev-shm, mountPath: /dev/shm}]
          volumes: [{name: shm, emptyDir: {}}, {name: dev-shm, emptyDir: {medium: Memory}}]
`, string(text))
}

func TestATemplateKeepsItsOwnChoices(t *testing.T) {
	job := fromTemplate(t, `
template:
  spec:
    schedulerName: other
    containers:
    - {name: sidecar, image: "registry:5000/proxy", imagePullPolicy: IfNotPresent}
    - name: ascend
      image: train:1
      imagePullPolicy: Always
      env: [{name: PYTHONUNBUFFERED}]
      volumeMounts: [{name: own, mountPath: /dev/shm/}]
`, "")
	pod := job.Spec.ReplicaSpecs["Master"].Template.Spec
	assert.Equal(t, "other", pod.SchedulerName)
	assert.Equal(t, corev1.PullIfNotPresent, pod.Containers[0].ImagePullPolicy)
	assert.Equal(t, corev1.PullAlways, pod.Containers[1].ImagePullPolicy)
	assert.Equal(t, []corev1.EnvVar{{Name: "PYTHONUNBUFFERED"}}, pod.Containers[1].Env)
	assert.Empty(t, pod.Volumes)
	assert.Equal(t, v1.SuccessPolicyLeader, job.Spec.SuccessPolicy, "the sidecar must not keep the job running")
	assert.True(t, shapeRequest(layout.Of(job)).OtherScheduler)
}

func TestEveryFrameworkGetsAValidJob(t *testing.T) {
	for framework, leader := range layout.Leaders {
		for _, s := range []shape.Shape{{Pods: 1}, pods(1, 1), pods(1, 8), pods(3, 8)} {
			job := fromTemplate(t, "template: {spec: {containers: [{image: x, command: [train]}]}}", framework)
			resize(job, s)
			warnings, err := checkLocally(job)
			require.NoError(t, err, "%s %+v", framework, s)
			assert.Empty(t, warnings)
			gang := layout.Of(job)
			assert.Equal(t, s.Pods, gang.Pods())
			assert.Equal(t, int64(s.Pods)*s.NPUs.Count, gang.Chips())
			_, hasLeader := job.Spec.ReplicaSpecs[leader]
			assert.Equal(t, framework != layout.MindSpore || gang.Chips() > 1, hasLeader)
		}
	}
}

func TestAJobIsRunAgainWithoutWhatBelongedToItsLastRun(t *testing.T) {
	source := fixture.Job(fixture.Annotation(corev1.LastAppliedConfigAnnotation, "{}"),
		fixture.Annotation(v1.AnnotationRestart, "uid/0"), fixture.Annotation("note", "kept"),
		fixture.Container(func(c *corev1.Container) { c.Command = []string{"echo", "$$(A)", "$(RANK)"} }))
	source.UID, source.ResourceVersion, source.Finalizers = "uid", "7", []string{"example.com/keep"}
	source.Spec.RunPolicy.Suspend = new(true)
	source.Status.State = v1.JobSuspended

	job, err := jobFromJob(source)
	require.NoError(t, err)
	require.NoError(t, changes{}.apply(job))
	want := &v1.AscendJob{Spec: *source.Spec.DeepCopy()}
	want.Labels, want.Annotations = source.Labels, map[string]string{"note": "kept"}
	want.Spec.RunPolicy.Suspend = nil
	assert.Equal(t, want, job)
}

func TestAJobThatIsRunAgainGetsANewShape(t *testing.T) {
	reshape := func(job *v1.AscendJob, npus int64) *v1.AscendJob {
		request := resizeRequest(layout.Of(job))
		request.NPUs = npus
		found, err := shape.Find(request, &shape.Nodes{})
		require.NoError(t, err)
		resize(job, found)
		return job
	}
	type want = map[v1.ReplicaType][2]int
	assert.Equal(t, want{"Master": {1, 8}}, sizes(reshape(fixture.Job(fixture.Size(0, 2)), 8)))
	assert.Equal(t, want{"Master": {1, 2}, "Worker": {3, 2}}, sizes(reshape(fixture.Job(fixture.Size(1, 2)), 8)))

	noNPUs := fixture.Container(func(c *corev1.Container) { c.Resources = corev1.ResourceRequirements{} }, "Master")
	assert.Equal(t, want{"Master": {1, 0}, "Worker": {3, 8}},
		sizes(reshape(fixture.Job(fixture.Size(1, 8), noNPUs), 24)))

	block := fixture.Annotation(ascend.AnnotationSuperPodBlock, "32")
	assert.Equal(t, "48", reshape(fixture.Job(fixture.Size(1, 16), block), 48).Annotations["sp-block"])
	assert.Equal(t, "32", reshape(fixture.Job(fixture.Size(3, 16), block), 96).Annotations["sp-block"])
}

func TestWarnings(t *testing.T) {
	plain := func(npus int64, command ...string) []string {
		job := fixture.Job(fixture.Size(1, npus), fixture.Container(func(c *corev1.Container) { c.Command = command }))
		job.Spec.Launcher = v1.LauncherTorchrun
		return warnOfPlainPython(layout.Of(job))
	}
	assert.Contains(t, plain(8, "/usr/bin/python3", "-u", "train.py")[0], "use `torchrun train.py`")
	assert.Empty(t, plain(8, "torchrun", "train.py"))
	assert.Empty(t, plain(8, "python", "-m", "torch.distributed.run", "train.py"))
	assert.Empty(t, plain(1, "python", "train.py"), "each pod's one process has the right rank")

	table := corev1.Volume{Name: "table"}
	table.ConfigMap = &corev1.ConfigMapVolumeSource{}
	table.ConfigMap.Name = "rings-config-old"
	gang := layout.Of(fixture.Job(fixture.Pod(func(pod *corev1.PodSpec) { pod.Volumes = []corev1.Volume{table} })))
	assert.Len(t, warnOfOldTable(gang, "old"), 1)
	assert.Empty(t, warnOfOldTable(gang, "other"))
}
