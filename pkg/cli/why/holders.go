package why

import (
	"cmp"
	"fmt"
	"slices"
	"sort"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/ascendjob/ascendjob-apiserver/pkg/cli/inventory"
	"github.com/ascendjob/ascendjob-apiserver/pkg/cli/output"
)

// Holder is a workload that holds NPUs on the job's nodes, in its queue or in its namespace.
type Holder struct {
	inventory.Workload
	// NPUs counts only those, in the units of the pods' requests.
	NPUs int64 `json:"npus"`
	// Mark is failed, succeeded, hung or terminating for a holder that does no useful work.
	Mark string `json:"mark,omitempty"`
	// Command frees the NPUs. It is empty for a static pod, and for a holder that is terminating already.
	Command string `json:"command,omitempty"`

	source *inventory.Holder
}

func (h Holder) String() string {
	text := h.Workload.String()
	if h.Mark != "" {
		text += " (" + h.Mark + ")"
	}
	text += " holds " + output.Count(h.NPUs, "NPU")
	if h.Command != "" {
		text += ": `" + h.Command + "`"
	}
	return text
}

// These select the holders that stay, when a job is tried as if the others were gone.
func everyone(*inventory.Holder) bool    { return true }
func nobody(*inventory.Holder) bool      { return false }
func isIdle(h *inventory.Holder) bool    { return (h.Finished || h.Hung) && !h.Terminating }
func isWorking(h *inventory.Holder) bool { return !isIdle(h) }

// neverEnds is also true of a service, which runs until someone stops it.
func neverEnds(h *inventory.Holder) bool {
	services := []string{"Deployment", "ReplicaSet", "StatefulSet", "DaemonSet", inventory.KindStaticPod}
	return isIdle(h) || !h.Terminating && slices.Contains(services, h.Kind)
}

func (s *snapshot) isOwn(h *inventory.Holder) bool {
	isNamesake := h.Kind == inventory.KindJob && h.Namespace == s.job.Namespace && h.Name == s.job.Name
	return isNamesake && (h.Job != nil || !s.cluster.Has(inventory.Jobs))
}

func podsOn(nodes []*inventory.Node) (pods []*inventory.Pod) {
	for _, node := range nodes {
		pods = append(pods, node.Pods...)
	}
	return pods
}

func (s *snapshot) podsIn(namespace string) (pods []*inventory.Pod) {
	for _, holder := range s.cluster.Holders {
		if namespace == metav1.NamespaceAll || holder.Namespace == namespace {
			pods = append(pods, holder.Pods...)
		}
	}
	return pods
}

// holdersOf groups the pods of other workloads that ask for a resource, or for any NPUs if it is empty. The finished
// ones come first, then the hung ones, and then the largest.
func (s *snapshot) holdersOf(pods []*inventory.Pod, name corev1.ResourceName) (holders []Holder) {
	held := map[*inventory.Holder]int64{}
	for _, pod := range pods {
		if (name == "" || pod.Request.Resource == name) && !s.isOwn(pod.Holder) {
			held[pod.Holder] += pod.Request.Count
		}
	}
	for _, h := range s.cluster.Holders {
		if npus := held[h]; npus > 0 {
			holders = append(holders, Holder{h.Workload, npus, h.Mark(), h.FreeCommand(), h})
		}
	}
	rank := func(h *inventory.Holder) int {
		return slices.Index([]bool{isIdle(h) && h.Finished, isIdle(h), true}, true)
	}
	slices.SortStableFunc(holders, func(a, b Holder) int {
		return cmp.Or(rank(a.source)-rank(b.source), cmp.Compare(b.NPUs, a.NPUs))
	})
	return holders
}

// fitsBeside reports whether the job would fit if only some of the holders stayed.
type fitsBeside func(stays func(*inventory.Holder) bool) bool

// adviseOnHolders says to wait only if the job would fit once the running jobs have ended. found.Advice must be
// another remedy, in lower case. fits is nil if it is not known how much each holder has of what the job lacks.
func (s *snapshot) adviseOnHolders(found *diagnosis, holders []Holder, fits fitsBeside) {
	found.Holders = holders
	remedy := found.Advice
	otherwise := " Otherwise, " + remedy
	idle := slices.DeleteFunc(slices.Clone(holders), func(h Holder) bool { return !isIdle(h.source) })
	isComplete := fits != nil && s.cluster.Has(inventory.Pods, inventory.Jobs)
	found.isFutile = fits != nil && !fits(neverEnds)

	switch {
	case found.isFutile && !fits(isIdle):
		found.Advice = "Waiting for running jobs will not help, because finished or hung jobs hold what it needs. " +
			freeThem(enoughOf(idle, fits))
		if !fits(isWorking) {
			found.Advice += " It also needs a part of what other workloads hold."
		}
	case len(idle) > 0 && isComplete && fits(isWorking):
		found.Advice = "It fits as soon as the finished or hung jobs are gone. " + freeThem(enoughOf(idle, fits))
	case found.isFutile:
		found.Advice = "Waiting for running jobs will not help, " +
			"because services, which do not end, hold what it needs. Scale one of them down." + otherwise
	case len(idle) > 0:
		found.Advice = "Finished or hung jobs hold a part of what it needs. " + freeThem(idle) + otherwise
	case isComplete:
		found.Advice = "Wait for other jobs, or " + remedy
	default:
		found.Advice = "It is not known whether other jobs will free what it needs. Ask their owners, or " + remedy
	}
}

// enoughOf returns as many of the first idle holders as must go for the job to fit now, or else all of them.
func enoughOf(idle []Holder, fits fitsBeside) []Holder {
	count := sort.Search(len(idle), func(count int) bool {
		gone := sets.New[*inventory.Holder]()
		for _, h := range idle[:count] {
			gone.Insert(h.source)
		}
		return count > 0 && fits(func(h *inventory.Holder) bool { return !gone.Has(h) })
	})
	return idle[:count]
}

// freeThem repeats the first commands, because `run` prints the advice without the list of holders.
func freeThem(idle []Holder) string {
	const shown = 3
	var commands []string
	for _, h := range idle[:min(len(idle), shown)] {
		commands = append(commands, "`"+h.Command+"`")
	}
	if more := len(idle) - shown; more > 0 {
		commands = append(commands, fmt.Sprintf("and %d more", more))
	}
	return "Run " + strings.Join(commands, ", ") + "."
}
