package controller

import (
	"k8s.io/klog/v2"
	"k8s.io/utils/ptr"

	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
	"github.com/ascendjob/ascendjob-apiserver/pkg/controller/lifecycle"
)

// Verbosities of the log. At the default level, the number of lines does not grow with the size of a job.
const (
	// logWaits adds what each job waits for, and its capacity probes.
	logWaits = 2
	// logPods adds a line for each of a job's pods that is created, annotated or deleted.
	logPods = 4
)

// logDecision logs what a decision has changed in a job's status. It is called once the status is stored, so each
// change is logged once. The logger already names the job.
func logDecision(log klog.Logger, before *v1.AscendJobStatus, decision lifecycle.Decision) {
	after := &decision.Status
	log = log.WithValues("attempt", after.Attempt)
	withCause := log
	if count := len(after.Attempts); count > 0 {
		last := after.Attempts[count-1]
		withCause = log.WithValues("cause", last.Cause.Type, "action", last.Action, "pod", last.Cause.Pod,
			"node", last.Cause.Node, "exitCode", last.Cause.ExitCode, "restarts", after.Restarts)
	}

	restarted := after.Attempt > before.Attempt
	replacedGang := after.GangGeneration > before.GangGeneration
	changedState := after.State != before.State
	message := lifecycle.StateCondition(after.Conditions).Message
	workers := ptr.Deref(after.Workers, 0)
	switch {
	case changedState && after.State == v1.JobFailed:
		withCause.Info("Job failed", "message", message)
	case changedState && after.State == v1.JobSucceeded:
		log.Info("Job succeeded", "message", message)
	case changedState && after.State == v1.JobSuspended:
		log.Info("Suspending job")
	case decision.Restart != "" && replacedGang:
		withCause.Info("Restarting gang", "workers", workers)
	case decision.Restart != "" && after.WaitingReason == v1.WaitingProcesses:
		withCause.Info("Restarting in place")
	case decision.Restart != "":
		withCause.Info("Restarting pods")
	case decision.ReleasesQuota:
		log.Info("Releasing the quota of an incomplete gang", "message", after.WaitingFor)
	case restarted:
		log.Info("Correcting a status that is older than the job's pods", "workers", workers)
	case replacedGang && before.WaitingReason == v1.WaitingProcesses:
		withCause.Info("Replacing a gang that could not restart in place", "workers", workers)
	case replacedGang:
		log.Info("Replacing a gang that has not started", "workers", workers)
	case decision.NewCause:
		withCause.Info("Recording the cause of an attempt's end")
	case changedState && before.State == v1.JobSuspended:
		log.Info("Resuming job")
	case before.StartTime == nil && after.StartTime != nil:
		log.Info("Starting job", "workers", workers)
	case changedState:
		log.Info("Job changed state", "state", after.State, "message", message)
	}
	if decision.NewHang && after.WaitingReason == v1.WaitingHung {
		log.Info("Job is hung", "message", after.WaitingFor)
	}
	if probed := probedWorkers(after); probed != 0 && probed != probedWorkers(before) {
		log.Info("Probing for capacity", "workers", probed)
	}
	if after.WaitingReason != before.WaitingReason && after.WaitingReason != "" {
		log.V(logWaits).Info("Job is waiting", "reason", after.WaitingReason, "message", after.WaitingFor)
	}
}

func probedWorkers(status *v1.AscendJobStatus) int32 {
	return ptr.Deref(status.Elastic, v1.ElasticStatus{}).ProbedWorkers
}
