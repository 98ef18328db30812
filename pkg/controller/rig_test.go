package controller

import (
	"context"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/uuid"
	kubefake "k8s.io/client-go/kubernetes/fake"
	metadatafake "k8s.io/client-go/metadata/fake"
	clienttesting "k8s.io/client-go/testing"
	"k8s.io/client-go/tools/record"
	volcanofake "volcano.sh/apis/pkg/client/clientset/versioned/fake"

	"github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/layout"
	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
	jobsfake "github.com/ascendjob/ascendjob-apiserver/generated/clientset/versioned/fake"
	"github.com/ascendjob/ascendjob-apiserver/pkg/controller/lifecycle"
	"github.com/ascendjob/ascendjob-apiserver/pkg/controller/render"
	"github.com/ascendjob/ascendjob-apiserver/pkg/kube"
	"github.com/ascendjob/ascendjob-apiserver/pkg/kube/informers"
	tablecache "github.com/ascendjob/ascendjob-apiserver/pkg/ranktable/cache"
	"github.com/ascendjob/ascendjob-apiserver/test/fixture"
)

// rig is a controller with real caches over fake clients. It has no gang scheduling.
type rig struct {
	*Controller
	t      *testing.T
	kube   *kubefake.Clientset
	guard  *fakeGuard
	events *record.FakeRecorder

	mu      sync.Mutex
	version int
}

// newRig returns once the caches are full. The controller does not run: tests call sync, or Run.
func newRig(t *testing.T) *rig {
	disableStreamingLists()
	r := &rig{t: t, kube: kubefake.NewSimpleClientset(), guard: &fakeGuard{}, events: record.NewFakeRecorder(1000)}
	r.kube.PrependReactor("create", "*", func(action clienttesting.Action) (bool, runtime.Object, error) {
		action.(clienttesting.CreateAction).GetObject().(metav1.Object).SetUID(uuid.NewUUID())
		return false, nil, nil
	})
	jobs := jobsfake.NewSimpleClientset()
	clients := kube.Clients{
		Kube: r.kube, Jobs: jobs, Volcano: volcanofake.NewClientset(),
		Metadata: metadatafake.NewSimpleMetadataClient(metadatafake.NewTestScheme()),
	}
	caches, tables := informers.NewCaches(clients, jobs.MindxdlV1().AscendJobs("")), tablecache.New()
	tables.Follow(caches)
	r.Controller = New(Config{
		Clients: clients, Statuses: r, Caches: caches, Tables: tables, Schedulers: layout.Schedulers{},
		Agent: func() render.Agent { return render.Agent{} }, Guard: r.guard, Recorder: r.events,
	})
	require.True(t, caches.Start(t.Context()))
	go tables.Run(t.Context())
	// A fake client loses what happens between an informer's list and its watch.
	r.eventually(func(t *assert.CollectT) {
		assert.True(t, isWatched(&jobs.Fake, "ascendjobs"))
		assert.True(t, isWatched(&r.kube.Fake, "pods") && isWatched(&r.kube.Fake, "services"))
	})
	return r
}

// isWatched is true once every informer that has listed a resource also watches it.
func isWatched(client *clienttesting.Fake, resource string) bool {
	lists, watches := 0, 0
	for _, action := range client.Actions() {
		if action.Matches("list", resource) {
			lists++
		} else if action.Matches("watch", resource) {
			watches++
		}
	}
	return watches >= lists
}

func (r *rig) eventually(check func(*assert.CollectT)) {
	r.t.Helper()
	require.EventuallyWithT(r.t, check, time.Minute, time.Millisecond)
}

// create stores a job, and waits until the cache has it.
func (r *rig) create(options ...fixture.Option) jobKey {
	job := fixture.Job(options...)
	if job.Namespace == "" {
		job.Namespace = metav1.NamespaceDefault
	}
	job.UID, job.Generation, job.ResourceVersion = uuid.NewUUID(), 1, "1"
	job.Status = lifecycle.InitialStatus(metav1.Now())
	_, err := r.Clients.Jobs.MindxdlV1().AscendJobs(job.Namespace).Create(r.t.Context(), job, metav1.CreateOptions{})
	require.NoError(r.t, err)
	r.eventually(func(t *assert.CollectT) { assert.NotNil(t, r.Caches.Jobs.Get(job.Namespace, job.Name)) })
	return keyOf(job)
}

// edit changes a job's spec, and waits until the cache has the change.
func (r *rig) edit(key jobKey, option fixture.Option) {
	edited, err := r.update(key, func(job *v1.AscendJob) {
		option(job)
		job.Generation++
	})
	require.NoError(r.t, err)
	r.eventually(func(t *assert.CollectT) {
		assert.Equal(t, edited.Generation, r.Caches.Jobs.Get(key.Namespace, key.Name).Generation)
	})
}

func (r *rig) update(key jobKey, change func(*v1.AscendJob)) (*v1.AscendJob, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	jobs := r.Clients.Jobs.MindxdlV1().AscendJobs(key.Namespace)
	job, err := jobs.Get(context.Background(), key.Name, metav1.GetOptions{})
	if err != nil {
		return nil, err
	}
	change(job)
	r.version++
	job.ResourceVersion = strconv.Itoa(1 + r.version)
	return jobs.Update(context.Background(), job, metav1.UpdateOptions{})
}

func (r *rig) UpdateStatus(_ context.Context, job *v1.AscendJob, status *v1.AscendJobStatus) (*v1.AscendJob, error) {
	return r.update(keyOf(job), func(job *v1.AscendJob) { job.Status = *status })
}

func (r *rig) job(key jobKey) *v1.AscendJob {
	job, err := r.Clients.Jobs.MindxdlV1().AscendJobs(key.Namespace).Get(r.t.Context(), key.Name, metav1.GetOptions{})
	require.NoError(r.t, err)
	return job
}

// pods returns the UIDs of a namespace's pods by name.
func (r *rig) pods(namespace string) map[string]types.UID {
	list, err := r.kube.CoreV1().Pods(namespace).List(r.t.Context(), metav1.ListOptions{})
	require.NoError(r.t, err)
	pods := map[string]types.UID{}
	for _, pod := range list.Items {
		pods[pod.Name] = pod.UID
	}
	return pods
}

// changePod changes a pod, and waits until the cache has its new phase.
func (r *rig) changePod(namespace, name string, change func(*corev1.Pod)) {
	pods := r.kube.CoreV1().Pods(namespace)
	pod, err := pods.Get(r.t.Context(), name, metav1.GetOptions{})
	require.NoError(r.t, err)
	change(pod)
	_, err = pods.Update(r.t.Context(), pod, metav1.UpdateOptions{})
	require.NoError(r.t, err)
	r.eventually(func(t *assert.CollectT) {
		cached := r.Caches.Pods.Get(namespace, name)
		assert.True(t, cached != nil && cached.Status.Phase == pod.Status.Phase)
	})
}

// syncUntil syncs a job, without an error, until a check passes.
func (r *rig) syncUntil(key jobKey, check func(*assert.CollectT)) {
	r.t.Helper()
	r.eventually(func(t *assert.CollectT) {
		assert.NoError(t, r.sync(r.t.Context(), key))
		check(t)
	})
}

// start creates a job and syncs it until it has its three pods.
func (r *rig) start(options ...fixture.Option) jobKey {
	key := r.create(options...)
	r.syncUntil(key, func(t *assert.CollectT) { assert.EqualValues(t, 3, r.job(key).Status.CurrentPods) })
	return key
}

// fakeGuard notes the checkpoints that it is asked for.
type fakeGuard struct {
	mu sync.Mutex
	// checkpointErr fails the checkpoints that a caller waits for, and verifyErr fails Verify.
	checkpointErr, verifyErr error
	deferred                 []string
}

func (g *fakeGuard) fail(checkpointErr, verifyErr error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.checkpointErr = checkpointErr
	g.verifyErr = verifyErr
}

func (g *fakeGuard) Verify(context.Context) error {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.verifyErr
}

func (g *fakeGuard) Checkpoint(context.Context, string) error {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.checkpointErr
}

func (g *fakeGuard) CheckpointEdit(ctx context.Context, job metav1.Object) error {
	return g.Checkpoint(ctx, job.GetResourceVersion())
}

func (g *fakeGuard) CheckpointSoon(resourceVersion string) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.deferred = append(g.deferred, resourceVersion)
}

// takeDeferred returns the versions that CheckpointSoon was given since the last call.
func (g *fakeGuard) takeDeferred() []string {
	g.mu.Lock()
	defer g.mu.Unlock()
	deferred := g.deferred
	g.deferred = nil
	return deferred
}

// The fake clients cannot stream a list.
var disableStreamingLists = sync.OnceFunc(kube.DisableStreamingLists)
