// Package uninstall keeps an uninstall from deleting training pods. It is not for use outside this module.
//
// The garbage collector may look up a job at any time. For up to 30 seconds after the APIService is deleted, its cached
// discovery still has the API, and it takes kube-apiserver's 404 for the job's deletion. So the API must leave
// discovery well before the APIService is deleted.
//
// An uninstall begins by deleting an empty ClusterRole. The server's finalizer blocks that deletion until the garbage
// collector has forgotten the API. A ClusterRole cannot block the deletion of a namespace. A Job could do the same as a
// Helm hook, but it would block the removal of a release whose image cannot be pulled.
package uninstall

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"sync/atomic"
	"time"

	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	rbacapply "k8s.io/client-go/applyconfigurations/rbac/v1"
	"k8s.io/client-go/dynamic"
	rbacclient "k8s.io/client-go/kubernetes/typed/rbac/v1"
	"k8s.io/klog/v2"

	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
	"github.com/ascendjob/ascendjob-apiserver/pkg/kube"
	"github.com/ascendjob/ascendjob-apiserver/pkg/kube/informers"
	"github.com/ascendjob/ascendjob-apiserver/pkg/kube/names"
)

const (
	finalizer         = v1.GroupName + "/protect-pods"
	annotationChanged = v1.GroupName + "/discovery-changed"

	// Helm 4 waits for a deletion only with --wait. Without it, it applies its hook over the ClusterRole,
	// stops at the conflict over annotationHeld, and quotes the holder's name.
	annotationHeld = v1.GroupName + "/held"
	holder         = names.Server + ", which takes 45 seconds to make an uninstall safe for pods: " +
		"run this again with --wait"

	// safeAfter is when the collector has forgotten the API. It reads discovery every 30 seconds.
	safeAfter = 45 * time.Second
	// resumeAfter is when the API returns to discovery, if the rest of the uninstall has not followed.
	resumeAfter = 3 * time.Minute
	// helmTimeout is the age of a deletion for which nobody waits any more.
	helmTimeout    = 5 * time.Minute
	releaseTimeout = 3 * time.Second
)

var discoveryPaths = []string{"/apis", "/apis/" + v1.GroupName, "/apis/" + v1.SchemeGroupVersion.String()}

// Blocker blocks an uninstall until it is safe. Every replica has one.
type Blocker struct {
	roles       rbacclient.ClusterRoleInterface
	apiServices dynamic.ResourceInterface

	hidden atomic.Bool
	// hiddenSince is when kube-apiserver was told that the API has left discovery.
	hiddenSince time.Time
}

// NewBlocker returns a Blocker that blocks nothing until it runs.
func NewBlocker(clients kube.Clients) *Blocker {
	return &Blocker{
		roles:       clients.Kube.RbacV1().ClusterRoles(),
		apiServices: clients.Dynamic.Resource(names.APIServices),
	}
}

// HideDiscovery answers discovery requests with 503 during an uninstall, and passes other requests on.
func (b *Blocker) HideDiscovery(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		if b.hidden.Load() && slices.Contains(discoveryPaths, request.URL.Path) {
			http.Error(w, "The server is being uninstalled.", http.StatusServiceUnavailable)
		} else {
			next.ServeHTTP(w, request)
		}
	})
}

// Run keeps the finalizer until ctx ends. A wait that is cut short is left for the next server to finish.
func (b *Blocker) Run(ctx context.Context) {
	informers.NewSingleObject(b.roles, &rbacv1.ClusterRole{}, names.UninstallRole).Run(ctx, b.sync)
	if !b.hidden.Load() {
		b.Release(context.WithoutCancel(ctx))
	}
}

// Release removes the finalizer, so that a server that does not serve can be uninstalled at once. A replica that
// serves adds it again.
func (b *Blocker) Release(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, releaseTimeout)
	defer cancel()
	if err := b.removeFinalizer(ctx); err != nil {
		utilruntime.HandleErrorWithContext(ctx, err, "The finalizer that blocks an uninstall could not be removed")
	}
}

func (b *Blocker) sync(ctx context.Context) (next time.Time, err error) {
	if b.hidden.Load() {
		return b.syncHidden(ctx)
	}
	role, err := b.roles.Get(ctx, names.UninstallRole, metav1.GetOptions{})
	switch {
	case apierrors.IsNotFound(err):
		return next, b.addFinalizer(ctx)
	case err != nil:
		return next, err
	case role.DeletionTimestamp == nil && slices.Contains(role.Finalizers, finalizer):
		return next, nil
	case role.DeletionTimestamp == nil:
		return next, b.addFinalizer(ctx)
	}
	uninstalling, err := b.isUninstalling(ctx, role.DeletionTimestamp.Time)
	if err != nil {
		return next, err
	}
	if !uninstalling {
		return next, b.removeFinalizer(ctx)
	}
	klog.FromContext(ctx).Info("An uninstall has begun, so the API is withdrawn from discovery",
		"safeAfter", safeAfter, "backAfter", resumeAfter)
	b.hidden.Store(true)
	return b.syncHidden(ctx)
}

// isUninstalling is false for a deletion that is left over from an uninstall that gave up, or did not wait.
func (b *Blocker) isUninstalling(ctx context.Context, deleted time.Time) (bool, error) {
	apiService, err := b.apiServices.Get(ctx, names.APIService, metav1.GetOptions{})
	if err != nil {
		return false, kube.IgnoreStale(err)
	}
	return deleted.After(apiService.GetCreationTimestamp().Time) && time.Since(deleted) < helmTimeout, nil
}

// syncHidden takes the next step while the API is hidden from discovery.
func (b *Blocker) syncHidden(ctx context.Context) (next time.Time, err error) {
	if b.hiddenSince.IsZero() {
		if err := b.refreshDiscovery(ctx); err != nil {
			return next, err
		}
		b.hiddenSince = time.Now()
	}
	elapsed := time.Since(b.hiddenSince)
	switch {
	case elapsed < safeAfter:
		return b.hiddenSince.Add(safeAfter), nil
	case elapsed < resumeAfter:
		return b.hiddenSince.Add(resumeAfter), b.removeFinalizer(ctx)
	}
	klog.FromContext(ctx).Info("The uninstall has not followed, so the API is served again")
	b.hidden.Store(false)
	b.hiddenSince = time.Time{}
	return time.Now(), b.refreshDiscovery(ctx)
}

// refreshDiscovery changes the APIService, so that every kube-apiserver reads the API's discovery now, and not
// within a minute.
func (b *Blocker) refreshDiscovery(ctx context.Context) error {
	now := time.Now().UTC().Format(time.RFC3339Nano)
	patch := fmt.Appendf(nil, `{"metadata":{"annotations":{%q:%q}}}`, annotationChanged, now)
	_, err := b.apiServices.Patch(ctx, names.APIService, types.MergePatchType, patch, metav1.PatchOptions{})
	return kube.IgnoreStale(err)
}

// addFinalizer uses server-side apply, because RBAC can limit an apply to one name, but not a create.
func (b *Blocker) addFinalizer(ctx context.Context) error {
	role := rbacapply.ClusterRole(names.UninstallRole).
		WithFinalizers(finalizer).
		WithAnnotations(map[string]string{annotationHeld: "true"})
	_, err := b.roles.Apply(ctx, role, metav1.ApplyOptions{FieldManager: holder, Force: true})
	return err
}

func (b *Blocker) removeFinalizer(ctx context.Context) error {
	role, err := b.roles.Get(ctx, names.UninstallRole, metav1.GetOptions{})
	if err != nil || !slices.Contains(role.Finalizers, finalizer) {
		return kube.IgnoreStale(err)
	}
	patch := fmt.Appendf(nil, `{"metadata":{"$deleteFromPrimitiveList/finalizers":[%q]}}`, finalizer)
	_, err = b.roles.Patch(ctx, names.UninstallRole, types.StrategicMergePatchType, patch, metav1.PatchOptions{})
	return kube.IgnoreStale(err)
}
