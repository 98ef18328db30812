package why

import (
	"fmt"

	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
	"github.com/ascendjob/ascendjob-apiserver/pkg/ascend"
	"github.com/ascendjob/ascendjob-apiserver/pkg/cli/exit"
	"github.com/ascendjob/ascendjob-apiserver/pkg/cli/inventory"
	"github.com/ascendjob/ascendjob-apiserver/pkg/cli/output"
)

// Cause is the answer of `why` in one word.
type Cause string

// The values of cause. Users' scripts depend on them.
const (
	CauseNone             Cause = "None"
	CauseQueue            Cause = "Queue"
	CauseKueue            Cause = "Kueue"
	CauseQuota            Cause = "Quota"
	CauseRefused          Cause = "Refused"
	CauseCapacity         Cause = "Capacity"
	CauseFragmentation    Cause = "Fragmentation"
	CauseUnschedulable    Cause = "Unschedulable"
	CauseImagePull        Cause = "ImagePull"
	CauseContainer        Cause = "Container"
	CauseDeviceAnnotation Cause = "DeviceAnnotation"
	CauseRankTable        Cause = "RankTable"
	CauseStarting         Cause = "Starting"
	CauseSuspended        Cause = "Suspended"
	CauseRestarting       Cause = "Restarting"
	CauseInvalid          Cause = "Invalid"
	CauseDeviceFault      Cause = "DeviceFault"
	CauseNodeLost         Cause = "NodeLost"
	CauseSuperPodSplit    Cause = "SuperPodSplit"
	CauseHeld             Cause = "Held"
	CauseHung             Cause = "Hung"
	CausePodFailed        Cause = "PodFailed"
	CauseJobFailed        Cause = "JobFailed"
	CauseUnreadable       Cause = "Unreadable"
)

// Explanation is the result of `why`.
type Explanation struct {
	Namespace string              `json:"namespace"`
	Job       string              `json:"job"`
	State     v1.JobConditionType `json:"state"`
	Restarts  int32               `json:"restarts"`
	diagnosis
	Progress       *v1.Progress    `json:"progress,omitempty"`
	Attempts       []v1.Attempt    `json:"attempts,omitempty"`
	RecurringNodes []RecurringNode `json:"recurringNodes,omitempty"`
	// AvoidedNodes are the nodes that the job's new pods keep off.
	AvoidedNodes []string `json:"avoidedNodes,omitempty"`
	// SuspectNodes are those of the job's nodes, present or past, that keep failing for different jobs.
	SuspectNodes []*inventory.Suspect `json:"suspectNodes,omitempty"`
	// Faults are those that the job's nodes report now, which may differ from those at the time of a failure.
	Faults []ascend.Fault `json:"faults,omitempty"`
	// Unknown lists what could not be read, and so is missing from the answer.
	Unknown []string `json:"unknown,omitempty"`

	lastFailure *v1.Attempt
}

// diagnosis is the part of an Explanation that depends on the cause.
type diagnosis struct {
	Cause   Cause  `json:"cause"`
	Summary string `json:"summary"`
	// Details support the summary. Most are quoted from the controller, the scheduler or a kubelet.
	Details []string `json:"details,omitempty"`
	Advice  string   `json:"advice,omitempty"`
	Pod     *Pod     `json:"pod,omitempty"`
	// Holders hold what the job needs. The finished and hung ones come first.
	Holders []Holder `json:"holders,omitempty"`

	// isFutile is set if the end of other running jobs would not let the job start.
	isFutile bool
}

// Pod is the pod that causes the problem.
type Pod struct {
	Name      string   `json:"name"`
	Node      string   `json:"node,omitempty"`
	Container string   `json:"container,omitempty"`
	ExitCode  *int32   `json:"exitCode,omitempty"`
	Reason    string   `json:"reason,omitempty"`
	Log       []string `json:"log,omitempty"`

	hasLog bool
	// previousLog is set if the log to read is that of the container's previous run.
	previousLog bool
	// keptLog is the attempt whose kept log is read if the pod itself gives none.
	keptLog *v1.Attempt
}

func (e Explanation) exitError() error {
	switch {
	case e.State == v1.JobFailed:
		return exit.ErrNo
	case e.Cause != CauseNone:
		return exit.ErrUndecided
	}
	return nil
}

// Describe implements output.Result.
func (e Explanation) Describe(p *output.Page) {
	p.Linef("%s %s.", e.Job, e.Summary)
	for _, detail := range e.Details {
		p.Linef("  %s", detail)
	}
	if e.Pod != nil {
		p.Section(fmt.Sprintf("Last lines of %s, container %s", e.Pod.Name, e.Pod.Container), e.Pod.Log)
	}
	p.Section("Who holds what it needs", firstLines(e.Holders))
	e.describeHistory(p)
	e.describeSuspects(p)
	p.Section("Faults that its nodes report now", firstLines(e.Faults))
	p.Section("Could not be read", e.Unknown)
	if e.Advice != "" {
		p.Section("What to do", []string{e.Advice})
	}
}

func firstLines[T fmt.Stringer](items []T) (lines []string) {
	const shown = 10
	for _, item := range items[:min(len(items), shown)] {
		lines = append(lines, item.String())
	}
	if more := len(items) - shown; more > 0 {
		lines = append(lines, fmt.Sprintf("and %d more, which -o yaml lists", more))
	}
	return lines
}
