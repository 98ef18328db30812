package integration

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/utils/ptr"

	"github.com/ascendjob/ascendjob-apiserver/generated/clientset/versioned"
	"github.com/ascendjob/ascendjob-apiserver/generated/informers/externalversions"
	listers "github.com/ascendjob/ascendjob-apiserver/generated/listers/mindxdl/v1"
	"github.com/ascendjob/ascendjob-apiserver/test/harness"
)

// listThenWatch lists and then watches, like ClusterD's client. A newer client would wait forever on the oldest
// clusters.
type listThenWatch struct{ versioned.Interface }

func (listThenWatch) IsWatchListSemanticsUnSupported() bool { return true }

// startInformer watches the jobs from the cluster's current revision, until the test ends.
func startInformer(t *testing.T, ns *harness.Namespace) listers.AscendJobNamespaceLister {
	notFromCache := externalversions.WithTweakListOptions(func(options *metav1.ListOptions) {
		if options.ResourceVersion == "0" {
			options.ResourceVersion = ""
		}
	})
	informers := externalversions.NewSharedInformerFactoryWithOptions(listThenWatch{ns.Ascend}, 0, notFromCache)
	lister := informers.Mindxdl().V1().AscendJobs().Lister().AscendJobs(ns.Name)
	informers.Start(t.Context().Done())
	informers.WaitForCacheSync(t.Context().Done())
	return lister
}

// awaitServedCopies waits until each informer has exactly the jobs that the cluster serves now.
func awaitServedCopies(t *testing.T, ns *harness.Namespace, informers ...listers.AscendJobNamespaceLister) {
	t.Helper()
	harness.Eventually(t, func(ct *assert.CollectT) {
		served, err := ns.Jobs.List(t.Context(), metav1.ListOptions{})
		require.NoError(ct, err)
		require.NotEmpty(ct, served.Items)
		for i, informer := range informers {
			all, err := informer.List(labels.Everything())
			require.NoError(ct, err)
			require.Len(ct, all, len(served.Items), "informer %d", i)
			for _, want := range served.Items {
				job, err := informer.Get(want.Name)
				require.NoError(ct, err)
				assert.Equal(ct, want.ResourceVersion, job.ResourceVersion, "informer %d, %s", i, want.Name)
				assert.Equal(ct, want.Status, job.Status, "informer %d, %s", i, want.Name)
			}
		}
	})
}

// assertExpired checks that a watch cannot resume from a version, so that its client must list again.
func assertExpired(t *testing.T, ns *harness.Namespace, version string) {
	t.Helper()
	assert.EventuallyWithT(t, func(ct *assert.CollectT) {
		options := metav1.ListOptions{ResourceVersion: version, TimeoutSeconds: ptr.To[int64](1)}
		watcher, err := ns.Jobs.Watch(t.Context(), options)
		if err == nil {
			defer watcher.Stop()
			if event := <-watcher.ResultChan(); event.Type == watch.Error {
				err = apierrors.FromObject(event.Object)
			}
		}
		assert.True(ct, apierrors.IsResourceExpired(err), "a watch from the CRD's version %s: %v", version, err)
	}, harness.Timeout, 100*time.Millisecond)
}

// awaitServerCache asks the server directly, since kube-apiserver still serves the CRD.
func awaitServerCache(t *testing.T, ns *harness.Namespace) {
	jobs := ns.Server(t).MindxdlV1().AscendJobs(ns.Name)
	harness.Eventually(t, func(ct *assert.CollectT) {
		list, err := jobs.List(t.Context(), metav1.ListOptions{ResourceVersion: "0"})
		require.NoError(ct, err)
		assert.NotEmpty(ct, list.Items)
	})
}

const absentWebhook = `
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata: {name: absent}
webhooks:
- name: absent.example.com
  clientConfig: {service: {namespace: default, name: absent}}
  rules:
  - {operations: [UPDATE], apiGroups: [apiregistration.k8s.io], apiVersions: ["*"], resources: [apiservices]}
  sideEffects: None
  admissionReviewVersions: [v1]
`

// denyAPIServiceWrites holds a migration just before its switch, until allow is called.
func denyAPIServiceWrites(t *testing.T, ns *harness.Namespace) (allow func()) {
	write := func() error {
		return ns.Kube.Discovery().RESTClient().Patch(types.MergePatchType).
			AbsPath("/apis/apiregistration.k8s.io/v1/apiservices/v1.apps").Param("dryRun", metav1.DryRunAll).
			Body([]byte(`{"metadata":{"annotations":{"a":"b"}}}`)).Do(t.Context()).Error()
	}
	ns.Try(absentWebhook, "create", "--validate=false", "-f", "-").Succeeded(t)
	harness.Eventually(t, func(t *assert.CollectT) { assert.ErrorContains(t, write(), "absent.example.com") })
	return func() {
		ns.Kubectl("delete", "validatingwebhookconfiguration", "absent")
		harness.Eventually(t, func(t *assert.CollectT) { assert.NoError(t, write()) })
	}
}
