package ascend

import (
	"slices"
	"strings"
)

// Values of AnnotationSchedulePolicy that mean more than a row of the hardware table.
const (
	PolicyNode8        = "chip8-node8"
	PolicyA5SuperPod   = "chip8-node8-sp"
	PolicyA3SuperPod16 = "chip2-node16-sp"
	PolicyA3SuperPod8  = "chip2-node8-sp"
	PolicyA5Rack       = "chip8-node8-ra64-sp"
	PolicyMultilevel   = "multilevel"
	PolicySoftShare    = "chip1-softShareDev"
)

// Values of LabelAcceleratorType that mean more than a row of the hardware table.
const (
	AcceleratorAtlas800     = "module"
	AcceleratorA3           = "module-a3-16"
	AcceleratorA3SuperPod16 = "module-a3-16-super-pod"
	AcceleratorA3SuperPod8  = "module-a3-8-super-pod"

	// acceleratorCard stands for every type that has this word in it.
	acceleratorCard = "card"
)

// MaxSuperPodNodes is the plugin's default for the size of a super pod.
const MaxSuperPodNodes = 48

// Hardware is a kind of node, with the NPU counts that Ascend's Volcano plugin schedules on it.
type Hardware struct {
	Name string
	// Policies and AcceleratorTypes are the ways in which a job names this hardware.
	Policies, AcceleratorTypes []string
	// Counts are the legal requests of a pod. Nil allows any.
	Counts []int64
	// SoleCounts, if set, replaces Counts for a job that has only one pod with NPUs.
	SoleCounts []int64
	// WholeNode, if set, is the node size that Huawei's manual, but not the plugin, asks of each
	// pod of a job that has several, and allows at most to a job that has one.
	WholeNode int64
	// SuperPodNode, if set, is the size of a node in a super pod. Such a job's sp-block must fit.
	SuperPodNode int64
	// Group, if set, is the number of neighbouring chips that share a ring or a card. See FitsOn.
	Group int64
	// PodsWithoutNPUs says when the plugin rejects a job for having such a pod.
	PodsWithoutNPUs EmptyPodRule
}

// EmptyPodRule says which jobs must have NPUs in every pod. The zero value asks that of none.
type EmptyPodRule struct {
	// FromPods and FromNPUs are the sizes from which the rule applies: the number of the job's pods
	// with NPUs, and of its NPUs. The plugin does not look at each pod of a smaller job.
	FromPods int
	FromNPUs int64
	// NoExemptions applies the rule to a Scheduler, and to a pod with AnnotationSkipPlugin, too.
	NoExemptions bool
}

// Refuses reports whether the rule applies to a job that has npus NPUs in npuPods pods.
func (r EmptyPodRule) Refuses(npuPods int, npus int64) bool {
	return r != EmptyPodRule{} && npuPods >= r.FromPods && npus >= r.FromNPUs
}

var (
	evenTo16     = []int64{2, 4, 6, 8, 10, 12, 14, 16}
	oneOrEven    = append([]int64{1}, evenTo16...)
	oneOrEvenTo8 = oneOrEven[:5]
)

// HardwareTable lists the hardware behind the resources Ascend910 and npu.
var HardwareTable = []Hardware{
	{
		Name:             "Atlas 800",
		AcceleratorTypes: []string{AcceleratorAtlas800},
		Counts:           []int64{1, 2, 4, 8},
		WholeNode:        8,
		Group:            4,
	},
	{
		Name:             "half-configured Atlas 800",
		Policies:         []string{"chip4-node4"},
		AcceleratorTypes: []string{"half"},
		Counts:           []int64{1, 2, 4},
		WholeNode:        4,
	},
	{
		Name:             "Atlas 300T",
		Policies:         []string{"chip1-node2"},
		AcceleratorTypes: []string{acceleratorCard},
		Counts:           upTo(8),
		WholeNode:        2,
	},
	{
		Name:             "A2 with 8 NPUs",
		Policies:         []string{PolicyNode8},
		AcceleratorTypes: []string{"module-910b-8", "850-Atlas-8p-8"},
		Counts:           upTo(8),
	},
	{
		Name:             "A2 with 16 NPUs",
		Policies:         []string{"chip8-node16"},
		AcceleratorTypes: []string{"module-910b-16"},
		Counts:           append(upTo(8), 10, 12, 14, 16),
		Group:            8,
	},
	{
		Name:             "A3",
		Policies:         []string{"chip2-node16", "chip2-node8", "module-a3-16"},
		AcceleratorTypes: []string{AcceleratorA3},
		Counts:           evenTo16,
		SoleCounts:       oneOrEven,
		Group:            2,
		PodsWithoutNPUs:  EmptyPodRule{FromNPUs: 2},
	},
	{
		Name:             "A3 super pod of 16-NPU nodes",
		Policies:         []string{PolicyA3SuperPod16},
		AcceleratorTypes: []string{AcceleratorA3SuperPod16},
		Counts:           []int64{16},
		SoleCounts:       oneOrEven,
		SuperPodNode:     16,
		Group:            2,
		PodsWithoutNPUs:  EmptyPodRule{FromPods: 2},
	},
	{
		Name:             "A3 super pod of 8-NPU nodes",
		Policies:         []string{PolicyA3SuperPod8},
		AcceleratorTypes: []string{AcceleratorA3SuperPod8},
		Counts:           []int64{8},
		SoleCounts:       oneOrEvenTo8,
		SuperPodNode:     8,
		Group:            2,
		PodsWithoutNPUs:  EmptyPodRule{FromPods: 2},
	},
	{
		Name:            "A5 super pod",
		Policies:        []string{PolicyA5SuperPod, PolicyA5Rack},
		Counts:          []int64{8},
		SoleCounts:      upTo(8),
		SuperPodNode:    8,
		PodsWithoutNPUs: EmptyPodRule{FromPods: 2, NoExemptions: true},
	},
	{Name: "node of 8 NPUs", Policies: []string{"chip4-node8", "chip1-node8"}, Counts: upTo(8)},
	{Name: "node of 16 NPUs", Policies: []string{"chip4-node16", "chip1-node16"}, Counts: upTo(16)},
	{Name: "multilevel network", Policies: []string{PolicyMultilevel}, PodsWithoutNPUs: EmptyPodRule{FromPods: 1}},
	{Name: "shared NPU", Policies: []string{PolicySoftShare}},
}

func upTo(n int64) []int64 {
	counts := make([]int64, n)
	for i := range counts {
		counts[i] = int64(i) + 1
	}
	return counts
}

// HardwareByPolicy returns the hardware that a schedule policy names, or nil.
func HardwareByPolicy(policy string) *Hardware {
	return findHardware(func(h Hardware) bool { return slices.Contains(h.Policies, policy) })
}

// HardwareByAccelerator returns the hardware that an accelerator type names, or nil.
func HardwareByAccelerator(acceleratorType string) *Hardware {
	if strings.Contains(acceleratorType, acceleratorCard) {
		acceleratorType = acceleratorCard
	}
	return findHardware(func(h Hardware) bool { return slices.Contains(h.AcceleratorTypes, acceleratorType) })
}

func findHardware(match func(Hardware) bool) *Hardware {
	if i := slices.IndexFunc(HardwareTable, match); i >= 0 {
		return &HardwareTable[i]
	}
	return nil
}

// Hardware returns the row by which the plugin validates a workload whose pods select
// acceleratorType, or nil if that type is unknown. named is false where the plugin merely assumes
// the hardware.
func (s Settings) Hardware(acceleratorType string) (hardware *Hardware, named bool) {
	if hardware := HardwareByPolicy(s.Annotations[AnnotationSchedulePolicy]); hardware != nil {
		return hardware, true
	}
	if _, ok := s.Annotations[AnnotationSuperPodBlock]; ok && acceleratorType != AcceleratorA3SuperPod8 {
		return HardwareByPolicy(PolicyA3SuperPod16), acceleratorType == AcceleratorA3SuperPod16
	}
	if acceleratorType == "" {
		return HardwareByAccelerator(AcceleratorAtlas800), false
	}
	hardware = HardwareByAccelerator(acceleratorType)
	return hardware, hardware != nil
}

// LegalCounts returns the requests that a pod may make in a job of npuPods pods with NPUs.
func (h *Hardware) LegalCounts(npuPods int) []int64 {
	if npuPods == 1 && h.SoleCounts != nil {
		return h.SoleCounts
	}
	return h.Counts
}

// OnDuoCards reports whether the workload asks for 310P chips on cards that have two each.
func (s Settings) OnDuoCards(request NPURequest) bool {
	return request.Resource == Resource310P && s.Labels[LabelDuo] == "true"
}

// MaxInferenceChips is the most Ascend310 or Ascend310P chips that a pod of the workload may ask for.
func (s Settings) MaxInferenceChips(request NPURequest) int64 {
	// Under this strategy, all chips of a pod must be on one card, unless the job is distributed.
	oneCard := s.Labels[Label310Strategy] == "card"
	switch {
	case s.OnDuoCards(request) && oneCard && s.Labels[LabelDistributed] == "true":
		return 32
	case s.OnDuoCards(request) && oneCard:
		return 2
	case s.OnDuoCards(request):
		return 16
	case request.Resource == Resource310 && oneCard:
		return 4
	default:
		return 64
	}
}

// DynamicVNPUChips are the values of LabelRingController under which the plugin cuts AI cores.
var DynamicVNPUChips = []string{"ascend-310P", "ascend-910", "ascend-910b", "huawei.com.npu"}

// LegalCores reports whether the plugin can cut so many AI cores from the chips that the
// workload's label ring-controller.atlas names, and describes the counts that it can.
func (s Settings) LegalCores(cores int64) (legal bool, counts string) {
	multipleOf := func(sizes ...int64) bool {
		return slices.ContainsFunc(sizes, func(size int64) bool { return cores%size == 0 })
	}
	if s.Labels[LabelRingController] == "ascend-310P" {
		return slices.Contains([]int64{1, 2, 4}, cores) || multipleOf(8, 10), "1, 2, 4 or a multiple of 8 or 10"
	}
	return slices.Contains([]int64{5, 6, 10, 12}, cores) || multipleOf(20, 24, 25),
		"5, 6, 10, 12 or a multiple of 20, 24 or 25, depending on the chip"
}
