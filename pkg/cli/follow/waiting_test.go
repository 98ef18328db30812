package follow

import (
	"testing"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"

	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
)

func TestAWaitForTheControllerIsNotExplained(t *testing.T) {
	job := func(state v1.JobConditionType, reason v1.WaitingReason, generation int64) *v1.AscendJob {
		job := &v1.AscendJob{Status: v1.AscendJobStatus{
			Conditions:    []v1.JobCondition{{Type: state, Status: corev1.ConditionTrue}},
			WaitingReason: reason, ObservedGeneration: 1,
		}}
		job.Generation = generation
		return job
	}
	assert.True(t, isAboutToChange(job(v1.JobRunning, v1.WaitingPodFailed, 1)), "a crash is not a block")
	assert.True(t, isAboutToChange(job(v1.JobSuspended, "", 2)))
	assert.False(t, isAboutToChange(job(v1.JobSuspended, "", 1)))
	assert.False(t, isAboutToChange(job(v1.JobRunning, v1.WaitingHung, 1)))
	assert.False(t, isAboutToChange(job(v1.JobRestarting, v1.WaitingPodFailed, 1)))
}
