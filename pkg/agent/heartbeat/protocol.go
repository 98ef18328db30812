// Package heartbeat is the protocol between a pod's supervisor and the server. It is not for use outside this module.
//
// The supervisor sends GET Path to the agents' port, with its pod's token as a bearer token, and asks for an upgrade to
// Protocol. The answer is one of:
//
//	101  the connection now carries one line of JSON for each message
//	421  this replica does not lead; HeaderLeader may have the address of the one that does
//	any other status: the supervisor tries again later, and the processes keep running
//
// The supervisor sends a Report at once, after each interval, whenever its Phase or Target changes, and at its first
// step. The server answers each Report with a Directive, and also sends one whenever it changes. Every message is a
// whole state, so a lost message or connection needs no repair. Pods keep their supervisor for weeks, so fields can be
// added, but none can change.
package heartbeat

import "time"

// The request that opens a connection.
const (
	Path     = "/v1/supervisor"
	Protocol = "ascendjob-supervisor/1"
	// HeaderLeader has HOST:PORT. The leader has the same certificate as every replica.
	HeaderLeader = "Ascendjob-Leader"
)

// The limits of a connection.
const (
	// MaxLineBytes bounds a message. The server closes a connection that exceeds it.
	MaxLineBytes = 32 << 10
	// MaxMessageBytes bounds Exit.Message, and MaxGroups each list in Collectives.
	MaxMessageBytes = 2048
	MaxGroups       = 64
	MaxGroupIDBytes = 64

	// MaxInterval is the longest time between two reports. It applies until the first Directive.
	MaxInterval = 10 * time.Second
	// Timeout is how long either side waits for a message before it closes the connection.
	Timeout = 3 * MaxInterval
)

// Millis is a duration in milliseconds. Reports have durations and no times, because the clocks of nodes differ.
type Millis int64

// MillisOf converts a duration.
func MillisOf(d time.Duration) Millis { return Millis(d.Milliseconds()) }

// Duration returns a duration from zero to ten years, whatever a message has claimed.
func (m Millis) Duration() time.Duration {
	const tenYears = 10 * 365 * 24 * 3600 * 1000
	return time.Duration(min(max(m, 0), tenYears)) * time.Millisecond
}

// Phase says whether the processes of an attempt exist.
type Phase string

// These are the phases.
const (
	// Running means that the command runs.
	Running Phase = "Running"
	// Stopping means that the command has exited or is being ended, and that some process may be left.
	Stopping Phase = "Stopping"
	// Stopped means that no process is left.
	Stopped Phase = "Stopped"
)

// Report is the state of one pod.
type Report struct {
	// Attempt is the attempt whose command the supervisor has started last.
	Attempt int32 `json:"attempt"`
	// Target is the highest Directive.Attempt that the supervisor has received. It will start no earlier attempt, so
	// the phase Stopped counts for a restart only together with that restart's Target.
	Target int32 `json:"target,omitempty"`
	Phase  Phase `json:"phase"`
	// Age is the time since that start.
	Age Millis `json:"age"`
	// Exit is set if the command has exited by itself: not after a signal to the supervisor, nor after a Directive.
	Exit *Exit `json:"exit,omitempty"`
	// Signs are those of this attempt only.
	Signs
}

// Exit is the end of a command.
type Exit struct {
	// Code is the exit code, or 128 plus the number of a signal.
	Code int32  `json:"code"`
	Age  Millis `json:"age"`
	// Message is the termination message, or else the last lines of output. It is empty for the code 0.
	Message string `json:"message,omitempty"`
}

// Signs show whether a pod makes progress. A sign is nil until it is first seen.
type Signs struct {
	Collectives *Collectives `json:"collectives,omitempty"`
	Steps       *Steps       `json:"steps,omitempty"`
	Output      *Output      `json:"output,omitempty"`
	// BusyAge is the time since the last activity that is no progress, but excuses the lack of it. Examples are reading
	// or writing files, and a pause of the supervisor itself.
	BusyAge *Millis `json:"busyAge,omitempty"`
	// Frozen is set while a process is stopped by a signal such as SIGSTOP.
	Frozen bool `json:"frozen,omitempty"`
}

// Collectives is what torch_npu's status files say about the pod's ranks.
type Collectives struct {
	// Age is the time since any rank's sequence number or status last changed.
	Age Millis `json:"age"`
	// Waiting has the operations that a rank has started and not ended. Idle has the last operations of the ranks that
	// wait nowhere. Both are left out while Age is short.
	Waiting []Operation `json:"waiting,omitempty"`
	Idle    []Operation `json:"idle,omitempty"`
}

// Operation is a position in the sequence of one process group's collective operations.
type Operation struct {
	// Group is the same for all ranks of a group, and differs between groups.
	Group    string `json:"group"`
	Sequence int64  `json:"seq"`
}

// Steps is what the output says about training steps.
type Steps struct {
	// Age is the time since any step counter last changed, including that of an evaluation.
	Age Millis `json:"age"`
	// Step and Total are those of the training itself. Total is 0 if it is not known.
	Step  int64 `json:"step"`
	Total int64 `json:"total,omitempty"`
	// Remaining is the estimated time from the last step to the end. It is 0 if it is not known.
	Remaining Millis `json:"remaining,omitempty"`
}

// Output says when the processes have printed anything.
type Output struct {
	// Age is the time since the last byte, and Span the time from the first byte to the last.
	Age  Millis `json:"age"`
	Span Millis `json:"span"`
}

// Directive tells a supervisor what its job needs. It follows from the job's stored status.
type Directive struct {
	// Attempt, if it is above the supervisor's own, tells it to end every process. Otherwise it has no effect.
	Attempt int32 `json:"attempt,omitempty"`
	// Start lets the supervisor start Attempt. It is set once every pod has reported the phase Stopped.
	Start bool `json:"start,omitempty"`
	// Hold tells the supervisor to stay after its command has exited, because a restart in place may follow. Without
	// Hold, a supervisor whose command is not running exits.
	Hold bool `json:"hold,omitempty"`
	// Interval is the time between two reports.
	Interval Millis `json:"interval"`
}
