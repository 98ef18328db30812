package gate

import (
	"time"

	"github.com/ascendjob/ascendjob-apiserver/pkg/ascend"
)

// Scheduler is what the gang scheduler reports about a job. Elastic jobs and failure policies depend on it.
type Scheduler struct {
	// Group is the job's own group of pods. It is nil if the job has none.
	Group *Group
	// Probe is the job's capacity probe: a second group, which asks whether more pods would fit. It can be nil.
	Probe *Group
	// ProbeError is why the cluster has denied a pod of the probe, if it has.
	ProbeError string
	// RetriesLeft is how often the scheduler will still delete the job's failed pods. It is nil if that is not known.
	RetriesLeft *int
	// Reschedule is the scheduler's latest reason for deleting the job's pods, or nil.
	Reschedule *ascend.Reschedule
}

// Phase is how far the scheduler has come with a group.
type Phase int

// The phases of a group, in order.
const (
	Unseen Phase = iota
	Pending
	Admitted
	Running
)

// Group is the scheduler's view of pods that are placed together or not at all.
type Group struct {
	Phase Phase
	// Workers is the number of Workers that the group was created for, or 0 if it does not say.
	Workers int
	// ProbeID tells one capacity probe of a job from the next.
	ProbeID string

	// Unschedulable is why the last scheduling round did not place the group.
	Unschedulable Wait
	// LastUnschedulable is when the scheduler last found no room for the group.
	LastUnschedulable time.Time
	// Examined is set once a scheduling round has written its result to the group.
	Examined bool
	// Blocked is set if no number of pods would be placed, for example because the queue is closed.
	Blocked bool
	// AwaitsVictims is set while the scheduler waits for other pods to leave the nodes that it has chosen.
	AwaitsVictims bool
}

// IsAdmitted reports whether the scheduler tries to place the group's pods.
func (g *Group) IsAdmitted() bool { return g.Phase >= Admitted }
