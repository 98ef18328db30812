// Package ranktable computes hccl.json from a workload's pods, or says why it cannot yet. Equal
// input gives equal bytes. It does no I/O. It is not for use outside this module.
package ranktable

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/layout"
	"github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/stored"
	"github.com/ascendjob/ascendjob-apiserver/pkg/ascend"
	"github.com/ascendjob/ascendjob-apiserver/pkg/ranktable/hccl"
)

// MaxPods bounds the work that the mere size of a workload can cause.
const MaxPods = 65536

// Spec is what a table needs to know of a workload.
type Spec struct {
	Format hccl.Format
	// Groups are the pods to wait for, in rank order.
	Groups []Group
	// RankByOrdinal lets the number in a pod's name stand in for a missing rank index.
	RankByOrdinal bool
	// MissingLabel, if set, is the label that the pods lack and without which they are not watched.
	MissingLabel string
	// Generation is that of the gang whose pods count.
	Generation int32

	// unreadable is true of a job whose stored spec cannot be read.
	unreadable                       bool
	mindIE, softShare, softSuperPods bool
	// badBlock is an sp-block that sets no block size.
	badBlock      *string
	superPodBlock int64
	scaleOut      ascend.ScaleOut
	// atlas800 and a3 are true only if the workload names that hardware.
	atlas800, a3 bool
}

// Group is a set of pods that are created from one template.
type Group struct {
	// A pod's name is PodPrefix followed by its index. PodPrefix is empty if pods have random names.
	PodPrefix  string
	FirstIndex int
	Replicas   int
	NPUs       ascend.NPURequest

	acceleratorType string
	// sharesRankIndex is true of a leader that has the rank index 0, as the first Worker does.
	sharesRankIndex bool
}

// NewGroup describes the pods that are created from one template.
func NewGroup(podPrefix string, replicas int, pod *corev1.PodSpec) Group {
	return Group{
		PodPrefix:       podPrefix,
		Replicas:        replicas,
		NPUs:            ascend.PodNPUs(pod),
		acceleratorType: pod.NodeSelector[ascend.LabelAcceleratorType],
	}
}

// SpecOf describes an AscendJob.
func SpecOf(gang *layout.Gang) Spec {
	groups := make([]Group, len(gang.Roles))
	for i, role := range gang.Roles {
		groups[i] = NewGroup(role.PodPrefix, role.Replicas, &role.Template.Spec)
		// Rank indexes count the NPUs of the container "ascend" only, but a table lists those of all containers.
		groups[i].sharesRankIndex = role.IsLeader() && role.NPUs.Count == 0
	}
	spec := NewSpec(gang.Settings, groups)
	spec.Generation = gang.Job.Status.GangGeneration
	spec.unreadable = stored.IsPlaceholder(gang.Job)
	return spec
}

// NewSpec describes any workload.
func NewSpec(settings ascend.Settings, groups []Group) Spec {
	spec := Spec{
		Format:        chooseFormat(settings, groups),
		Groups:        groups,
		mindIE:        settings.MindIE(),
		softShare:     settings.SoftShare(),
		softSuperPods: settings.SoftSuperPods(),
		scaleOut:      settings.ScaleOut(),
	}
	if first := slices.IndexFunc(groups, func(g Group) bool { return g.NPUs.Count > 0 }); first >= 0 {
		spec.superPodBlock = settings.SuperPodBlock(groups[first].NPUs)
		if block, ok := settings.Annotations[ascend.AnnotationSuperPodBlock]; ok && spec.superPodBlock == 0 {
			spec.badBlock = &block
		}
		if hardware, named := settings.Hardware(groups[first].acceleratorType); named {
			spec.atlas800 = hardware == ascend.HardwareByAccelerator(ascend.AcceleratorAtlas800)
			spec.a3 = hardware == ascend.HardwareByAccelerator(ascend.AcceleratorA3)
		}
	}
	return spec
}

func chooseFormat(settings ascend.Settings, groups []Group) hccl.Format {
	if slices.ContainsFunc(groups, func(g Group) bool { return g.NPUs.Resource == ascend.ResourceA5 }) {
		return hccl.Format20
	}
	if policy, ok := settings.Annotations[ascend.AnnotationSchedulePolicy]; ok {
		switch policy {
		case ascend.PolicyA3SuperPod16, ascend.PolicyA3SuperPod8, ascend.PolicyMultilevel:
			return hccl.Format12
		default:
			return hccl.Format10
		}
	}
	_, hasBlock := settings.Annotations[ascend.AnnotationSuperPodBlock]
	inSuperPod := func(g Group) bool {
		return g.acceleratorType == ascend.AcceleratorA3SuperPod16 ||
			g.acceleratorType == ascend.AcceleratorA3SuperPod8
	}
	if hasBlock || slices.ContainsFunc(groups, inSuperPod) {
		return hccl.Format12
	}
	return hccl.Format10
}

// HasNPUs reports whether any pod of the workload asks for NPUs.
func (s Spec) HasNPUs() bool {
	return slices.ContainsFunc(s.Groups, func(g Group) bool { return g.Replicas > 0 && g.NPUs.Count > 0 })
}

// Pods is how many pods the workload should have.
func (s Spec) Pods() int {
	pods := 0
	for _, group := range s.Groups {
		pods += max(group.Replicas, 0)
	}
	return pods
}

// WantsNPUs is HasNPUs, but also true of a workload whose pods with NPUs are scaled to none.
func (s Spec) WantsNPUs() bool {
	return slices.ContainsFunc(s.Groups, func(g Group) bool { return g.NPUs.Count > 0 })
}
