package integration

import (
	"bufio"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	scheduling "volcano.sh/apis/pkg/apis/scheduling/v1beta1"

	"github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/layout"
	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
	listers "github.com/ascendjob/ascendjob-apiserver/generated/listers/mindxdl/v1"
	"github.com/ascendjob/ascendjob-apiserver/pkg/ascend"
	"github.com/ascendjob/ascendjob-apiserver/pkg/controller/render"
	"github.com/ascendjob/ascendjob-apiserver/pkg/kube/names"
	"github.com/ascendjob/ascendjob-apiserver/pkg/store/state"
	. "github.com/ascendjob/ascendjob-apiserver/test/fixture"
	"github.com/ascendjob/ascendjob-apiserver/test/harness"
)

const oldOperator = `
apiVersion: apps/v1
kind: Deployment
metadata: {name: ascend-operator-manager}
spec:
  selector: {matchLabels: {app: controller-manager}}
  template:
    metadata: {labels: {app: controller-manager}}
    spec: {containers: [{name: manager, image: none}]}
`

const npuOperator = `
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: npuclusterpolicies.npu.openfuyao.com}
spec:
  group: npu.openfuyao.com
  scope: Cluster
  names: {kind: NPUClusterPolicy, plural: npuclusterpolicies}
  versions:
  - name: v1
    served: true
    storage: true
    schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}
`

// onTheCRD turns a sandbox into a cluster that runs Ascend Operator, with this server newly installed.
func onTheCRD(t *testing.T) (ns, operator *harness.Namespace) {
	cluster := harness.Start(t, "--simulate", "none")
	ns = cluster.Namespace(t, "default")
	operator = cluster.Namespace(t, names.OperatorNamespace)
	ns.Kubectl("create", "namespace", operator.Name)
	operator.Apply(oldOperator)
	ns.Kubectl("delete", "apiservice", names.APIService)
	ns.Kubectl("create", "--validate=false", "-f", filepath.Join("testdata", "crd.yaml"))
	cluster.WhileServerIsAway(t, func() {
		configMaps := cluster.Kube.CoreV1().ConfigMaps(names.DefaultNamespace)
		require.NoError(t, configMaps.Delete(t.Context(), state.RecordName, metav1.DeleteOptions{}))
		cluster.LoseStore(t)
	})
	cluster.AwaitUnavailable(t, "ascendjob-apiserver migrate")
	operator.AwaitPods(1)
	return ns, operator
}

// playOperator stores a job in the CRD, with conditions, and gives it running pods of some versions.
func playOperator(t *testing.T, ns *harness.Namespace, job *v1.AscendJob, conditions []v1.JobConditionType,
	versions ...int32) *v1.AscendJob {
	ctx := t.Context()
	started := metav1.NewTime(time.Now().Add(-time.Hour))
	job = ns.Create(job)
	job.Status = v1.AscendJobStatus{StartTime: &started, ReplicaStatuses: map[v1.ReplicaType]v1.ReplicaStatus{}}
	for _, kind := range conditions {
		job.Status.Conditions = append(job.Status.Conditions, v1.JobCondition{
			Type: kind, Status: corev1.ConditionTrue, LastUpdateTime: started, LastTransitionTime: started,
		})
	}
	job, err := ns.Jobs.UpdateStatus(ctx, job, metav1.UpdateOptions{})
	require.NoError(t, err)
	if len(versions) == 0 {
		return job
	}
	gang := layout.Of(job)
	renderer := render.New(gang, layout.DefaultSchedulers())
	_, err = ns.Volcano.SchedulingV1beta1().PodGroups(ns.Name).Create(ctx, renderer.PodGroup(), metav1.CreateOptions{})
	require.NoError(t, err)
	ns.SetPhase(job, scheduling.PodGroupRunning)
	_, err = ns.Kube.CoreV1().Services(ns.Name).Create(ctx, renderer.Service(""), metav1.CreateOptions{})
	require.NoError(t, err)
	for replica := range gang.Replicas() {
		rendered := renderer.Pod(replica, render.PodOptions{Version: versions[replica.Rank()]})
		pod, err := ns.Pods.Create(ctx, rendered, metav1.CreateOptions{})
		require.NoError(t, err)
		ns.RunPod(pod.Name, Place(pod, replica.Rank()))
	}
	return job
}

// migrateUntil runs the command, and kills it as it comes to a step that passes a test. Otherwise it must succeed.
func migrateUntil(t *testing.T, ns *harness.Namespace, fatal func(step string) bool, args ...string) (killed bool) {
	command := ns.Tool(t.Context(), append([]string{"migrate", "--timeout=2m"}, args...)...)
	var said strings.Builder
	command.Stderr = &said
	output, err := command.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, command.Start())
	for lines := bufio.NewScanner(output); !killed && lines.Scan(); {
		if _, step, ok := strings.Cut(lines.Text(), "] "); ok && lines.Text()[0] == '[' && fatal(step) {
			killed = true
			require.NoError(t, command.Process.Kill())
		}
	}
	if err := command.Wait(); !killed {
		require.NoError(t, err, said.String())
	}
	return killed
}

// migrateWithKills kills the command as it comes to each step for the first time, and runs it again.
func migrateWithKills(t *testing.T, ns *harness.Namespace, afterKill func(step string), args ...string) (steps int) {
	reached := map[string]bool{}
	var last string
	firstTime := func(step string) bool {
		last = step
		defer func() { reached[step] = true }()
		return !reached[step]
	}
	for migrateUntil(t, ns, firstTime, args...) {
		afterKill(last)
	}
	return len(reached)
}

func TestMigration(t *testing.T) {
	skipIfRacing(t)
	t.Parallel()
	ns, operator := onTheCRD(t)
	migrate := func(args ...string) harness.Output {
		return harness.Run(ns.Tool(t.Context(), append([]string{"migrate"}, args...)...), "")
	}
	created := v1.JobCreated
	running := v1.JobRunning
	failed := v1.JobFailed
	harness.Eventually(t, func(ct *assert.CollectT) {
		_, err := ns.Jobs.List(t.Context(), metav1.ListOptions{})
		assert.NoError(ct, err)
	})
	training := playOperator(t, ns, Job(Named("training"), Backoff(5), Deadline(60)),
		[]v1.JobConditionType{running, created}, 0, 2, 1)
	playOperator(t, ns, Job(Named("short"), Size(0, 1)), []v1.JobConditionType{created, running}, 0)
	playOperator(t, ns, Job(Named("dropped"), Size(0, 1)), []v1.JobConditionType{created, running}, 0)
	playOperator(t, ns, Job(Named("over"), Role("Worker", 2_000_000_000, 1)), []v1.JobConditionType{created, failed})
	playOperator(t, ns, Job(Named("nameless"), Container(func(c *corev1.Container) { c.Name = "main" })),
		[]v1.JobConditionType{created})

	assertUnreadableJobsStopAMigration(t, ns)

	// The garbage collector is watching the CRD, and so is a client such as ClusterD.
	pods := ns.LivePods()
	playOperator(t, ns, Job(Named("collected"), Size(0, 1)), []v1.JobConditionType{created}, 0)
	require.NoError(t, ns.Jobs.Delete(t.Context(), "collected", metav1.DeleteOptions{}))
	ns.AwaitPods(len(pods))
	watched := startInformer(t, ns)

	t.Log("What would go wrong is refused, and a dry run changes nothing.")
	assert.Contains(t, migrate().Failed(t),
		"past their activeDeadlineSeconds, and would fail at once; raise or remove it: default/training")
	_, err := ns.Jobs.Patch(t.Context(), "training", types.MergePatchType,
		[]byte(`{"spec":{"runPolicy":{"activeDeadlineSeconds":null}}}`), metav1.PatchOptions{})
	require.NoError(t, err)
	playOperator(t, ns, Job(Named("misjudged"), Size(0, 1), Clean(v1.CleanPodPolicyRunning)),
		[]v1.JobConditionType{created, failed}, 0)
	assert.Regexp(t, "their running pods would be cleaned up.*default/misjudged", migrate().Failed(t))
	require.NoError(t, ns.Jobs.Delete(t.Context(), "misjudged", metav1.DeleteOptions{}))
	ns.AwaitPods(len(pods))
	ns.Apply(npuOperator)
	managed := func(managed bool) {
		harness.Eventually(t, func(t *assert.CollectT) {
			policy := fmt.Sprintf(`{"apiVersion":"npu.openfuyao.com/v1","kind":"NPUClusterPolicy",`+
				`"metadata":{"name":"cluster"},"spec":{"trainer":{"managed":%t}}}`, managed)
			assert.NoError(t, ns.Try(policy, "apply", "--validate=false", "-f", "-").Err)
		})
	}
	managed(true)
	assert.Contains(t, migrate().Failed(t), "NPU Operator manages Ascend Operator")
	managed(false)
	assert.Contains(t, migrate("--operator", "mindx-dl/other").Failed(t), "name its Deployment with --operator")
	plan := migrate("--dry-run").Succeeded(t)
	assert.Contains(t, plan, "default/nameless: is carried over, but would be refused today")
	assert.NotContains(t, plan, "default/training")
	assert.NoFileExists(t, filepath.Join(ns.Dir, "ascendjobs-from-crd.jsonl"))
	operator.AwaitPods(1)

	t.Log("One that is abandoned after the switch needs no server to go back.")
	podsLive := func() { require.Equal(t, pods, ns.LivePods()) }
	isSwitch := func(step string) bool { return strings.HasPrefix(step, "Stop serving the CRD") }
	require.True(t, migrateUntil(t, ns, isSwitch))
	ns.WhileServerIsAway(t, func() { ns.LoseStore(t) })
	migrate("--back").Succeeded(t)
	operator.AwaitPods(1)
	podsLive()

	t.Log("Migrate from the CRD.")
	services := ns.Services(t)
	groups := ns.PodGroups(t)
	// This informer starts on the CRD after the server has filled its cache. With cluster storage, its resourceVersion
	// is then one that the server could resume from.
	var watchedLate listers.AscendJobNamespaceLister
	var crdVersion string
	allowSwitch := denyAPIServiceWrites(t, ns)
	assert.Equal(t, 9, migrateWithKills(t, ns, func(step string) {
		podsLive()
		switch {
		case strings.HasPrefix(step, "Point the APIService"):
			awaitServerCache(t, ns)
			list, err := ns.Jobs.List(t.Context(), metav1.ListOptions{})
			require.NoError(t, err)
			crdVersion = list.ResourceVersion
			watchedLate = startInformer(t, ns)
			over, err := watchedLate.Get("over")
			require.NoError(t, err)
			require.Nil(t, over.Status.CompletionTime, "this is the CRD's copy")
			allowSwitch()
		case strings.HasPrefix(step, "Unfreeze writes"):
			// The controller has not started. Its writes would refresh the informers' copies, and hide a stale one.
			assertExpired(t, ns, crdVersion)
			awaitServedCopies(t, ns, watched, watchedLate)
		}
	}))
	assert.Empty(t, operator.ListPods(t))
	backup, err := os.ReadFile(filepath.Join(ns.Dir, "ascendjobs-from-crd.jsonl"))
	require.NoError(t, err)
	assert.Contains(t, string(backup), string(training.UID))
	moved := ns.AwaitReady("training", 3)
	assert.Equal(t, training.UID, moved.UID)
	assert.Equal(t, training.CreationTimestamp, moved.CreationTimestamp)
	assert.Equal(t, running, moved.Status.State)
	assert.EqualValues(t, 2, moved.Status.Restarts)
	ns.AwaitTable("training", "")
	ns.AwaitWaitingFor("nameless", "the job is invalid")
	assert.NotNil(t, ns.AwaitState("over", failed).Status.CompletionTime)
	ns.AwaitCollector(pods)
	podsLive()
	assert.Equal(t, services, ns.Services(t))
	assert.Equal(t, groups, ns.PodGroups(t))
	harness.Eventually(t, func(ct *assert.CollectT) {
		document, err := ns.Kube.Discovery().RESTClient().Get().AbsPath("/openapi/v2").DoRaw(t.Context())
		require.NoError(ct, err)
		assert.True(ct, strings.Contains(string(document), "ranktables"), "the cluster has the server's OpenAPI")
	})
	awaitServedCopies(t, ns, watched, watchedLate)

	t.Log("The jobs continue.")
	ns.DeletePod("training-worker-0")
	ns.AwaitPod("training-worker-0", hasVersion("3"))
	ns.Exit("short-master-0", 0)
	ns.AwaitState("short", v1.JobSucceeded)
	require.NoError(t, ns.Jobs.Delete(t.Context(), "dropped", metav1.DeleteOptions{}))
	ns.AwaitPods(4)
	young := ns.Admit(Job(Named("young"), Size(1, 1), EndsWithLeader, Torchrun, Pod(func(pod *corev1.PodSpec) {
		pod.InitContainers = []corev1.Container{{Name: "prepare", Image: "tools", WorkingDir: "/data"}}
	}, "Worker")))
	ns.AwaitPods(6)
	harness.Eventually(t, func(t *assert.CollectT) {
		_, err := watched.Get("young")
		assert.NoError(t, err, "the watcher has caught up")
	})

	t.Log("Migrate back to the CRD.")
	pods = ns.LivePods()
	plan = migrate("--back", "--dry-run").Succeeded(t)
	assert.Contains(t, plan, "default/young: loses what the CRD's schema lacks, so its new pods will differ: "+
		"spec.replicaSpecs.Worker.template.spec.initContainers[0].workingDir\n")
	assert.Contains(t, plan, "default/young: loses spec.launcher")
	assert.Contains(t, plan, "default/young: loses the successPolicy Leader")
	assert.NotContains(t, plan, "default/training")
	assert.Equal(t, 13, migrateWithKills(t, ns, func(string) { podsLive() }, "--back"))
	operator.AwaitPods(1)
	jobs, err := ns.Jobs.List(t.Context(), metav1.ListOptions{})
	require.NoError(t, err)
	byName := map[string]*v1.AscendJob{}
	for _, job := range jobs.Items {
		byName[job.Name] = &job
	}
	assert.NotContains(t, byName, "dropped")
	require.Len(t, byName, 5)
	assert.Equal(t, training.UID, byName["training"].UID)
	assert.NotEqual(t, young.UID, byName["young"].UID)
	assert.Empty(t, byName["young"].Spec.SuccessPolicy, "Ascend Operator would fail the job")
	assert.Equal(t, []corev1.Container{{Name: "prepare", Image: "tools"}},
		byName["young"].Spec.ReplicaSpecs["Worker"].Template.Spec.InitContainers)
	assert.Equal(t, v1.JobSucceeded, byName["short"].Status.Conditions[len(byName["short"].Status.Conditions)-1].Type)
	ns.AwaitCollector(pods)
	podsLive()
	for _, pod := range ns.ListPods(t) {
		if job := byName[pod.Labels[ascend.LabelJobName]]; job != nil {
			assert.True(t, metav1.IsControlledBy(&pod, job), pod.Name)
			assert.Equal(t, layout.PodGroupName(job), pod.Annotations[ascend.AnnotationPodGroup])
		}
	}
	groups = ns.PodGroups(t)
	require.Len(t, groups, 2)
	assert.Equal(t, layout.PodGroupName(byName["young"]), groups[1].Name)
	assert.Equal(t, scheduling.PodGroupInqueue, groups[1].Status.Phase)
	awaitServedCopies(t, ns, watched, watchedLate)

	t.Log("Migrate from the CRD again, without interruptions.")
	migrate().Succeeded(t)
	assert.EqualValues(t, 3, ns.AwaitWaitingFor("training", "training-worker-0").Status.Restarts)
	podsLive()
}
