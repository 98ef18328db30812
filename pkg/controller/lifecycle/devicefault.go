package lifecycle

import (
	"slices"
	"strings"
	"time"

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
	if exit := programExit(pod); exit != nil && exit.ExitCode == 0 && pod.Status.Phase == corev1.PodRunning {
		return nil // Only a sidecar is left.
	}
	held := ascend.HeldChips(pod)
	return slices.DeleteFunc(slices.Clone(dead), func(chip ascend.DeadChip) bool { return !slices.Contains(held, chip.ID) })
}

// faultOf returns the failure of a pod that holds a dead chip. It has a time only if the report has one.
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
		Time:    known(metav1.NewTime(chips[0].Since).Rfc3339Copy()),
		Pod:     pod.Name,
		Node:    pod.Spec.NodeName,
		Reason:  "CardUnhealthy",
		Message: "the device plugin reports " + strings.Join(names, ", ") + " as dead",
	}}
	if crash := explain(pod); crash.Type == v1.CausePodFailed && crash.Container != "" {
		fault.Container, fault.ExitCode, fault.Reason = crash.Container, crash.ExitCode, crash.Reason
		if crash.Message != "" {
			fault.Message += "; " + crash.Message
		}
	}
	fault.Message = printable(abridged(fault.Message))
	return fault, true
}

// actsOnDeadChips is false of a job that asks Ascend's Volcano plugin or ClusterD to do so.
func (p *pass) actsOnDeadChips() bool {
	return p.job.Spec.FailurePolicy != nil && !p.Schedulers.RescheduledByVolcano(p.Gang) && !p.Gang.RecoveredByClusterD()
}

// hardwareFaults returns what is known to be wrong with the hardware of an attempt's pods. Such a
// fault explains the attempt's other failures: peers crash for want of the chip, and Ascend's Volcano
// plugin deletes a gang in any order. start is the attempt's, and previous is the attempt before it.
func (p *pass) hardwareFaults(pods []*corev1.Pod, start *metav1.Time, previous *v1.Attempt) []failure {
	var faults []failure
	for _, pod := range pods {
		if fault, ok := p.DeadChips.faultOf(pod); ok {
			faults = append(faults, fault)
		}
	}
	// Of several pods with dead chips, the first to crash has the most to tell.
	if crashed := slices.DeleteFunc(slices.Clone(faults), func(f failure) bool { return f.Container == "" }); len(crashed) > 0 {
		slices.SortStableFunc(crashed, func(a, b failure) int { return compareCauses(explain(a.pod).Cause, explain(b.pod).Cause) })
		faults = append(crashed[:1], faults...)
	}
	for _, pod := range pods {
		if eviction, ok := readVolcanoEviction(pod); ok {
			if reason, ok := ascend.ParseEviction(eviction.message); ok {
				faults = append(faults, rescheduledFor(reason, eviction.time, pods))
				break // Every pod has the same message.
			}
		}
	}
	if record := p.Volcano.Reschedule; record != nil && isOfAttempt(record, start, previous) {
		faults = append(faults, rescheduledFor(*record, known(metav1.NewTime(record.Time)), pods))
	}
	for i := range faults {
		faults[i].role = p.Gang.RoleOf(faults[i].Pod)
	}
	return faults
}

// isOfAttempt is false of an older record. The plugin writes one after its last deletion, and by
// then the next attempt may have started.
func isOfAttempt(record *ascend.Reschedule, start *metav1.Time, previous *v1.Attempt) bool {
	if previous != nil && previous.Cause.Node == record.Node && record.Time.Before(previous.EndTime.Add(aftermath)) {
		return false
	}
	return start != nil && !record.Time.Before(start.Time)
}

func rescheduledFor(reason ascend.Reschedule, at *metav1.Time, pods []*corev1.Pod) failure {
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

// withHardwareFaults adds to the present attempt's failures the faults that explain them.
func (p *pass) withHardwareFaults(failures []failure) []failure {
	var pods []*corev1.Pod
	for _, f := range failures {
		if f.pod != nil && f.isGoing() {
			pods = append(pods, f.pod)
		}
	}
	for i := range p.census.seats {
		if pod := p.census.seats[i].pod; pod != nil {
			pods = append(pods, pod)
		}
	}
	return append(slices.Clip(failures), p.hardwareFaults(pods, p.Status.AttemptStartTime, p.lastAttempt())...)
}

// lateHardwareFaults returns the faults that explain an attempt which has ended already. The device
// plugin reports every 5 seconds, and peers can crash sooner than that.
func (p *pass) lateHardwareFaults(last *v1.Attempt) []failure {
	if !RecordIsOpen(&p.Status, p.Now) {
		return nil
	}
	pods := slices.DeleteFunc(slices.Concat(p.Pods, p.Departed, p.RecentlyDeleted), func(pod *corev1.Pod) bool {
		version := ascend.Version(pod)
		return version > last.Number || version < last.Number && (p.Gang.RestartsAsGang() || deletionTime(pod).Before(last.StartTime))
	})
	var previous *v1.Attempt
	if count := len(p.Status.Attempts); count > 1 {
		previous = &p.Status.Attempts[count-2]
	}
	// Once the next attempt runs, a fault may be a new one unless its time says otherwise.
	const clockSkew = 2 * time.Second
	running, latest := p.Status.State == v1.JobRunning, last.EndTime.Add(disruptionLead)
	if running {
		latest = last.EndTime.Add(clockSkew)
	}
	return slices.DeleteFunc(p.hardwareFaults(pods, last.StartTime, previous), func(f failure) bool {
		return f.Time == nil && running || f.Time != nil && f.Time.After(latest)
	})
}

// mustLeaveItsChip is true of a pod that is to be replaced because it holds a dead chip.
func (p *pass) mustLeaveItsChip(pod *corev1.Pod) bool {
	if len(p.DeadChips.heldBy(pod)) == 0 {
		return false
	}
	last := p.lastAttempt()
	blamed := last != nil && last.Cause.Type == v1.CauseDeviceFault && ascend.Version(pod) <= last.Number
	return p.actsOnDeadChips() || blamed && last.Cause.Pod == pod.Name
}
