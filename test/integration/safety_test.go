package integration

import (
	"io"
	"maps"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/managedfields"
	"k8s.io/client-go/openapi"
	"k8s.io/client-go/rest"
	"k8s.io/kube-openapi/pkg/util/proto"
	"k8s.io/utils/ptr"

	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
	"github.com/ascendjob/ascendjob-apiserver/generated/clientset/versioned"
	. "github.com/ascendjob/ascendjob-apiserver/test/fixture"
	"github.com/ascendjob/ascendjob-apiserver/test/harness"
)

func TestNamespaceWithJobsIsDeleted(t *testing.T) {
	ns := simulated(t)
	ns.Create(Job(Named("waiting"), Size(999, 8)))
	ns.Create(Job())
	ns.AwaitReady("j", 3)
	ns.Kubectl("delete", "namespace", ns.Name, "--timeout=2m")
	assert.Empty(t, ns.Kubectl("get", "ascendjobs,ranktables", "-o", "name"))
	_, err := ns.Jobs.Create(t.Context(), Job(), metav1.CreateOptions{})
	assert.Error(t, err, "there is no namespace to create it in")
}

func TestDeletingAJobRemovesItsObjects(t *testing.T) {
	for _, cascade := range []string{"background", "foreground"} {
		t.Run(cascade, func(t *testing.T) {
			ns := simulated(t)
			ns.Create(Job())
			ns.AwaitReady("j", 3)
			ns.Kubectl("delete", "acjob", "j", "--cascade="+cascade, "--timeout=2m")
			if cascade == "foreground" {
				assert.Empty(t, ns.ListPods(t), "the job outlasts its pods")
			}
			harness.Eventually(t, func(t *assert.CollectT) {
				assert.Empty(t, ns.ListPods(t))
				assert.Empty(t, ns.Services(t))
				assert.Empty(t, ns.PodGroups(t))
			})
		})
	}
}

func TestOrphanDeletionLeavesThePods(t *testing.T) {
	ns := simulated(t)
	ns.Create(Job())
	ns.AwaitReady("j", 3)
	ns.Kubectl("delete", "acjob", "j", "--cascade=orphan", "--timeout=2m")
	for _, pod := range ns.AwaitPods(3) {
		assert.Empty(t, pod.OwnerReferences)
		assert.Equal(t, "0", pod.Labels["version"])
	}
}

func TestJobBeingDeletedGetsNoNewPods(t *testing.T) {
	ns := manual(t)
	ns.Admit(Job(func(job *v1.AscendJob) { job.Finalizers = []string{"example.com/hold"} }))
	ns.RunPods(3)
	ns.AwaitReady("j", 3)
	require.NoError(t, ns.Jobs.Delete(t.Context(), "j", metav1.DeleteOptions{}))

	// The syncs of a job run one at a time. So when the second loss is seen, the first has been handled.
	ns.DeletePod("j-worker-0")
	ns.AwaitReady("j", 2)
	ns.DeletePod("j-worker-1")
	ns.AwaitReady("j", 1)
	assert.Len(t, ns.ListPods(t), 1)

	noFinalizers := []byte(`{"metadata":{"finalizers":null}}`)
	_, err := ns.Jobs.Patch(t.Context(), "j", types.MergePatchType, noFinalizers, metav1.PatchOptions{})
	require.NoError(t, err)
	ns.AwaitPods(0)
}

func TestClustersOpenAPIStillParses(t *testing.T) {
	ns := manual(t)
	kind := v1.SchemeGroupVersion.WithKind("AscendJob")
	harness.Eventually(t, func(t *assert.CollectT) {
		document, err := ns.Kube.Discovery().OpenAPISchema()
		require.NoError(t, err)
		models, err := proto.NewOpenAPIData(document)
		require.NoError(t, err)
		parser, err := managedfields.NewGVKParser(models, false)
		require.NoError(t, err)
		assert.NotNil(t, parser.Type(kind))
	})
}

func TestClustersOpenAPIV3StillParses(t *testing.T) {
	ns := manual(t)
	converter, err := openapi.NewTypeConverter(ns.Kube.Discovery().OpenAPIV3(), false)
	require.NoError(t, err)
	_, err = converter.ObjectToTyped(Job())
	assert.NoError(t, err)

	// kube-apiserver picks at random among documents of one name, so the server's documents need their own names.
	served, err := ns.Server(t).Discovery().OpenAPIV3().Paths()
	require.NoError(t, err)
	assert.ElementsMatch(t, []string{"apis/mindxdl.gitee.com", "apis/mindxdl.gitee.com/v1"},
		slices.Collect(maps.Keys(served)))
}

func TestWatchFromTheFutureIsGone(t *testing.T) {
	ns := manual(t)
	for _, options := range []metav1.ListOptions{
		{ResourceVersion: "999999999"},
		{
			ResourceVersion:      "999999999",
			SendInitialEvents:    ptr.To(true),
			ResourceVersionMatch: metav1.ResourceVersionMatchNotOlderThan,
			AllowWatchBookmarks:  true,
		},
	} {
		_, err := ns.Jobs.Watch(t.Context(), options)
		assert.True(t, apierrors.IsResourceExpired(err), err)
	}
	for _, options := range []metav1.ListOptions{
		{ResourceVersion: "12"},
		{ResourceVersion: "9000000000000000000"},
		{
			ResourceVersion:      "9000000000000000000",
			SendInitialEvents:    ptr.To(true),
			ResourceVersionMatch: metav1.ResourceVersionMatchNotOlderThan,
			AllowWatchBookmarks:  true,
		},
	} {
		_, err := ns.Tables.Watch(t.Context(), options)
		assert.True(t, apierrors.IsResourceExpired(err), err)
	}
}

var readRoutes = []string{
	"ascendjobs", "ascendjobs/j", "ascendjobs/j/status", "ascendjobs/j/ranktable", "ascendjobs/j/hccl",
	"ranktables", "ranktables/j", "ranktables/j/hccl",
}

func TestRoles(t *testing.T) {
	ns := manual(t)
	ns.Create(Job())
	for _, role := range []string{"view", "edit", "admin"} {
		ns.Kubectl("create", "rolebinding", role, "--clusterrole="+role, "--user="+role)
	}
	ns.Cluster.NewNamespace(t).Kubectl("create", "rolebinding", "elsewhere", "--clusterrole=admin", "--user=neighbour")

	for user, may := range map[string]struct{ read, write bool }{
		"neighbour": {}, "view": {read: true}, "edit": {true, true}, "admin": {true, true},
	} {
		config := rest.CopyConfig(ns.Config)
		config.Impersonate.UserName = user
		api := versioned.NewForConfigOrDie(config).MindxdlV1()
		expect := func(allowed bool, err error, what string) {
			if allowed {
				assert.NoError(t, err, "%s: %s", user, what)
			} else {
				assert.True(t, apierrors.IsForbidden(err), "%s: %s: %v", user, what, err)
			}
		}
		for _, route := range readRoutes {
			get := api.RESTClient().Get().AbsPath("/apis/mindxdl.gitee.com/v1/namespaces", ns.Name, route)
			expect(may.read, get.Do(t.Context()).Error(), route)
		}
		_, err := api.AscendJobs(ns.Name).Create(t.Context(), Job(Named(user)), metav1.CreateOptions{})
		expect(may.write, err, "create")
		_, err = api.AscendJobs(ns.Name).Patch(t.Context(), "j", types.MergePatchType,
			[]byte(`{"status":{"restarts":1}}`), metav1.PatchOptions{}, "status")
		expect(false, err, "write the status")
	}
}

func TestOurPortGivesNothingWithoutCredentials(t *testing.T) {
	ns := manual(t)
	ns.Create(Job())
	config := rest.AnonymousClientConfig(ns.Server(t).Config)
	client, err := rest.HTTPClientFor(config)
	require.NoError(t, err)

	paths := []string{"/apis", "/metrics", "/openapi/v2"}
	for _, route := range readRoutes {
		paths = append(paths, "/apis/mindxdl.gitee.com/v1/namespaces/"+ns.Name+"/"+route)
	}
	for _, header := range []http.Header{
		{},
		{"X-Remote-User": {"admin"}, "X-Remote-Group": {"system:masters"}},
		{"Authorization": {"Bearer made-up"}},
	} {
		for _, path := range paths {
			request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, config.Host+path, nil)
			require.NoError(t, err)
			request.Header = header
			response, err := client.Do(request)
			require.NoError(t, err)
			body, err := io.ReadAll(response.Body)
			require.NoError(t, err)
			require.NoError(t, response.Body.Close())
			assert.Contains(t, []int{http.StatusUnauthorized, http.StatusForbidden}, response.StatusCode,
				"%s with %v", path, header)
			assert.False(t, strings.Contains(string(body), "pytorch") || strings.Contains(string(body), "initializing"),
				string(body))
		}
	}
}

func TestPodsAreHeldToTheirNamespace(t *testing.T) {
	t.Run("pod security", func(t *testing.T) {
		ns := manual(t)
		ns.Kubectl("label", "namespace", ns.Name, "pod-security.kubernetes.io/enforce=restricted")
		ns.Admit(Job())
		ns.AwaitWaitingFor("j", `violates PodSecurity "restricted`)
		assert.Empty(t, ns.ListPods(t))
	})
	t.Run("quota", func(t *testing.T) {
		ns := manual(t)
		ns.Kubectl("create", "quota", "npus", "--hard=requests.huawei.com/Ascend910=4")
		ns.Kubectl("wait", "quota/npus", "--for=jsonpath={.status.used}", "--timeout=2m")
		ns.Admit(Job())
		ns.AwaitWaitingFor("j", "exceeded quota: npus")
		ns.AwaitPods(0) // Not even the two that would fit.
		ns.Kubectl("delete", "quota", "npus")
		ns.AwaitPods(3)
	})
}
