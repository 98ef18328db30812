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
	"k8s.io/client-go/kubernetes"
	"k8s.io/utils/ptr"

	"github.com/ascendjob/ascendjob-apiserver/pkg/cli/inspect"
)

// workload is a Deployment, DaemonSet or StatefulSet.
type workload struct {
	kind, namespace, name string
	selector              *metav1.LabelSelector
	wanted, ready         int32
	// container, image and tag are those of its first container. image has no registry or folder.
	container, image, tag string
}

func listWorkloads(ctx context.Context, kube kubernetes.Interface) (workloads []workload, err error) {
	add := func(kind string, object metav1.Object, selector *metav1.LabelSelector, pod *corev1.PodSpec, wanted, ready int32) {
		next := workload{kind: kind, namespace: object.GetNamespace(), name: object.GetName(), selector: selector, wanted: wanted, ready: ready}
		named, _, _ := strings.Cut(pod.Containers[0].Image, "@")
		next.container = pod.Containers[0].Name
		next.image, next.tag, _ = strings.Cut(path.Base(named), ":")
		workloads = append(workloads, next)
	}
	apps, all := kube.AppsV1(), metav1.ListOptions{}
	err = cmp.Or(
		inspect.Each(ctx, apps.Deployments("").List, all, func(d *appsv1.Deployment) {
			add("deployment", d, d.Spec.Selector, &d.Spec.Template.Spec, ptr.Deref(d.Spec.Replicas, 1), d.Status.ReadyReplicas)
		}),
		inspect.Each(ctx, apps.DaemonSets("").List, all, func(d *appsv1.DaemonSet) {
			add("daemonset", d, d.Spec.Selector, &d.Spec.Template.Spec, d.Status.DesiredNumberScheduled, d.Status.NumberReady)
		}),
		inspect.Each(ctx, apps.StatefulSets("").List, all, func(s *appsv1.StatefulSet) {
			add("statefulset", s, s.Spec.Selector, &s.Spec.Template.Spec, ptr.Deref(s.Spec.Replicas, 1), s.Status.ReadyReplicas)
		}),
	)
	return workloads, err
}

func (w workload) reference() string { return w.kind + "/" + w.name }

func (w workload) String() string {
	return fmt.Sprintf("%s in %s, version %s, %d of %d ready", w.reference(), w.namespace, cmp.Or(w.tag, "unknown"), w.ready, w.wanted)
}

// readiness judges the workloads of one component. ifDown is the status if none has a ready pod.
func readiness(workloads []workload, ifDown Status) (findings []Finding) {
	// A site may have a DaemonSet for each kind of chip, and nodes for only some of them.
	if slices.ContainsFunc(workloads, func(w workload) bool { return w.wanted > 0 }) {
		workloads = slices.DeleteFunc(slices.Clone(workloads), func(w workload) bool { return w.wanted == 0 })
	}
	for _, w := range workloads {
		describe := fmt.Sprintf("Run `kubectl -n %s describe %s`, and read the logs of its pods.", w.namespace, w.reference())
		switch {
		case w.wanted == 0:
			findings = append(findings, found(ifDown, w.String(), "Scale it up, or give nodes the labels that it selects.")...)
		case w.ready == 0:
			findings = append(findings, found(ifDown, w.String(), describe)...)
		case w.ready < w.wanted:
			findings = append(findings, found(Warning, w.String(), describe)...)
		default:
			findings = append(findings, okf("%s", w)...)
		}
	}
	return findings
}
