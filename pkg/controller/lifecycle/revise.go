package lifecycle

import (
	"slices"
	"syscall"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
	"github.com/ascendjob/ascendjob-apiserver/pkg/ascend"
)

// RecordIsOpen reports whether a late report of a hardware fault could still correct a job's last attempt.
func RecordIsOpen(status *v1.AscendJobStatus, now time.Time) bool {
	count := len(status.Attempts)
	return count > 0 && !now.After(status.Attempts[count-1].EndTime.Add(RecordCorrectionPeriod))
}

// revise corrects the last attempt's record if one of its pods turns out to have failed sooner.
// News from different nodes comes in any order, and that of a lost node comes last of all.
func (p *pass) revise() {
	last, policy := p.lastAttempt(), p.job.Spec.FailurePolicy
	if last == nil || !traitsOf(last.Cause.Type).correctable {
		return
	}
	reopens := policy != nil && p.Status.State == v1.JobRestarting
	earlier := p.lateHardwareFaults(last)
	if reopens || RecordIsOpen(&p.Status, p.Now) && (policy == nil || p.finished()) {
		earlier = append(earlier, p.earlierFailures(last, reopens)...)
	}
	if len(earlier) == 0 {
		return
	}
	cause := earliest(earlier)
	last.Cause, p.NewCause = cause.Cause, true
	if reopens || policy != nil && p.Status.State == v1.JobRunning {
		if last.Action == v1.ActionRestart {
			p.Status.Restarts--
		}
		p.sentence(cause)
	}
	if reopens && !p.finished() {
		p.enter(v1.JobRestarting, reasonRestartingByUs, cause.String())
	}
}

// earlierFailures returns the failures of an attempt's pods that go before the cause on record.
func (p *pass) earlierFailures(last *v1.Attempt, reopens bool) (earlier []failure) {
	var suspects []failure
	for _, pod := range slices.Concat(p.Pods, p.Departed) {
		if ascend.Version(pod) <= last.Number && (hasFailed(pod) || threatened(pod) || pod.Name == last.Cause.Pod) {
			f := explain(pod)
			f.role = p.Gang.RoleOf(pod.Name)
			suspects = append(suspects, f)
		}
	}
	// A pod that had seemed to go unseen comes before any other, until its own end is known.
	blamed := last.Cause
	if i := slices.IndexFunc(suspects, func(f failure) bool { return f.Pod == blamed.Pod && f.isGoing() && f.Time != nil }); i >= 0 &&
		blamed.Type == v1.CausePodDeleted && blamed.Time == nil {
		earlier, blamed = append(earlier, suspects[i]), suspects[i].Cause
	}
	for _, f := range suspects {
		if p.mayHaveEnded(f, last, reopens) && compareCauses(f.Cause, blamed) < 0 {
			earlier = append(earlier, f)
		}
	}
	return earlier
}

// mayHaveEnded reports whether a failure belongs to an attempt, and could stand in its record.
func (p *pass) mayHaveEnded(f failure, last *v1.Attempt, reopens bool) bool {
	switch {
	case f.Type == v1.CausePodDeleted || f.isGoing() && f.ExitCode == firstSignalCode+int32(syscall.SIGTERM):
		return false // The controller deleted this pod, so its end is not a failure.
	case f.Type != v1.CausePodFailed && !reopens:
		return false // It would be at odds with an action that stands.
	case ascend.Version(f.pod) == last.Number:
		return true
	}
	// An older pod has either lived on into the attempt, or is left over from an earlier restart.
	during := func(at *metav1.Time) bool { return at != nil && last.StartTime.Before(at) }
	return !p.Gang.RestartsAsGang() && during(f.Time) && (!f.isGoing() || during(deletionTime(f.pod)))
}
