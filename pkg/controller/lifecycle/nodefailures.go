package lifecycle

import (
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/layout"
	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
	"github.com/ascendjob/ascendjob-apiserver/pkg/ascend"
	"github.com/ascendjob/ascendjob-apiserver/pkg/controller/render"
)

// A bug usually fails at the same rank each time, and the scheduler sends a rank back to its node. So failures on one
// node do not prove that the node is bad, and avoiding it is an experiment. If the rank then fails on another node,
// its failures count against no node.

const (
	nodeFailuresKept = 16
	// nodeFailureLifetime is how long failures count against a node after the last of them.
	nodeFailureLifetime = 24 * time.Hour
)

// nodeFailures is status.nodeAvoidance.failures. Its methods return changed copies.
type nodeFailures []v1.NodeFailures

// blameFor is like BlameFor, but returns "" for a pod that cannot avoid its node.
func blameFor(cause v1.Cause, gang *layout.Gang) v1.Blame {
	role := gang.RoleOf(cause.Pod)
	isPinned := func(r *layout.Role) bool { return r.Type == role && render.IsPinned(&r.Template.Spec) }
	if slices.ContainsFunc(gang.Roles, isPinned) {
		return ""
	}
	return BlameFor(cause, gang)
}

// BlameFor says what a cause tells about its node. It returns "" for a cause that tells nothing.
func BlameFor(cause v1.Cause, gang *layout.Gang) v1.Blame {
	role := gang.RoleOf(cause.Pod)
	// The name can come from another program's report, and no pod can be created with an invalid one.
	if len(validation.IsDNS1123Subdomain(cause.Node)) > 0 {
		return ""
	}
	switch cause.Type {
	case v1.CauseNodeLost, v1.CauseDeviceFault:
		return v1.BlameNode
	case v1.CausePodDisrupted:
		// The kubelet could not give the pod its chips. Other disruptions are somebody's decision.
		if cause.Reason == "UnexpectedAdmissionError" {
			return v1.BlameNode
		}
	case v1.CauseHung, v1.CauseStartTimeout:
		return v1.BlameNodeOrPod
	case v1.CausePodFailed:
		exceededOwnLimit := cause.Reason == "Evicted" || cause.Reason == "DeadlineExceeded"
		if !exceededOwnLimit && !ruleNamesExitCode(failure{Cause: cause, role: role}, gang.Job.Spec.FailurePolicy) {
			return v1.BlameNodeOrPod
		}
	}
	return ""
}

// ruleNamesExitCode reports whether the program chose its exit code, and the user knows what that code means.
func ruleNamesExitCode(f failure, policy *v1.FailurePolicy) bool {
	f.hasOwnExitCode = f.ExitCode < firstSignalCode
	return policy != nil && slices.ContainsFunc(policy.Rules, func(rule v1.FailureRule) bool {
		return len(rule.OnExitCodes) > 0 && f.matches(rule)
	})
}

// newCauses returns the records that a decision has added, and those whose cause it has corrected.
func newCauses(before, after []v1.Attempt) []v1.Attempt {
	return slices.DeleteFunc(slices.Clone(after), func(now v1.Attempt) bool {
		return slices.ContainsFunc(before, func(old v1.Attempt) bool {
			a, b := old.Cause, now.Cause
			return old.Number == now.Number && a.Type == b.Type && a.Pod == b.Pod && a.Node == b.Node &&
				a.ExitCode == b.ExitCode && a.Reason == b.Reason
		})
	})
}

// withoutAttempt takes back the failure that was counted for an attempt, if there is one.
func (l nodeFailures) withoutAttempt(number int32) (rest nodeFailures) {
	for _, entry := range l {
		if entry.LastAttempt != nil && *entry.LastAttempt == number {
			entry.LastAttempt = nil
			entry.Count--
		}
		if entry.Count > 0 {
			rest = append(rest, entry)
		}
	}
	return rest
}

// withAttempt counts the failure that ended an attempt. threshold is the job's avoidNodeAfter.
func (l nodeFailures) withAttempt(attempt v1.Attempt, blame v1.Blame, threshold int32) nodeFailures {
	added := v1.NodeFailures{
		Node: attempt.Cause.Node, Pod: ascend.ReplicaName(attempt.Cause.Pod), Blame: blame,
		Count: 1, LastTime: attempt.EndTime, LastAttempt: &attempt.Number,
	}
	hasLeftBadNode := slices.ContainsFunc(l, func(entry v1.NodeFailures) bool {
		return entry.Pod == added.Pod && entry.Blame == v1.BlameNodeOrPod && entry.Node != added.Node &&
			l.against(entry.Node) >= threshold
	})
	if blame == v1.BlameNodeOrPod && (hasLeftBadNode || l.blamesPod(added.Pod)) {
		added.Blame = v1.BlamePod
	}

	var next nodeFailures
	for _, entry := range l {
		if entry.Node == added.Node && entry.Pod == added.Pod && entry.Blame == added.Blame {
			added.Count += entry.Count
		} else {
			next = append(next, entry)
		}
	}
	// The oldest entry goes first, here and when entries expire. So the entry that blames a pod outlives those that it
	// overrules.
	next = append(next, added)
	return next[max(len(next)-nodeFailuresKept, 0):]
}

func (l nodeFailures) unexpired(now time.Time) nodeFailures {
	return slices.DeleteFunc(slices.Clone(l), func(entry v1.NodeFailures) bool { return !now.Before(expiryOf(entry)) })
}

func expiryOf(entry v1.NodeFailures) time.Time { return entry.LastTime.Add(nodeFailureLifetime) }

func (l nodeFailures) blamesPod(pod string) bool {
	return slices.ContainsFunc(l, func(entry v1.NodeFailures) bool {
		return entry.Pod == pod && entry.Blame == v1.BlamePod
	})
}

// against returns the number of failures that count against a node.
func (l nodeFailures) against(node string) (count int32) {
	for _, entry := range l {
		if entry.Node == node && (entry.Blame == v1.BlameNode || !l.blamesPod(entry.Pod)) {
			count += entry.Count
		}
	}
	return count
}

// badNodes returns the nodes that have reached a threshold, sorted by name. If there are more than a limit, it returns
// those that failed last.
func (l nodeFailures) badNodes(threshold int32, limit int) (nodes []string) {
	for _, entry := range slices.Backward(l) {
		if len(nodes) < limit && !slices.Contains(nodes, entry.Node) && l.against(entry.Node) >= threshold {
			nodes = append(nodes, entry.Node)
		}
	}
	slices.Sort(nodes)
	return nodes
}
