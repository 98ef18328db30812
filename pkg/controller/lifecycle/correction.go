package lifecycle

import (
	"slices"
	"syscall"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/layout"
	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
	"github.com/ascendjob/ascendjob-apiserver/pkg/ascend"
)

// Reports from different nodes arrive in any order, and the report of a lost node arrives last of all. So the cause
// that was recorded for an attempt can turn out to be wrong.

// LastAttemptIsCorrectable reports whether a late report could still change the cause of a job's last attempt.
func LastAttemptIsCorrectable(status *v1.AscendJobStatus, now time.Time) bool {
	count := len(status.Attempts)
	return count > 0 && !now.After(status.Attempts[count-1].EndTime.Add(CorrectionPeriod))
}

// findEarlierFailures returns the failures of an attempt's pods that came before its recorded cause. Unless
// actionMayChange is set, it returns only crashes, because other causes would contradict the recorded action.
func findEarlierFailures(snap *snapshot, status *statusBuilder, actionMayChange bool) (earlier []failure) {
	last := status.attempts.last()
	var candidates []failure
	for _, pod := range slices.Concat(snap.Pods, snap.DeletedPods) {
		// After a hang, or a crash that a supervisor has reported, the recorded pod still runs and tells nothing.
		isAffected := hasFailed(pod) || isBeingDisrupted(pod) ||
			pod.Name == last.Cause.Pod && pod.DeletionTimestamp != nil
		if isAffected && ascend.Version(pod) <= last.Number {
			f := classifyFailure(pod)
			f.role = snap.Gang.RoleOf(pod.Name)
			candidates = append(candidates, f)
		}
	}
	// A pod that went unseen ranks before all others. Once its end is known, that end takes its place.
	recorded := last.Cause
	if recorded.Type == v1.CausePodDeleted && recorded.Time == nil {
		isItsEnd := func(f failure) bool { return f.Pod == recorded.Pod && f.isDeleted() && f.Time != nil }
		if i := slices.IndexFunc(candidates, isItsEnd); i >= 0 {
			earlier = append(earlier, candidates[i])
			recorded = candidates[i].Cause
		}
	}
	for _, f := range candidates {
		allowed := actionMayChange || f.Type == v1.CausePodFailed
		if allowed && belongsToAttempt(f, status.Attempts, snap.Gang) && compareCauses(f.Cause, recorded) < 0 {
			earlier = append(earlier, f)
		}
	}
	return earlier
}

// belongsToAttempt reports whether a failure can be what ended the last of the attempts.
func belongsToAttempt(f failure, attempts []v1.Attempt, gang *layout.Gang) bool {
	attempt := &attempts[len(attempts)-1]
	switch {
	case f.Type == v1.CausePodDeleted || f.isDeleted() && f.ExitCode == firstSignalCode+int32(syscall.SIGTERM):
		return false // The controller deleted this pod, so its end is not a failure.
	case ascend.Version(f.pod) >= firstAttemptInPods(attempts):
		return true
	}
	// An older pod has either kept running into this attempt, or is left over from an earlier restart.
	during := func(at *metav1.Time) bool { return at != nil && attempt.StartTime.Before(at) }
	return !gang.RestartsAsGang() && during(f.Time) && (!f.isDeleted() || during(deletionTime(f.pod)))
}

// findLateHardwareFaults returns the faults that explain the last attempt, which has already ended. The device plugin
// reports every 5 seconds, and peers can crash sooner than that.
func findLateHardwareFaults(snap *snapshot, status *statusBuilder) []failure {
	if !LastAttemptIsCorrectable(&status.AscendJobStatus, snap.Now) {
		return nil
	}
	last := status.attempts.last()
	first := firstAttemptInPods(status.Attempts)
	pods := slices.Concat(snap.Pods, snap.DeletedPods, snap.EarlierDeletedPods)
	pods = slices.DeleteFunc(pods, func(pod *corev1.Pod) bool {
		if version := ascend.Version(pod); version >= first {
			return version > last.Number
		}
		return snap.Gang.RestartsAsGang() || deletionTime(pod).Before(last.StartTime)
	})
	// Once the next attempt runs, a fault may be a new one, unless its time shows otherwise.
	const clockSkew = 2 * time.Second
	running := status.State == v1.JobRunning
	latest := last.EndTime.Add(disruptionLead)
	if running {
		latest = last.EndTime.Add(clockSkew)
	}
	faults := findHardwareFaults(snap, pods, last.StartTime, status.attempts.beforeLast())
	return slices.DeleteFunc(faults, func(f failure) bool {
		return f.Time == nil && running || f.Time != nil && f.Time.After(latest)
	})
}
