// Package usage adds up where a job's time went. It is not for use outside this module.
package usage

import (
	"time"

	"k8s.io/utils/ptr"

	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
)

// Totals is the time of a job, over all its attempts.
type Totals struct {
	NPUSeconds    v1.NPUSeconds
	QueuedSeconds int64
}

// Stored returns the totals that are in a status. They lack the current interval.
func Stored(status *v1.AscendJobStatus) Totals {
	return Totals{NPUSeconds: ptr.Deref(status.NPUSeconds, v1.NPUSeconds{}), QueuedSeconds: status.QueuedSeconds}
}

// At returns a job's totals up to a time, on the assumption that the status is still true then.
func At(status *v1.AscendJobStatus, now time.Time) Totals {
	totals := Stored(status)
	if open := status.UsageInterval; open != nil {
		totals.Add(open.Category, Between(open.NPUs, open.Since.Time, now))
		if open.Queued {
			totals.QueuedSeconds += Between(1, open.Since.Time, now)
		}
	}
	return totals
}

// OfJob is At for a job that may be being deleted. The controller no longer updates the interval of such a job, and a
// finalizer can keep the job long after its pods have gone. So its time ends with its deletion.
func OfJob(job *v1.AscendJob, now time.Time) Totals {
	if deleted := job.DeletionTimestamp; deleted != nil && deleted.Time.Before(now) {
		now = deleted.Time
	}
	return At(&job.Status, now)
}

// Add adds NPU-seconds to a category. A category from a later release counts as unknown.
func (t *Totals) Add(category v1.UsageCategory, npuSeconds int64) {
	switch category {
	case v1.UsageStarting:
		t.NPUSeconds.Starting += npuSeconds
	case v1.UsageRunning:
		t.NPUSeconds.Running += npuSeconds
	case v1.UsageHung:
		t.NPUSeconds.Hung += npuSeconds
	case v1.UsageRestarting:
		t.NPUSeconds.Restarting += npuSeconds
	default:
		t.NPUSeconds.Unknown += npuSeconds
	}
}

// Between returns the NPU-seconds from one time to another, or 0 if the times are in the wrong order. It rounds the
// two ends and not the length, so the errors of adjoining intervals cancel out.
func Between(npus int64, from, to time.Time) int64 {
	if !to.After(from) {
		return 0
	}
	fraction := func(at time.Time) int64 { return npus * int64(at.Nanosecond()/1e3) / 1e6 }
	return npus*(to.Unix()-from.Unix()) + fraction(to) - fraction(from)
}
