package uninstall

import (
	"context"
	"net/http"
	"net/http/httptest"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	dynamicfake "k8s.io/client-go/dynamic/fake"
	"k8s.io/client-go/kubernetes/fake"
	clienttesting "k8s.io/client-go/testing"

	"github.com/ascendjob/ascendjob-apiserver/pkg/kube"
	"github.com/ascendjob/ascendjob-apiserver/pkg/kube/names"
)

// fakeCluster is a cluster whose time passes at once. The integration tests have the real one.
type fakeCluster struct {
	*testing.T
	clients kube.Clients
}

func runInCluster(t *testing.T, name string, test func(fakeCluster)) {
	t.Run(name, func(t *testing.T) {
		synctest.Test(t, func(t *testing.T) {
			client := fake.NewClientset()
			client.PrependWatchReactor("*", func(action clienttesting.Action) (bool, watch.Interface, error) {
				events, err := client.Tracker().Watch(action.GetResource(), "")
				t.Cleanup(events.Stop) // Its context does not end a fake watch.
				return true, events, err
			})
			dynamic := dynamicfake.NewSimpleDynamicClient(runtime.NewScheme())
			c := fakeCluster{T: t, clients: kube.Clients{Kube: client, Dynamic: dynamic}}
			c.register()
			c.advance(time.Hour)
			test(c)
		})
	})
}

// register recreates the APIService.
func (c fakeCluster) register() {
	apiServices := c.clients.Dynamic.Resource(names.APIServices)
	apiService := &unstructured.Unstructured{}
	apiService.SetGroupVersionKind(names.APIServices.GroupVersion().WithKind("APIService"))
	apiService.SetName(names.APIService)
	apiService.SetCreationTimestamp(metav1.Now())
	require.NoError(c, kube.IgnoreStale(apiServices.Delete(c.Context(), names.APIService, metav1.DeleteOptions{})))
	_, err := apiServices.Create(c.Context(), apiService, metav1.CreateOptions{})
	require.NoError(c, err)
}

func (c fakeCluster) startServer() (blocker *Blocker, stop func()) {
	ctx, cancel := context.WithCancel(c.Context())
	blocker = NewBlocker(c.clients)
	go blocker.Run(ctx)
	c.advance(0)
	return blocker, func() {
		cancel()
		c.advance(0)
	}
}

func (c fakeCluster) advance(d time.Duration) {
	time.Sleep(d)
	synctest.Wait()
}

func (c fakeCluster) role() *rbacv1.ClusterRole {
	role, err := c.clients.Kube.RbacV1().ClusterRoles().Get(c.Context(), names.UninstallRole, metav1.GetOptions{})
	require.NoError(c, err)
	return role
}

func (c fakeCluster) held() bool { return len(c.role().Finalizers) > 0 }

func (c fakeCluster) beginUninstall() {
	role := c.role()
	role.DeletionTimestamp = &metav1.Time{Time: time.Now()}
	_, err := c.clients.Kube.RbacV1().ClusterRoles().Update(c.Context(), role, metav1.UpdateOptions{})
	require.NoError(c, err)
	c.advance(0)
}

func (c fakeCluster) finishDeletion() {
	require.False(c, c.held())
	err := c.clients.Kube.RbacV1().ClusterRoles().Delete(c.Context(), names.UninstallRole, metav1.DeleteOptions{})
	require.NoError(c, err)
	c.advance(0)
}

func (c fakeCluster) announcement() string {
	apiServices := c.clients.Dynamic.Resource(names.APIServices)
	apiService, err := apiServices.Get(c.Context(), names.APIService, metav1.GetOptions{})
	require.NoError(c, err)
	return apiService.GetAnnotations()[annotationChanged]
}

func serves(blocker *Blocker, path string) bool {
	answer := httptest.NewRecorder()
	handler := blocker.HideDiscovery(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	handler.ServeHTTP(answer, httptest.NewRequest(http.MethodGet, path, nil))
	return answer.Code == http.StatusOK
}

func TestMain(m *testing.M) {
	kube.DisableStreamingLists() // The fake clients cannot stream a list.
	m.Run()
}

func TestBlocker(t *testing.T) {
	runInCluster(t, "an uninstall waits, and is called off if it does not go on", func(c fakeCluster) {
		blocker, _ := c.startServer()
		assert.True(c, c.held())
		assert.True(c, serves(blocker, "/apis"))

		c.beginUninstall()
		withdrawal := c.announcement()
		assert.NotEmpty(c, withdrawal)
		assert.False(c, serves(blocker, "/apis"))
		assert.False(c, serves(blocker, "/apis/mindxdl.gitee.com/v1"))
		assert.True(c, serves(blocker, "/apis/mindxdl.gitee.com/v1/ascendjobs"), "the controller goes on")
		c.advance(safeAfter - time.Second)
		assert.True(c, c.held())
		c.advance(time.Second)
		c.finishDeletion()

		c.advance(resumeAfter - safeAfter - time.Second)
		assert.False(c, serves(blocker, "/apis"))
		c.advance(time.Second)
		assert.True(c, serves(blocker, "/apis"))
		assert.True(c, c.held())
		assert.NotEqual(c, withdrawal, c.announcement())
	})

	runInCluster(t, "it is held for as long as any replica serves", func(c fakeCluster) {
		_, stopFirst := c.startServer()
		_, stopSecond := c.startServer()
		stopFirst()
		assert.True(c, c.held())
		stopSecond()
		assert.False(c, c.held())
	})

	runInCluster(t, "a restart does not cut the wait short", func(c fakeCluster) {
		_, stop := c.startServer()
		c.beginUninstall()
		c.advance(safeAfter / 2)
		stop()
		blocker, _ := c.startServer()
		c.advance(safeAfter - time.Second)
		assert.False(c, serves(blocker, "/apis"))
		assert.True(c, c.held())
		c.advance(time.Second)
		assert.False(c, c.held())
	})

	for name, afterwards := range map[string]func(fakeCluster){
		"an uninstall that gave up": func(c fakeCluster) { c.advance(helmTimeout) },
		"one that did not wait":     fakeCluster.register,
	} {
		runInCluster(t, name+" does not keep the next server away", func(c fakeCluster) {
			_, stop := c.startServer()
			c.beginUninstall()
			stop()
			afterwards(c)
			blocker, _ := c.startServer()
			c.finishDeletion()
			assert.True(c, serves(blocker, "/apis"))
			assert.True(c, c.held())
		})
	}
}
