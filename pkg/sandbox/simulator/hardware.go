package simulator

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/ascendjob/ascendjob-apiserver/pkg/ascend"
)

// Model is a kind of simulated node.
type Model struct {
	name     string
	resource corev1.ResourceName
	chips    int
	// acceleratorType is the node's label of that name, if it has one.
	acceleratorType string
	// area, if set, is the size of a group of chips. A pod that fits in one group must not span two.
	area int
	// unitsPerChip, if set, means that a request is for a part of one chip. The simulation gives
	// such a pod the whole chip.
	unitsPerChip int
	softShare    bool
	// inSuperPod is true of hardware whose nodes say which super pod they are in.
	inSuperPod bool
}

// models has the default first.
var models = []*Model{
	{name: "generic", resource: ascend.Resource910, chips: 8, area: 4},
	{name: "atlas800", resource: ascend.Resource910, chips: 8, area: 4, acceleratorType: ascend.AcceleratorAtlas800},
	{name: "a2", resource: ascend.Resource910, chips: 8, acceleratorType: "module-910b-8"},
	{
		name:            "a3",
		resource:        ascend.Resource910,
		chips:           16,
		acceleratorType: ascend.AcceleratorA3SuperPod16,
		inSuperPod:      true,
	},
	{name: "a5", resource: ascend.ResourceA5, chips: 8, inSuperPod: true},
	{name: "310p", resource: ascend.Resource310P, chips: 8},
	{name: "static-vnpu", resource: ascend.Resource910 + "-4c", chips: 8},
	{name: "dynamic-vnpu", resource: ascend.ResourceNPUCore, chips: 8, unitsPerChip: 8},
	{name: "soft-share", resource: ascend.Resource910, chips: 8, unitsPerChip: 100, softShare: true},
	{name: "module-910b-16", resource: ascend.Resource910, chips: 16, area: 8, acceleratorType: "module-910b-16"},
	{name: "module-a3-16", resource: ascend.Resource910, chips: 16, acceleratorType: ascend.AcceleratorA3},
}

// ModelNames lists the models, the default first.
func ModelNames() []string {
	names := make([]string, len(models))
	for i, model := range models {
		names[i] = model.name
	}
	return names
}

// ModelNamed returns a model, or nil.
func ModelNamed(name string) *Model {
	if i := slices.Index(ModelNames(), name); i >= 0 {
		return models[i]
	}
	return nil
}

// pick chooses free chips for a pod. It reports false if there are not enough in the right places.
func (m *Model) pick(pod *corev1.Pod, taken []int) (chips []int, ok bool) {
	request := ascend.PodNPUs(&pod.Spec)
	if request.Count == 0 {
		return nil, true
	}
	want := int(request.Chips(m.unitsPerChip > 0))
	span := m.chips
	if request.Resource != m.resource {
		return nil, false
	}
	if want <= m.area {
		span = m.area
	}
	for first := 0; first < m.chips; first += span {
		chips = chips[:0]
		for chip := first; chip < first+span && len(chips) < want; chip++ {
			if !slices.Contains(taken, chip) {
				chips = append(chips, chip)
			}
		}
		if len(chips) == want {
			return chips, true
		}
	}
	return nil, false
}

// family is the name of the model's physical chips, such as Ascend910.
func (m *Model) family() string {
	name := m.resource
	if name == ascend.ResourceNPUCore {
		name = ascend.Resource310P
	}
	family, _, _ := strings.Cut(strings.TrimPrefix(string(name), ascend.ResourcePrefix), "-")
	return family
}

func (m *Model) isStaticVNPU() bool { return ascend.KindOf(m.resource) == ascend.StaticVNPU }

// chipName is the name of a physical chip, under which its faults are reported.
func (m *Model) chipName(chip int) string { return fmt.Sprintf("%s-%d", m.family(), chip) }

// deviceName is the name of what a pod gets of a chip. That of a virtual NPU also has its own ID.
func (m *Model) deviceName(chip int) string {
	if !m.isStaticVNPU() {
		return m.chipName(chip)
	}
	const firstVirtualID, virtualIDsPerChip = 100, 16
	kind := strings.TrimPrefix(string(m.resource), ascend.ResourcePrefix)
	return fmt.Sprintf("%s-%d-%d", kind, firstVirtualID+chip*virtualIDsPerChip, chip)
}

// units is the amount of the model's resource that the chips provide.
func (m *Model) units(chips int) resource.Quantity {
	return *resource.NewQuantity(int64(chips*max(m.unitsPerChip, 1)), resource.DecimalSI)
}

// chipList writes chips as the annotations do: "Ascend910-0,Ascend910-1".
func (m *Model) chipList(chips []int) string {
	names := make([]string, len(chips))
	for i, chip := range chips {
		names[i] = m.deviceName(chip)
	}
	return strings.Join(names, ",")
}

func parseChipList(list string) []int {
	var chips []int
	for name := range strings.SplitSeq(list, ",") {
		if chip, err := strconv.Atoi(name[strings.LastIndex(name, "-")+1:]); err == nil {
			chips = append(chips, chip)
		}
	}
	return chips
}
