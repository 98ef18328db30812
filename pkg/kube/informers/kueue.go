package informers

import (
	"cmp"

	corev1 "k8s.io/api/core/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/ascendjob/ascendjob-apiserver/apis/kueueapi"
	"github.com/ascendjob/ascendjob-apiserver/pkg/kube"
)

// Kueue has the caches that only a server with Kueue needs.
type Kueue struct {
	// Workloads are those of AscendJobs, without their templates. They are grouped by the name of their job.
	Workloads               *Informer[*kueueapi.Workload]
	Flavors                 *Informer[*kueueapi.ResourceFlavor]
	WorkloadPriorityClasses *Informer[*kueueapi.WorkloadPriorityClass]
	PriorityClasses         *Informer[*schedulingv1.PriorityClass]
}

// AddKueue sets c.Kueue. It must be called before Start.
func (c *Caches) AddKueue(clients kube.Clients) {
	classes := clients.Kube.SchedulingV1().PriorityClasses()
	c.Kueue = &Kueue{
		Workloads: add(c, clients.Kueue.Workloads(""), source[*kueueapi.Workload]{
			example:  &kueueapi.Workload{},
			labels:   ofAscendJobs,
			trim:     trimWorkload,
			group:    nameOfJob,
			optional: true,
		}),
		Flavors:                 addOptional(c, clients.Kueue.ResourceFlavors(), &kueueapi.ResourceFlavor{}),
		WorkloadPriorityClasses: addOptional(c, clients.Kueue.PriorityClasses(), &kueueapi.WorkloadPriorityClass{}),
		PriorityClasses:         addOptional(c, classes, &schedulingv1.PriorityClass{}),
	}
}

func addOptional[T kube.Object, L runtime.Object](caches *Caches, client ListWatcher[L], example T) *Informer[T] {
	return add(caches, client, source[T]{example: example, trim: dropManagedFields[T], optional: true})
}

// Unavailable says why the caches cannot be used. It returns nil if they can.
func (k *Kueue) Unavailable() error {
	return cmp.Or(k.Workloads.Unavailable(), k.Flavors.Unavailable(), k.WorkloadPriorityClasses.Unavailable(),
		k.PriorityClasses.Unavailable())
}

func nameOfJob(workload *kueueapi.Workload) string {
	if owner := kube.JobOwning(workload); owner != nil {
		return owner.Name
	}
	return ""
}

// trimWorkload drops the templates, which are most of a Workload.
func trimWorkload(workload *kueueapi.Workload) *kueueapi.Workload {
	for i := range workload.Spec.PodSets {
		workload.Spec.PodSets[i].Template = corev1.PodTemplateSpec{}
	}
	return dropManagedFields(workload)
}
