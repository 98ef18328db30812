package cli

import (
	"fmt"

	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
	"github.com/ascendjob/ascendjob-apiserver/pkg/ascend"
)

// Cause is the answer of `why` in one word.
type Cause string

const (
	CauseNone             Cause = "None"
	CauseQueue            Cause = "Queue"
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
	Attempts       []v1.Attempt    `json:"attempts,omitempty"`
	RecurringNodes []RecurringNode `json:"recurringNodes,omitempty"`
	// Faults are those that the job's nodes report now, which need not be those at the time of a failure.
	Faults []ascend.Fault `json:"faults,omitempty"`
	// Unknown lists what could not be read, and so is missing from the answer.
	Unknown []string `json:"unknown,omitempty"`
}

// diagnosis is the part of an Explanation that depends on the cause.
type diagnosis struct {
	Cause   Cause  `json:"cause"`
	Summary string `json:"summary"`
	// Details are the evidence, mostly in the words of others.
	Details []string `json:"details,omitempty"`
	Advice  string   `json:"advice,omitempty"`
	Pod     *Suspect `json:"pod,omitempty"`
}

// Suspect is the pod at fault.
type Suspect struct {
	Name      string   `json:"name"`
	Node      string   `json:"node,omitempty"`
	Container string   `json:"container,omitempty"`
	ExitCode  *int32   `json:"exitCode,omitempty"`
	Reason    string   `json:"reason,omitempty"`
	Log       []string `json:"log,omitempty"`

	// restarted is set if the log to read is not that of the container's present run.
	hasLog, restarted bool
}

func (e Explanation) verdict() error {
	switch {
	case e.State == v1.JobFailed:
		return ErrNo
	case e.Cause != CauseNone:
		return ErrUndecided
	}
	return nil
}

func (e Explanation) describe(p *page) {
	const maxFaults = 10
	p.linef("%s %s.", e.Job, e.Summary)
	for _, detail := range e.Details {
		p.linef("  %s", detail)
	}
	if e.Pod != nil {
		p.section(fmt.Sprintf("Last lines of %s, container %s", e.Pod.Name, e.Pod.Container), e.Pod.Log)
	}
	e.describeHistory(p)
	var faults []string
	for _, fault := range e.Faults[:min(len(e.Faults), maxFaults)] {
		faults = append(faults, fault.String())
	}
	if more := len(e.Faults) - maxFaults; more > 0 {
		faults = append(faults, fmt.Sprintf("and %d more, which -o yaml lists", more))
	}
	p.section("Faults that its nodes report now", faults)
	p.section("Could not be read", e.Unknown)
	if e.Advice != "" {
		p.section("What to do", []string{e.Advice})
	}
}
