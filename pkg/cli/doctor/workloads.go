package doctor

import (
	"cmp"
	"context"
	"fmt"
	"path"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	appsclient "k8s.io/client-go/kubernetes/typed/apps/v1"
	"k8s.io/utils/ptr"

	"github.com/ascendjob/ascendjob-apiserver/pkg/cli/inspect"
	"github.com/ascendjob/ascendjob-apiserver/pkg/store"
)

// workload is a Deployment, DaemonSet or StatefulSet.
type workload struct {
	kind, namespace, name string
	selector              *metav1.LabelSelector
	wanted, ready         int32
	// These are of its first container. image has no registry or repository path.
	container, image, tag string
	args                  []string
	claims                []claimReference
	// storage is the back end that the container's variables choose. It is empty for an etcd.
	storage store.Kind
}

func listWorkloads(ctx context.Context, apps appsclient.AppsV1Interface) (workloads []workload, err error) {
	all := metav1.ListOptions{}
	err = cmp.Or(
		inspect.Each(ctx, apps.Deployments(metav1.NamespaceAll).List, all, func(d *appsv1.Deployment) {
			w := newWorkload("deployment", d, d.Spec.Selector, &d.Spec.Template.Spec)
			w.wanted = ptr.Deref(d.Spec.Replicas, 1)
			w.ready = d.Status.ReadyReplicas
			workloads = append(workloads, w)
		}),
		inspect.Each(ctx, apps.DaemonSets(metav1.NamespaceAll).List, all, func(d *appsv1.DaemonSet) {
			w := newWorkload("daemonset", d, d.Spec.Selector, &d.Spec.Template.Spec)
			w.wanted = d.Status.DesiredNumberScheduled
			w.ready = d.Status.NumberReady
			workloads = append(workloads, w)
		}),
		inspect.Each(ctx, apps.StatefulSets(metav1.NamespaceAll).List, all, func(s *appsv1.StatefulSet) {
			w := newWorkload("statefulset", s, s.Spec.Selector, &s.Spec.Template.Spec)
			w.wanted = ptr.Deref(s.Spec.Replicas, 1)
			w.ready = s.Status.ReadyReplicas
			for _, template := range s.Spec.VolumeClaimTemplates {
				w.addClaim(template.Name, template.Name+"-"+s.Name+"-0")
			}
			workloads = append(workloads, w)
		}),
	)
	return workloads, err
}

func newWorkload(kind string, object metav1.Object, selector *metav1.LabelSelector, pod *corev1.PodSpec) workload {
	w := workload{kind: kind, namespace: object.GetNamespace(), name: object.GetName(), selector: selector}
	w.container = pod.Containers[0].Name
	w.args = slices.Concat(pod.Containers[0].Command, pod.Containers[0].Args)
	withoutDigest, _, _ := strings.Cut(pod.Containers[0].Image, "@")
	w.image, w.tag, _ = strings.Cut(path.Base(withoutDigest), ":")
	for _, variable := range pod.Containers[0].Env {
		if variable.Name == "ASCENDJOB_STORAGE" {
			w.storage = store.Kind(variable.Value)
		}
	}
	for _, volume := range pod.Volumes {
		if source := volume.PersistentVolumeClaim; source != nil {
			w.addClaim(volume.Name, source.ClaimName)
		}
	}
	return w
}

func (w *workload) addClaim(volume, name string) {
	w.claims = append(w.claims, claimReference{namespace: w.namespace, name: name, volume: volume})
}

func (w workload) reference() string { return w.kind + "/" + w.name }

func (w workload) String() string {
	return fmt.Sprintf("%s in %s, version %s, %d of %d ready",
		w.reference(), w.namespace, cmp.Or(w.tag, "unknown"), w.ready, w.wanted)
}

// readiness checks the workloads of one component. statusIfDown is the status if none has a ready pod.
func readiness(workloads []workload, statusIfDown Status) (findings []Finding) {
	// A site may have a DaemonSet for each kind of chip, and nodes for only some of them.
	if slices.ContainsFunc(workloads, func(w workload) bool { return w.wanted > 0 }) {
		workloads = slices.DeleteFunc(slices.Clone(workloads), func(w workload) bool { return w.wanted == 0 })
	}
	for _, w := range workloads {
		describe := fmt.Sprintf("Run `kubectl -n %s describe %s`, and read the logs of its pods.",
			w.namespace, w.reference())
		switch {
		case w.wanted == 0:
			findings = append(findings, found(statusIfDown, w.String(),
				"Scale it up, or give nodes the labels that it selects.")...)
		case w.ready == 0:
			findings = append(findings, found(statusIfDown, w.String(), describe)...)
		case w.ready < w.wanted:
			findings = append(findings, found(Warning, w.String(), describe)...)
		default:
			findings = append(findings, okf("%s", w)...)
		}
	}
	return findings
}
