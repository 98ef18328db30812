package controller

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"

	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
	"github.com/ascendjob/ascendjob-apiserver/pkg/ascend"
	"github.com/ascendjob/ascendjob-apiserver/pkg/controller/lifecycle"
)

func TestObjectsThatKeepDisappearingBackOff(t *testing.T) {
	const needed = 5
	churn := &newJobState("").churn
	var status v1.AscendJobStatus
	now := time.Unix(1000, 0)
	createAll := func() (delay int) {
		churn.resetIfOver(&status, now)
		wait := churn.remaining(now)
		now = now.Add(wait)
		churn.noteCreated(needed, needed, now)
		return int(wait / time.Second)
	}
	var delays []int
	for range 13 {
		delays = append(delays, createAll())
	}
	assert.Equal(t, []int{0, 0, 0, 0, 0, 1, 2, 4, 8, 16, 32, 60, 60}, delays)

	now = now.Add(churnResetPeriod + time.Second)
	assert.Zero(t, createAll()+createAll(), "after a quiet time")
	for range 20 {
		status.Attempt++
		assert.Zero(t, createAll(), "restarts have a back-off of their own")
	}
}

func TestOnlyAJobInNoBackOffGetsPriority(t *testing.T) {
	creating := lifecycle.Writes{CreateService: true}
	assert.True(t, deservesPriority(creating, newJobState("")))

	failed := newJobState("")
	failed.createError.record(lifecycle.NewCreateError(ascend.ReasonServiceFailed, "denied"))
	failed.createError.retryNow()
	assert.False(t, deservesPriority(creating, failed), "not even when its next try is due")
	released := newJobState("")
	released.quota.noteReleased(time.Now())
	assert.False(t, deservesPriority(creating, released))
	churning := newJobState("")
	churning.churn.next(time.Now())
	assert.False(t, deservesPriority(creating, churning))
	assert.False(t, deservesPriority(lifecycle.Writes{CreateService: true, BacksOff: true}, newJobState("")))
	assert.False(t, deservesPriority(lifecycle.Writes{DeleteService: true}, newJobState("")))
}

func TestFailedCreatesBackOff(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := &newJobState("").createError
		var waits []time.Duration
		for range 11 {
			r.record(lifecycle.NewCreateError(ascend.ReasonPodFailed, "denied"))
			_, wait := r.get()
			waits = append(waits, wait)
		}
		assert.Equal(t, []time.Duration{initialCreateDelay, 2 * initialCreateDelay, maxCreateDelay},
			[]time.Duration{waits[0], waits[1], waits[10]})
		r.retryNow()
		err, wait := r.get()
		assert.Equal(t, ascend.ReasonPodFailed, err.ConditionReason)
		assert.Zero(t, wait)
	})
}

func TestAnErrorThatKeepsComingIsPermanent(t *testing.T) {
	r := &newJobState("").createError
	var permanent []bool
	for range 8 {
		r.record(lifecycle.NewCreateError(ascend.ReasonPodFailed, "denied"))
		err, _ := r.get()
		permanent = append(permanent, err.Permanent)
	}
	assert.Equal(t, []bool{false, false, false, false, false, false, false, true}, permanent)
}
