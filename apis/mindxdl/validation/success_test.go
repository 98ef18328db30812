package validation

import (
	"testing"

	"github.com/stretchr/testify/assert"

	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
	. "github.com/ascendjob/ascendjob-apiserver/test/fixture"
)

func TestSuccessPolicyLeader(t *testing.T) {
	always := func(role v1.ReplicaType) Option {
		return Replica(func(spec *v1.ReplicaSpec) { spec.RestartPolicy = v1.RestartPolicyAlways }, role)
	}
	for want, job := range map[string]options{
		`did you mean "Leader"?`:          {func(job *v1.AscendJob) { job.Spec.SuccessPolicy = "leader" }},
		`cannot be used in a MindIE job`:  {EndsWithLeader, MindIE},
		`needs a leader`:                  {EndsWithLeader, mindspore, Without("Scheduler"), Role("Worker", 1, 1)},
		`[Master].restartPolicy: Invalid`: {EndsWithLeader, always("Master")},
	} {
		if errs := check(job).Errors; assert.Len(t, errs, 1, want) {
			assert.ErrorContains(t, errs[0], want)
		}
	}
	assert.Equal(t, Report{}, check(options{EndsWithLeader, always("Worker")}))
	assert.Equal(t, Report{}, check(options{EndsWithLeader, Without("Worker")}))
}
