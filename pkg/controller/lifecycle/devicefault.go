package lifecycle

import (
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
	"github.com/ascendjob/ascendjob-apiserver/pkg/ascend"
)

// DeadChips holds the dead chips of each node that has any.
type DeadChips map[string][]ascend.DeadChip

// heldBy returns the dead chips of a pod that has work left to do.
func (d DeadChips) heldBy(pod *corev1.Pod) []ascend.DeadChip {
	dead := d[pod.Spec.NodeName]
	if len(dead) == 0 || pod.Status.Phase == corev1.PodSucceeded {
		return nil
	}
	if exit := mainContainerExit(pod); exit != nil && exit.ExitCode == 0 && pod.Status.Phase == corev1.PodRunning {
		return nil // Only a sidecar is left.
	}
	held := ascend.HeldChips(pod)
	return slices.DeleteFunc(slices.Clone(dead), func(chip ascend.DeadChip) bool {
		return !slices.Contains(held, chip.ID)
	})
}

// faultOf returns the failure of a pod that holds a dead chip. It has a time only if the device plugin reports one.
func (d DeadChips) faultOf(pod *corev1.Pod) (failure, bool) {
	chips := d.heldBy(pod)
	if len(chips) == 0 {
		return failure{}, false
	}
	var names []string
	for _, chip := range chips {
		names = append(names, chip.Name)
	}
	fault := failure{pod: pod, Cause: v1.Cause{
		Type:    v1.CauseDeviceFault,
		Time:    timeOrNil(metav1.NewTime(chips[0].Since).Rfc3339Copy()),
		Pod:     pod.Name,
		Node:    pod.Spec.NodeName,
		Reason:  "CardUnhealthy",
		Message: "the device plugin reports " + strings.Join(names, ", ") + " as dead",
	}}
	if crash := classifyFailure(pod); crash.Type == v1.CausePodFailed && crash.Container != "" {
		fault.Container = crash.Container
		fault.ExitCode = crash.ExitCode
		fault.Reason = crash.Reason
		if crash.Message != "" {
			fault.Message += "; " + crash.Message
		}
	}
	fault.Message = printable(truncateMiddle(fault.Message, maxMessageRunes))
	return fault, true
}

// controllerHandlesDeadChips is false for a job that leaves dead chips to Ascend's Volcano plugin or to ClusterD.
func controllerHandlesDeadChips(snap *snapshot) bool {
	return snap.job.Spec.FailurePolicy != nil &&
		!snap.Schedulers.RescheduledByVolcano(snap.Gang) && !snap.Gang.RecoveredByClusterD()
}

// mustLeaveDeadChip reports whether a pod must be replaced because it holds a dead chip.
func mustLeaveDeadChip(pod *corev1.Pod, snap *snapshot, status *statusBuilder) bool {
	if len(snap.DeadChips.heldBy(pod)) == 0 {
		return false
	}
	last := status.attempts.last()
	endedLastAttempt := last != nil && last.Cause.Type == v1.CauseDeviceFault && last.Cause.Pod == pod.Name &&
		ascend.Version(pod) <= last.Number
	return controllerHandlesDeadChips(snap) || endedLastAttempt
}

// findHardwareFaults returns what is known to be wrong with the hardware of an attempt's pods. Such a fault explains
// the attempt's other failures: peers crash when a chip dies, and Ascend's Volcano plugin deletes a gang in any order.
// start is when the attempt started, and previous is the attempt before it.
func findHardwareFaults(snap *snapshot, pods []*corev1.Pod, start *metav1.Time, previous *v1.Attempt) []failure {
	var faults []failure
	for _, pod := range pods {
		if fault, ok := snap.DeadChips.faultOf(pod); ok {
			faults = append(faults, fault)
		}
	}
	// If several pods have dead chips, the first to crash has the most useful message.
	crashed := slices.DeleteFunc(slices.Clone(faults), func(f failure) bool { return f.Container == "" })
	if len(crashed) > 0 {
		first := slices.MinFunc(crashed, func(a, b failure) int {
			return compareCauses(classifyFailure(a.pod).Cause, classifyFailure(b.pod).Cause)
		})
		faults = slices.Insert(faults, 0, first)
	}
	for _, pod := range pods {
		if eviction, ok := readVolcanoEviction(pod); ok {
			if reason, ok := ascend.ParseEviction(eviction.message); ok {
				faults = append(faults, classifyReschedule(reason, eviction.time, pods))
				break // Every pod has the same message.
			}
		}
	}
	if record := snap.Scheduler.Reschedule; record != nil && isRescheduleOf(record, start, previous) {
		faults = append(faults, classifyReschedule(*record, timeOrNil(metav1.NewTime(record.Time)), pods))
	}
	for i := range faults {
		faults[i].role = snap.Gang.RoleOf(faults[i].Pod)
	}
	return faults
}

// isRescheduleOf reports whether a record of the plugin is about the attempt that began at start. The plugin writes
// the record after its last deletion, and by then the next attempt may have started.
func isRescheduleOf(record *ascend.Reschedule, start *metav1.Time, previous *v1.Attempt) bool {
	if previous != nil && previous.Cause.Node == record.Node &&
		record.Time.Before(previous.EndTime.Add(CorrectionPeriod)) {
		return false
	}
	return start != nil && !record.Time.Before(start.Time)
}

// classifyReschedule turns the plugin's reason for deleting a gang into a failure.
func classifyReschedule(reason ascend.Reschedule, at *metav1.Time, pods []*corev1.Pod) failure {
	f := failure{Cause: v1.Cause{
		Type:    v1.CauseDeviceFault,
		Time:    at,
		Pod:     printable(reason.Pod),
		Node:    printable(reason.Node),
		Reason:  printable(reason.Reason),
		Message: printable("Ascend's Volcano plugin rescheduled the job because of " + reason.Reason),
	}}
	if reason.Reason == ascend.RescheduleNodeUnhealthy {
		f.Type = v1.CauseNodeLost
	}
	isAtFault := func(pod *corev1.Pod) bool {
		return pod.Spec.NodeName == reason.Node && (reason.Pod == "" || pod.Name == reason.Pod)
	}
	if i := slices.IndexFunc(pods, isAtFault); i >= 0 {
		f.pod = pods[i]
		f.Pod = f.pod.Name
	}
	return f
}

// AddFaults adds the first few of a node's faults to a cause.
func AddFaults(cause *v1.Cause, faults []ascend.Fault) {
	const faultsKept = 4
	for _, fault := range faults {
		if !fault.Harmless() && len(cause.Faults) < faultsKept {
			cause.Faults = append(cause.Faults, printable(fmt.Sprintf("%.200s", fault)))
		}
	}
}
