package ascend

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
)

// ResourcePrefix starts the name of every Huawei resource, NPU or not.
const ResourcePrefix = "huawei.com/"

// The resources that stand for whole NPUs, and the one for AI cores cut on demand.
const (
	Resource910     corev1.ResourceName = ResourcePrefix + "Ascend910"
	Resource310     corev1.ResourceName = ResourcePrefix + "Ascend310"
	Resource310P    corev1.ResourceName = ResourcePrefix + "Ascend310P"
	ResourceA5      corev1.ResourceName = ResourcePrefix + "npu"
	ResourceNPUCore corev1.ResourceName = ResourcePrefix + "npu-core"
)

// KnownResources lists the names that the device plugin offers today, so that typos can be detected.
var KnownResources = slices.Concat(
	[]corev1.ResourceName{Resource910, Resource310, Resource310P, ResourceA5, ResourceNPUCore},
	variants(Resource910, "2c 4c 8c 16c 3c.1cpu.8g 5c.1cpu.8g 5c.1cpu.16g 6c.1cpu.16g "+
		"10c.3cpu.16g 10c.3cpu.16g.ndvpp 10c.3cpu.32g 10c.4cpu.16g.dvpp 12c.3cpu.32g"),
	variants(Resource310P, "1c 2c 2c.1cpu 4c 4c.3cpu 4c.3cpu.ndvpp 4c.4cpu.dvpp V VPro IPro"),
)

func variants(chip corev1.ResourceName, suffixes string) (names []corev1.ResourceName) {
	for suffix := range strings.FieldsSeq(suffixes) {
		names = append(names, chip+corev1.ResourceName("-"+suffix))
	}
	return names
}

// NPUKind says what one unit of a resource is.
type NPUKind int

const (
	NotNPU NPUKind = iota
	WholeNPU
	// StaticVNPU is a slice that an administrator cut beforehand, such as Ascend910-4c.
	StaticVNPU
	// DynamicVNPU is an AI core.
	DynamicVNPU
)

// KindOf classifies a resource by its name.
func KindOf(name corev1.ResourceName) NPUKind {
	switch name {
	case Resource910, Resource310, Resource310P, ResourceA5:
		return WholeNPU
	case ResourceNPUCore:
		return DynamicVNPU
	}
	if strings.HasPrefix(string(name), string(Resource910)+"-") ||
		strings.HasPrefix(string(name), string(Resource310P)+"-") {
		return StaticVNPU
	}
	return NotNPU
}

// NPURequest is an amount of one NPU resource. The zero value asks for none.
type NPURequest struct {
	Resource corev1.ResourceName
	Count    int64
}

// Kind says what the request counts.
func (r NPURequest) Kind() NPUKind { return KindOf(r.Resource) }

// InferenceChip reports whether the request is for the 310 or the 310P, whole or in part.
func (r NPURequest) InferenceChip() bool {
	return strings.HasPrefix(string(r.Resource), string(Resource310))
}

// Chips is the number of devices that the request takes. Under soft share a request is a
// percentage of one chip, and AI cores are cut from one.
func (r NPURequest) Chips(softShare bool) int64 {
	if softShare || r.Kind() == DynamicVNPU {
		return min(r.Count, 1)
	}
	return r.Count
}

// ContainerNPUs returns the NPUs that a container asks for. A limit alone counts as a request, as
// it does for Kubernetes. Of several NPU resources, the first by name is taken.
func ContainerNPUs(container *corev1.Container) NPURequest {
	for _, list := range []corev1.ResourceList{container.Resources.Requests, container.Resources.Limits} {
		var found NPURequest
		for name, quantity := range list {
			if KindOf(name) != NotNPU && quantity.Sign() > 0 && (found.Count == 0 || name < found.Resource) {
				found = NPURequest{Resource: name, Count: quantity.Value()}
			}
		}
		if found.Count > 0 {
			return found
		}
	}
	return NPURequest{}
}

// PodNPUs sums the requests of a pod's containers for the first NPU resource that any names.
func PodNPUs(spec *corev1.PodSpec) NPURequest {
	var total NPURequest
	for i := range spec.Containers {
		request := ContainerNPUs(&spec.Containers[i])
		if total.Count == 0 {
			total = request
		} else if request.Resource == total.Resource {
			total.Count += request.Count
		}
	}
	return total
}
