package inventory

import (
	"cmp"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	scheduling "volcano.sh/apis/pkg/apis/scheduling/v1beta1"

	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
	"github.com/ascendjob/ascendjob-apiserver/pkg/ascend"
)

// Builder makes a Cluster from objects, without I/O. It keeps only what it needs of each object. Different parts may be
// added at the same time, because each has its own fields.
type Builder struct {
	cluster Cluster
	pods    []*Pod
	reports map[string]*report
	gapLock sync.Mutex
}

// NewBuilder returns a Builder for the objects of some parts.
func NewBuilder(parts ...Part) *Builder {
	return &Builder{cluster: Cluster{parts: parts}, reports: map[string]*report{}}
}

// Add takes in an object, and may change it. It ignores objects that belong to no part.
func (b *Builder) Add(object runtime.Object) {
	c := &b.cluster
	switch object := object.(type) {
	case *corev1.Node:
		c.Nodes = append(c.Nodes, newNode(object))
	case *corev1.Pod:
		if pod := newPod(object); pod != nil {
			b.pods = append(b.pods, pod)
		}
	case *corev1.ConfigMap:
		if node := ascend.HealthNode(object); node != "" {
			b.reports[node] = cmp.Or(b.reports[node], &report{})
			b.reports[node].add(object)
		}
	case *v1.AscendJob:
		c.Jobs = append(c.Jobs, trimJob(object))
	case *scheduling.Queue:
		c.Queues = append(c.Queues, trimMetadata(object))
	case *scheduling.PodGroup:
		c.PodGroups = append(c.PodGroups, trimMetadata(object))
	case *schedulingv1.PriorityClass:
		c.PriorityClasses = append(c.PriorityClasses, trimMetadata(object))
	}
}

// AddGap records that a part is incomplete.
func (b *Builder) AddGap(gap Gap) {
	b.gapLock.Lock()
	defer b.gapLock.Unlock()
	b.cluster.Gaps = append(b.cluster.Gaps, gap)
}

// Build relates the objects to each other. Call it once, after the last Add.
func (b *Builder) Build(now time.Time, scope Scope) *Cluster {
	c := b.cluster
	c.Time = now
	c.Scope = scope
	c.reports = b.reports
	slices.SortFunc(c.Gaps, func(x, y Gap) int {
		return slices.Index(AllParts, x.Part) - slices.Index(AllParts, y.Part)
	})
	slices.SortFunc(c.Nodes, func(x, y *Node) int { return CompareNames(x.Name, y.Name) })
	sortByName(c.Jobs)
	sortByName(c.Queues)
	sortByName(c.PodGroups)
	sortByName(c.PriorityClasses)

	c.nodes = make(map[string]*Node, len(c.Nodes))
	for _, node := range c.Nodes {
		c.nodes[node.Name] = node
	}
	c.Holders, c.holders = groupPods(b.pods, c.Jobs)
	for _, holder := range c.Holders {
		for _, pod := range holder.Pods {
			if node := c.nodes[pod.Node]; node != nil {
				node.Pods = append(node.Pods, pod)
			}
		}
	}
	isComplete := c.Has(Pods, Health)
	for _, node := range c.Nodes {
		node.complete(cmp.Or(b.reports[node.Name], &report{}), c.Has(Health), isComplete)
	}

	c.Failures = recentFailures(c.Jobs, now)
	for _, failure := range c.Failures {
		if node := c.nodes[failure.Node]; node != nil {
			node.Failures = append(node.Failures, failure)
		}
	}
	c.Suspects = findSuspects(&c)
	return &c
}

func sortByName[T metav1.Object](objects []T) {
	slices.SortFunc(objects, func(a, b T) int {
		return cmp.Or(cmp.Compare(a.GetNamespace(), b.GetNamespace()), cmp.Compare(a.GetName(), b.GetName()))
	})
}

// CompareNames orders names as people do, with node-2 before node-10.
func CompareNames(a, b string) int {
	start := 0
	for start < min(len(a), len(b)) && a[start] == b[start] {
		start++
	}
	isDigit := func(b byte) bool { return '0' <= b && b <= '9' }
	for start > 0 && isDigit(a[start-1]) {
		start--
	}
	digits := func(name string) (count int) {
		for start+count < len(name) && isDigit(name[start+count]) {
			count++
		}
		return count
	}
	return cmp.Or(digits(a)-digits(b), cmp.Compare(a, b))
}

func trimMetadata[T metav1.Object](object T) T {
	object.SetManagedFields(nil)
	delete(object.GetAnnotations(), corev1.LastAppliedConfigAnnotation)
	return object
}

func trimJob(job *v1.AscendJob) *v1.AscendJob {
	for role, spec := range job.Spec.ReplicaSpecs {
		pod := &spec.Template.Spec
		pod.Volumes = nil
		for _, containers := range [][]corev1.Container{pod.InitContainers, pod.Containers} {
			for i, c := range containers {
				containers[i] = corev1.Container{
					Name: c.Name, Image: c.Image, Resources: c.Resources,
					Ports: c.Ports, RestartPolicy: c.RestartPolicy,
				}
			}
		}
		job.Spec.ReplicaSpecs[role] = spec
	}
	return trimMetadata(job)
}
