package cluster_test

import (
	"context"
	"errors"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/apiserver/pkg/apis/example"
	examplev1 "k8s.io/apiserver/pkg/apis/example/v1"
	"k8s.io/apiserver/pkg/features"
	"k8s.io/apiserver/pkg/registry/generic"
	"k8s.io/apiserver/pkg/storage"
	"k8s.io/apiserver/pkg/storage/storagebackend"
	"k8s.io/apiserver/pkg/util/feature"
	gatetesting "k8s.io/component-base/featuregate/testing"

	"github.com/ascendjob/ascendjob-apiserver/pkg/kube/names"
	"github.com/ascendjob/ascendjob-apiserver/pkg/store"
	"github.com/ascendjob/ascendjob-apiserver/pkg/store/cluster"
	"github.com/ascendjob/ascendjob-apiserver/pkg/store/space"
	"github.com/ascendjob/ascendjob-apiserver/test/harness"
)

const podPrefix = "/pods/"

// pods is the storage of the library's example pods in a new store.
type pods struct {
	storage.Interface
	*sandbox
	*transformer
	codec runtime.Codec
}

func (s *sandbox) newPods(t *testing.T, test libraryTest) pods {
	if test.withoutUnsafeDeletion {
		gatetesting.SetFeatureGateDuringTest(t, feature.DefaultFeatureGate,
			features.AllowUnsafeMalformedObjectDeletion, false)
	}
	s.empty(t)
	identity, _, err := s.store.UpdateIdentity(t.Context(), func(identity *store.Identity) error {
		*identity = store.NewIdentity()
		return nil
	})
	require.NoError(t, err)

	scheme := runtime.NewScheme()
	require.NoError(t, errors.Join(example.AddToScheme(scheme), examplev1.AddToScheme(scheme)))
	p := pods{sandbox: s, transformer: &transformer{}}
	p.codec = serializer.NewCodecFactory(scheme).LegacyCodec(examplev1.SchemeGroupVersion)
	p.set(newPrefixTransformer())
	config := storagebackend.NewDefaultConfig("", p.codec).ForResource(example.Resource("pods"))
	config.Transformer = p.transformer
	key := func(pod runtime.Object) (string, error) {
		if test.clusterScoped {
			return storage.NoNamespaceKeyFunc(podPrefix, pod)
		}
		return storage.NamespaceKeyFunc(podPrefix, pod)
	}

	var stopped atomic.Bool
	envelopes := cluster.NewStorage(s.store, identity.ID, space.Limits{}, func(error) { stopped.Store(true) })
	decorated, destroy, err := envelopes.Decorate(config, podPrefix, key,
		func() runtime.Object { return &example.Pod{} }, func() runtime.Object { return &example.PodList{} },
		podAttributes, nil, nil)
	require.NoError(t, err)
	t.Cleanup(func() {
		destroy()
		assert.False(t, stopped.Load(), "the store was taken for another")
	})
	harness.Eventually(t, func(t *assert.CollectT) { assert.NoError(t, decorated.ReadinessCheck()) })
	p.Interface = decorated
	if test.belowCache {
		p.Interface = cluster.BelowCache(decorated)
		destroy()
	}
	return p
}

func podAttributes(object runtime.Object) (labels.Set, fields.Set, error) {
	pod := object.(*example.Pod)
	selectable := generic.ObjectMetaFieldsSet(&pod.ObjectMeta, true)
	selectable["spec.nodeName"] = pod.Spec.NodeName
	return pod.Labels, selectable, nil
}

// raiseEpoch is the compaction of the cache, which drops its history.
func (p pods) raiseEpoch(ctx context.Context, t *testing.T, version string) {
	_, err := p.clients.Metadata.Resource(names.Envelopes).
		Patch(ctx, names.Anchor, types.MergePatchType, []byte(`{"epoch":"next"}`), metav1.PatchOptions{})
	require.NoError(t, err)
	from := storage.ListOptions{ResourceVersion: version, Predicate: storage.Everything, Recursive: true}
	harness.Eventually(t, func(t *assert.CollectT) {
		events, err := p.Watch(ctx, podPrefix, from)
		require.NoError(t, err)
		defer events.Stop()
		assert.Equal(t, watch.Error, (<-events.ResultChan()).Type)
	})
}
