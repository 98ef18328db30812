package informers

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	scheduling "volcano.sh/apis/pkg/apis/scheduling/v1beta1"

	"github.com/ascendjob/ascendjob-apiserver/pkg/ascend"
	"github.com/ascendjob/ascendjob-apiserver/pkg/kube"
	"github.com/ascendjob/ascendjob-apiserver/pkg/kube/names"
)

var (
	podLabels      = []string{ascend.LabelJobName, ascend.LabelVersion}
	podAnnotations = []string{
		ascend.AnnotationRequest, ascend.AnnotationBackupName, ascend.AnnotationRealDevices, ascend.AnnotationGang,
		ascend.AnnotationDevices910, ascend.AnnotationDevicesA5, ascend.AnnotationRankIndex, ascend.AnnotationPodType,
		ascend.AnnotationSuperPodRank, ascend.AnnotationSuperPodID, ascend.AnnotationHardwareType,
		ascend.AnnotationAvoidedNodes,
	}
)

// TrimPod returns the part of a pod that decisions and tables depend on. A test fails if their code reads anything
// else.
func TrimPod(pod *corev1.Pod) *corev1.Pod {
	trimmed := &corev1.Pod{
		ObjectMeta: ownedIdentity(pod),
		Spec:       corev1.PodSpec{NodeName: pod.Spec.NodeName, Containers: npuContainers(&pod.Spec)},
		Status: corev1.PodStatus{
			Phase:                 pod.Status.Phase,
			Reason:                pod.Status.Reason,
			Message:               pod.Status.Message,
			PodIP:                 pod.Status.PodIP,
			StartTime:             pod.Status.StartTime,
			InitContainerStatuses: notRunning(pod.Status.InitContainerStatuses),
			ContainerStatuses:     notRunning(pod.Status.ContainerStatuses),
		},
	}
	trimmed.Labels = pick(pod.Labels, podLabels)
	trimmed.Annotations = pick(pod.Annotations, podAnnotations)
	trimmed.CreationTimestamp = pod.CreationTimestamp
	trimmed.Finalizers = pod.Finalizers
	trimmed.Status.Conditions = relevantConditions(pod.Status.Conditions)
	return trimmed
}

// relevantConditions drops the conditions that follow from Ready, and custom conditions that are not true.
func relevantConditions(conditions []corev1.PodCondition) (kept []corev1.PodCondition) {
	ready := slices.ContainsFunc(conditions, func(c corev1.PodCondition) bool {
		return c.Type == corev1.PodReady && c.Status == corev1.ConditionTrue
	})
	for _, condition := range conditions {
		isTrue := condition.Status == corev1.ConditionTrue
		switch {
		case condition.Type == corev1.PodReady,
			condition.Type == corev1.PodScheduled && !isTrue,
			condition.Type == corev1.ContainersReady && isTrue && !ready,
			isTrue && !ascend.IsRoutineCondition(condition.Type):
			kept = append(kept, condition)
		}
	}
	return kept
}

// npuContainers replaces all containers with one that requests the pod's NPUs.
func npuContainers(spec *corev1.PodSpec) []corev1.Container {
	npus := ascend.PodNPUs(spec)
	if npus.Count == 0 {
		return nil
	}
	requests := corev1.ResourceList{npus.Resource: *resource.NewQuantity(npus.Count, resource.DecimalSI)}
	return []corev1.Container{{Resources: corev1.ResourceRequirements{Requests: requests}}}
}

// notRunning leaves out the containers that run, unless they outlive the container "ascend".
func notRunning(statuses []corev1.ContainerStatus) []corev1.ContainerStatus {
	outlived := slices.ContainsFunc(statuses, func(status corev1.ContainerStatus) bool {
		return status.Name == ascend.ContainerName && status.State.Terminated != nil
	})
	var kept []corev1.ContainerStatus
	for _, status := range statuses {
		if status.State.Running == nil || outlived {
			kept = append(kept, corev1.ContainerStatus{
				Name:                 status.Name,
				State:                status.State,
				LastTerminationState: status.LastTerminationState,
			})
		}
	}
	return kept
}

func pick(all map[string]string, keys []string) map[string]string {
	var picked map[string]string
	for _, key := range keys {
		if value, ok := all[key]; ok {
			if picked == nil {
				picked = map[string]string{}
			}
			picked[key] = value
		}
	}
	return picked
}

func identity(object metav1.Object) metav1.ObjectMeta {
	return metav1.ObjectMeta{
		Name:            object.GetName(),
		Namespace:       object.GetNamespace(),
		UID:             object.GetUID(),
		ResourceVersion: object.GetResourceVersion(),
	}
}

func ownedIdentity(object metav1.Object) metav1.ObjectMeta {
	meta := identity(object)
	meta.OwnerReferences = object.GetOwnerReferences()
	meta.DeletionTimestamp = object.GetDeletionTimestamp()
	meta.DeletionGracePeriodSeconds = object.GetDeletionGracePeriodSeconds()
	return meta
}

func trimToIdentity(object *metav1.PartialObjectMetadata) *metav1.PartialObjectMetadata {
	return &metav1.PartialObjectMetadata{ObjectMeta: identity(object)}
}

func trimConfigMap(object *metav1.PartialObjectMetadata) *metav1.PartialObjectMetadata {
	trimmed := trimToIdentity(object)
	trimmed.Annotations = pick(object.Annotations, []string{names.AnnotationEvidenceBytes})
	return trimmed
}

func dropManagedFields[T kube.Object](object T) T {
	object.SetManagedFields(nil)
	return object
}

func trimService(service *corev1.Service) *corev1.Service {
	trimmed := &corev1.Service{
		ObjectMeta: ownedIdentity(service),
		Spec:       corev1.ServiceSpec{ClusterIP: service.Spec.ClusterIP},
	}
	trimmed.Labels = pick(service.Labels, podLabels)
	return trimmed
}

func trimPodGroup(group *scheduling.PodGroup) *scheduling.PodGroup {
	if kube.JobOwning(group) != nil || kube.JobProbing(group) != nil {
		return dropManagedFields(group)
	}
	// Those of other workloads count towards scaling rules.
	trimmed := &scheduling.PodGroup{
		ObjectMeta: identity(group),
		Status:     scheduling.PodGroupStatus{Phase: group.Status.Phase},
	}
	trimmed.Labels = pick(group.Labels, []string{ascend.LabelJobID, ascend.LabelScalingRule, ascend.LabelScalingGroup})
	return trimmed
}

func trimQueue(queue *scheduling.Queue) *scheduling.Queue {
	return &scheduling.Queue{ObjectMeta: identity(queue), Status: scheduling.QueueStatus{State: queue.Status.State}}
}

func trimEvent(event *corev1.Event) *corev1.Event {
	// Events of the two APIs keep their time in different fields.
	times := []metav1.Time{event.LastTimestamp, event.CreationTimestamp, metav1.Time(event.EventTime)}
	if event.Series != nil {
		times = append(times, metav1.Time(event.Series.LastObservedTime))
	}
	return &corev1.Event{
		ObjectMeta:     identity(event),
		InvolvedObject: corev1.ObjectReference{Name: event.InvolvedObject.Name},
		Reason:         event.Reason,
		Message:        event.Message,
		LastTimestamp:  slices.MaxFunc(times, func(a, b metav1.Time) int { return a.Compare(b.Time) }),
	}
}

func trimToKey(key string) func(*corev1.ConfigMap) *corev1.ConfigMap {
	return func(configMap *corev1.ConfigMap) *corev1.ConfigMap {
		return &corev1.ConfigMap{ObjectMeta: identity(configMap), Data: pick(configMap.Data, []string{key})}
	}
}

// trimDeviceReport keeps a report only if it lists dead or idle chips. A report that cannot be parsed is dropped, so it
// ends no job. `kubectl acjob doctor` reports it.
func trimDeviceReport(configMap *corev1.ConfigMap) *corev1.ConfigMap {
	if ascend.HealthNode(configMap) != "" {
		dead, _ := ascend.ParseDeadChips(configMap.Data[ascend.DeviceReportKey])
		idle, _ := ascend.ParseIdleChips(configMap.Data[ascend.DeviceReportKey])
		if len(dead)+len(idle) > 0 {
			return trimToKey(ascend.DeviceReportKey)(configMap)
		}
	}
	return &corev1.ConfigMap{ObjectMeta: identity(configMap)}
}
