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

// awaitedOfBackOff delays the next attempt if the last two, or more, have died young.
func (p *pass) awaitedOfBackOff() string {
	young := 0
	for _, attempt := range slices.Backward(p.Status.Attempts) {
		if !diedYoung(attempt) {
			break
		}
		young++
	}
	if young < 2 {
		return ""
	}
	if delay := min(firstBackOff<<(young-2), lastBackOff); !p.due(p.lastAttempt().EndTime.Add(delay)) {
		return fmt.Sprintf("a back-off of %v, since %d attempts in a row have died young", delay, young)
	}
	return ""
}

func diedYoung(attempt v1.Attempt) bool {
	var age time.Duration
	if attempt.StartTime != nil {
		age = attempt.EndTime.Sub(attempt.StartTime.Time)
	}
	limit := traitsOf(attempt.Cause.Type).backOffWithin
	return limit > 0 && age < limit
}
