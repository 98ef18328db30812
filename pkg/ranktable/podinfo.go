package ranktable

import (
	"encoding/json"
	"net/netip"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/ascendjob/ascendjob-apiserver/pkg/ascend"
	"github.com/ascendjob/ascendjob-apiserver/pkg/ranktable/hccl"
)

// maxDevicesPerPod is well above any node, and bounds the work that one annotation can cause.
const maxDevicesPerPod = 256

// PodInfo holds what a table needs of a pod, with the device annotation parsed. It is immutable.
type PodInfo struct {
	podFields
	report ascend.DeviceReport
	hostIP netip.Addr
	// chips matches report.Devices.
	chips []hccl.Chip
	// unparsable is set if the annotation cannot be used in any format.
	unparsable *blockedReason
	// violations holds the first rule of each kind that the annotation breaks by itself. These rules are applied once,
	// and not each time that the table is computed.
	violations struct{ chipIDs, addresses, superDeviceIDs *hccl.Violation }
}

// podFields is all that a table depends on in a pod.
type podFields struct {
	uid                            types.UID
	name, replicaName, node, podIP string
	terminating, failed, backup    bool
	npus                           ascend.NPURequest
	generation                     int32

	rankIndex, superPodRank, superPodID, hardwareType string

	annotated  bool
	annotation string
}

// NewPodInfo reads a pod. previous, which may be nil, is its result for an earlier state of the
// pod, and is returned if nothing that a table depends on has changed.
func NewPodInfo(pod *corev1.Pod, previous *PodInfo) *PodInfo {
	fields := podFields{
		uid:          pod.UID,
		name:         pod.Name,
		replicaName:  ascend.ReplicaName(pod.Name),
		node:         pod.Spec.NodeName,
		podIP:        pod.Status.PodIP,
		terminating:  pod.DeletionTimestamp != nil,
		failed:       pod.Status.Phase == corev1.PodFailed,
		backup:       ascend.IsBackup(pod),
		npus:         ascend.PodNPUs(&pod.Spec),
		generation:   ascend.GangGeneration(pod),
		rankIndex:    pod.Annotations[ascend.AnnotationRankIndex],
		superPodRank: pod.Annotations[ascend.AnnotationSuperPodRank],
		superPodID:   pod.Annotations[ascend.AnnotationSuperPodID],
		hardwareType: pod.Annotations[ascend.AnnotationHardwareType],
	}
	fields.annotation, fields.annotated = ascend.DeviceAnnotation(pod.Annotations)

	switch {
	case previous != nil && previous.podFields == fields:
		return previous
	case previous != nil && previous.annotated == fields.annotated && previous.annotation == fields.annotation:
		info := *previous
		info.podFields = fields
		return &info
	}
	info := &PodInfo{podFields: fields}
	if fields.annotated {
		info.unparsable = info.parseReport()
	}
	return info
}

func (p *PodInfo) parseReport() *blockedReason {
	p.report.SuperPodID = unknownSuperPod // Older writers leave the key out, and 0 is a valid ID.
	if err := json.Unmarshal([]byte(p.annotation), &p.report); err != nil {
		return blockedf(ReasonAnnotationInvalid,
			"the device annotation is not the JSON that the device plugin writes: %.200q", err.Error())
	}
	if count := len(p.report.Devices); count == 0 || count > maxDevicesPerPod {
		p.report = ascend.DeviceReport{}
		return blockedf(ReasonAnnotationInvalid, "the device annotation lists %d devices; it must list 1 to %d",
			count, maxDevicesPerPod)
	}
	p.hostIP = hccl.ParseIP(p.report.HostIP)
	if !p.hostIP.IsValid() && p.report.HostIP != "" {
		return blockedf(ReasonAnnotationInvalid, "the device annotation's host_ip %.64q is not an IP address",
			p.report.HostIP)
	}
	for _, device := range p.report.Devices {
		parsed := hccl.ParseChip(device)
		if parsed.ID == hccl.UnknownChip {
			return blockedf(ReasonAnnotationInvalid, "the device annotation's device_id %.64q is not a chip's number",
				device.ID)
		}
		p.chips = append(p.chips, parsed)
	}
	alone := &hccl.Server{Devices: p.report.Devices, Chips: p.chips}
	p.violations.chipIDs = firstViolation(alone, hccl.ValidateChipIDs)
	p.violations.addresses = firstViolation(alone, hccl.ValidateAddresses)
	p.violations.superDeviceIDs = firstViolation(alone, hccl.ValidateSuperDeviceIDs)
	return nil
}

// Alive reports whether the pod has neither failed nor been deleted.
func (p *PodInfo) Alive() bool { return !p.terminating && !p.failed }

// Reported reports whether the pod has provided everything that a table needs from it, whether or not that is valid. It
// returns false for nil.
func (p *PodInfo) Reported() bool {
	return p != nil && p.Alive() && p.node != "" && (p.npus.Count == 0 || p.annotated && p.podIP != "")
}

// checkReady says what the pod has yet to provide, whatever the format.
func (p *PodInfo) checkReady(spec *Spec) *blockedReason {
	switch {
	case p.terminating:
		return blockedf(ReasonPodTerminating, "the pod is being deleted")
	case p.failed:
		return blockedf(ReasonPodFailed, "the pod has failed")
	case p.node == "":
		// Even a pod without NPUs: whether it shares a node decides every server_id.
		return blockedf(ReasonPodNotScheduled, "the pod has no node yet")
	case p.npus.Count == 0:
		return nil
	case !p.annotated && p.npus.Kind() == ascend.DynamicVNPU:
		return blockedf(ReasonDevicesNotReported,
			"the pod has AI cores cut on demand, for which the device plugin reports no devices")
	case !p.annotated && p.npus.InferenceChip():
		return blockedf(ReasonDevicesNotReported, "nothing on %s has annotated the pod with its chips; "+
			"for %s that takes a node with only Atlas 300I Duo cards, or Ascend's Volcano plugin 7.0 or later",
			p.node, p.npus.Resource)
	case !p.annotated:
		return blockedf(ReasonDevicesNotReported, "the device plugin on %s has not annotated the pod with its chips",
			p.node)
	case p.unparsable != nil:
		return p.unparsable
	case p.npus.Kind() == ascend.WholeNPU && !spec.softShare && int64(len(p.chips)) != p.npus.Count:
		return blockedf(ReasonDeviceCountMismatch, "the pod asked for %d NPUs, but %s reports %d",
			p.npus.Count, p.node, len(p.chips))
	case p.podIP == "":
		return blockedf(ReasonPodIPMissing, "the pod has no IP address yet")
	}
	return nil
}
