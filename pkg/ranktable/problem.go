package ranktable

import (
	"fmt"
	"strconv"
)

// The reasons for which a table is not complete.
const (
	ReasonNoNPUs              = "NoNPUs"
	ReasonJobUnreadable       = "JobUnreadable"
	ReasonTooManyPods         = "TooManyPods"
	ReasonPodLabelMissing     = "PodLabelMissing"
	ReasonScaleOutInvalid     = "ScaleOutTypeInvalid"
	ReasonPodMissing          = "PodMissing"
	ReasonPodTerminating      = "PodTerminating"
	ReasonPodFailed           = "PodFailed"
	ReasonPodSurplus          = "PodSurplus"
	ReasonPodNotScheduled     = "PodNotScheduled"
	ReasonPodIPMissing        = "PodIPMissing"
	ReasonRankIndexInvalid    = "RankIndexInvalid"
	ReasonRankIndexMissing    = "RankIndexMissing"
	ReasonRankIndexDuplicate  = "RankIndexDuplicate"
	ReasonDevicesNotReported  = "DevicesNotReported"
	ReasonAnnotationInvalid   = "DeviceAnnotationInvalid"
	ReasonDeviceCountMismatch = "DeviceCountMismatch"
	ReasonDeviceDuplicate     = "DeviceDuplicate"
	ReasonDeviceIPUnreadable  = "DeviceIPUnreadable"
	ReasonAddressDuplicate    = "AddressDuplicate"
	ReasonAddressFamilyMixed  = "AddressFamilyMixed"
	ReasonServerIDInvalid     = "ServerIDInvalid"
	ReasonSuperPodInvalid     = "SuperPodInvalid"
	ReasonNetworkInvalid      = "NetworkLevelInvalid"
	ReasonInternalError       = "InternalError"
)

// maxFindings bounds both the awaited pods and the warnings that a table lists.
const maxFindings = 5

// problem is why one pod holds a table back. Text from a pod's annotations enters a message only
// quoted and cut short, as by %.64q.
type problem struct {
	reason, format string
	args           []any
}

func problemf(reason, format string, args ...any) *problem {
	return &problem{reason: reason, format: format, args: args}
}

// message is made only for the few problems that are shown, of thousands.
func (p *problem) message() string { return fmt.Sprintf(p.format, p.args...) }

// findings collects what the checks of a whole table find.
type findings struct {
	problems map[*Member]*problem
	warnings []string
	warned   map[string]bool
}

// refuse withholds the table on a pod's account. The first problem of each pod is kept.
func (f *findings) refuse(member *Member, reason, format string, args ...any) {
	if f.problems == nil {
		f.problems = map[*Member]*problem{}
	}
	if f.problems[member] == nil {
		f.problems[member] = problemf(reason, format, args...)
	}
}

// warn notes something that only some hardware or software rejects, once for each kind of thing.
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

// reporter turns violations of HCCL's rules into problems and warnings of the servers' pods.
func (f *findings) reporter(servers []server) reporter {
	return func(v violation) {
		text := podViolation{violation: v, pod: servers[v.at.server].Member, otherPod: servers[v.other.server].Member}
		if v.rule.reason == "" {
			f.warnOnce(v.rule.forPods, "%v", text)
		} else {
			f.refuse(text.pod, v.rule.reason, "%v", text)
		}
	}
}

// firstViolation applies rules that need no other server, and returns the first that is broken, or nil.
func firstViolation(server *listedServer, validate func(int, *listedServer, reporter)) *violation {
	var first *violation
	validate(0, server, func(v violation) {
		if first == nil {
			first = new(violation)
			*first = v
		}
	})
	return first
}

// problemOf words a violation by the pod alone. It returns nil for nil.
func (m *Member) problemOf(v *violation) *problem {
	if v == nil {
		return nil
	}
	return problemf(v.rule.reason, "%v", podViolation{violation: *v, pod: m, otherPod: m})
}

// podViolation words a violation by its pods. That is left until the text is shown.
type podViolation struct {
	violation
	pod, otherPod *Member
}

func (v podViolation) String() string {
	return v.expand(v.rule.forPods,
		"{pod}", v.pod.name,
		"{node}", v.pod.node,
		"{chip}", strconv.Itoa(v.pod.chips[v.at.chip].id),
		"{otherPod}", v.otherPod.name,
		"{otherNode}", v.otherPod.node,
		"{otherChip}", strconv.Itoa(v.otherPod.chips[v.other.chip].id),
	)
}
