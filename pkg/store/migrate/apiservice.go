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

// labelAutomanaged is on the APIService that the cluster makes for a CRD. While it is there, the
// cluster undoes every edit.
const labelAutomanaged = "kube-aggregator.kubernetes.io/automanaged"

// inheritedAnnotations pass from our Service to the APIService, which Helm then takes for its own.
var inheritedAnnotations = []string{"meta.helm.sh/release-name", "meta.helm.sh/release-namespace", "cert-manager.io/inject-ca-from"}

// apiService spares us the aggregator's module.
type apiService struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`
	Spec              struct {
		Group           string `json:"group"`
		Version         string `json:"version"`
		GroupPriority   int32  `json:"groupPriorityMinimum"`
		VersionPriority int32  `json:"versionPriority"`
		CABundle        []byte `json:"caBundle"`
		Service         struct {
			Namespace string `json:"namespace"`
			Name      string `json:"name"`
			Port      int32  `json:"port"`
		} `json:"service"`
	} `json:"spec"`
}

func (m *migration) apiServices() dynamic.ResourceInterface {
	return m.Dynamic.Resource(names.APIServices)
}

func (m *migration) apiServiceIsOurs(ctx context.Context) (bool, error) {
	present, err := m.apiServices().Get(ctx, names.APIService, metav1.GetOptions{})
	if err != nil {
		return false, kube.IgnoreStale(err)
	}
	service, _, _ := unstructured.NestedString(present.Object, "spec", "service", "name")
	return service != "" && present.GetLabels()[labelAutomanaged] == "", nil
}

func (m *migration) wantedAPIService(ctx context.Context) (*unstructured.Unstructured, error) {
	service, serviceErr := m.Kube.CoreV1().Services(m.Namespace).Get(ctx, names.Server, metav1.GetOptions{})
	role, roleErr := m.Kube.RbacV1().ClusterRoles().Get(ctx, names.Server, metav1.GetOptions{})
	if err := errors.Join(serviceErr, roleErr); err != nil {
		return nil, fmt.Errorf("the server must be installed first in the namespace %q, with the Helm value migration=true: %w", m.Namespace, err)
	}
	port := slices.IndexFunc(service.Spec.Ports, func(port corev1.ServicePort) bool { return port.Name == "api" })
	if port < 0 {
		return nil, fmt.Errorf("the Service %s has no port named api", service.Name)
	}

	wanted := &apiService{TypeMeta: metav1.TypeMeta{APIVersion: names.APIServices.GroupVersion().String(), Kind: "APIService"}}
	wanted.Name, wanted.Labels = names.APIService, service.Labels
	// So that an uninstall removes it, even if Helm has never heard of it.
	wanted.OwnerReferences = []metav1.OwnerReference{ascend.PlainOwnerRef(role, rbacv1.SchemeGroupVersion.WithKind("ClusterRole"))}
	for _, key := range inheritedAnnotations {
		if value, ok := service.Annotations[key]; ok {
			metav1.SetMetaDataAnnotation(&wanted.ObjectMeta, key, value)
		}
	}
	spec := &wanted.Spec
	spec.Group, spec.Version, spec.GroupPriority, spec.VersionPriority = v1.GroupName, v1.SchemeGroupVersion.Version, 1000, 15
	spec.Service.Namespace, spec.Service.Name, spec.Service.Port = m.Namespace, service.Name, service.Spec.Ports[port].Port
	var err error
	if spec.CABundle, err = m.serverAuthority(ctx, service); err != nil {
		return nil, err
	}
	object, err := runtime.DefaultUnstructuredConverter.ToUnstructured(wanted)
	return &unstructured.Unstructured{Object: object}, err
}

// claimAPIService returns once requests reach our server.
func (m *migration) claimAPIService(ctx context.Context) error {
	if err := m.await(ctx, "the server to be ready", m.serverIsReady); err != nil {
		return err
	}
	wanted, err := m.wantedAPIService(ctx)
	if err != nil {
		return err
	}
	// One patch both takes the label away and sets the service, so no read fails in between.
	claim := wanted.DeepCopy()
	if err := unstructured.SetNestedField(claim.Object, nil, "metadata", "labels", labelAutomanaged); err != nil {
		return err
	}
	patch, err := json.Marshal(claim)
	if err != nil {
		return err
	}
	return m.await(ctx, "the server to answer through kube-apiserver", func(ctx context.Context) error {
		_, err := m.apiServices().Patch(ctx, names.APIService, types.MergePatchType, patch, metav1.PatchOptions{})
		if apierrors.IsNotFound(err) {
			_, err = m.apiServices().Create(ctx, wanted, metav1.CreateOptions{})
		}
		if err == nil {
			_, err = m.Jobs.MindxdlV1().RankTables(m.Namespace).List(ctx, metav1.ListOptions{}) // The CRD has none.
		}
		return err
	})
}

// serverIsReady takes a Service that has no endpoints of the cluster's making on trust.
func (m *migration) serverIsReady(ctx context.Context) error {
	service, err := m.Kube.CoreV1().Services(m.Namespace).Get(ctx, names.Server, metav1.GetOptions{})
	if err != nil || len(service.Spec.Selector) == 0 {
		return err
	}
	_, err = m.Kube.CoreV1().Services(m.Namespace).ProxyGet("https", service.Name, "api", "/readyz", nil).DoRaw(ctx)
	return err
}

// renewAPIService leaves a gap of a few requests, in which jobs are not found. The garbage collector
// asks for a job only when a dependent is new or changes owner, and no controller is running.
func (m *migration) renewAPIService(ctx context.Context) error {
	wanted, err := m.wantedAPIService(ctx)
	if err != nil {
		return err
	}
	ctx = context.WithoutCancel(ctx) // Ctrl-C does not make the gap longer.
	if err := m.apiServices().Delete(ctx, names.APIService, metav1.DeleteOptions{}); kube.IgnoreStale(err) != nil {
		return err
	}
	// A kube-apiserver that has yet to act on the deletion would take the two for an update. If it is
	// slow, a missing OpenAPI is the lesser harm.
	_ = wait.PollUntilContextTimeout(ctx, 10*time.Millisecond, 2*time.Second, true, func(ctx context.Context) (bool, error) {
		_, err := m.Jobs.MindxdlV1().RankTables(m.Namespace).List(ctx, metav1.ListOptions{})
		return apierrors.IsNotFound(err), nil
	})
	if _, err := m.apiServices().Create(ctx, wanted, metav1.CreateOptions{}); err != nil && !apierrors.IsAlreadyExists(err) {
		return err
	}
	return m.claimAPIService(ctx)
}

// releaseAPIService returns once requests reach the CRD.
func (m *migration) releaseAPIService(ctx context.Context) error {
	return m.await(ctx, "the CRD to answer", func(ctx context.Context) error {
		ours, err := m.apiServiceIsOurs(ctx)
		if err == nil && ours {
			err = m.apiServices().Delete(ctx, names.APIService, metav1.DeleteOptions{})
		}
		if err == nil {
			_, err = m.Jobs.MindxdlV1().AscendJobs(m.Namespace).List(ctx, metav1.ListOptions{Limit: 1}) // Our server refuses, or is about to.
		}
		return err
	})
}

// serveCRD keeps the CRD's data either way. Deleting it would tell the garbage collector that every
// job has gone, whoever serves them now.
func (m *migration) serveCRD(served bool) func(context.Context) error {
	return func(ctx context.Context) error {
		patch := fmt.Appendf(nil, `[{"op":"replace","path":"/spec/versions/%d/served","value":%t}]`, m.crd.Version, served)
		_, err := m.Dynamic.Resource(names.CRDs).Patch(ctx, names.CRD, types.JSONPatchType, patch, metav1.PatchOptions{})
		return err
	}
}
