package sandbox

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"slices"
	"strings"

	flowcontrol "k8s.io/api/flowcontrol/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/yaml"
	"k8s.io/client-go/rest"
	scheduling "volcano.sh/apis/pkg/apis/scheduling/v1beta1"
	volcano "volcano.sh/apis/pkg/client/clientset/versioned"

	"github.com/ascendjob/ascendjob-apiserver/artifacts"
	"github.com/ascendjob/ascendjob-apiserver/generated/volcanocrds"
	"github.com/ascendjob/ascendjob-apiserver/pkg/ascend"
	"github.com/ascendjob/ascendjob-apiserver/pkg/kube"
	"github.com/ascendjob/ascendjob-apiserver/pkg/kube/names"
	"github.com/ascendjob/ascendjob-apiserver/pkg/store"
	"github.com/ascendjob/ascendjob-apiserver/pkg/store/cluster"
)

// install creates what the server needs in the cluster.
func (s *sandbox) install(ctx context.Context) error {
	err := errors.Join(s.apply(ctx, artifacts.RBAC), s.installFlowControl(ctx, artifacts.FlowControl),
		s.installVolcano(ctx))
	if err == nil && slices.ContainsFunc(s.serverArgs, enablesKueue) {
		err = s.apply(ctx, artifacts.KueueRBAC)
	}
	if err != nil || s.backEnd() != store.Cluster {
		return err
	}
	return s.installClusterStore(ctx)
}

func enablesKueue(arg string) bool { return strings.HasPrefix(arg, "--enable-kueue") }

func (s *sandbox) installClusterStore(ctx context.Context) error {
	err := errors.Join(s.apply(ctx, artifacts.ClusterStore),
		s.installFlowControl(ctx, artifacts.ClusterStoreFlowControl))
	if err != nil {
		return err
	}
	clients, err := kube.NewClients(s.admin)
	if err != nil {
		return err
	}
	envelopes, err := cluster.New(clients, serverNamespace)
	if err != nil {
		return err
	}
	// A start of the sandbox is a new installation. The server cannot tell, because its APIService comes later.
	return waitFor(ctx, "the CRD "+names.EnvelopeCRD, envelopes.Undelete)
}

func (s *sandbox) installFlowControl(ctx context.Context, manifests []byte) error {
	if err := s.get(ctx, "/apis/"+flowcontrol.SchemeGroupVersion.String()).Error(); apierrors.IsNotFound(err) {
		return nil
	} else if err != nil {
		return err
	}
	return s.apply(ctx, manifests)
}

// installVolcano creates Volcano's CRDs and its default queue.
func (s *sandbox) installVolcano(ctx context.Context) error {
	files, err := fs.Glob(volcanocrds.Files, "*.yaml")
	if err != nil {
		return err
	}
	for _, name := range files {
		manifest, err := volcanocrds.Files.ReadFile(name)
		if err != nil {
			return err
		}
		if err := s.apply(ctx, manifest); err != nil {
			return err
		}
	}

	client, err := volcano.NewForConfig(s.admin)
	if err != nil {
		return err
	}
	return waitFor(ctx, "Volcano's CRDs", func(ctx context.Context) error {
		_, groupsErr := client.SchedulingV1beta1().PodGroups("").List(ctx, metav1.ListOptions{Limit: 1})
		_, jobsErr := client.BatchV1alpha1().Jobs("").List(ctx, metav1.ListOptions{Limit: 1})
		return errors.Join(groupsErr, jobsErr, openDefaultQueue(ctx, client))
	})
}

func openDefaultQueue(ctx context.Context, client volcano.Interface) error {
	queues := client.SchedulingV1beta1().Queues()
	queue, err := queues.Get(ctx, ascend.DefaultQueue, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		queue = &scheduling.Queue{
			ObjectMeta: metav1.ObjectMeta{Name: ascend.DefaultQueue},
			Spec:       scheduling.QueueSpec{Weight: 1},
		}
		queue, err = queues.Create(ctx, queue, metav1.CreateOptions{})
	}
	if err == nil && queue.Status.State == "" {
		// An update would contain a null, which clusters before 1.20 reject.
		open := []byte(`{"status": {"state": "` + scheduling.QueueStateOpen + `"}}`)
		_, err = queues.Patch(ctx, queue.Name, types.MergePatchType, open, metav1.PatchOptions{}, "status")
	}
	return err
}

// apply creates objects, or merges them into those that exist. Server-side apply of an APIService
// makes Kubernetes 1.17 panic.
func (s *sandbox) apply(ctx context.Context, manifests []byte) error {
	const sniffBytes = 4096
	decoder := yaml.NewYAMLOrJSONDecoder(bytes.NewReader(manifests), sniffBytes)
	for {
		var object unstructured.Unstructured
		if err := decoder.Decode(&object.Object); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		if object.Object == nil {
			continue
		}
		if err := s.createOrMerge(ctx, &object); err != nil {
			return fmt.Errorf("installing %s %s: %w", object.GetKind(), object.GetName(), err)
		}
	}
}

func (s *sandbox) createOrMerge(ctx context.Context, object *unstructured.Unstructured) error {
	resource, _ := meta.UnsafeGuessKindToResource(object.GroupVersionKind())
	client := s.dynamic.Resource(resource).Namespace(object.GetNamespace())
	if _, err := client.Create(ctx, object, metav1.CreateOptions{}); !apierrors.IsAlreadyExists(err) {
		return err
	}
	patch, err := object.MarshalJSON()
	if err == nil {
		_, err = client.Patch(ctx, object.GetName(), types.MergePatchType, patch, metav1.PatchOptions{})
	}
	return err
}

func (s *sandbox) get(ctx context.Context, path string) rest.Result {
	return s.kube.Discovery().RESTClient().Get().AbsPath(path).MaxRetries(0).Do(ctx)
}
