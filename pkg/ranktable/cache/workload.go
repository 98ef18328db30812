package cache

import (
	"reflect"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"
	batch "volcano.sh/apis/pkg/apis/batch/v1alpha1"

	"github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/layout"
	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
	"github.com/ascendjob/ascendjob-apiserver/pkg/ascend"
	"github.com/ascendjob/ascendjob-apiserver/pkg/kube"
	"github.com/ascendjob/ascendjob-apiserver/pkg/kube/informers"
	"github.com/ascendjob/ascendjob-apiserver/pkg/ranktable"
)

// Kind is a kind of workload.
type Kind struct {
	APIVersion, Kind string
	// Prefix is put before a workload's name to give the name of its table.
	Prefix string
}

// The kinds of workload that can have a table.
var (
	AscendJob   = Kind{v1.SchemeGroupVersion.String(), "AscendJob", ""}
	VolcanoJob  = Kind{batch.SchemeGroupVersion.String(), "Job", "vcjob:"}
	Deployment  = Kind{appsv1.SchemeGroupVersion.String(), "Deployment", "deployment:"}
	StatefulSet = Kind{appsv1.SchemeGroupVersion.String(), "StatefulSet", "statefulset:"}

	Kinds = []Kind{AscendJob, VolcanoJob, Deployment, StatefulSet}
)

// Key names the table of a workload of this kind.
func (k Kind) Key(namespace, name string) Key {
	return Key{Namespace: namespace, Name: k.Prefix + name}
}

// Workload is an object that has a table. It is immutable.
type Workload struct {
	Kind            Kind
	Namespace, Name string
	UID             types.UID
	Generation      int64
	Created         time.Time
	Labels          map[string]string
	Spec            ranktable.Spec
	// SharedStorage is whether its pods expect their table in a volume.
	SharedStorage      bool
	Finished, Deleting bool
}

// Key names the workload's table.
func (w *Workload) Key() Key { return w.Kind.Key(w.Namespace, w.Name) }

// Reference is what the workload's events refer to.
func (w *Workload) Reference() *corev1.ObjectReference {
	return &corev1.ObjectReference{
		APIVersion: w.Kind.APIVersion,
		Kind:       w.Kind.Kind,
		Namespace:  w.Namespace,
		Name:       w.Name,
		UID:        w.UID,
	}
}

func (w *Workload) owner() owner { return owner{w.Namespace, w.UID} }

// Follow feeds the cache from the cluster's caches.
func (c *Cache) Follow(caches *informers.Caches) {
	c.jobs = caches.Jobs
	caches.Jobs.OnChange(c.jobChanged)
	caches.VolcanoJobs.OnChange(workloadHandler(c, VolcanoJob, describeVolcanoJob))
	caches.Deployments.OnChange(workloadHandler(c, Deployment, describeDeployment))
	caches.StatefulSets.OnChange(workloadHandler(c, StatefulSet, describeStatefulSet))
	caches.ReplicaSets.OnChange(c.replicaSetChanged)
	for _, pods := range []*informers.Informer[*corev1.Pod]{caches.Pods, caches.VolcanoJobPods, caches.DeployedPods} {
		pods.OnChange(c.podChanged)
	}
}

func (c *Cache) jobChanged(old, now *v1.AscendJob) {
	workloadHandler(c, AscendJob, describeJob)(old, now)
}

// workloadHandler returns the handler for a kind of workload. describe returns nil for one without a table.
func workloadHandler[T kube.Object](c *Cache, kind Kind, describe func(T) *Workload) func(old, now T) {
	return func(old, now T) {
		var none T
		var before, after *Workload
		if old != none {
			before = describe(old)
		}
		if now != none {
			after = describe(now)
		}
		switch {
		case reflect.DeepEqual(before, after):
		case after == nil:
			c.removeWorkload(kind.Key(before.Namespace, before.Name))
		default:
			c.setWorkload(after)
		}
	}
}

func newWorkload(kind Kind, object metav1.Object, spec ranktable.Spec, templates ...*corev1.PodTemplateSpec) *Workload {
	return &Workload{
		Kind:          kind,
		Namespace:     object.GetNamespace(),
		Name:          object.GetName(),
		UID:           object.GetUID(),
		Generation:    object.GetGeneration(),
		Created:       object.GetCreationTimestamp().Time,
		Labels:        object.GetLabels(),
		Spec:          spec,
		SharedStorage: slices.ContainsFunc(templates, informers.HasTableVolume),
		Deleting:      object.GetDeletionTimestamp() != nil,
	}
}

func describeJob(job *v1.AscendJob) *Workload {
	gang := layout.Current(job)
	var templates []*corev1.PodTemplateSpec
	for _, role := range gang.Roles {
		templates = append(templates, role.Template)
	}
	workload := newWorkload(AscendJob, job, ranktable.SpecOf(gang), templates...)
	workload.Finished = job.Status.CompletionTime != nil
	return workload
}

func describeVolcanoJob(job *batch.Job) *Workload {
	templates := informers.TaskTemplates(job)
	if !informers.WantsTable(job, templates...) {
		return nil
	}
	var groups []ranktable.Group
	for i, task := range job.Spec.Tasks {
		groups = append(groups, ranktable.NewGroup(job.Name+"-"+task.Name+"-", int(task.Replicas), &templates[i].Spec))
	}
	settings := ascend.Settings{Labels: job.Labels, Annotations: job.Annotations}
	return newWorkload(VolcanoJob, job, ranktable.NewSpec(settings, groups), templates...)
}

func describeDeployment(deployment *appsv1.Deployment) *Workload {
	template := &deployment.Spec.Template
	group := ranktable.NewGroup("", int(ptr.Deref(deployment.Spec.Replicas, 1)), &template.Spec)
	return describeReplicated(Deployment, deployment, template, group)
}

func describeStatefulSet(set *appsv1.StatefulSet) *Workload {
	group := ranktable.NewGroup(set.Name+"-", int(ptr.Deref(set.Spec.Replicas, 1)), &set.Spec.Template.Spec)
	if set.Spec.Ordinals != nil {
		group.FirstIndex = int(set.Spec.Ordinals.Start)
	}
	return describeReplicated(StatefulSet, set, &set.Spec.Template, group)
}

func describeReplicated(
	kind Kind, object metav1.Object, template *corev1.PodTemplateSpec, group ranktable.Group,
) *Workload {
	if !informers.WantsTable(object, template) {
		return nil
	}
	settings := ascend.Settings{
		Labels:      object.GetLabels(),
		Annotations: labels.Merge(object.GetAnnotations(), template.Annotations),
	}
	spec := ranktable.NewSpec(settings, []ranktable.Group{group})
	spec.RankByOrdinal = kind == StatefulSet
	if _, ok := template.Labels[ascend.LabelDeployName]; !ok {
		spec.MissingLabel = ascend.LabelDeployName + "=" + object.GetName()
	}
	return newWorkload(kind, object, spec, template)
}
