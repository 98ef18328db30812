// Package uninstall keeps an uninstall from costing pods. It is not for use outside this module.
//
// The garbage collector may ask about a job at any time. For 30 seconds after our APIService has
// gone it still knows where to ask, and takes kube-apiserver's 404 for the job's deletion. So it
// must forget the way first.
//
// The gate is an empty ClusterRole, which can hold up no namespace. An uninstall begins by deleting
// it, and our finalizer makes that last until the collector has forgotten. A Job could do the same
// as Helm's hook, but would stop the removal of an install whose image cannot be pulled.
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

	// Helm 4 waits for a deletion only with --wait. Without it, it applies its hook over the gate,
	// stops at the conflict over annotationHeld, and quotes the holder's name.
	annotationHeld = v1.GroupName + "/held"
	holder         = names.Server + ", which takes 45 seconds to make an uninstall safe for pods: run this again with --wait"

	// forgotten is when the collector has lost its way to us. It reads discovery every 30 seconds.
	forgotten = 45 * time.Second
	// calledOff is when we serve again, if the rest of the uninstall has not come.
	calledOff = 3 * time.Minute
	// helmTimeout is the age of a deletion for which nobody waits any more.
	helmTimeout    = 5 * time.Minute
	releaseTimeout = 3 * time.Second
)

var discoveryPaths = []string{"/apis", "/apis/" + v1.GroupName, "/apis/" + v1.SchemeGroupVersion.String()}

// Gate holds an uninstall up until it is safe. Every replica has one.
type Gate struct {
	roles       rbacclient.ClusterRoleInterface
	apiServices dynamic.ResourceInterface

	withdrawn atomic.Bool
	// announced is when the cluster was told of the withdrawal.
	announced time.Time
}

// NewGate returns a Gate that is not yet held.
func NewGate(clients kube.Clients) *Gate {
	return &Gate{roles: clients.Kube.RbacV1().ClusterRoles(), apiServices: clients.Dynamic.Resource(names.APIServices)}
}

// Withhold refuses discovery during an uninstall, and passes everything else on.
func (g *Gate) Withhold(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		if g.withdrawn.Load() && slices.Contains(discoveryPaths, request.URL.Path) {
			http.Error(w, "The server is being uninstalled.", http.StatusServiceUnavailable)
		} else {
			next.ServeHTTP(w, request)
		}
	})
}

// Run holds the gate until ctx ends. A wait that is cut short is left for the next server to finish.
func (g *Gate) Run(ctx context.Context) {
	informers.NewSingleObject(g.roles, &rbacv1.ClusterRole{}, names.UninstallGate).Run(ctx, g.sync)
	if !g.withdrawn.Load() {
		g.Leave(context.WithoutCancel(ctx))
	}
}

// Leave lets go of the gate, so that a server that does not serve can be uninstalled at once. A
// replica that does takes it again.
func (g *Gate) Leave(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, releaseTimeout)
	defer cancel()
	if err := g.release(ctx); err != nil {
		utilruntime.HandleErrorWithContext(ctx, err, "The uninstall gate could not be released")
	}
}

func (g *Gate) sync(ctx context.Context) (next time.Time, err error) {
	if g.withdrawn.Load() {
		return g.stayAway(ctx)
	}
	gate, err := g.roles.Get(ctx, names.UninstallGate, metav1.GetOptions{})
	switch {
	case apierrors.IsNotFound(err):
		return next, g.hold(ctx)
	case err != nil:
		return next, err
	case gate.DeletionTimestamp == nil && slices.Contains(gate.Finalizers, finalizer):
		return next, nil
	case gate.DeletionTimestamp == nil:
		return next, g.hold(ctx)
	}
	if awaited, err := g.awaited(ctx, gate.DeletionTimestamp.Time); err != nil {
		return next, err
	} else if !awaited {
		return next, g.release(ctx)
	}
	klog.InfoS("An uninstall has begun, so the API is withdrawn from discovery", "safeAfter", forgotten, "backAfter", calledOff)
	g.withdrawn.Store(true)
	return g.stayAway(ctx)
}

// awaited is false of a deletion that is left over from an uninstall that gave up, or did not wait.
func (g *Gate) awaited(ctx context.Context, deleted time.Time) (bool, error) {
	apiService, err := g.apiServices.Get(ctx, names.APIService, metav1.GetOptions{})
	if err != nil {
		return false, kube.IgnoreStale(err)
	}
	return deleted.After(apiService.GetCreationTimestamp().Time) && time.Since(deleted) < helmTimeout, nil
}

func (g *Gate) stayAway(ctx context.Context) (next time.Time, err error) {
	if g.announced.IsZero() {
		if err := g.announce(ctx); err != nil {
			return next, err
		}
		g.announced = time.Now()
	}
	switch away := time.Since(g.announced); {
	case away < forgotten:
		return g.announced.Add(forgotten), nil
	case away < calledOff:
		return g.announced.Add(calledOff), g.release(ctx)
	}
	klog.InfoS("The uninstall has not followed, so the API is served again")
	g.withdrawn.Store(false)
	g.announced = time.Time{}
	return time.Now(), g.announce(ctx)
}

// announce changes the APIService, so that every kube-apiserver reads our discovery now, and not
// within a minute.
func (g *Gate) announce(ctx context.Context) error {
	patch := fmt.Appendf(nil, `{"metadata":{"annotations":{%q:%q}}}`, annotationChanged, time.Now().UTC().Format(time.RFC3339Nano))
	_, err := g.apiServices.Patch(ctx, names.APIService, types.MergePatchType, patch, metav1.PatchOptions{})
	return kube.IgnoreStale(err)
}

// hold applies, because RBAC can limit that to one name, and a create it cannot.
func (g *Gate) hold(ctx context.Context) error {
	gate := rbacapply.ClusterRole(names.UninstallGate).WithFinalizers(finalizer).WithAnnotations(map[string]string{annotationHeld: "true"})
	_, err := g.roles.Apply(ctx, gate, metav1.ApplyOptions{FieldManager: holder, Force: true})
	return err
}

func (g *Gate) release(ctx context.Context) error {
	gate, err := g.roles.Get(ctx, names.UninstallGate, metav1.GetOptions{})
	if err != nil || !slices.Contains(gate.Finalizers, finalizer) {
		return kube.IgnoreStale(err)
	}
	patch := fmt.Appendf(nil, `{"metadata":{"$deleteFromPrimitiveList/finalizers":[%q]}}`, finalizer)
	_, err = g.roles.Patch(ctx, names.UninstallGate, types.StrategicMergePatchType, patch, metav1.PatchOptions{})
	return kube.IgnoreStale(err)
}
