package inventory

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
)

const (
	// These are the numbers of different jobs that must have failed on a node: for a fault of the node itself, for any
	// failure, and for failures that all began in the jobs' leaders.
	minJobsForFaults, minJobs, minJobsForLeaders = 2, 3, 4
	// outageSpread is how far apart the jobs on a node may notice the same outage.
	outageSpread = 10 * time.Minute
	// maxChance is how often a cluster may have such a node by chance alone.
	maxChance = 0.1
)

// Suspect is a node that keeps failing for different jobs.
type Suspect struct {
	Node string `json:"node"`
	// Jobs has NAMESPACE/NAME of each job whose failures count against the node.
	Jobs     []string    `json:"jobs"`
	Failures int         `json:"failures"`
	LastTime metav1.Time `json:"lastTime"`
	// Doubt, if set, says what else could explain the failures.
	Doubt    string `json:"doubt,omitempty"`
	Cordoned bool   `json:"cordoned,omitempty"`
	// Command drains the node. Nothing runs it but the user.
	Command string `json:"command"`
}

// String is the finding in one sentence, without Doubt and Command.
func (s *Suspect) String() string {
	const shown = 4
	jobs := strings.Join(s.Jobs[:min(len(s.Jobs), shown)], ", ")
	if len(s.Jobs) > shown {
		jobs += fmt.Sprintf(" and %d more", len(s.Jobs)-shown)
	}
	return fmt.Sprintf("%d failures of %d different jobs began on %s in the last %.0f hours: %s",
		s.Failures, len(s.Jobs), s.Node, FailureWindow.Hours(), jobs)
}

// Advice is what to do about the node, in sentences.
func (s *Suspect) Advice() string {
	advice := "Drain it with `" + s.Command + "`, and check its hardware."
	if s.Cordoned {
		advice = "It is cordoned already. Check its hardware before you uncordon it."
	}
	return strings.TrimSpace(s.Doubt + " " + advice)
}

func findSuspects(c *Cluster) (suspects []*Suspect) {
	byNode := map[string][]Failure{}
	spread := spread{}
	for _, f := range c.Failures {
		spread.add(f)
		if f.Blame != v1.BlamePod {
			byNode[f.Node] = append(byNode[f.Node], f)
		}
	}
	npuNodes := 0
	for _, node := range c.Nodes {
		npuNodes += min(len(node.Chips), 1)
	}
	for name, failures := range byNode {
		node := c.Node(name)
		if node == nil && c.Has(Nodes) {
			continue // The node has been removed.
		}
		events := withoutRepeatedOutages(failures)
		faults := slices.DeleteFunc(slices.Clone(events), func(f Failure) bool { return f.Blame != v1.BlameNode })
		isFaulty := len(jobsOf(faults)) >= minJobsForFaults
		if !isFaulty && !spread.singlesOut(events, npuNodes) {
			continue
		}
		suspect := &Suspect{
			Node: name, Jobs: sets.List(jobsOf(failures)), Failures: len(failures),
			LastTime: failures[len(failures)-1].Time, Cordoned: node != nil && node.Spec.Unschedulable,
			// A Failure has a DNS name, in which a shell finds nothing to expand.
			Command: "kubectl drain " + name + " --ignore-daemonsets --delete-emptydir-data",
		}
		if len(faults) == 0 {
			suspect.Doubt = doubtAbout(failures)
		}
		suspects = append(suspects, suspect)
	}
	slices.SortFunc(suspects, func(a, b *Suspect) int {
		return cmp.Or(len(b.Jobs)-len(a.Jobs), CompareNames(a.Node, b.Node))
	})
	return suspects
}

// withoutRepeatedOutages keeps one failure for each loss of the node, because one reboot ends all jobs on it.
func withoutRepeatedOutages(failures []Failure) (events []Failure) {
	var lastOutage time.Time
	for _, f := range failures {
		if f.Blame == v1.BlameNode && f.Type != v1.CauseDeviceFault {
			if f.Time.Sub(lastOutage) < outageSpread {
				continue
			}
			lastOutage = f.Time.Time
		}
		events = append(events, f)
	}
	return events
}

func jobsOf(failures []Failure) sets.Set[string] {
	jobs := sets.New[string]()
	for _, f := range failures {
		jobs.Insert(f.Workload().String())
	}
	return jobs
}

func allInLeaders(failures []Failure) bool {
	return !slices.ContainsFunc(failures, func(f Failure) bool { return !f.inLeader })
}

func doubtAbout(failures []Failure) string {
	switch {
	case allInLeaders(failures):
		return "All began in rank 0, which often exits for another rank's error, so read the logs first."
	case !slices.ContainsFunc(failures, func(f Failure) bool { return f.symptom() != failures[0].symptom() }):
		return "All ended in the same way, so first check that the jobs do not share a bug."
	}
	return ""
}

// spread has the jobs that have failed with each symptom, by node.
type spread map[symptom]map[string]sets.Set[string]

func (s spread) add(f Failure) {
	key := f.symptom()
	if s[key] == nil {
		s[key] = map[string]sets.Set[string]{}
	}
	if s[key][f.Node] == nil {
		s[key][f.Node] = sets.New[string]()
	}
	s[key][f.Node].Insert(f.Job)
}

// singlesOut reports whether the failures on one node stand out from the same failures on the other nodes. A bug that
// many jobs share fails wherever they run. In a cluster of one node there is nothing to compare with.
func (s spread) singlesOut(failures []Failure, nodes int) bool {
	jobs := len(jobsOf(failures))
	if nodes < 2 || jobs < minJobs || jobs < minJobsForLeaders && allInLeaders(failures) {
		return false
	}
	symptoms := sets.New[symptom]()
	for _, f := range failures {
		symptoms.Insert(f.symptom())
	}
	others, total := sets.New[string](), 0
	for key := range symptoms {
		for node, failed := range s[key] {
			if node != failures[0].Node {
				others.Insert(node)
				total += len(failed)
			}
		}
	}
	// A scheduler packs small jobs onto few nodes, so the node must have over twice as many as those others have. It
	// also spreads them, and then some node of a large cluster gets a few by chance.
	return total == 0 || jobs*len(others) > 2*total &&
		float64(nodes)*chanceOfAtLeast(jobs, float64(total)/float64(nodes-1)) < maxChance
}

// chanceOfAtLeast is the tail of the Poisson distribution.
func chanceOfAtLeast(count int, mean float64) float64 {
	chance, term := 1.0, math.Exp(-mean)
	for i := range count {
		chance -= term
		term *= mean / float64(i+1)
	}
	return chance
}
