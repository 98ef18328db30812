package ascendjob

import (
	"context"
	"errors"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metainternalversion "k8s.io/apimachinery/pkg/apis/meta/internalversion"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/apiserver/pkg/endpoints/request"
	"k8s.io/apiserver/pkg/registry/generic"
	"k8s.io/apiserver/pkg/registry/rest"
	"k8s.io/apiserver/pkg/storage/storagebackend"
	kubefake "k8s.io/client-go/kubernetes/fake"
	"k8s.io/utils/ptr"

	"github.com/ascendjob/ascendjob-apiserver/apis/mindxdl"
	"github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/install"
	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
	"github.com/ascendjob/ascendjob-apiserver/pkg/store/etcd"
	"github.com/ascendjob/ascendjob-apiserver/test/fixture"
)

// fakeGuard counts checkpoints.
type fakeGuard struct {
	replaced, frozen   atomic.Bool
	checkpoints, edits int
}

func (g *fakeGuard) Verify(context.Context) error {
	if g.replaced.Load() {
		return errors.New("the store is stale")
	}
	return nil
}

func (g *fakeGuard) VerifyVersion(ctx context.Context, _ string) error { return g.Verify(ctx) }

func (g *fakeGuard) Confirm(context.Context) error {
	if g.frozen.Load() {
		return errors.New("the store was frozen")
	}
	return nil
}

func (g *fakeGuard) Checkpoint(context.Context, string) error {
	g.checkpoints++
	return nil
}

func (g *fakeGuard) CheckpointEdit(context.Context, metav1.Object) error {
	g.edits++
	return nil
}

// guardedJobs is the registry on a real etcd.
type guardedJobs struct {
	ctx    context.Context
	jobs   *REST
	status *StatusREST
}

func newGuardedJobs(t *testing.T, guard Guard) guardedJobs {
	scheme := runtime.NewScheme()
	install.Install(scheme)
	embedded, err := etcd.StartEmbedded(t.Context(), t.TempDir(), etcd.WithoutFsync)
	require.NoError(t, err)
	t.Cleanup(embedded.Close)
	codec := serializer.NewCodecFactory(scheme).LegacyCodec(v1.SchemeGroupVersion)
	config := storagebackend.NewDefaultConfig("/test", codec)
	config.Transport.ServerList = []string{embedded.Endpoint}
	options := generic.RESTOptions{
		StorageConfig:  config.ForResource(v1.Resource("ascendjobs")),
		Decorator:      generic.UndecoratedStorage,
		ResourcePrefix: "ascendjobs",
	}
	rules := Rules{Templates: NewTemplateChecker(kubefake.NewSimpleClientset().CoreV1().PodTemplates("system"))}
	jobs, status, err := NewREST(scheme, options, rules, guard)
	require.NoError(t, err)
	t.Cleanup(jobs.Destroy)
	return guardedJobs{ctx: request.WithNamespace(t.Context(), "team"), jobs: jobs, status: status}
}

func (g guardedJobs) create(name string) (runtime.Object, error) {
	job := &mindxdl.AscendJob{}
	if err := v1.Convert_v1_AscendJob_To_mindxdl_AscendJob(fixture.Job(fixture.Named(name)), job, nil); err != nil {
		return nil, err
	}
	job.Namespace = "team"
	return g.jobs.Create(g.ctx, job, nil, &metav1.CreateOptions{})
}

func (g guardedJobs) update(route rest.Updater, change func(*mindxdl.AscendJob)) error {
	apply := func(_ context.Context, _, old runtime.Object) (runtime.Object, error) {
		job := old.(*mindxdl.AscendJob).DeepCopy()
		change(job)
		return job, nil
	}
	changed := rest.DefaultUpdatedObjectInfo(nil, apply)
	_, _, err := route.Update(g.ctx, "j", changed, nil, nil, false, &metav1.UpdateOptions{})
	return err
}

func TestAWriteThatAMoveMayMissIsNotAcknowledged(t *testing.T) {
	guard := &fakeGuard{}
	guard.frozen.Store(true)
	g := newGuardedJobs(t, guard)
	_, createErr := g.create("j")
	updateErr := g.update(g.status, func(job *mindxdl.AscendJob) { job.Status.Restarts++ })
	_, _, deleteErr := g.jobs.Delete(g.ctx, "j", rest.ValidateAllObjectFunc, &metav1.DeleteOptions{})
	for _, err := range []error{createErr, updateErr, deleteErr} {
		assert.True(t, apierrors.IsServiceUnavailable(err), "%v", err)
	}
}

func TestEveryRouteIsGuarded(t *testing.T) {
	guard := &fakeGuard{}
	g := newGuardedJobs(t, guard)
	created, err := g.create("j")
	require.NoError(t, err)

	t.Log("Only a change of the spec or the owners needs a checkpoint.")
	countRestart := func(job *mindxdl.AscendJob) { job.Status.Restarts++ }
	suspend := func(job *mindxdl.AscendJob) { job.Spec.RunPolicy.Suspend = ptr.To(true) }
	require.NoError(t, g.update(g.status, countRestart))
	require.NoError(t, g.update(g.jobs, func(job *mindxdl.AscendJob) { job.Labels["team"] = "a" }))
	assert.Equal(t, []int{0, 0}, []int{guard.edits, guard.checkpoints})
	require.NoError(t, g.update(g.jobs, suspend))
	assert.Equal(t, []int{1, 0}, []int{guard.edits, guard.checkpoints})
	require.NoError(t, g.update(g.jobs, func(job *mindxdl.AscendJob) {
		job.OwnerReferences = []metav1.OwnerReference{{APIVersion: "v1", Kind: "ConfigMap", Name: "owner", UID: "1"}}
	}))
	assert.Equal(t, []int{1, 1}, []int{guard.edits, guard.checkpoints})

	t.Log("A store that has been replaced gives no answer, not even a 404, and takes no write.")
	guard.replaced.Store(true)
	errs := map[string]error{"update": g.update(g.jobs, suspend), "update status": g.update(g.status, countRestart)}
	for _, name := range []string{"j", "absent"} {
		_, errs["get "+name] = g.jobs.Get(g.ctx, name, &metav1.GetOptions{})
		_, errs["get status of "+name] = g.status.Get(g.ctx, name, &metav1.GetOptions{})
		_, errs["get scale of "+name] = g.jobs.Scale().Get(g.ctx, name, &metav1.GetOptions{})
		_, _, errs["delete "+name] = g.jobs.Delete(g.ctx, name, rest.ValidateAllObjectFunc, &metav1.DeleteOptions{})
	}
	_, errs["list"] = g.jobs.List(g.ctx, &metainternalversion.ListOptions{})
	_, errs["create"] = g.create("new")
	for route, err := range errs {
		assert.True(t, apierrors.IsServiceUnavailable(err), "%s: %v", route, err)
	}

	version := created.(metav1.Object).GetResourceVersion()
	events, err := g.jobs.Watch(g.ctx, &metainternalversion.ListOptions{ResourceVersion: version})
	require.NoError(t, err)
	defer events.Stop()
	event, open := <-events.ResultChan()
	assert.False(t, open, "the watch shows a change: %v", event.Type)
}
