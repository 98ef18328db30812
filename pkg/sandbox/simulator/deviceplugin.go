package simulator

import (
	"encoding/json"
	"fmt"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"

	"github.com/ascendjob/ascendjob-apiserver/pkg/ascend"
)

// virtualNPUAddress is what the device plugin reports for every static vNPU.
const virtualNPUAddress = "127.0.0.1"

// deviceAnnotations returns what the device plugin writes on a pod that was given chips.
func (m machine) deviceAnnotations(pod *corev1.Pod, chips []int) map[string]string {
	annotations := map[string]string{
		string(m.resource):           m.chipList(chips),
		ascend.AnnotationRealDevices: m.chipList(chips),
	}
	if m.resource == ascend.ResourceNPUCore {
		return annotations // Chips that are partitioned on demand get no report.
	}

	report := ascend.DeviceReport{ServerID: string(pod.UID), HostIP: m.hostIP(), SuperPodID: int64(m.superPod)}
	key := ascend.AnnotationDevices910
	if m.resource == ascend.ResourceA5 {
		key = ascend.AnnotationDevicesA5
	}
	for _, chip := range chips {
		report.Devices = append(report.Devices, m.device(chip))
	}
	annotations[key] = mustMarshal(report)
	return annotations
}

// superDeviceID exists on every model, so that any can try a job with sp-block.
func (m machine) superDeviceID(chip int) int { return m.number<<16 | chip }

func (m machine) device(chip int) ascend.Device {
	device := ascend.Device{ID: strconv.Itoa(chip), SuperDeviceID: strconv.Itoa(m.superDeviceID(chip))}
	switch {
	case m.resource == ascend.ResourceA5:
		device.Levels = m.networks(chip)
	case m.isStaticVNPU():
		device.IP = virtualNPUAddress
	default:
		device.IP = m.chipIP(chip)
	}
	return device
}

// baseDevices is the node annotation from which Ascend's Volcano plugin writes a pod's report.
func (m machine) baseDevices() string {
	type baseDevice struct {
		IP            string
		SuperDeviceID int
		Levels        []ascend.DeviceLevel `json:"levelList,omitempty"`
	}
	devices := make(map[string]baseDevice, m.chips)
	for chip := range m.chips {
		device := m.device(chip)
		devices[m.deviceName(chip)] = baseDevice{
			IP:            device.IP,
			SuperDeviceID: m.superDeviceID(chip),
			Levels:        device.Levels,
		}
	}
	return mustMarshal(devices)
}

// mustMarshal is for the simulator's own types, all of which JSON can hold.
func mustMarshal(value any) string {
	encoded, err := json.Marshal(value)
	utilruntime.Must(err)
	return string(encoded)
}

// networks describes an A5 chip: in its node, in its super pod, and on both networks beyond.
func (m machine) networks(chip int) []ascend.DeviceLevel {
	level := func(layer int, key, instance, kind, addressType, address string) ascend.DeviceLevel {
		ports := []string{fmt.Sprintf("0/%d", layer)}
		return ascend.DeviceLevel{Level: layer, Networks: map[string]ascend.Network{key: {
			Layer: layer, InstanceID: instance, Type: kind,
			Addresses: []ascend.Address{{Type: addressType, Address: address, Ports: ports, PlaneID: "0"}},
		}}}
	}
	eid := func(layer int) string { return fmt.Sprintf("%016x%08x%08x", layer, m.number, chip) }
	return []ascend.DeviceLevel{
		level(0, ascend.NetworkUB, fmt.Sprintf("%d_%d", m.superPod, m.number), "TOPO_FILE_DESC", "EID", eid(0)),
		level(1, ascend.NetworkUB, strconv.Itoa(m.superPod), "CLOS", "EID", eid(1)),
		level(2, ascend.NetworkUBoE, "CLUSTER1", "CLOS", "IPV4", m.chipIP(m.chips+chip)),
		level(3, ascend.NetworkRoCE, "CLUSTER1", "CLOS", "IPV4", m.chipIP(chip)),
	}
}
