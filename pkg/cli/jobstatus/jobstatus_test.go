package jobstatus

import (
	"testing"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
	"github.com/ascendjob/ascendjob-apiserver/test/fixture"
)

func TestSummaryShowsProgressAndHangs(t *testing.T) {
	at := metav1.Unix(0, 0)
	summarize := func(progress v1.Progress) Summary {
		job := fixture.Job()
		job.Status.Conditions = []v1.JobCondition{{Type: v1.JobRunning, Status: corev1.ConditionTrue}}
		job.Status.ReplicaStatuses = map[v1.ReplicaType]v1.ReplicaStatus{"Worker": {Active: 3}}
		job.Status.Progress = &progress
		return Summarize(job)
	}
	running := summarize(v1.Progress{Step: 12, TotalSteps: 50, EstimatedCompletionTime: &at})
	assert.Equal(t, "j: Running, 3 of 3 pods started, step 12 of 50, estimated end 1970-01-01T00:00:00Z",
		running.String())
	assert.True(t, running.IsRunning())

	hung := summarize(v1.Progress{Step: 12, TotalSteps: 50, EstimatedCompletionTime: &at, HungSince: &at})
	assert.Equal(t, "j: Running, 3 of 3 pods started, step 12 of 50, hung since 1970-01-01T00:00:00Z", hung.String())
	assert.False(t, hung.IsRunning())
	assert.NotEqual(t, running.Stage(), hung.Stage())
	assert.NotEqual(t, running.Stage(), summarize(v1.Progress{Step: 13, TotalSteps: 50}).Stage())
}
