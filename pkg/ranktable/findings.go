package ranktable

import (
	"fmt"
	"strconv"

	"github.com/ascendjob/ascendjob-apiserver/pkg/ranktable/hccl"
)

// maxFindings bounds both the awaited pods and the warnings that a table lists.
const maxFindings = 5

// blockedReason says why one pod keeps a table from being completed. Text from a pod's annotations must enter a message
// only quoted and truncated, as by %.64q.
type blockedReason struct {
	reason, format string
	args           []any
}

func blockedf(reason, format string, args ...any) *blockedReason {
	return &blockedReason{reason: reason, format: format, args: args}
}

// message formats the text. That is deferred, because only a few of thousands of reasons are ever shown.
func (b *blockedReason) message() string { return fmt.Sprintf(b.format, b.args...) }

// findings collects what the checks of a whole table find.
type findings struct {
	blocked  map[*PodInfo]*blockedReason
	warnings []string
	warned   map[string]bool
}

// block records that a pod keeps the table from being completed. The first reason for each pod is kept.
func (f *findings) block(pod *PodInfo, reason, format string, args ...any) {
	if f.blocked == nil {
		f.blocked = map[*PodInfo]*blockedReason{}
	}
	if f.blocked[pod] == nil {
		f.blocked[pod] = blockedf(reason, format, args...)
	}
}

// warn notes something that only some hardware or software rejects, once for each format string.
func (f *findings) warn(format string, args ...any) { f.warnOnce(format, format, args...) }

func (f *findings) warnOnce(kind, format string, args ...any) {
	if f.warned == nil {
		f.warned = map[string]bool{}
	}
	if !f.warned[kind] && len(f.warnings) < maxFindings {
		f.warned[kind] = true
		f.warnings = append(f.warnings, fmt.Sprintf(format, args...))
	}
}

// reporter turns violations of HCCL's rules into blocked pods and warnings.
func (f *findings) reporter(servers []server) hccl.Reporter {
	return func(v hccl.Violation) {
		text := podViolation{Violation: v, pod: servers[v.At.Server].PodInfo, otherPod: servers[v.Other.Server].PodInfo}
		if v.Rule.Reason == "" {
			f.warnOnce(v.Rule.ForPods, "%v", text)
		} else {
			f.block(text.pod, v.Rule.Reason, "%v", text)
		}
	}
}

// firstViolation applies rules that need no other server, and returns the first that is broken, or nil.
func firstViolation(server *hccl.Server, validate func(int, *hccl.Server, hccl.Reporter)) *hccl.Violation {
	var first *hccl.Violation
	validate(0, server, func(v hccl.Violation) {
		if first == nil {
			first = new(hccl.Violation)
			*first = v
		}
	})
	return first
}

// blockedBy returns the reason for a violation that involves no other pod. It returns nil for nil.
func (p *PodInfo) blockedBy(v *hccl.Violation) *blockedReason {
	if v == nil {
		return nil
	}
	return blockedf(v.Rule.Reason, "%v", podViolation{Violation: *v, pod: p, otherPod: p})
}

// podViolation describes a violation in terms of pods. The text is formatted only when it is shown.
type podViolation struct {
	hccl.Violation
	pod, otherPod *PodInfo
}

func (v podViolation) String() string {
	return v.Expand(v.Rule.ForPods,
		"{pod}", v.pod.name,
		"{node}", v.pod.node,
		"{chip}", strconv.Itoa(v.pod.chips[v.At.Chip].ID),
		"{otherPod}", v.otherPod.name,
		"{otherNode}", v.otherPod.node,
		"{otherChip}", strconv.Itoa(v.otherPod.chips[v.Other.Chip].ID),
	)
}
