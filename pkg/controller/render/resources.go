package render

import (
	"strings"

	corev1 "k8s.io/api/core/v1"
	resourcehelper "k8s.io/component-helpers/resource"

	"github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/layout"
)

// firstPodsRequests sums the requests of the first few pods, as the scheduler counts them.
func firstPodsRequests(roles []*layout.Role, pods int) corev1.ResourceList {
	total := corev1.ResourceList{}
	for _, role := range roles {
		count := min(pods, role.Replicas)
		if count <= 0 {
			continue
		}
		pods -= count
		AddUsage(total, PodRequests(&role.Template.Spec), int64(count))
	}
	return total
}

// AddUsage adds to a total what a number of pods use, if one pod uses perPod.
func AddUsage(total, perPod corev1.ResourceList, pods int64) {
	for name, amount := range perPod.DeepCopy() {
		amount.Mul(pods)
		sum := total[name]
		sum.Add(amount)
		total[name] = sum
	}
}

// PodRequests returns what a pod created from a template requests. The result shares no memory with the template.
func PodRequests(template *corev1.PodSpec) corev1.ResourceList {
	pod := &corev1.Pod{Spec: *template.DeepCopy()}
	for _, containers := range [][]corev1.Container{pod.Spec.InitContainers, pod.Spec.Containers} {
		for i := range containers {
			defaultRequests(&containers[i].Resources)
		}
	}
	if pod.Spec.Resources != nil {
		defaultPodLevelRequests(pod)
	}
	return resourcehelper.PodRequests(pod, resourcehelper.PodResourcesOptions{})
}

// defaultRequests returns a request of each limit that has none. kube-apiserver does that to a pod,
// but not to a template.
func defaultRequests(resources *corev1.ResourceRequirements) {
	if resources.Requests == nil {
		resources.Requests = corev1.ResourceList{}
	}
	for name, limit := range resources.Limits {
		if _, ok := resources.Requests[name]; !ok {
			resources.Requests[name] = limit
		}
	}
}

// defaultPodLevelRequests follows kube-apiserver too. A pod's limit of CPU or memory becomes its
// request only if no container requests that resource. A limit of huge pages always does.
func defaultPodLevelRequests(pod *corev1.Pod) {
	for name := range resourcehelper.AggregateContainerRequests(pod, resourcehelper.PodResourcesOptions{}) {
		if !strings.HasPrefix(string(name), corev1.ResourceHugePagesPrefix) {
			delete(pod.Spec.Resources.Limits, name)
		}
	}
	defaultRequests(pod.Spec.Resources)
}
