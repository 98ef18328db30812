package validation

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/layout"
	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
	. "github.com/ascendjob/ascendjob-apiserver/test/fixture"
)

var gang = Policy(v1.FailurePolicy{})

var supervised = Supervised(v1.Supervisor{})

func inPlace(count int32) Option { return Policy(v1.FailurePolicy{InPlaceRestarts: count}) }

func rule(rule v1.FailureRule) Option { return Policy(v1.FailurePolicy{Rules: []v1.FailureRule{rule}}) }

func TestPoliciesRejected(t *testing.T) {
	const clash = ": Forbidden: cannot be used with spec.failurePolicy"
	for want, job := range map[string]options{
		"spec.runPolicy.backoffLimit" + clash:             {gang, Backoff(0)},
		"metadata.labels[fault-retry-times]" + clash:      {gang, Label("fault-retry-times", "3")},
		"spec.replicaSpecs[Worker].restartPolicy" + clash: {gang, Restart(v1.RestartPolicyOnFailure)},
		"containers[0].restartPolicy" + clash: {gang, Container(func(c *corev1.Container) {
			c.RestartPolicy = ptr.To(corev1.ContainerRestartPolicyAlways)
		})},
		`restartScope: Unsupported value: "gang"`: {Policy(v1.FailurePolicy{RestartScope: "gang"})},
		"maxRestarts: Invalid value: -1":          {Policy(v1.FailurePolicy{MaxRestarts: ptr.To[int32](-1)})},
		"avoidNodeAfter: Invalid value: -1":       {Policy(v1.FailurePolicy{AvoidNodeAfter: ptr.To[int32](-1)})},
		"avoidNodeAfter: Invalid value: 101":      {Policy(v1.FailurePolicy{AvoidNodeAfter: ptr.To[int32](101)})},

		"inPlaceRestarts: Invalid value: -1":                {supervised, inPlace(-1)},
		"inPlaceRestarts: Invalid value: 1001":              {supervised, inPlace(1001)},
		"inPlaceRestarts: Forbidden: needs spec.supervisor": {inPlace(1)},
		"inPlaceRestarts: Forbidden: cannot be used with spec.failurePolicy.restartScope Pod": {
			supervised, Policy(v1.FailurePolicy{InPlaceRestarts: 1, RestartScope: v1.RestartScopePod}),
		},
		"inPlaceRestarts: Forbidden: cannot be used with metadata.annotations[recover-strategy]": {
			supervised, inPlace(1), Annotation("recover-strategy", "retry"),
		},
		"inPlaceRestarts: Forbidden: cannot be used with metadata.labels[process-recover-enable]": {
			supervised, inPlace(1), Label("process-recover-enable", "on"),
		},
		"inPlaceRestarts: Forbidden: cannot be used with metadata.labels[subHealthyStrategy]=hotSwitch": {
			supervised, inPlace(1), Label("subHealthyStrategy", "hotSwitch"),
		},
		"inPlaceRestarts: Forbidden: cannot be used with metadata.labels[pod-rescheduling]": {
			supervised, inPlace(1), Label("pod-rescheduling", "on"),
		},
		"startTimeoutSeconds: Invalid value: 0": {
			Policy(v1.FailurePolicy{StartTimeoutSeconds: ptr.To[int32](0)}),
		},
		"rules: Too many: 21":                          {Policy(v1.FailurePolicy{Rules: make([]v1.FailureRule, 21)})},
		`rules[0].action: Unsupported value: "Ignore"`: {rule(v1.FailureRule{Action: "Ignore"})},
		"onExitCodes[1]: Invalid value: 0":             {rule(v1.FailureRule{OnExitCodes: []int32{1, 0}})},
		`onPodConditions[0]: Invalid value: "Ready"`: {
			rule(v1.FailureRule{OnPodConditions: []corev1.PodConditionType{"Ready"}}),
		},
		`onCauses[1]: Unsupported value: "Resized"`: {
			rule(v1.FailureRule{OnCauses: []v1.CauseType{"DeviceFault", "Resized"}}),
		},
		`roles[1]: Unsupported value: "Chief"`: {
			rule(v1.FailureRule{Roles: []v1.ReplicaType{"worker", "Chief"}}),
		},
		"minWorkers: Invalid value: 3: must be from 0 to":  {Elastic(3, 1)},
		"shrinkAfterSeconds: Invalid value: 0":             {Elastic(1, 0)},
		"spec.elastic: Forbidden: the job has no Workers":  {Elastic(0, 1), Without("Worker")},
		"spec.elastic: Forbidden: needs Workers that Volc": {Elastic(1, 1), Scheduler("default-scheduler")},
		"spec.elastic: Forbidden: a job that gives its ow": {
			Elastic(1, 1), Scheduling(v1.SchedulingPolicy{MinResources: &corev1.ResourceList{}}),
		},
	} {
		assert.ErrorContains(t, check(job).Errors.ToAggregate(), want)
	}
}

func TestPoliciesWarnedOf(t *testing.T) {
	assert.Zero(t, check(options{gang, Elastic(1, 1), Suspended(true), Delivered(v1.RankTableDelivery{})}))
	for want, job := range map[string]options{
		"ExitCode is ignored": {gang, Restart(v1.RestartPolicyExitCode)},
		"will get no chance":  {gang, Label("pod-rescheduling", "on")},
		"the rules after it are never": {
			Policy(v1.FailurePolicy{Rules: []v1.FailureRule{{Action: "Restart"}, {Action: "FailJob"}}}),
		},
		`did you mean "DisruptionTarget"`: {
			rule(v1.FailureRule{Action: "Restart", OnPodConditions: []corev1.PodConditionType{"DisruptionTaget"}}),
		},
		"restart ClusterD":                 {Elastic(1, 1), Annotation("recover-strategy", "recover")},
		"shrinks no further than 3":        {Size(7, 2), Annotation("sp-block", "8"), Elastic(1, 1)},
		"spec.failurePolicy: {maxRestarts": {Backoff(0)},
	} {
		report := check(job)
		assert.Empty(t, report.Errors, want)
		assert.Contains(t, strings.Join(report.Warnings, "\n"), want)
	}
}

func TestSizesThatDoNotFit(t *testing.T) {
	for want, job := range map[string]options{
		"32 NPUs are not a multiple of the ra-block, 64": {policy("chip8-node8-ra64-sp"), Annotation("ra-block", "64")},
		"4 pods with NPUs are not a multiple of the top": {
			policy("multilevel"), Annotation("huawei.com/affinity-config", "level1=2,level2=8"),
		},
		"the next larger size is 7": {Annotation("sp-block", "64")},
	} {
		old := layout.Of(Job(append(job, Size(7, 8))...))
		assert.ErrorContains(t, CheckResize(old.WithWorkers(3), old).ToAggregate(), want)
		assert.Empty(t, CheckResize(old.WithWorkers(15), old))
	}
}

func TestAResizeWarnsOfWhatClusterDKeeps(t *testing.T) {
	for _, option := range []Option{
		Annotation("recover-strategy", "retry"),
		Label("process-recover-enable", "on"),
		Label("subHealthyStrategy", "hotSwitch"),
	} {
		old := layout.Of(Job(option))
		assert.Contains(t, strings.Join(ResizeWarnings(old.WithWorkers(5), old), ""), "restart ClusterD")
		assert.Empty(t, ResizeWarnings(old, old))
	}
	plain := layout.Of(Job())
	assert.Empty(t, ResizeWarnings(plain.WithWorkers(5), plain))
}
