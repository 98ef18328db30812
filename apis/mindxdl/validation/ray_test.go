package validation

import (
	"testing"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"

	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
	. "github.com/ascendjob/ascendjob-apiserver/test/fixture"
)

func withRay(job *v1.AscendJob) {
	job.Spec.Launcher = v1.LauncherRay
	Container(func(c *corev1.Container) { c.Command = []string{"train"} })(job)
}

func leaderPorts(ports ...corev1.ContainerPort) Option {
	return Container(func(c *corev1.Container) { c.Ports = ports }, "Master")
}

func TestRayErrors(t *testing.T) {
	for path, job := range map[string]options{
		"spec.successPolicy": {func(job *v1.AscendJob) { job.Spec.SuccessPolicy = v1.SuccessPolicyAllWorkers }},
		"labels[app]":        {MindIE},
		"[Scheduler]":        {mindspore, Without("Scheduler"), Role("Worker", 1, 1)},
		"restartScope":       {Policy(v1.FailurePolicy{RestartScope: v1.RestartScopePod})},
		"ports[0].protocol":  {leaderPorts(corev1.ContainerPort{Name: "dashboard", ContainerPort: 1, Protocol: "UDP"})},

		`[Master].restartPolicy: Invalid value: "OnFailure"`: {Restart(v1.RestartPolicyOnFailure)},
		`[Master].restartPolicy: Invalid value: "ExitCode"`:  {Restart(v1.RestartPolicyExitCode)},

		"ports[0].containerPort": {leaderPorts(corev1.ContainerPort{Name: "dashboard", ContainerPort: 2222})},
	} {
		assert.Empty(t, check(job).Errors, "without Ray")
		if errs := check(append(job, withRay)).Errors; assert.Len(t, errs, 1, path) {
			assert.ErrorContains(t, errs[0], path)
			assert.ErrorContains(t, errs[0], "spec.launcher Ray")
		}
	}
}

func TestRayWarnings(t *testing.T) {
	for want, job := range map[string]options{
		"[Worker].template.spec.containers[0].command: is ignored": {
			Container(func(c *corev1.Container) { c.Args = []string{"other"} }, "Worker"),
		},
		"spec.launcher: this job's labels or annotations replace single pods": {
			Label("fault-scheduling", "force"), Label("pod-rescheduling", "on"),
		},
	} {
		if warnings := check(append(job, withRay)).Warnings; assert.Len(t, warnings, 1, want) {
			assert.Contains(t, warnings[0], want)
		}
	}
}

func TestRayAccepts(t *testing.T) {
	for name, job := range map[string]options{
		"one template":          {Policy(v1.FailurePolicy{})},
		"a leader without NPUs": {Role("Master", 1, 0)},
		"one pod that restarts": {Without("Worker"), Restart(v1.RestartPolicyOnFailure)},
		"MindSpore":             {mindspore},
		"the dashboard":         {leaderPorts(corev1.ContainerPort{Name: "dashboard", ContainerPort: 8265})},
	} {
		assert.Equal(t, Report{}, check(append(job, withRay)), name)
	}
}
