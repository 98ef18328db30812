package migrate

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/dynamic"

	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
	"github.com/ascendjob/ascendjob-apiserver/pkg/ascend"
	"github.com/ascendjob/ascendjob-apiserver/pkg/kube"
	"github.com/ascendjob/ascendjob-apiserver/pkg/kube/names"
)

// labelAutomanaged is on the APIService that the cluster creates for a CRD. While it is there, the
// cluster undoes every edit.
const labelAutomanaged = "kube-aggregator.kubernetes.io/automanaged"

// inheritedAnnotations are copied from the server's Service to the APIService, so that Helm adopts it.
var inheritedAnnotations = []string{
	"meta.helm.sh/release-name",
	"meta.helm.sh/release-namespace",
	"cert-manager.io/inject-ca-from",
}

// apiService avoids a dependency on kube-aggregator's module.
type apiService struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`
	Spec              apiServiceSpec `json:"spec"`
}

type apiServiceSpec struct {
	Group           string           `json:"group"`
	Version         string           `json:"version"`
	GroupPriority   int32            `json:"groupPriorityMinimum"`
	VersionPriority int32            `json:"versionPriority"`
	CABundle        []byte           `json:"caBundle"`
	Service         serviceReference `json:"service"`
}

type serviceReference struct {
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
	Port      int32  `json:"port"`
}

func (m *migration) apiServices() dynamic.ResourceInterface {
	return m.Dynamic.Resource(names.APIServices)
}

func (m *migration) apiServicePointsToServer(ctx context.Context) (bool, error) {
	current, err := m.apiServices().Get(ctx, names.APIService, metav1.GetOptions{})
	if err != nil {
		return false, kube.IgnoreStale(err)
	}
	service, _, _ := unstructured.NestedString(current.Object, "spec", "service", "name")
	return service != "" && current.GetLabels()[labelAutomanaged] == "", nil
}

func (m *migration) desiredAPIService(ctx context.Context) (*unstructured.Unstructured, error) {
	service, serviceErr := m.Kube.CoreV1().Services(m.Namespace).Get(ctx, names.Server, metav1.GetOptions{})
	role, roleErr := m.Kube.RbacV1().ClusterRoles().Get(ctx, names.Server, metav1.GetOptions{})
	if err := errors.Join(serviceErr, roleErr); err != nil {
		return nil, fmt.Errorf("the server must be installed first in the namespace %q, "+
			"with the Helm value migration=true: %w", m.Namespace, err)
	}
	port := slices.IndexFunc(service.Spec.Ports, func(port corev1.ServicePort) bool { return port.Name == "api" })
	if port < 0 {
		return nil, fmt.Errorf("the Service %s has no port named api", service.Name)
	}
	caBundle, err := m.serverCA(ctx, service)
	if err != nil {
		return nil, err
	}

	// With this owner, an uninstall removes the APIService even if Helm does not know it.
	owner := ascend.PlainOwnerRef(role, rbacv1.SchemeGroupVersion.WithKind("ClusterRole"))
	desired := &apiService{
		TypeMeta: metav1.TypeMeta{APIVersion: names.APIServices.GroupVersion().String(), Kind: "APIService"},
		ObjectMeta: metav1.ObjectMeta{
			Name:            names.APIService,
			Labels:          service.Labels,
			OwnerReferences: []metav1.OwnerReference{owner},
		},
		Spec: apiServiceSpec{
			Group:           v1.GroupName,
			Version:         v1.SchemeGroupVersion.Version,
			GroupPriority:   1000,
			VersionPriority: 15,
			CABundle:        caBundle,
			Service: serviceReference{
				Namespace: m.Namespace,
				Name:      service.Name,
				Port:      service.Spec.Ports[port].Port,
			},
		},
	}
	for _, key := range inheritedAnnotations {
		if value, ok := service.Annotations[key]; ok {
			metav1.SetMetaDataAnnotation(&desired.ObjectMeta, key, value)
		}
	}
	object, err := runtime.DefaultUnstructuredConverter.ToUnstructured(desired)
	return &unstructured.Unstructured{Object: object}, err
}

// claimAPIService returns once requests reach the server.
func (m *migration) claimAPIService(ctx context.Context) error {
	if err := m.waitFor(ctx, "the server to be ready", m.serverIsReady); err != nil {
		return err
	}
	desired, err := m.desiredAPIService(ctx)
	if err != nil {
		return err
	}
	// One patch both takes the label away and sets the service, so no read fails in between.
	claim := desired.DeepCopy()
	if err := unstructured.SetNestedField(claim.Object, nil, "metadata", "labels", labelAutomanaged); err != nil {
		return err
	}
	patch, err := json.Marshal(claim)
	if err != nil {
		return err
	}
	return m.waitFor(ctx, "the server to answer through kube-apiserver", func(ctx context.Context) error {
		_, err := m.apiServices().Patch(ctx, names.APIService, types.MergePatchType, patch, metav1.PatchOptions{})
		if apierrors.IsNotFound(err) {
			_, err = m.apiServices().Create(ctx, desired, metav1.CreateOptions{})
		}
		if err != nil {
			return err
		}
		return m.listRankTables(ctx)
	})
}

// listRankTables succeeds only if requests reach the server, because the CRD has no rank tables.
func (m *migration) listRankTables(ctx context.Context) error {
	_, err := m.Jobs.MindxdlV1().RankTables(m.Namespace).List(ctx, metav1.ListOptions{})
	return err
}

// serverIsReady assumes that the server is ready if its Service has no selector.
func (m *migration) serverIsReady(ctx context.Context) error {
	services := m.Kube.CoreV1().Services(m.Namespace)
	service, err := services.Get(ctx, names.Server, metav1.GetOptions{})
	if err != nil || len(service.Spec.Selector) == 0 {
		return err
	}
	_, err = services.ProxyGet("https", service.Name, "api", "/readyz", nil).DoRaw(ctx)
	return err
}

// recreateAPIService leaves a gap of a few requests, in which jobs are not found. The garbage collector
// asks for a job only when a dependent is new or changes owner, and no controller is running.
func (m *migration) recreateAPIService(ctx context.Context) error {
	desired, err := m.desiredAPIService(ctx)
	if err != nil {
		return err
	}
	ctx = context.WithoutCancel(ctx) // Ctrl-C does not make the gap longer.
	if err := m.apiServices().Delete(ctx, names.APIService, metav1.DeleteOptions{}); kube.IgnoreStale(err) != nil {
		return err
	}
	// A kube-apiserver that has yet to act on the deletion would take the deletion and the creation for an
	// update. If it is slow, a missing OpenAPI is the lesser harm.
	isGone := func(ctx context.Context) (bool, error) { return apierrors.IsNotFound(m.listRankTables(ctx)), nil }
	_ = wait.PollUntilContextTimeout(ctx, 10*time.Millisecond, 2*time.Second, true, isGone)
	_, err = m.apiServices().Create(ctx, desired, metav1.CreateOptions{})
	if err != nil && !apierrors.IsAlreadyExists(err) {
		return err
	}
	return m.claimAPIService(ctx)
}

// releaseAPIService returns once requests reach the CRD.
func (m *migration) releaseAPIService(ctx context.Context) error {
	return m.waitFor(ctx, "the CRD to answer", func(ctx context.Context) error {
		pointsToServer, err := m.apiServicePointsToServer(ctx)
		if err == nil && pointsToServer {
			err = m.apiServices().Delete(ctx, names.APIService, metav1.DeleteOptions{})
		}
		if err == nil {
			// The server answers 503 by now, or is about to, so a success comes from the CRD.
			_, err = m.Jobs.MindxdlV1().AscendJobs(m.Namespace).List(ctx, metav1.ListOptions{Limit: 1})
		}
		return err
	})
}

// serveCRD keeps the CRD's data either way. Deleting it would tell the garbage collector that every
// job has gone, whoever serves them now.
func (m *migration) serveCRD(served bool) func(context.Context) error {
	return func(ctx context.Context) error {
		const format = `[{"op":"replace","path":"/spec/versions/%d/served","value":%t}]`
		patch := fmt.Appendf(nil, format, m.crd.Version, served)
		crds := m.Dynamic.Resource(names.CRDs)
		_, err := crds.Patch(ctx, names.CRD, types.JSONPatchType, patch, metav1.PatchOptions{})
		return err
	}
}
