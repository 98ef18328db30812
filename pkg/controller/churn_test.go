package controller

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
	"github.com/ascendjob/ascendjob-apiserver/pkg/controller/lifecycle"
)

func TestObjectsThatKeepDisappearingBackOff(t *testing.T) {
	const needed = 5
	var churn churnBackOff
	var status v1.AscendJobStatus
	now := time.Unix(1000, 0)
	createAll := func() (delay int) {
		churn.follow(&status, now)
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

func TestOnlyAJobInNoBackOffIsMadeWayFor(t *testing.T) {
	creating := lifecycle.Decision{CreateService: true}
	assert.True(t, startsPromptly(creating, &memory{}))

	refused := &memory{}
	refused.refusal.record(lifecycle.Obstacle{Reason: lifecycle.ReasonServiceFailed})
	refused.refusal.hurry()
	assert.False(t, startsPromptly(creating, refused), "not even when its next try is due")
	assert.False(t, startsPromptly(creating, &memory{quota: quotaBackOff{delay: time.Second}}))
	assert.False(t, startsPromptly(creating, &memory{churn: churnBackOff{delay: time.Second}}))
	assert.False(t, startsPromptly(lifecycle.Decision{CreateService: true, BacksOff: true}, &memory{}))
	assert.False(t, startsPromptly(lifecycle.Decision{DeleteService: true}, &memory{}))
}
