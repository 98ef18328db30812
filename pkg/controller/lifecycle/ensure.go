package lifecycle

import (
	"slices"

	"github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/layout"
	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
	"github.com/ascendjob/ascendjob-apiserver/pkg/ascend"
	"github.com/ascendjob/ascendjob-apiserver/pkg/controller/gate"
)

// ensurePods gets the job what it lacks, in order: admission, quota, its Service and its pods. It stops at the first
// that is missing, and says why in the status.
func ensurePods(snap *snapshot, status *statusBuilder, clock *clock) (*snapshot, Writes) {
	request := admissionRequest(snap, status)
	admission := admit(request, snap, status, clock)
	delay := waitBeforeCreating(snap, status, clock)

	var writes Writes
	blocked := admission.Wait
	switch {
	case !delay.IsZero() || !admission.Admitted() && snap.pods.scheduled == 0:
		status.attempts.deactivate() // The job waits for the controller, or it is in the queue and holds no node.
	case !admission.Admitted():
	default:
		if blocked = quotaShortage(snap, status).Wait; blocked.IsZero() {
			startAttempt(snap, status, clock)
			writes, blocked = createMissingObjects(snap, status)
		} else {
			writes.ReleasesQuota = snap.pods.present > 0
			snap = releaseQuota(snap, status, blocked)
		}
	}
	writes.Reservation = admission.Action
	writes.Members = request.Members
	writes.Assignments = admission.Assignments
	writes.BacksOff = delay.backsOff

	reportBlocked(blocked, admission.Admitted(), status)
	status.setWait(mentionAvoidedNodes(mostImportantWait(delay.Wait, blocked, snap, status), snap, status))
	return snap, writes
}

var routineWaits = []v1.WaitingReason{
	v1.WaitingAdmission, v1.WaitingPlacementReset, v1.WaitingKueueQuota, v1.WaitingKueueCheck,
}

// reportBlocked updates the condition Created. It records an event if the reason is new, and is no routine wait.
func reportBlocked(blocked gate.Wait, admitted bool, status *statusBuilder) {
	if !status.setBlockedReason(blocked) {
		return
	}
	if !admitted {
		status.LastReconcileTime = status.now
	}
	if !blocked.IsZero() && !slices.Contains(routineWaits, blocked.Reason) {
		status.warnf(blocked.ConditionReason, "%s", blocked.Message)
	}
}

// startAttempt activates the attempt. The first one also sets status.startTime, which freezes the job's spec before
// any pod is created from it.
func startAttempt(snap *snapshot, status *statusBuilder, clock *clock) {
	status.attempts.activate()
	if status.StartTime != nil {
		return
	}
	status.StartTime = status.now
	failIfPastDeadline(snap.job, status, clock) // This has the job synced at its deadline.
	status.eventf("JobStarted", "the job is admitted, and its pods are being created")
	warnOfIgnoredSettings(snap.Gang, snap.Schedulers, status)
}

// warnOfIgnoredSettings uses Ascend Operator's reasons for its events.
func warnOfIgnoredSettings(gang *layout.Gang, schedulers layout.Schedulers, status *statusBuilder) {
	if name := gang.Job.Spec.SchedulerName; name != "" && schedulers.Gang && len(schedulers.Grouped(gang)) == 0 {
		status.warnf("SettedJobSchedulerName",
			"the scheduler %q is not Volcano, so the pods are not scheduled as a gang", name)
	}
	if gang.KueueQueue() != "" && !schedulers.Kueue {
		status.warnf("KueueIsOff", "%s", layout.KueueIsOffWarning)
	}
	for _, role := range gang.Roles {
		pod := &role.Template.Spec
		if pod.RestartPolicy != "" {
			status.warnf("SettedPodTemplateRestartPolicy",
				"the restartPolicy of the role %s replaces that of its template", role.Type)
		}
		if pod.SchedulerName != "" && schedulers.Gang && !schedulers.IsVolcano(gang, role) {
			status.warnf("SettedPodTemplateSchedulerName",
				"the scheduler %q is not Volcano, so the role %s is not part of the gang", pod.SchedulerName, role.Type)
		}
	}
}

// createMissingObjects plans the Service first, because the pods are given its address.
func createMissingObjects(snap *snapshot, status *statusBuilder) (writes Writes, blocked gate.Wait) {
	switch {
	case snap.Gang.Leader() == nil:
	case snap.Service != nil:
		status.LeaderIP = snap.Service.Spec.ClusterIP
	default:
		if len(snap.Pods) == 0 {
			status.LeaderIP = "" // No pod knows the old address, which may be in use by now.
		}
		return Writes{CreateService: true}, snap.CreateError.ofKind(ascend.ReasonServiceFailed).Wait
	}

	missing := missingPods(&snap.pods)
	if len(missing) == 0 {
		return Writes{}, gate.Wait{}
	}
	if err := snap.Scaling.permit(snap.Gang.Labels[ascend.LabelScalingGroup]); err != nil {
		return Writes{}, gate.Wait{
			Reason:          v1.WaitingScalingRule,
			Message:         "scaling rule " + snap.Gang.Labels[ascend.LabelScalingRule] + ": " + err.Error(),
			ConditionReason: ascend.ReasonPodFailed,
		}
	}
	if snap.CreateError.Quota != "" && snap.pods.present == 0 {
		status.attempts.deactivate() // Waiting for quota is like waiting in a queue.
	}
	return Writes{CreatePods: missing}, snap.CreateError.ofKind(ascend.ReasonPodFailed).Wait
}

// missingPods lists the pods to create, in rank order.
func missingPods(pods *podSummary) (missing []PodToCreate) {
	for i := range pods.replicas {
		switch replica := &pods.replicas[i]; {
		case replica.lacksPod() && replica.terminating == nil:
			missing = append(missing, PodToCreate{Replica: replica.Replica})
		case needsBackup(replica):
			backup := PodToCreate{Replica: replica.Replica, Source: replica.pod.Name, BackupName: backupName(replica)}
			missing = append(missing, backup)
		}
	}
	return missing
}
