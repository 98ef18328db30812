// Package day fills a sandbox with a made-up day of jobs and faults. It is not for use outside this module.
//
// It plays the day's events one after the other, through the API and the simulator. So the controller itself finds
// every cause, and no two jobs have held a chip at the same time. It then moves the recorded times into the past.
package day

import (
	"fmt"
	"time"

	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
)

// How long the steps in the life of every job take.
const (
	queueTime   = 3 * time.Minute
	startTime   = 4 * time.Minute
	restartTime = 7 * time.Minute
	stepTime    = 12 * time.Second
	// hangTime is how long a hang lasts before a rule restarts the job.
	hangTime = 30 * time.Minute
)

// ago is a time of the day. It is counted back from the day's end, which is when the sandbox was filled.
type ago time.Duration

func hours(count float64) ago {
	return ago(time.Duration(count * float64(time.Hour)).Round(time.Minute))
}

func (a ago) before(end time.Time) time.Time { return end.Add(-time.Duration(a)) }

// story is the life of one job.
type story struct {
	team, name, queue, priority string
	pods, npusPerPod            int64
	// superPodNPUs is the job's sp-block, if it has one.
	superPodNPUs int
	// needs310P makes the job ask for chips that no node has.
	needs310P bool

	// start is when the job was admitted. If waits is set, it is when the job was submitted.
	start ago
	waits bool
	// restarts are the incidents that the job has survived.
	restarts []incident
	// avoidsNodeAtOnce sets avoidNodeAfter to 1.
	avoidsNodeAtOnce bool

	// At most one of these three is set. Otherwise the job is still running, or waits.
	succeeded ago
	failed    *incident
	hungSince ago
	// keepsPods leaves the other pods of a failed job running.
	keepsPods bool
}

// incident is what ends an attempt.
type incident struct {
	at    ago
	cause v1.CauseType
	// rank is the pod in which it begins.
	rank     int64
	exitCode int
	// lastWords end the pod's log.
	lastWords string
}

// incidents returns what has ended each attempt, by the attempt's number.
func (s *story) incidents() []incident {
	if s.failed == nil {
		return s.restarts
	}
	return append(s.restarts[:len(s.restarts):len(s.restarts)], *s.failed)
}

// end is zero for a job that has not finished.
func (s *story) end() ago {
	if s.failed != nil {
		return s.failed.at
	}
	return s.succeeded
}

func (s *story) isRunning() bool { return !s.waits && s.end() == 0 }

func (s *story) npus() int64 { return s.pods * s.npusPerPod }

// heldNPUs is what the job holds after it has finished.
func (s *story) heldNPUs() int64 {
	if !s.keepsPods {
		return 0
	}
	return s.npus() - s.npusPerPod
}

func (s *story) submitted() ago {
	if s.waits {
		return s.start
	}
	return s.start + ago(queueTime)
}

func (s *story) pod(rank int64) string {
	if rank == 0 {
		return s.name + "-master-0"
	}
	return fmt.Sprintf("%s-worker-%d", s.name, rank-1)
}

// attemptStart also works for an attempt that a user has caused since. That is taken to start at the day's end.
func (s *story) attemptStart(attempt int) ago {
	switch {
	case attempt == 0:
		return s.start
	case attempt <= len(s.restarts):
		return s.restarts[attempt-1].at
	}
	return 0
}

// runningSince is when all pods of an attempt ran.
func (s *story) runningSince(attempt int) ago {
	if attempt == 0 {
		return s.start - ago(startTime)
	}
	return max(s.attemptStart(attempt)-ago(restartTime), 0)
}

// hang returns when an attempt stopped making progress, and which pod is to blame. since is zero if it did not.
func (s *story) hang(attempt int) (since ago, rank int64) {
	switch {
	case attempt == len(s.restarts):
		return s.hungSince, s.pods / 2
	case attempt < len(s.restarts) && s.restarts[attempt].cause == v1.CauseHung:
		return s.restarts[attempt].at + ago(hangTime), s.restarts[attempt].rank
	}
	return 0, 0
}

// stepAt is the job's step at a time, which can be after the day's end.
func (s *story) stepAt(at ago) int64 {
	return min(int64(time.Duration(s.runningSince(0)-at)/stepTime), s.totalSteps())
}

// totalSteps lets a job that has not succeeded run for about twice as long as it has.
func (s *story) totalSteps() int64 {
	if s.succeeded != 0 {
		return int64(time.Duration(s.runningSince(0)-s.succeeded) / stepTime)
	}
	const round = 5000
	return (2*int64(time.Duration(s.start)/stepTime)/round + 1) * round
}
