package day

import (
	"context"
	"fmt"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/usage"
	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
)

// backdate gives a job whose story has been played the times of that story.
func (d *Day) backdate(ctx context.Context, s *story) error {
	if s.isRunning() {
		if err := d.awaitProgress(ctx, s); err != nil {
			return err
		}
	}
	jobs := d.Jobs.MindxdlV1().AscendJobs(s.team)
	return await(ctx, func(ctx context.Context) error {
		job, err := jobs.Get(ctx, s.name, get)
		if err != nil {
			return err
		}
		if played, told := len(job.Status.Attempts), len(s.incidents()); played != told {
			return fmt.Errorf("%d attempts have ended, and not %d", played, told)
		}
		s.backdate(&job.Status, d.end)
		if err := d.writeLogs(ctx, s, job); err != nil {
			return err
		}
		_, err = jobs.UpdateStatus(ctx, job, metav1.UpdateOptions{})
		return err
	})
}

func (d *Day) awaitProgress(ctx context.Context, s *story) error {
	if err := d.reportOn(ctx, s); err != nil {
		return err
	}
	return d.awaitStatus(ctx, s, "the supervisors' reports", func(status *v1.AscendJobStatus) bool {
		category := v1.UsageRunning
		if s.hungSince != 0 {
			category = v1.UsageHung
		}
		return status.Progress != nil && status.Progress.LastProgressTime != nil &&
			status.UsageInterval.Category == category
	})
}

// backdate changes only times, and what follows from them.
func (s *story) backdate(status *v1.AscendJobStatus, end time.Time) {
	at := func(when ago) metav1.Time { return metav1.NewTime(when.before(end)) }
	move := func(field *metav1.Time, when ago) {
		if field != nil {
			*field = at(when)
		}
	}
	attempt := len(s.restarts)
	move(status.StartTime, s.start)
	move(status.LastReconcileTime, s.submitted())
	move(status.AttemptStartTime, s.attemptStart(attempt))
	move(status.CompletionTime, s.end())

	incidents := s.incidents()
	for number, i := range incidents {
		record := &status.Attempts[number]
		record.StartTime = new(at(s.attemptStart(number)))
		record.EndTime = at(i.at)
		hungSince, _ := s.hang(number)
		move(record.Cause.Time, max(i.at, hungSince))
	}
	if avoidance := status.NodeAvoidance; avoidance != nil {
		for i := range avoidance.Failures {
			avoidance.Failures[i].LastTime = at(incidents[*avoidance.Failures[i].LastAttempt].at)
		}
	}
	for i := range status.Conditions {
		condition := &status.Conditions[i]
		changed := s.end()
		if condition.Type == v1.JobCreated {
			changed = s.submitted()
		} else if changed == 0 {
			changed = s.runningSince(attempt)
		}
		condition.LastTransitionTime = at(changed)
		condition.LastUpdateTime = at(changed)
	}
	if ended := s.end(); ended != 0 {
		status.Progress = &v1.Progress{Step: s.stepAt(ended), TotalSteps: s.totalSteps()}
		status.Progress.LastProgressTime = new(at(ended))
	}

	totals, lastChange := s.totals()
	status.NPUSeconds = &totals.NPUSeconds
	status.QueuedSeconds = totals.QueuedSeconds
	if open := status.UsageInterval; open != nil {
		open.Since = metav1.NewMicroTime(end)
		open.CategorySince = metav1.NewMicroTime(lastChange.before(end))
	}
}

// totals returns the job's time up to the day's end, and when its category last changed.
func (s *story) totals() (totals usage.Totals, lastChange ago) {
	seconds := func(from, to ago) int64 { return int64(time.Duration(from-to) / time.Second) }
	if s.waits {
		return usage.Totals{QueuedSeconds: seconds(s.start, 0)}, s.start
	}
	totals.QueuedSeconds = seconds(s.submitted(), s.start)
	add := func(category v1.UsageCategory, npus int64, from, to ago) {
		if from > to {
			totals.Add(category, npus*seconds(from, to))
			lastChange = from
		}
	}
	for attempt := range len(s.restarts) + 1 {
		category := v1.UsageRestarting
		if attempt == 0 {
			category = v1.UsageStarting
		}
		ended := s.end()
		if attempt < len(s.restarts) {
			ended = s.restarts[attempt].at
		}
		hungSince, _ := s.hang(attempt)
		add(category, s.npus(), s.attemptStart(attempt), s.runningSince(attempt))
		add(v1.UsageRunning, s.npus(), s.runningSince(attempt), max(hungSince, ended))
		add(v1.UsageHung, s.npus(), hungSince, ended)
	}
	add(v1.UsageUnknown, s.heldNPUs(), s.end(), 0)
	return totals, lastChange
}
