package lifecycle

import (
	"fmt"
	"slices"
	"time"

	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
	"github.com/ascendjob/ascendjob-apiserver/pkg/controller/gate"
)

// An attempt that ends within one of these periods adds to the back-off. causeTable says which period applies.
const (
	earlyCrashPeriod = 10 * time.Minute
	earlyLossPeriod  = time.Minute
)

const (
	initialBackOff = time.Second
	maxBackOff     = time.Minute
)

// createDelay says why the controller does not create pods yet, although the job may be admitted.
type createDelay struct {
	gate.Wait
	// backsOff is set if the attempt is subject to back-off, even if the delay has passed.
	backsOff bool
}

// restartBackOff delays the next attempt if more than a few attempts in a row have ended early.
func restartBackOff(attempts []v1.Attempt, immediateRestarts int, clock *clock) createDelay {
	early := 0
	for _, attempt := range slices.Backward(attempts) {
		if !endedEarly(attempt) {
			break
		}
		early++
	}
	if early <= immediateRestarts {
		return createDelay{}
	}
	delay := min(initialBackOff<<(early-immediateRestarts-1), maxBackOff)
	if early >= attemptsKept {
		delay = maxBackOff // The status keeps no more records, so the count cannot rise further.
	}
	if clock.reached(attempts[len(attempts)-1].EndTime.Add(delay)) {
		return createDelay{backsOff: true}
	}
	message := fmt.Sprintf("a back-off of %v, since %d attempts in a row ended soon after they started", delay, early)
	return createDelay{Wait: gate.Wait{Reason: v1.WaitingBackOff, Message: message}, backsOff: true}
}

func endedEarly(attempt v1.Attempt) bool {
	var age time.Duration
	if attempt.StartTime != nil {
		age = attempt.EndTime.Sub(attempt.StartTime.Time)
	}
	limit := traitsOf(attempt.Cause.Type).backOffWithin
	return limit > 0 && age < limit
}
