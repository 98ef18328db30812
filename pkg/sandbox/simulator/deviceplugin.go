package simulator

import (
	"encoding/json"
	"fmt"
	"strconv"

	corev1 "k8s.io/api/core/v1"

	"github.com/ascendjob/ascendjob-apiserver/pkg/ascend"
)

// deviceAnnotations returns what the device plugin writes on a pod that was given chips.
func (m machine) deviceAnnotations(pod *corev1.Pod, chips []int) (map[string]string, error) {
	annotations := map[string]string{string(m.resource): m.chipList(chips), ascend.AnnotationRealDevices: m.chipList(chips)}
	if m.resource == ascend.ResourceNPUCore {
		return annotations, nil // Chips that are cut on demand get no report.
	}

	report := ascend.DeviceReport{ServerID: string(pod.UID), HostIP: m.hostIP(), SuperPodID: int64(m.superPod())}
	key := ascend.AnnotationDevices910
	for _, chip := range chips {
		// Every model has super device IDs, so that any can try a job with sp-block.
		device := ascend.Device{ID: strconv.Itoa(chip), IP: m.chipIP(chip), SuperDeviceID: strconv.Itoa(m.number<<16 | chip)}
		if m.resource == ascend.ResourceA5 {
			key, device.IP, device.Levels = ascend.AnnotationDevicesA5, "", m.networks(chip)
		}
		report.Devices = append(report.Devices, device)
	}
	encoded, err := json.Marshal(report)
	annotations[key] = string(encoded)
	return annotations, err
}

// networks describes an A5 chip: in its node, in its super pod, and on both networks beyond.
func (m machine) networks(chip int) []ascend.DeviceLevel {
	level := func(layer int, key, instance, kind, addressType, address string) ascend.DeviceLevel {
		return ascend.DeviceLevel{Level: layer, Networks: map[string]ascend.Network{key: {
			Layer: layer, InstanceID: instance, Type: kind,
			Addresses: []ascend.Address{{Type: addressType, Address: address, Ports: []string{fmt.Sprintf("0/%d", layer)}, PlaneID: "0"}},
		}}}
	}
	eid := func(layer int) string { return fmt.Sprintf("%016x%08x%08x", layer, m.number, chip) }
	return []ascend.DeviceLevel{
		level(0, ascend.NetworkUB, fmt.Sprintf("%d_%d", m.superPod(), m.number), "TOPO_FILE_DESC", "EID", eid(0)),
		level(1, ascend.NetworkUB, strconv.Itoa(m.superPod()), "CLOS", "EID", eid(1)),
		level(2, ascend.NetworkUBoE, "CLUSTER1", "CLOS", "IPV4", m.chipIP(m.chips+chip)),
		level(3, ascend.NetworkRoCE, "CLUSTER1", "CLOS", "IPV4", m.chipIP(chip)),
	}
}
