package lifecycle

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
	"github.com/ascendjob/ascendjob-apiserver/pkg/agent/heartbeat"
	"github.com/ascendjob/ascendjob-apiserver/pkg/controller/gate"
)

const (
	// reportJitter keeps a hang from being withdrawn because a report has taken longer to arrive than the last.
	reportJitter = 2 * time.Second
	// reportPollPeriod is how often a job is synced while the reports that would confirm its hang are due.
	reportPollPeriod = time.Second
)

// hang is the finding that a job has stopped making progress.
type hang struct {
	since time.Time
	// evidence says how that is known.
	evidence string
	// suspect is nil unless the signs point to exactly one pod.
	suspect *replicaPods
}

// recordHang puts a hang into the status, or takes it out. It only reports: a failure policy may then act on it.
func recordHang(snap *snapshot, status *statusBuilder, clock *clock) {
	if status.State != v1.JobRunning {
		return
	}
	// After a restart of the server, the supervisors need a moment to reconnect.
	if status.isHung() && snap.job.Spec.Supervisor != nil && !snap.signs.complete &&
		!clock.reached(clock.activeSince.Add(heartbeat.Timeout)) {
		return
	}
	found := findHang(snap, status, clock)
	if found == nil {
		if status.isHung() {
			status.clearHang()
			status.eventf("HangEnded", "the job no longer shows the signs of a hang")
		}
		return
	}

	progress := status.ensureProgress()
	progress.SuspectPod = ""
	progress.SuspectNode = ""
	if found.suspect != nil {
		progress.SuspectPod = found.suspect.pod.Name
		progress.SuspectNode = found.suspect.pod.Spec.NodeName
	}
	if progress.HungSince == nil {
		progress.HungSince = wholeSeconds(found.since)
		status.hasNewHang = true
		status.warnf(string(v1.CauseHung), "%s; %s", describeHang(progress), found.evidence)
	}
}

func (b *statusBuilder) isHung() bool { return b.Progress != nil && b.Progress.HungSince != nil }

func (b *statusBuilder) clearHang() {
	b.Progress.HungSince = nil
	b.Progress.SuspectPod = ""
	b.Progress.SuspectNode = ""
}

// findHang returns nil if the job makes progress, and also if that is not known.
func findHang(snap *snapshot, status *statusBuilder, clock *clock) *hang {
	if found := findQuietSupervisors(snap, status, clock); found != nil {
		return found
	}
	return findIdleChips(snap, status, clock)
}

// findQuietSupervisors needs a report from every pod that was sent after the limit had passed. So a silent supervisor,
// or an outage of the server, can delay the finding but never cause it.
func findQuietSupervisors(snap *snapshot, status *statusBuilder, clock *clock) *hang {
	if snap.job.Spec.Supervisor == nil {
		return nil
	}
	// Ordinary reports do not cause a sync, so the job has to look for them.
	period := min(heartbeat.Timeout, hangLimit(snap.job), startLimit(snap.job))
	if status.isHung() {
		period = reportInterval(snap)
	}
	clock.requeue(clock.now.Add(period))

	signs := &snap.signs
	if !signs.complete {
		return nil
	}
	limit := hangLimit(snap.job)
	evidence := fmt.Sprintf("it has had %s for hangSeconds (%v)", signs.sign, limit)
	if signs.lastProgress.IsZero() {
		limit = startLimit(snap.job)
		evidence = fmt.Sprintf("it has made no first progress within startSeconds (%v)", limit)
	}
	deadline := signs.quietSince.Add(limit)
	if status.isHung() {
		deadline = deadline.Add(-min(reportJitter, limit/2))
	}
	if signs.asOf.Before(deadline) {
		clock.requeue(latest(deadline, clock.now.Add(reportPollPeriod)))
		return nil
	}
	found := &hang{since: signs.quietSince, evidence: evidence}
	if suspect, why := findSuspect(signs.working); suspect != nil {
		found.suspect = suspect
		found.evidence += ", and " + why
	}
	return found
}

// hangFailure returns the failure of a hung job, if a rule asks for it. Only a rule that names the cause does.
func (p rulePolicy) hangFailure(snap *snapshot, status *statusBuilder, clock *clock) (failure, bool) {
	if !status.isHung() || status.State != v1.JobRunning {
		return failure{}, false
	}
	found := findHang(snap, status, clock) // The status may only have been kept until the supervisors are back.
	if found == nil {
		return failure{}, false
	}
	f := failure{Cause: v1.Cause{
		Type:    v1.CauseHung,
		Time:    status.Progress.HungSince,
		Reason:  string(v1.CauseHung),
		Message: printable(describeHang(status.Progress) + "; " + found.evidence),
	}}
	if suspect := found.suspect; suspect != nil {
		f.Pod = suspect.pod.Name
		f.Node = suspect.pod.Spec.NodeName
		f.pod = suspect.pod
		f.role = suspect.Role.Type
	}
	return f, slices.ContainsFunc(p.spec.Rules, f.matches)
}

func waitForHang(progress *v1.Progress) gate.Wait {
	return gate.Wait{Reason: v1.WaitingHung, Message: describeHang(progress)}
}

func describeHang(progress *v1.Progress) string {
	text := "the job has been hung since " + progress.HungSince.UTC().Format(time.RFC3339)
	if progress.SuspectPod != "" {
		text += fmt.Sprintf("; the suspect is pod %s on %s", progress.SuspectPod, progress.SuspectNode)
	}
	return text
}

func (b *statusBuilder) ensureProgress() *v1.Progress {
	b.Progress = cmp.Or(b.Progress, &v1.Progress{})
	return b.Progress
}

func wholeSeconds(at time.Time) *metav1.Time { return ptr.To(metav1.NewTime(at).Rfc3339Copy()) }
