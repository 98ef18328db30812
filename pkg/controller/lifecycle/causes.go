package lifecycle

import (
	"cmp"
	"fmt"
	"math"
	"regexp"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
)

// disruptionLead is how long a pod may have been unreachable before Kubernetes reports its disruption.
const disruptionLead = 15 * time.Second

// peerLossLag is how much later a crash ranks if it only reports the loss of a peer. That peer closes its connections
// before its container exits, so it can finish in the same second, or even later.
const peerLossLag = 5 * time.Second

// peerLoss matches that report by Gloo, which fails at once. HCCL waits for a timeout, so its order is clear.
var peerLoss = regexp.MustCompile(`gloo/transport/tcp/pair\.cc:\d+\] (Connection closed by peer|Read error|writev)`)

// causeTraits is what follows from a type of cause.
type causeTraits struct {
	Type v1.CauseType
	// verb says what happened to the pod. It is empty if the cause's message is enough.
	verb string
	// action applies if no rule matches.
	action v1.FailureAction
	// backOffWithin is the age below which an attempt that ends in this way adds to the back-off.
	backOffWithin time.Duration
	// explainsAll is set if the cause is reported so late that it ranks before every other failure.
	explainsAll bool
	// lead is how much earlier than reported the cause is assumed to have begun.
	lead time.Duration
	// correctable is set if a later report can replace the cause in the record.
	correctable bool
}

// causeTable lists the causes of a restart. If two begin at the same time, the one that is listed first is recorded.
var causeTable = []causeTraits{
	{
		Type: v1.CauseNodeLost, verb: "was lost",
		action: v1.ActionRestartUncounted, backOffWithin: earlyLossPeriod, explainsAll: true,
	},
	{
		Type: v1.CauseDeviceFault, verb: "lost a chip",
		action: v1.ActionRestartUncounted, backOffWithin: earlyLossPeriod, explainsAll: true,
	},
	{
		Type: v1.CausePodDisrupted, verb: "failed",
		action: v1.ActionRestartUncounted, backOffWithin: earlyLossPeriod, correctable: true, lead: disruptionLead,
	},
	{
		Type: v1.CausePodDeleted, verb: "was deleted",
		action: v1.ActionRestartUncounted, backOffWithin: earlyLossPeriod, correctable: true,
	},
	{
		Type: v1.CausePodFailed, verb: "failed",
		action: v1.ActionRestart, backOffWithin: earlyCrashPeriod, correctable: true,
	},
	{Type: v1.CauseHung, action: v1.ActionRestart, correctable: true},
	{Type: v1.CauseStartTimeout, action: v1.ActionRestart, backOffWithin: earlyLossPeriod},
	{Type: v1.CauseResized, action: v1.ActionRestartUncounted},
	{Type: v1.CauseRequested, action: v1.ActionRestartUncounted},
	{Type: v1.CauseEvicted, action: v1.ActionRestartUncounted},
}

// RestartCauses lists what Decision.Restart can be.
var RestartCauses = func() (types []v1.CauseType) {
	for _, traits := range causeTable {
		types = append(types, traits.Type)
	}
	return types
}()

// traitsOf returns the zero value for a cause that restarts nothing.
func traitsOf(kind v1.CauseType) causeTraits {
	if i := slices.Index(RestartCauses, kind); i >= 0 {
		return causeTable[i]
	}
	return causeTraits{}
}

// rootCause returns the failure of the current attempt that explains the others. That can be a hardware fault that is
// not among the given failures.
func rootCause(failures []failure, snap *snapshot, status *statusBuilder) failure {
	var pods []*corev1.Pod
	for _, f := range failures {
		if f.pod != nil && f.isDeleted() {
			pods = append(pods, f.pod)
		}
	}
	for i := range snap.pods.replicas {
		if pod := snap.pods.replicas[i].pod; pod != nil {
			pods = append(pods, pod)
		}
	}
	faults := findHardwareFaults(snap, pods, status.AttemptStartTime, status.attempts.last())
	return firstFailure(slices.Concat(failures, faults))
}

// firstFailure returns the failure that most likely came first.
func firstFailure(failures []failure) failure {
	return slices.MinFunc(failures, func(a, b failure) int { return compareCauses(a.Cause, b.Cause) })
}

// compareCauses orders causes by when the pod's peers lost contact with it. Times are in whole seconds, so ties are
// common. Then the order of causeTable decides. After that, an exit code wins that the loss of a peer does not produce.
func compareCauses(a, b v1.Cause) int {
	const killed, segfaulted = 128 + 9, 128 + 11
	signals := []int32{segfaulted, killed}
	if a.Type == b.Type && traitsOf(a.Type).explainsAll {
		return 0
	}
	return cmp.Or(
		cmp.Compare(startOf(a), startOf(b)),
		slices.Index(RestartCauses, a.Type)-slices.Index(RestartCauses, b.Type),
		slices.Index(signals, b.ExitCode)-slices.Index(signals, a.ExitCode),
	)
}

func startOf(cause v1.Cause) int64 {
	traits := traitsOf(cause.Type)
	switch {
	case traits.explainsAll:
		return math.MinInt64
	case cause.Time == nil && cause.Type == v1.CausePodFailed && cause.ExitCode != 0:
		return math.MaxInt64
	case cause.Time == nil:
		return math.MinInt64 + 1 // The pod went without an exit. Its peers fail only after that.
	case cause.Type == v1.CausePodFailed && peerLoss.MatchString(cause.Message):
		return cause.Time.Add(peerLossLag).Unix()
	}
	return cause.Time.Add(-traits.lead).Unix()
}

// Describe puts a cause into one line.
func Describe(cause v1.Cause) string {
	verb := traitsOf(cause.Type).verb
	if verb == "" {
		return cause.Message
	}
	text := "a pod " + verb
	if cause.Pod != "" {
		text = "pod " + cause.Pod + " " + verb
	}
	if cause.Node != "" {
		text += " on " + cause.Node
	}
	const maxDetailRunes = 400
	detail := cause.Message
	if cause.Container != "" {
		detail = truncateMiddle(detail, maxDetailRunes)
		text += fmt.Sprintf(": container %s exited with code %d", cause.Container, cause.ExitCode)
		if cause.Reason != "" && cause.Reason != "Error" {
			text += " (" + cause.Reason + ")"
		}
	} else if cause.Type != v1.CausePodDeleted {
		detail = cmp.Or(detail, cause.Reason)
	}
	if detail != "" {
		text += fmt.Sprintf(": %.*s", maxDetailRunes, detail)
	}
	return text
}
