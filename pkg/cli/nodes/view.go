// Package nodes is `kubectl acjob nodes`. It shows each node's chips, who holds them, and which nodes are bad. It is
// not for use outside this module.
package nodes

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/ascendjob/ascendjob-apiserver/pkg/ascend"
	"github.com/ascendjob/ascendjob-apiserver/pkg/cli/inventory"
)

// View is the result of `nodes`.
type View struct {
	// Time is when the cluster was read.
	Time    metav1.Time `json:"time"`
	Summary Summary     `json:"summary"`
	// LargestJobs has an entry for each kind of hardware whose chips are not shared.
	LargestJobs []LargestJob         `json:"largestJobs"`
	Suspects    []*inventory.Suspect `json:"suspects"`
	// SuperPods is in the order of their IDs. The nodes outside any super pod come last, under inventory.NoSuperPod.
	SuperPods []SuperPod `json:"superPods"`
	// Nodes has the nodes with NPUs, in the order of SuperPods, and then by name.
	Nodes []Node `json:"nodes"`
	// Holders has those that -n and -l select. Those with a Mark come first, and then the largest.
	Holders []Holder `json:"holders"`
	// Unknown lists what could not be read, and so is missing from the answer.
	Unknown []string `json:"unknown,omitempty"`

	// isNarrowed is true under -n or -l. showsAll turns off the folding of nodes, and isDetailed lists each failure.
	isNarrowed, showsAll, isDetailed bool
}

// Counts counts each chip once. A dead chip that is also held counts as dead.
type Counts struct {
	Total    int `json:"total"`
	Free     int `json:"free"`
	Held     int `json:"held"`
	Dead     int `json:"dead"`
	Withheld int `json:"withheld"`
	Unknown  int `json:"unknown"`
}

// Summary is about the whole cluster, whatever the flags and arguments select.
type Summary struct {
	Nodes int    `json:"nodes"`
	Chips Counts `json:"chips"`
	// UnknownNodes counts the nodes of which something is garbled or missing.
	UnknownNodes int `json:"unknownNodes"`
	// FreeOnClosedNodes is the part of Chips.Free that a pod without tolerations cannot get.
	FreeOnClosedNodes  int   `json:"freeOnClosedNodes"`
	HeldByFinishedJobs int64 `json:"heldByFinishedJobs"`
	HeldByHungJobs     int64 `json:"heldByHungJobs"`
}

// LargestJob is the largest job for which one kind of hardware has free chips now, in the shape that `run` gives it.
type LargestJob struct {
	Resource        corev1.ResourceName `json:"resource"`
	AcceleratorType string              `json:"acceleratorType,omitempty"`
	// Known is false if chips of this kind are unknown. The size is then a lower limit.
	Known      bool  `json:"known"`
	NPUs       int64 `json:"npus"`
	Pods       int   `json:"pods"`
	NPUsPerPod int64 `json:"npusPerPod"`
	// SuperPodBlock is the job's annotation sp-block, and NPUsInOneSuperPod the largest job that needs only one super
	// pod. Both are 0 on other hardware.
	SuperPodBlock     int64 `json:"superPodBlock,omitempty"`
	NPUsInOneSuperPod int64 `json:"npusInOneSuperPod,omitempty"`
}

// SuperPod sums up the nodes of a physical super pod.
type SuperPod struct {
	ID    int    `json:"id"`
	Nodes int    `json:"nodes"`
	Chips Counts `json:"chips"`
}

// Node is one node.
type Node struct {
	Name     string `json:"name"`
	SuperPod int    `json:"superPod"`
	// Map has a character for each chip, in the order of their numbers. See legend.
	Map   string `json:"map"`
	Chips Counts `json:"chips"`
	// Cells is what Map is drawn from. It would make the JSON of a large cluster several times as long.
	Cells []inventory.Chip `json:"-"`
	// DeadChips has physical numbers.
	DeadChips []int `json:"deadChips,omitempty"`
	// Holders has those that -n and -l select.
	Holders []Holding `json:"holders,omitempty"`
	// Closed says why a pod without tolerations cannot go here, such as "cordoned".
	Closed []string       `json:"closed,omitempty"`
	Faults []ascend.Fault `json:"faults,omitempty"`
	// Failures are the first failures of the last day that began here, oldest first.
	Failures []inventory.Failure `json:"failures,omitempty"`
	Suspect  bool                `json:"suspect,omitempty"`
	// Unknown says what is garbled or missing on this node.
	Unknown []string `json:"unknown,omitempty"`
}

// Holding is what one workload holds on one node.
type Holding struct {
	inventory.Workload
	// Mark is failed, succeeded, hung or terminating. It is empty for a workload that is not known to be idle.
	Mark string `json:"mark,omitempty"`
	// Letter stands for the workload in the node's Map.
	Letter string `json:"letter"`
	NPUs   int    `json:"npus"`
	// Chips has fewer numbers than NPUs if the pods do not say which chips they have.
	Chips []int `json:"chips,omitempty"`
}

// Holder is what one workload holds in the cluster.
type Holder struct {
	inventory.Workload
	Mark  string `json:"mark,omitempty"`
	NPUs  int64  `json:"npus"`
	Nodes int    `json:"nodes"`
}
