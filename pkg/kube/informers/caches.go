// Package informers caches the objects that the controller and the rank tables depend on. Each object is trimmed to
// the fields that they read. It is not for use outside this module.
package informers

import (
	"cmp"
	"context"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/wait"
	batch "volcano.sh/apis/pkg/apis/batch/v1alpha1"
	scheduling "volcano.sh/apis/pkg/apis/scheduling/v1beta1"

	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
	"github.com/ascendjob/ascendjob-apiserver/pkg/ascend"
	"github.com/ascendjob/ascendjob-apiserver/pkg/kube"
)

const ofAscendJobs = ascend.LabelOperatorName + "=" + ascend.OperatorName

// Caches holds one informer for each kind of object that the server watches.
type Caches struct {
	// Jobs are grouped by the name of their scaling rule.
	Jobs *Informer[*v1.AscendJob]
	// Pods and Services are those of AscendJobs. Pods are grouped by the name of their job.
	Pods     *Informer[*corev1.Pod]
	Services *Informer[*corev1.Service]
	// PodGroups are grouped by their label jobID, and their events by the PodGroup's name.
	PodGroups      *Informer[*scheduling.PodGroup]
	PodGroupEvents *Informer[*corev1.Event]
	Queues         *Informer[*scheduling.Queue]
	Quotas         *Informer[*corev1.ResourceQuota]
	// ClusterD and the two records of Ascend's Volcano plugin each hold one object at most.
	ClusterD         *Informer[*corev1.Service]
	RetryRecord      *Informer[*corev1.ConfigMap]
	RescheduleRecord *Informer[*corev1.ConfigMap]
	// DeviceReports holds the ConfigMaps of the device plugin's namespace. Only reports of dead or idle chips have
	// data.
	DeviceReports *Informer[*corev1.ConfigMap]
	// ConfigMaps holds only names, versions, and the size of evidence.
	ConfigMaps *Informer[*metav1.PartialObjectMetadata]

	// The other workloads that can have a table, and their pods. No pod is in two caches.
	VolcanoJobs    *Informer[*batch.Job]
	Deployments    *Informer[*appsv1.Deployment]
	ReplicaSets    *Informer[*metav1.PartialObjectMetadata]
	StatefulSets   *Informer[*appsv1.StatefulSet]
	VolcanoJobPods *Informer[*corev1.Pod]
	DeployedPods   *Informer[*corev1.Pod]

	// Kueue is nil unless AddKueue has been called.
	Kueue *Kueue

	all []runnable
}

type runnable interface {
	Run(context.Context)
	hasSynced() bool
}

func add[T kube.Object, L runtime.Object](caches *Caches, client ListWatcher[L], from source[T]) *Informer[T] {
	informer := newInformer(client, from)
	caches.all = append(caches.all, informer)
	return informer
}

// NewCaches creates the caches, which are empty until Start is called.
func NewCaches(clients kube.Clients, jobs ListWatcher[*v1.AscendJobList]) *Caches {
	core := clients.Kube.CoreV1()
	volcano := clients.Volcano.SchedulingV1beta1()

	c := &Caches{}
	c.Jobs = add(c, jobs, source[*v1.AscendJob]{
		example:     &v1.AscendJob{},
		trim:        dropManagedFields[*v1.AscendJob],
		group:       byLabel[*v1.AscendJob](ascend.LabelScalingRule),
		byNamespace: true,
	})
	c.Pods = add(c, core.Pods(""), source[*corev1.Pod]{
		example: &corev1.Pod{},
		labels:  ofAscendJobs,
		trim:    TrimPod,
		group:   byLabel[*corev1.Pod](ascend.LabelJobName),
	})
	c.Services = add(c, core.Services(""), source[*corev1.Service]{
		example: &corev1.Service{},
		labels:  ofAscendJobs,
		trim:    trimService,
	})
	c.PodGroups = add(c, volcano.PodGroups(""), source[*scheduling.PodGroup]{
		example: &scheduling.PodGroup{}, trim: trimPodGroup, group: byLabel[*scheduling.PodGroup](ascend.LabelJobID),
	})
	c.PodGroupEvents = add(c, core.Events(""), source[*corev1.Event]{
		example: &corev1.Event{},
		fields:  "involvedObject.kind=PodGroup,reason=" + string(scheduling.PodGroupUnschedulableType),
		trim:    trimEvent,
		group:   func(event *corev1.Event) string { return event.InvolvedObject.Name },
	})
	c.Queues = add(c, volcano.Queues(), source[*scheduling.Queue]{example: &scheduling.Queue{}, trim: trimQueue})
	c.ClusterD = add(c, core.Services(ascend.ClusterDNamespace), source[*corev1.Service]{
		example: &corev1.Service{}, fields: named(ascend.ClusterDService), trim: trimService,
	})
	c.RetryRecord = add(c, core.ConfigMaps(ascend.RetryRecordNamespace), source[*corev1.ConfigMap]{
		example: &corev1.ConfigMap{}, fields: named(ascend.RetryRecordName), trim: trimToKey(ascend.RetryRecordKey),
	})
	c.RescheduleRecord = add(c, core.ConfigMaps(ascend.RescheduleRecordNamespace), source[*corev1.ConfigMap]{
		example: &corev1.ConfigMap{},
		fields:  named(ascend.RescheduleRecordName),
		trim:    trimToKey(ascend.RescheduleRecordKey),
	})
	c.DeviceReports = add(c, core.ConfigMaps(ascend.DeviceHealthNamespace), source[*corev1.ConfigMap]{
		example: &corev1.ConfigMap{}, trim: trimDeviceReport,
	})
	c.Quotas = add(c, core.ResourceQuotas(""), source[*corev1.ResourceQuota]{
		example: &corev1.ResourceQuota{}, trim: dropManagedFields[*corev1.ResourceQuota], byNamespace: true,
	})
	configMaps := clients.Metadata.Resource(corev1.SchemeGroupVersion.WithResource("configmaps"))
	c.ConfigMaps = add(c, configMaps, source[*metav1.PartialObjectMetadata]{
		example: &metav1.PartialObjectMetadata{}, trim: trimConfigMap,
	})
	c.addOtherWorkloads(clients)
	return c
}

// Pod returns a pod of any workload, or nil.
func (c *Caches) Pod(namespace, name string) *corev1.Pod {
	return cmp.Or(
		c.Pods.Get(namespace, name),
		c.VolcanoJobPods.Get(namespace, name),
		c.DeployedPods.Get(namespace, name),
	)
}

func byLabel[T kube.Object](key string) func(T) string {
	return func(object T) string { return object.GetLabels()[key] }
}

// Start keeps the caches current until ctx ends. It returns once every cache is full and every
// handler has seen its contents, or with false if ctx ends first.
func (c *Caches) Start(ctx context.Context) bool {
	for _, informer := range c.all {
		go informer.Run(ctx)
	}
	for _, informer := range c.all {
		hasSynced := func(context.Context) (bool, error) { return informer.hasSynced(), nil }
		if wait.PollUntilContextCancel(ctx, 10*time.Millisecond, true, hasSynced) != nil {
			return false
		}
	}
	return true
}
