// Package shape divides a number of NPUs into pods that Ascend's Volcano plugin schedules. It does no I/O, and takes
// the rules of the hardware from pkg/ascend. It is not for use outside this module.
package shape

import (
	"cmp"
	"errors"
	"fmt"

	corev1 "k8s.io/api/core/v1"

	"github.com/ascendjob/ascendjob-apiserver/pkg/ascend"
)

// usualNodeSize is assumed if nothing tells the number of NPUs on a node.
const usualNodeSize = 8

// Request is what the user and the pod template ask for.
type Request struct {
	// NPUs is the job's total, and NPUsPerPod is that of each pod. 0 leaves the choice to Find.
	NPUs, NPUsPerPod int64
	// Template is the request in the pod template. Its count, if any, is the size of a full pod.
	Template ascend.NPURequest
	// AcceleratorType is the value of that label in the pod's node selector.
	AcceleratorType string
	// OtherScheduler is true if Volcano does not schedule the job, so that its plugin's rules do not apply.
	OtherScheduler bool
	// Settings are the job's labels and annotations.
	ascend.Settings
}

func (r Request) policy() string { return r.Annotations[ascend.AnnotationSchedulePolicy] }

// Shape is a number of equal pods, and what the job needs to be scheduled on their hardware.
type Shape struct {
	Pods int
	// NPUs is the request of each pod.
	NPUs ascend.NPURequest
	// NodeSelector is added to the pods, and Annotations to the job.
	NodeSelector, Annotations map[string]string
	// Assumption, if set, is the hardware that Find has assumed, because it knew no node.
	Assumption string
}

// Find returns the shape for a request. Its error says which requests are legal.
func Find(r Request, nodes *Nodes) (Shape, error) {
	shape := Shape{NodeSelector: map[string]string{}, Annotations: map[string]string{}}
	k, err := nodes.choose(r)
	if err != nil {
		return shape, err
	}
	isSeen := k != nil
	if !isSeen {
		k = assumeKind(r)
	}
	if k.resource == ascend.ResourceNPUCore || r.SoftShare() {
		return findShares(r, k)
	}

	limits := limitsOf(r, k, &shape)
	perPod, pods, err := limits.divide(r)
	if !isSeen && !limits.isNamed && (r.NPUsPerPod > 0 || r.Template.Count == 0) {
		shape.Assumption = fmt.Sprintf("nodes with %d %s", limits.fullPod(), k.resource)
	}
	if err != nil {
		return shape, err
	}
	shape.Pods = int(pods)
	shape.NPUs = ascend.NPURequest{Resource: k.resource, Count: perPod}
	if limits.hardware.SuperPodNode > 0 {
		if nodes.IsSample {
			k = &kind{} // A sample does not show how large the super pods are.
		}
		shape.Annotations[ascend.AnnotationSuperPodBlock] = fmt.Sprint(superPodBlock(shape, limits.block, k.superPods))
	}
	return shape, nil
}

// assumeKind returns the nodes that the request itself describes.
func assumeKind(r Request) *kind {
	resource := ascend.Resource910
	if policy := r.policy(); policy == ascend.PolicyA5SuperPod || policy == ascend.PolicyA5Rack {
		resource = ascend.ResourceA5
	}
	return &kind{kindKey: kindKey{cmp.Or(r.Template.Resource, resource), r.AcceleratorType}}
}

// findShares handles requests that count parts of one chip. Only the template can say how large a part is.
func findShares(r Request, k *kind) (Shape, error) {
	switch {
	case r.Template.Count == 0:
		return Shape{}, fmt.Errorf("these nodes share their chips; give a PodTemplate that asks for %s", k.resource)
	case r.NPUsPerPod > 1:
		return Shape{}, errors.New("--npus-per-pod must be 1, because the template asks for a part of one chip")
	}
	limits := limits{hardware: &ascend.Hardware{Name: "shared chips", Counts: []int64{1}}, largest: 1}
	_, pods, err := limits.divide(Request{NPUs: r.NPUs})
	return Shape{Pods: int(pods), NPUs: r.Template}, err
}

// superPodBlock returns the size of the job's logical super pods, in NPUs. Traffic inside one is the fastest, so it is
// the largest that the physical super pods have room for.
func superPodBlock(shape Shape, asked int64, physical map[int]int) int64 {
	if asked > 0 {
		return min(asked, int64(shape.Pods)*shape.NPUs.Count)
	}
	largest := 0
	for size := min(shape.Pods, ascend.MaxSuperPodNodes); size > 0; size-- {
		if shape.Pods%size != 0 {
			continue
		}
		largest = max(largest, size)
		room := 0
		for _, nodes := range physical {
			room += nodes / size * size
		}
		if room >= shape.Pods {
			return int64(size) * shape.NPUs.Count
		}
	}
	return int64(largest) * shape.NPUs.Count
}

// isTrainingChip reports whether ascend.HardwareTable applies to a resource.
func isTrainingChip(resource corev1.ResourceName) bool {
	return resource == ascend.Resource910 || resource == ascend.ResourceA5
}
