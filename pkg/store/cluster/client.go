package cluster

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"sync/atomic"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/gentype"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/retry"
	"k8s.io/utils/ptr"

	"github.com/ascendjob/ascendjob-apiserver/pkg/kube/names"
	"github.com/ascendjob/ascendjob-apiserver/pkg/store"
)

const pageSize = 500

const errNoCRD store.UnusableError = "The store is missing: the cluster does not serve the CRD " + names.EnvelopeCRD +
	". Running pods are not affected. Install again with storage=cluster, which creates the CRD."

// errChanged means that an envelope is not at the expected version, or is gone, or exists already.
var errChanged = errors.New("the envelope has changed")

// client reads and writes envelopes. A 404 for the whole resource never leaves it, because that would be taken for the
// deletion of a job.
type client struct {
	typed *gentype.ClientWithList[*envelope, *envelopeList]
	// tracksFields is set once kube-apiserver has given a new envelope managedFields.
	tracksFields *atomic.Bool
}

func newClient(config *rest.Config) (client, error) {
	version := names.Envelopes.GroupVersion()
	scheme := runtime.NewScheme()
	scheme.AddKnownTypeWithName(version.WithKind("Envelope"), &envelope{})
	scheme.AddKnownTypeWithName(version.WithKind("EnvelopeList"), &envelopeList{})
	metav1.AddToGroupVersion(scheme, version)

	config = rest.CopyConfig(config)
	config.APIPath = "/apis"
	config.GroupVersion = &version
	config.NegotiatedSerializer = serializer.NewCodecFactory(scheme).WithoutConversion()
	if err := rest.SetKubernetesDefaults(config); err != nil {
		return client{}, err
	}
	restClient, err := rest.RESTClientFor(config)
	typed := gentype.NewClientWithList(names.Envelopes.Resource, restClient, runtime.NewParameterCodec(scheme),
		metav1.NamespaceNone, func() *envelope { return &envelope{} }, func() *envelopeList { return &envelopeList{} })
	return client{typed: typed, tracksFields: &atomic.Bool{}}, err
}

// isAbsent tells the 404 for one envelope from the 404 for a resource that is not served.
func isAbsent(err error, name string) bool {
	var status *apierrors.StatusError
	return apierrors.IsNotFound(err) && !apierrors.IsUnexpectedServerError(err) && errors.As(err, &status) &&
		ptr.Deref(status.ErrStatus.Details, metav1.StatusDetails{}).Name == name
}

func explainNotFound(err error) error {
	if apierrors.IsNotFound(err) {
		return errNoCRD
	}
	return err
}

func writeError(err error, name string) error {
	if apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err) || isAbsent(err, name) {
		return errChanged
	}
	return explainNotFound(err)
}

// get returns nil if there is no such envelope.
func (c client) get(ctx context.Context, name string) (*envelope, error) {
	found, err := c.typed.Get(ctx, name, metav1.GetOptions{})
	if isAbsent(err, name) {
		return nil, nil
	} else if err != nil {
		return nil, explainNotFound(err)
	}
	return found, nil
}

func (c client) create(ctx context.Context, next *envelope) (*envelope, error) {
	created, err := c.typed.Create(ctx, next, metav1.CreateOptions{})
	if err == nil {
		c.tracksFields.Store(len(created.ManagedFields) > 0)
	}
	return created, writeError(err, next.Name)
}

// change is a merge patch. Unlike an update, it keeps whatever others have put into the metadata.
type change struct {
	Metadata metadataChange `json:"metadata"`
	Data     string         `json:"data,omitempty"`
	Nonce    string         `json:"nonce,omitempty"`
}

type metadataChange struct {
	// ResourceVersion is a precondition.
	ResourceVersion string            `json:"resourceVersion,omitempty"`
	Annotations     map[string]string `json:"annotations,omitempty"`
	Finalizers      []string          `json:"finalizers,omitzero"`
	ManagedFields   []struct{}        `json:"managedFields,omitempty"`
}

func (c client) patch(ctx context.Context, name string, change change) (*envelope, error) {
	// One empty entry turns field management off, which is almost a third of kube-apiserver's work for a patch.
	// Kubernetes 1.17 does not track an envelope's fields, and can reject such an entry.
	if c.tracksFields.Load() {
		change.Metadata.ManagedFields = []struct{}{{}}
	}
	patch, _ := json.Marshal(change) // It has only strings.
	patched, err := c.typed.Patch(ctx, name, types.MergePatchType, patch, metav1.PatchOptions{})
	return patched, writeError(err, name)
}

// bury turns an envelope into a tombstone without finalizers. That write is the deletion of its job.
func (c client) bury(ctx context.Context, name, version string) (*envelope, error) {
	return c.patch(ctx, name, change{Metadata: metadataChange{
		ResourceVersion: version,
		Annotations:     map[string]string{annotationTombstone: "true"},
		Finalizers:      []string{},
	}})
}

// sweep deletes a tombstone, unless the envelope has changed since.
func (c client) sweep(ctx context.Context, name, version string) error {
	err := writeError(c.typed.Delete(ctx, name, *metav1.NewRVDeletionPrecondition(version)), name)
	if errors.Is(err, errChanged) {
		return nil
	}
	return err
}

// list returns all envelopes as they were at one revision. Zero is the current revision.
func (c client) list(ctx context.Context, revision int64) (all *envelopeList, err error) {
	options := metav1.ListOptions{Limit: pageSize}
	if revision > 0 {
		options.ResourceVersion = versionOf(revision) // With a limit, this means exactly that version.
	}
	canRestart := func(err error) bool { return revision == 0 && apierrors.IsResourceExpired(err) }
	err = retry.OnError(retry.DefaultBackoff, canRestart, func() error {
		all, err = c.typed.List(ctx, options)
		for page := all; err == nil && page.Continue != ""; {
			page, err = c.typed.List(ctx, metav1.ListOptions{Limit: pageSize, Continue: page.Continue})
			all.Items = append(all.Items, page.Items...)
		}
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("listing %s: %w", names.EnvelopeCRD, explainNotFound(err))
	}
	return all, nil
}

// listAnchor is a list with only the anchor. Unlike a get, it also tells the cluster's current revision.
func (c client) listAnchor(ctx context.Context) (*envelopeList, error) {
	selector := fields.OneTermEqualSelector(metav1.ObjectNameField, names.Anchor)
	list, err := c.typed.List(ctx, metav1.ListOptions{FieldSelector: selector.String()})
	return list, explainNotFound(err)
}

// anchor returns nil if the list has none.
func (l *envelopeList) anchor() *envelope {
	for i := range l.Items {
		if l.Items[i].Name == names.Anchor {
			return &l.Items[i]
		}
	}
	return nil
}

func (l *envelopeList) revision() int64 { return revisionOf(l.ResourceVersion) }
