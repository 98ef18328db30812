package ascend

// DeviceReport is the JSON that the device plugin, or Ascend's Volcano plugin, writes on a pod to
// say which chips it was given. Fields that reach no rank table are left out.
type DeviceReport struct {
	// ServerID is the pod's UID.
	ServerID string `json:"server_id"`
	HostIP   string `json:"host_ip"`
	// SuperPodID is the physical super pod. It is negative where there is none, or it is not known.
	SuperPodID int64    `json:"super_pod_id"`
	Devices    []Device `json:"devices"`
}

// Device is one chip in a DeviceReport.
type Device struct {
	// ID is the chip's physical number on its node.
	ID            string `json:"device_id"`
	IP            string `json:"device_ip"`
	SuperDeviceID string `json:"super_device_id,omitempty"`
	// Levels is set on A5 only.
	Levels []DeviceLevel `json:"levelList,omitempty"`
}

// DeviceLevel holds a chip's addresses at one layer of the network, by kind of network.
type DeviceLevel struct {
	Level    int                `json:"level"`
	Networks map[string]Network `json:"info"`
}

// The keys of DeviceLevel.Networks.
const (
	NetworkUB   = "UB"
	NetworkUBoE = "UBOE"
	NetworkUBG  = "UBG"
	NetworkRoCE = "ROCE"
)

// Network is a chip's place in one network. A table of format 2.0 repeats it, in this key order.
type Network struct {
	Layer      int       `json:"net_layer"`
	InstanceID string    `json:"net_instance_id"`
	Type       string    `json:"net_type"`
	Attributes string    `json:"net_attr"`
	Addresses  []Address `json:"rank_addr_list"`
}

// Address is one address of a chip, with the ports that answer to it.
type Address struct {
	Type    string   `json:"addr_type"`
	Address string   `json:"addr"`
	Ports   []string `json:"ports"`
	PlaneID string   `json:"plane_id"`
}

// DeviceAnnotation returns the DeviceReport among a pod's annotations, still as JSON.
func DeviceAnnotation(annotations map[string]string) (report string, ok bool) {
	report, ok = annotations[AnnotationDevices910]
	if ok {
		return report, true
	}
	report, ok = annotations[AnnotationDevicesA5]
	return report, ok
}
