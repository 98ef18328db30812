// Package inventory reads the whole cluster once, with the caller's rights, and says who holds which chips and where
// failures began. What it could not read is unknown, and never free or healthy. It is not for use outside this module.
package inventory

import (
	"slices"
	"time"

	schedulingv1 "k8s.io/api/scheduling/v1"
	scheduling "volcano.sh/apis/pkg/apis/scheduling/v1beta1"

	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
)

// Part is something that is read with one list, and that the caller may lack the right to read.
type Part string

// The values appear in JSON output.
const (
	Nodes Part = "nodes"
	Pods  Part = "pods"
	// Health is the reports of the device plugin and NodeD.
	Health          Part = "health"
	Jobs            Part = "jobs"
	Queues          Part = "queues"
	PodGroups       Part = "podGroups"
	PriorityClasses Part = "priorityClasses"
)

var (
	// ChipParts tell which chips are free, who holds the others, and which nodes are suspects.
	ChipParts = []Part{Nodes, Pods, Health, Jobs}
	// AllParts adds what Volcano orders jobs by.
	AllParts = []Part{Nodes, Pods, Health, Jobs, Queues, PodGroups, PriorityClasses}
)

// Gap is a part that could not be read, or not in full.
type Gap struct {
	Part Part `json:"part"`
	// Namespace is set if the part was read in this namespace only.
	Namespace string `json:"namespace,omitempty"`
	Error     string `json:"error"`
}

func (g Gap) String() string {
	what := map[Part]string{
		Health: "the health reports", PodGroups: "PodGroups", PriorityClasses: "PriorityClasses",
	}[g.Part]
	if what == "" {
		what = string(g.Part)
	}
	if g.Namespace != "" {
		what += " outside the namespace " + g.Namespace
	}
	return what + ": " + g.Error
}

// Cluster is what one reading has found. Its lists are sorted by namespace and name, unless a comment says otherwise.
type Cluster struct {
	Time time.Time
	// Scope is the jobs that the user has asked about. It removes nothing from the lists below.
	Scope Scope

	// Nodes includes those without NPUs. The numbers in their names are in order: node-2 comes before node-10.
	Nodes []*Node
	// Holders are the workloads of any kind whose pods hold NPUs.
	Holders []*Holder
	// Jobs have their whole status. Their pod templates keep only what decides where a pod can run.
	Jobs            []*v1.AscendJob
	Queues          []*scheduling.Queue
	PodGroups       []*scheduling.PodGroup
	PriorityClasses []*schedulingv1.PriorityClass

	// Failures are the first failures within FailureWindow that began on a node, oldest first.
	Failures []Failure
	// Suspects are the nodes that keep failing for different jobs, the worst first.
	Suspects []*Suspect

	// Gaps is empty if all that was asked for has been read.
	Gaps []Gap

	parts   []Part
	nodes   map[string]*Node
	holders map[*v1.AscendJob]*Holder
	reports map[string]*report
}

// Has reports whether all these parts were asked for, and read in full.
func (c *Cluster) Has(parts ...Part) bool {
	return !slices.ContainsFunc(parts, func(part Part) bool {
		hasGap := slices.ContainsFunc(c.Gaps, func(g Gap) bool { return g.Part == part })
		return hasGap || !slices.Contains(c.parts, part)
	})
}

// Node returns a node, or nil.
func (c *Cluster) Node(name string) *Node { return c.nodes[name] }

// HolderOf returns what one of Jobs holds, or nil if it holds no NPU.
func (c *Cluster) HolderOf(job *v1.AscendJob) *Holder { return c.holders[job] }

// JobsInScope returns the jobs that the user has asked about.
func (c *Cluster) JobsInScope() []*v1.AscendJob {
	return slices.DeleteFunc(slices.Clone(c.Jobs), func(job *v1.AscendJob) bool { return !c.Scope.Includes(job) })
}

// SuspectNamed returns the finding against a node, or nil.
func (c *Cluster) SuspectNamed(node string) *Suspect {
	if i := slices.IndexFunc(c.Suspects, func(s *Suspect) bool { return s.Node == node }); i >= 0 {
		return c.Suspects[i]
	}
	return nil
}
