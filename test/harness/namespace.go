package harness

import (
	"context"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	coreclient "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/utils/ptr"
	scheduling "volcano.sh/apis/pkg/apis/scheduling/v1beta1"

	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
	jobclient "github.com/ascendjob/ascendjob-apiserver/generated/clientset/versioned/typed/mindxdl/v1"
)

// Namespace is one test's part of a cluster.
type Namespace struct {
	*Cluster
	Name   string
	Jobs   jobclient.AscendJobInterface
	Tables jobclient.RankTableInterface
	Pods   coreclient.PodInterface

	t   *testing.T
	ctx context.Context
}

// NewNamespace creates a namespace that is ready for pods. Its jobs are deleted after the test.
func (c *Cluster) NewNamespace(t *testing.T) *Namespace {
	t.Helper()
	namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{GenerateName: "test-"}}
	created, err := c.Kube.CoreV1().Namespaces().Create(t.Context(), namespace, metav1.CreateOptions{})
	require.NoError(t, err)
	// kube-controller-manager would create the service account too, but later.
	account := &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Name: "default"}}
	_, err = c.Kube.CoreV1().ServiceAccounts(created.Name).Create(t.Context(), account, metav1.CreateOptions{})
	if !apierrors.IsAlreadyExists(err) {
		require.NoError(t, err)
	}
	n := c.Namespace(t, created.Name)
	t.Cleanup(func() {
		select {
		case <-c.exited:
		default:
			err := n.Jobs.DeleteCollection(context.Background(), metav1.DeleteOptions{}, metav1.ListOptions{})
			assert.NoError(t, err)
		}
	})
	return n
}

// Namespace returns a handle on a namespace that exists.
func (c *Cluster) Namespace(t *testing.T, name string) *Namespace {
	api := c.Ascend.MindxdlV1()
	return &Namespace{
		Cluster: c,
		Name:    name,
		Jobs:    api.AscendJobs(name),
		Tables:  api.RankTables(name),
		Pods:    c.Kube.CoreV1().Pods(name),
		t:       t,
		ctx:     t.Context(),
	}
}

// Try runs kubectl in the namespace.
func (n *Namespace) Try(stdin string, args ...string) Output {
	return n.Cluster.Kubectl(n.ctx, stdin, append([]string{"--namespace", n.Name}, args...)...)
}

// Kubectl runs kubectl in the namespace, and returns its output. It must succeed.
func (n *Namespace) Kubectl(args ...string) string {
	n.t.Helper()
	output := n.Try("", args...)
	require.NoError(n.t, output.Err, "kubectl %v: %s", args, output.Stderr)
	return output.Stdout
}

// Apply is `kubectl apply`, which must succeed.
func (n *Namespace) Apply(manifest string) {
	n.t.Helper()
	output := n.Try(manifest, "apply", "-f", "-")
	require.NoError(n.t, output.Err, output.Stderr)
}

// Create stores a job.
func (n *Namespace) Create(job *v1.AscendJob) *v1.AscendJob {
	n.t.Helper()
	job = job.DeepCopy()
	job.Namespace = ""
	job.UID = ""
	job.Generation = 0
	created, err := n.Jobs.Create(n.ctx, job, metav1.CreateOptions{})
	require.NoError(n.t, err)
	return created
}

// AwaitJob waits until a job passes a check, and returns it.
func (n *Namespace) AwaitJob(name string,
	check func(t *assert.CollectT, status v1.AscendJobStatus)) (job *v1.AscendJob) {
	n.t.Helper()
	Eventually(n.t, func(t *assert.CollectT) {
		var err error
		job, err = n.Jobs.Get(n.ctx, name, metav1.GetOptions{})
		require.NoError(t, err)
		check(t, job.Status)
	})
	return job
}

// AwaitState waits until a job is in a state.
func (n *Namespace) AwaitState(name string, state v1.JobConditionType) *v1.AscendJob {
	n.t.Helper()
	return n.AwaitJob(name, func(t *assert.CollectT, status v1.AscendJobStatus) {
		assert.Equal(t, state, status.State, "%+v", status)
	})
}

// AwaitReady waits until a number of a job's pods are ready, and its status.waitingFor is empty.
func (n *Namespace) AwaitReady(name string, pods int32) *v1.AscendJob {
	n.t.Helper()
	return n.AwaitJob(name, func(t *assert.CollectT, status v1.AscendJobStatus) {
		assert.Equal(t, pods, status.ReadyPods)
		assert.Empty(t, status.WaitingFor)
	})
}

// AwaitWaitingFor waits until a job's status.waitingFor contains some words.
func (n *Namespace) AwaitWaitingFor(name, words string) *v1.AscendJob {
	n.t.Helper()
	return n.AwaitJob(name, func(t *assert.CollectT, status v1.AscendJobStatus) {
		assert.Contains(t, status.WaitingFor, words)
	})
}

// AwaitTable waits until a table is completed. If reason is not "", it waits until the table is incomplete for that
// reason.
func (n *Namespace) AwaitTable(name, reason string) (table *v1.RankTable) {
	n.t.Helper()
	Eventually(n.t, func(t *assert.CollectT) {
		var err error
		table, err = n.Tables.Get(n.ctx, name, metav1.GetOptions{})
		require.NoError(t, err)
		if reason == "" {
			assert.Equal(t, v1.RankTableCompleted, table.Status.State, "%+v", table.Status)
		} else {
			assert.Equal(t, reason, table.Status.Conditions[0].Reason, "%+v", table.Status)
		}
	})
	return table
}

// HCCL returns the bytes of a table. route is "ascendjobs" or "ranktables".
func (n *Namespace) HCCL(route, name string) ([]byte, error) {
	return n.Ascend.MindxdlV1().RESTClient().Get().
		Namespace(n.Name).Resource(route).Name(name).SubResource("hccl").DoRaw(n.ctx)
}

// ListPods returns the namespace's pods, sorted by name.
func (n *Namespace) ListPods(t require.TestingT) []corev1.Pod {
	pods, err := n.Pods.List(n.ctx, metav1.ListOptions{})
	require.NoError(t, err)
	return pods.Items
}

// AwaitPods waits until the namespace has a number of pods, not counting those that are being deleted.
func (n *Namespace) AwaitPods(count int) (pods []corev1.Pod) {
	n.t.Helper()
	Eventually(n.t, func(t *assert.CollectT) {
		pods = nil
		for _, pod := range n.ListPods(t) {
			if pod.DeletionTimestamp == nil {
				pods = append(pods, pod)
			}
		}
		assert.Equal(t, count, len(pods), "pods")
	})
	return pods
}

// AwaitPod waits until a pod exists and passes a check, which may be nil.
func (n *Namespace) AwaitPod(name string, check func(t *assert.CollectT, pod *corev1.Pod)) (pod *corev1.Pod) {
	n.t.Helper()
	Eventually(n.t, func(t *assert.CollectT) {
		var err error
		pod, err = n.Pods.Get(n.ctx, name, metav1.GetOptions{})
		require.NoError(t, err)
		if check != nil {
			check(t, pod)
		}
	})
	return pod
}

// DeletePod removes a pod at once.
func (n *Namespace) DeletePod(name string) {
	n.t.Helper()
	require.NoError(n.t, n.Pods.Delete(n.ctx, name, metav1.DeleteOptions{GracePeriodSeconds: ptr.To[int64](0)}))
}

// Services returns the namespace's Services.
func (n *Namespace) Services(t require.TestingT) []corev1.Service {
	services, err := n.Kube.CoreV1().Services(n.Name).List(n.ctx, metav1.ListOptions{})
	require.NoError(t, err)
	return services.Items
}

// PodGroups returns the namespace's PodGroups.
func (n *Namespace) PodGroups(t require.TestingT) []scheduling.PodGroup {
	groups, err := n.Volcano.SchedulingV1beta1().PodGroups(n.Name).List(n.ctx, metav1.ListOptions{})
	require.NoError(t, err)
	return groups.Items
}

// Events returns the events of the namespace's AscendJobs.
func (n *Namespace) Events(t require.TestingT) []corev1.Event {
	ofJobs := metav1.ListOptions{FieldSelector: "involvedObject.kind=AscendJob"}
	events, err := n.Kube.CoreV1().Events(n.Name).List(n.ctx, ofJobs)
	require.NoError(t, err)
	return events.Items
}

// CopyAgentSettings creates the ConfigMap for an agent that the user adds to a pod, as the manual describes.
func (n *Namespace) CopyAgentSettings() {
	n.t.Helper()
	settings := n.Cluster.Namespace(n.t, "ascendjob-system").Kubectl("get", "configmap", "ranktable-agent", "-o",
		`go-template={{range $k, $v := .data}}{{$k}}={{println $v}}{{end}}`)
	output := n.Try(settings, "create", "configmap", "ranktable-agent", "--from-env-file=/dev/stdin")
	require.NoError(n.t, output.Err, output.Stderr)
}
