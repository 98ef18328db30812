package inventory

import (
	"cmp"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/ascendjob/ascendjob-apiserver/pkg/ascend"
)

// ChipState says whether a new pod could get a chip.
type ChipState string

// The values appear in JSON output.
const (
	// Free says nothing about the node, which may be Closed or tainted.
	Free ChipState = "free"
	Held ChipState = "held"
	// Dead is also the state of a dead chip that a pod still holds.
	Dead ChipState = "dead"
	// Withheld is a chip that no pod holds, but that the device plugin does not offer. It may be resetting.
	Withheld ChipState = "withheld"
	Unknown  ChipState = "unknown"
)

// maxChips keeps a nonsensical capacity from using up the memory.
const maxChips = 1024

// Chip is a physical chip, or a static vNPU.
type Chip struct {
	Resource corev1.ResourceName
	// ID is the physical number. The static vNPUs of one chip have the same.
	ID    int
	State ChipState
	// Holders has more than one entry only if Shared is true.
	Holders []*Holder
	// Shared is true if pods ask for parts of the chip. It is Held as soon as one part is.
	Shared bool
	// Assumed is true if some chip of the node has this state and holder, but nothing says which one.
	Assumed bool
	// NetworkFault is true if the chip cannot serve a job of several pods.
	NetworkFault bool

	name string
	// isOffered is false if the device plugin's list of free chips lacks this one.
	isOffered bool
}

// resources returns the node's NPU resources. The kubelet sets their capacity to 0 while the device plugin is down.
func (n *Node) resources() []corev1.ResourceName {
	found := sets.New[corev1.ResourceName]()
	for resource, amount := range n.Status.Capacity {
		if ascend.KindOf(resource) != ascend.NotNPU && amount.Sign() > 0 {
			found.Insert(resource)
		}
	}
	if len(found) == 0 {
		for _, device := range n.devices {
			found.Insert(device.Resource())
		}
	}
	for _, pod := range n.Pods {
		found.Insert(pod.Request.Resource)
	}
	return sets.List(found)
}

// layOut returns the chips behind one resource.
func (n *Node) layOut(resource corev1.ResourceName, report *ascend.ChipReport) []Chip {
	chips := n.listChips(resource, report)
	offered, hasList := report.Free[resource]
	for i := range chips {
		chip := &chips[i]
		chip.State = Free
		chip.isOffered = !hasList || chip.Shared || chip.isNamelessVNPU() || slices.ContainsFunc(offered, chip.is)
		chip.NetworkFault = slices.Contains(report.NetworkUnhealthy, chip.ID)
		isDead := slices.ContainsFunc(report.Dead, func(dead ascend.DeadChip) bool { return dead.ID == chip.ID })
		if isDead && !chip.isNamelessVNPU() {
			chip.State = Dead
		}
	}
	n.placePods(chips, resource)

	// The kubelet's count of healthy devices can be ahead of the report.
	allocatable := n.Status.Allocatable[resource]
	excess := int64(len(chips)) - allocatable.Value()
	for i, chip := range chips {
		if chip.State == Free && (!chip.isOffered || slices.Contains(report.Recovering, chip.ID)) {
			chips[i].State = Withheld
		}
		if chips[i].State == Dead || chips[i].State == Withheld {
			excess--
		}
	}
	for i := len(chips) - 1; i >= 0 && excess > 0; i-- {
		if chips[i].State == Free {
			chips[i].State = Withheld
			chips[i].Assumed = true
			excess--
		}
	}
	return chips
}

// is reports whether a name from a report or an annotation means this chip.
func (c *Chip) is(device ascend.Chip) bool {
	if ascend.KindOf(c.Resource) == ascend.StaticVNPU {
		return c.name == device.Name
	}
	return c.ID == device.ID
}

// isNamelessVNPU is true of a static vNPU that only the node's capacity tells of. Its ID means nothing.
func (c *Chip) isNamelessVNPU() bool {
	return c.name == "" && ascend.KindOf(c.Resource) == ascend.StaticVNPU
}

// listChips takes the chips' numbers from the node's annotation. Older device plugins write none. Then the numbers
// come from the report and the pods, and the lowest unused numbers make up the rest.
func (n *Node) listChips(resource corev1.ResourceName, report *ascend.ChipReport) (chips []Chip) {
	kind := ascend.KindOf(resource)
	add := func(devices []ascend.Chip, limit int64) {
		for _, device := range devices {
			isListed := slices.ContainsFunc(chips, func(chip Chip) bool { return chip.is(device) })
			if !isListed && int64(len(chips)) < limit && (kind == ascend.DynamicVNPU || device.Resource() == resource) {
				chips = append(chips, Chip{Resource: resource, ID: device.ID, name: device.Name})
			}
		}
	}
	add(n.devices, maxChips)
	capacity := n.Status.Capacity[resource]
	count, isShared := ascend.ChipsBehind(resource, capacity.Value(), len(chips))
	count = min(count, maxChips)

	if len(chips) == 0 && kind != ascend.StaticVNPU {
		limit := cmp.Or(count, maxChips)
		for _, name := range slices.Sorted(maps.Keys(report.Free)) {
			add(report.Free[name], limit)
		}
		for _, dead := range report.Dead {
			add([]ascend.Chip{{Name: dead.Name, ID: dead.ID}}, limit)
		}
		for _, pod := range n.Pods {
			add(pod.devices, limit)
		}
	}
	for id := 0; int64(len(chips)) < count; id++ {
		if !slices.ContainsFunc(chips, func(chip Chip) bool { return chip.ID == id }) {
			chips = append(chips, Chip{Resource: resource, ID: id})
		}
	}
	for i := range chips {
		chips[i].Shared = isShared
	}
	slices.SortStableFunc(chips, func(a, b Chip) int { return a.ID - b.ID })
	return chips
}
