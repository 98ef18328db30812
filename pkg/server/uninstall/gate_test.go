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

// site is a cluster whose time passes at once. The integration tests have the real one.
type site struct {
	*testing.T
	clients kube.Clients
}

func atSite(t *testing.T, name string, test func(site)) {
	t.Run(name, func(t *testing.T) {
		synctest.Test(t, func(t *testing.T) {
			client := fake.NewClientset()
			client.PrependWatchReactor("*", func(action clienttesting.Action) (bool, watch.Interface, error) {
				events, err := client.Tracker().Watch(action.GetResource(), "")
				t.Cleanup(events.Stop) // Its context does not end a fake watch.
				return true, events, err
			})
			s := site{t, kube.Clients{Kube: client, Dynamic: dynamicfake.NewSimpleDynamicClient(runtime.NewScheme())}}
			s.register()
			s.pass(time.Hour)
			test(s)
		})
	})
}

// register makes the APIService anew.
func (s site) register() {
	apiServices, apiService := s.clients.Dynamic.Resource(names.APIServices), &unstructured.Unstructured{}
	apiService.SetGroupVersionKind(names.APIServices.GroupVersion().WithKind("APIService"))
	apiService.SetName(names.APIService)
	apiService.SetCreationTimestamp(metav1.Now())
	require.NoError(s, kube.IgnoreStale(apiServices.Delete(s.Context(), names.APIService, metav1.DeleteOptions{})))
	_, err := apiServices.Create(s.Context(), apiService, metav1.CreateOptions{})
	require.NoError(s, err)
}

func (s site) startServer() (gate *Gate, stop func()) {
	ctx, cancel := context.WithCancel(s.Context())
	gate = NewGate(s.clients)
	go gate.Run(ctx)
	s.pass(0)
	return gate, func() {
		cancel()
		s.pass(0)
	}
}

func (s site) pass(d time.Duration) {
	time.Sleep(d)
	synctest.Wait()
}

func (s site) role() *rbacv1.ClusterRole {
	role, err := s.clients.Kube.RbacV1().ClusterRoles().Get(s.Context(), names.UninstallGate, metav1.GetOptions{})
	require.NoError(s, err)
	return role
}

func (s site) held() bool { return len(s.role().Finalizers) > 0 }

func (s site) beginUninstall() {
	role := s.role()
	role.DeletionTimestamp = &metav1.Time{Time: time.Now()}
	_, err := s.clients.Kube.RbacV1().ClusterRoles().Update(s.Context(), role, metav1.UpdateOptions{})
	require.NoError(s, err)
	s.pass(0)
}

func (s site) finishDeletion() {
	require.False(s, s.held())
	require.NoError(s, s.clients.Kube.RbacV1().ClusterRoles().Delete(s.Context(), names.UninstallGate, metav1.DeleteOptions{}))
	s.pass(0)
}

func (s site) announcement() string {
	apiService, err := s.clients.Dynamic.Resource(names.APIServices).Get(s.Context(), names.APIService, metav1.GetOptions{})
	require.NoError(s, err)
	return apiService.GetAnnotations()[annotationChanged]
}

func serves(gate *Gate, path string) bool {
	answer := httptest.NewRecorder()
	gate.Withhold(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {})).ServeHTTP(answer, httptest.NewRequest(http.MethodGet, path, nil))
	return answer.Code == http.StatusOK
}

func TestMain(m *testing.M) {
	kube.DisableStreamingLists() // The fake clients cannot stream a list.
	m.Run()
}

func TestGate(t *testing.T) {
	atSite(t, "an uninstall waits, and is called off if it does not go on", func(s site) {
		gate, _ := s.startServer()
		assert.True(s, s.held())
		assert.True(s, serves(gate, "/apis"))

		s.beginUninstall()
		withdrawal := s.announcement()
		assert.NotEmpty(s, withdrawal)
		assert.False(s, serves(gate, "/apis"))
		assert.False(s, serves(gate, "/apis/mindxdl.gitee.com/v1"))
		assert.True(s, serves(gate, "/apis/mindxdl.gitee.com/v1/ascendjobs"), "the controller goes on")
		s.pass(forgotten - time.Second)
		assert.True(s, s.held())
		s.pass(time.Second)
		s.finishDeletion()

		s.pass(calledOff - forgotten - time.Second)
		assert.False(s, serves(gate, "/apis"))
		s.pass(time.Second)
		assert.True(s, serves(gate, "/apis"))
		assert.True(s, s.held())
		assert.NotEqual(s, withdrawal, s.announcement())
	})

	atSite(t, "it is held for as long as any replica serves", func(s site) {
		_, stopFirst := s.startServer()
		_, stopSecond := s.startServer()
		stopFirst()
		assert.True(s, s.held())
		stopSecond()
		assert.False(s, s.held())
	})

	atSite(t, "a restart does not cut the wait short", func(s site) {
		_, stop := s.startServer()
		s.beginUninstall()
		s.pass(forgotten / 2)
		stop()
		gate, _ := s.startServer()
		s.pass(forgotten - time.Second)
		assert.False(s, serves(gate, "/apis"))
		assert.True(s, s.held())
		s.pass(time.Second)
		assert.False(s, s.held())
	})

	for name, afterwards := range map[string]func(site){
		"an uninstall that gave up": func(s site) { s.pass(helmTimeout) },
		"one that did not wait":     site.register,
	} {
		atSite(t, name+" does not keep the next server away", func(s site) {
			_, stop := s.startServer()
			s.beginUninstall()
			stop()
			afterwards(s)
			gate, _ := s.startServer()
			s.finishDeletion()
			assert.True(s, serves(gate, "/apis"))
			assert.True(s, s.held())
		})
	}
}
