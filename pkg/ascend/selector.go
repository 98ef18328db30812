package ascend

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
)

// LabelSimulatedHardware marks a node of the sandbox, and names the hardware that it simulates.
const LabelSimulatedHardware = "sandbox.mindxdl.gitee.com/hardware"

// hardwareLabels are the node labels by which manifests ask for Ascend hardware.
var hardwareLabels = []string{"host-arch", LabelAccelerator, LabelAcceleratorType, "servertype", corev1.LabelArchStable}

// SelectsNode reports whether a nodeSelector matches a node's labels. A simulated node that lacks a hardware label has
// the right value, so that real manifests run in the sandbox as they are. It also stands for any accelerator, because
// the pod's request says which it needs.
func SelectsNode(selector, labels map[string]string) bool {
	_, isSimulated := labels[LabelSimulatedHardware]
	for key, wanted := range selector {
		value, exists := labels[key]
		isAssumed := isSimulated && (key == LabelAccelerator || !exists && slices.Contains(hardwareLabels, key))
		if !isAssumed && (!exists || value != wanted) {
			return false
		}
	}
	return true
}
