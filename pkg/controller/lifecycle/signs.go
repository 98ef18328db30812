package lifecycle

import (
	"cmp"
	"math"
	"time"

	"k8s.io/utils/ptr"

	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
	"github.com/ascendjob/ascendjob-apiserver/pkg/agent/heartbeat"
	"github.com/ascendjob/ascendjob-apiserver/pkg/ascend"
)

// steadyOutputDivisor gives the part of hangSeconds for which a job must have printed before its output counts as
// progress. Almost every program prints something before its silent start.
const steadyOutputDivisor = 5

// jobSigns is what the supervisors of the current attempt say about the job as a whole. No pod is judged by its own
// silence, because many jobs print their steps on one rank only.
type jobSigns struct {
	// working are the pods whose command still runs, and that have reported.
	working []podReport
	// complete is set if every pod that has work left has reported recently. asOf is the oldest of those reports.
	complete bool
	asOf     time.Time

	// lastProgress is zero until the attempt has made progress. sign names what showed it.
	lastProgress time.Time
	sign         string
	// quietSince is the last progress, or the last activity that excuses the lack of it.
	quietSince time.Time
	// furthest has the steps to show, or is nil.
	furthest *Report
}

// readSigns returns the zero value for a job without a supervisor.
func readSigns(snap *snapshot) (signs jobSigns) {
	if snap.job.Spec.Supervisor == nil {
		return signs
	}
	signs.complete = true
	signs.asOf = snap.Now
	someHaveEnded := false
	for i := range snap.pods.replicas {
		replica := &snap.pods.replicas[i]
		report := snap.reportOf(replica.pod, attemptNumber(&snap.job.Status))
		if report != nil && report.Steps != nil && isFurther(report, signs.furthest) {
			signs.furthest = report
		}
		switch end, ended := endOfCommand(replica, report); {
		case ended:
			someHaveEnded = true
			signs.quietSince = latest(signs.quietSince, end)
		case report == nil || !commandRuns(replica.pod) || snap.Now.Sub(report.Received) > heartbeat.Timeout:
			signs.complete = false
		default:
			signs.working = append(signs.working, podReport{replica, report})
			if report.Received.Before(signs.asOf) {
				signs.asOf = report.Received
			}
		}
	}
	signs.complete = signs.complete && len(signs.working) > 0
	// The pod that prints the steps may be one that has ended.
	signs.findProgress(hangLimit(snap.job), printsSteps(snap.job) && !someHaveEnded)
	return signs
}

// findProgress uses the best sign that any pod has. Output is the worst, because a hung job can repeat a warning.
func (s *jobSigns) findProgress(hangLimit time.Duration, expectsSteps bool) {
	var collectives, steps, output time.Time
	outputIsSteady := false
	isTraining := false
	joined := s.lastJoin()
	for _, pod := range s.working {
		s.quietSince = latest(s.quietSince, pod.at(pod.Age))
		if pod.BusyAge != nil {
			s.quietSince = latest(s.quietSince, pod.at(*pod.BusyAge))
		}
		if pod.Collectives != nil {
			collectives = latest(collectives, pod.at(pod.Collectives.Age))
		}
		if pod.Steps != nil {
			steps = latest(steps, pod.at(pod.Steps.Age))
			isTraining = isTraining || isUnderWay(pod.Steps.Step, pod.Steps.Total)
			expectsSteps = expectsSteps && pod.Steps.Step == 0
		}
		if pod.Output != nil {
			output = latest(output, pod.at(pod.Output.Age))
			span := min(pod.Output.Span.Duration(), pod.at(pod.Output.Age).Sub(joined))
			outputIsSteady = outputIsSteady || span >= hangLimit/steadyOutputDivisor
		}
	}
	// An evaluation, or a count that has reached its total, promises no further step. The training itself may print
	// its progress in a form that is not known.
	if !isTraining {
		s.quietSince = latest(s.quietSince, steps)
		steps = time.Time{}
	}
	switch {
	case !steps.IsZero() && collectives.IsZero():
		s.lastProgress = steps
		s.sign = "no new step"
	case !collectives.IsZero() && (!steps.IsZero() || !expectsSteps):
		s.lastProgress = latest(collectives, steps)
		s.sign = "no collective operation"
	case expectsSteps:
		s.quietSince = latest(s.quietSince, collectives)
	case outputIsSteady:
		s.lastProgress = output
		s.sign = "no output"
	default:
		s.quietSince = latest(s.quietSince, output)
	}
	s.quietSince = latest(s.quietSince, s.lastProgress)
	if s.lastProgress.Before(joined) {
		s.lastProgress = time.Time{} // The other pods wait for the start of the new one.
	}
}

// lastJoin returns when the last pod started that has joined older ones, after a restart of single pods or a hot
// switch. It returns zero if there is none.
func (s *jobSigns) lastJoin() (joined time.Time) {
	oldest := int32(math.MaxInt32)
	for _, pod := range s.working {
		oldest = min(oldest, pod.Attempt)
	}
	for _, pod := range s.working {
		if pod.Attempt > oldest || ascend.ReplicaName(pod.pod.Name) != pod.pod.Name {
			joined = latest(joined, pod.at(pod.Age))
		}
	}
	return joined
}

// isUnderWay reports whether a count of steps has begun, and has not reached its total. The total can be 0.
func isUnderWay(step, total int64) bool { return step > 0 && step != total }

// printsSteps reports whether a job is known to print steps. Its start then lasts until the first one.
func printsSteps(job *v1.AscendJob) bool {
	progress := ptr.Deref(job.Status.Progress, v1.Progress{})
	return job.Spec.Supervisor.StepPattern != "" || isUnderWay(progress.Step, progress.TotalSteps)
}

// endOfCommand says whether a replica's command has ended, and when if that is known. The report can be nil.
func endOfCommand(replica *replicaPods, report *Report) (at time.Time, ended bool) {
	if report != nil && report.Exit != nil {
		return report.at(report.Exit.Age), true
	}
	if pod := cmp.Or(replica.pod, replica.completed); pod != nil {
		if exit := mainContainerExit(pod); exit != nil {
			return exit.FinishedAt.Time, true
		}
	}
	return time.Time{}, replica.done
}

// isFurther prefers the longer count, because a short one is usually not that of the training. other can be nil.
func isFurther(report, other *Report) bool {
	return other == nil ||
		cmp.Or(cmp.Compare(report.Steps.Total, other.Steps.Total), cmp.Compare(report.Steps.Step, other.Steps.Step)) > 0
}

func hangLimit(job *v1.AscendJob) time.Duration {
	return seconds(ptr.Deref(job.Spec.Supervisor.HangSeconds, v1.DefaultHangSeconds))
}

func startLimit(job *v1.AscendJob) time.Duration {
	return seconds(ptr.Deref(job.Spec.Supervisor.StartSeconds, v1.DefaultStartSeconds))
}
