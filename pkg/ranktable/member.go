package ranktable

import (
	"encoding/json"
	"net/netip"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/ascendjob/ascendjob-apiserver/pkg/ascend"
)

// maxDevicesPerPod is well above any node, and bounds the work that one annotation can cause.
const maxDevicesPerPod = 256

// Member is a pod, with its device annotation parsed. It never changes.
type Member struct {
	podFacts
	report ascend.DeviceReport
	hostIP netip.Addr
	// chips matches report.Devices.
	chips []chip
	// garbled is set if the annotation cannot be used in any format.
	garbled *problem
	// broken holds the first rule of each kind that the annotation breaks by itself. They are applied
	// once, and not each time that the table is computed.
	broken struct{ chipIDs, addresses, superDeviceIDs *violation }
}

// podFacts is all that a table depends on in a pod.
type podFacts struct {
	uid                         types.UID
	name, seat, node, podIP     string
	terminating, failed, backup bool
	npus                        ascend.NPURequest
	generation                  int32

	rankIndex, superPodRank, superPodID, hardwareType string

	annotated  bool
	annotation string
}

// NewMember reads a pod. previous, which may be nil, is its result for an earlier state of the
// pod, and is returned if nothing that a table depends on has changed.
func NewMember(pod *corev1.Pod, previous *Member) *Member {
	facts := podFacts{
		uid:          pod.UID,
		name:         pod.Name,
		seat:         ascend.ReplicaName(pod.Name),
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
	facts.annotation, facts.annotated = ascend.DeviceAnnotation(pod.Annotations)

	switch {
	case previous != nil && previous.podFacts == facts:
		return previous
	case previous != nil && previous.annotated == facts.annotated && previous.annotation == facts.annotation:
		member := *previous
		member.podFacts = facts
		return &member
	}
	member := &Member{podFacts: facts}
	if facts.annotated {
		member.garbled = member.parseReport()
	}
	return member
}

func (m *Member) parseReport() *problem {
	m.report.SuperPodID = unknownSuperPod // Older writers leave the key out, and 0 is a valid ID.
	if err := json.Unmarshal([]byte(m.annotation), &m.report); err != nil {
		return problemf(ReasonAnnotationInvalid, "the device annotation is not the JSON that the device plugin writes: %.200q", err.Error())
	}
	if count := len(m.report.Devices); count == 0 || count > maxDevicesPerPod {
		m.report = ascend.DeviceReport{}
		return problemf(ReasonAnnotationInvalid, "the device annotation lists %d devices; it must list 1 to %d", count, maxDevicesPerPod)
	}
	if m.hostIP = parseIP(m.report.HostIP); !m.hostIP.IsValid() && m.report.HostIP != "" {
		return problemf(ReasonAnnotationInvalid, "the device annotation's host_ip %.64q is not an IP address", m.report.HostIP)
	}
	for _, device := range m.report.Devices {
		parsed := parseChip(device)
		if parsed.id == unknownChip {
			return problemf(ReasonAnnotationInvalid, "the device annotation's device_id %.64q is not a chip's number", device.ID)
		}
		m.chips = append(m.chips, parsed)
	}
	alone := &listedServer{devices: m.report.Devices, chips: m.chips}
	m.broken.chipIDs = firstViolation(alone, validateChipIDs)
	m.broken.addresses = firstViolation(alone, validateAddresses)
	m.broken.superDeviceIDs = firstViolation(alone, validateSuperDeviceIDs)
	return nil
}

// Alive reports whether the pod has neither failed nor been deleted.
func (m *Member) Alive() bool { return !m.terminating && !m.failed }

// Reported is true of a pod that has provided all that it is going to, be that right or wrong. It
// is false of nil.
func (m *Member) Reported() bool {
	return m != nil && m.Alive() && m.node != "" && (m.npus.Count == 0 || m.annotated && m.podIP != "")
}

// missing says what the pod has yet to provide, whatever the format.
func (m *Member) missing(spec *Spec) *problem {
	switch {
	case m.terminating:
		return problemf(ReasonPodTerminating, "the pod is being deleted")
	case m.failed:
		return problemf(ReasonPodFailed, "the pod has failed")
	case m.node == "":
		// Even a pod without NPUs: whether it shares a node decides every server_id.
		return problemf(ReasonPodNotScheduled, "the pod has no node yet")
	case m.npus.Count == 0:
		return nil
	case !m.annotated && m.npus.Kind() == ascend.DynamicVNPU:
		return problemf(ReasonDevicesNotReported, "the pod has AI cores cut on demand, for which the device plugin reports no devices")
	case !m.annotated && m.npus.InferenceChip():
		return problemf(ReasonDevicesNotReported, "nothing on %s has annotated the pod with its chips; for %s that takes "+
			"a node with only Atlas 300I Duo cards, or Ascend's Volcano plugin 7.0 or later", m.node, m.npus.Resource)
	case !m.annotated:
		return problemf(ReasonDevicesNotReported, "the device plugin on %s has not annotated the pod with its chips", m.node)
	case m.garbled != nil:
		return m.garbled
	case m.npus.Kind() == ascend.WholeNPU && !spec.softShare && int64(len(m.chips)) != m.npus.Count:
		return problemf(ReasonDeviceCountMismatch, "the pod asked for %d NPUs, but %s reports %d", m.npus.Count, m.node, len(m.chips))
	case m.podIP == "":
		return problemf(ReasonPodIPMissing, "the pod has no IP address yet")
	}
	return nil
}
