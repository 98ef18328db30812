package lifecycle

import (
	"fmt"
	"slices"
	"time"

	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
)

const (
	// An attempt dies young if it crashes within its youth, or loses a pod otherwise within its infancy.
	youth, infancy            = 10 * time.Minute, time.Minute
	firstBackOff, lastBackOff = time.Second, time.Minute
)

// BackOffPrefix starts status.waitingFor of a job in back-off.
const BackOffPrefix = "a back-off of "

// How many restarts in a row are immediate although their attempts died young. Ascend Operator never waits, so a job
// without a failurePolicy gets more.
const (
	immediateRestartsWithPolicy    = 1
	immediateRestartsWithoutPolicy = 4
)

// awaitedOfBackOff delays the next attempt if too many in a row have died young.
func (p *pass) awaitedOfBackOff() string {
	young := 0
	for _, attempt := range slices.Backward(p.Status.Attempts) {
		if !diedYoung(attempt) {
			break
		}
		young++
	}
	delayed := young - immediateRestartsWithPolicy
	if p.job.Spec.FailurePolicy == nil {
		delayed = young - immediateRestartsWithoutPolicy
	}
	if delayed <= 0 {
		return ""
	}
	p.BacksOff = true
	delay := min(firstBackOff<<(delayed-1), lastBackOff)
	if young >= attemptsKept {
		delay = lastBackOff // The record cannot count further.
	}
	if p.due(p.lastAttempt().EndTime.Add(delay)) {
		return ""
	}
	return fmt.Sprintf("%s%v, since %d attempts in a row have died young", BackOffPrefix, delay, young)
}

// awaitsReplacement is true of a job without a failurePolicy that has counted a restart, and has no pod of the new
// attempt yet. Its state does not tell: the job is Running as long as any other pod runs.
func (p *pass) awaitsReplacement() bool {
	return p.job.Spec.FailurePolicy == nil && p.Status.State != v1.JobSuspended && p.Status.CurrentPods == 0
}

func diedYoung(attempt v1.Attempt) bool {
	var age time.Duration
	if attempt.StartTime != nil {
		age = attempt.EndTime.Sub(attempt.StartTime.Time)
	}
	limit := traitsOf(attempt.Cause.Type).backOffWithin
	return limit > 0 && age < limit
}
