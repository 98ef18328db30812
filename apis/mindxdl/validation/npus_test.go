package validation

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
	"github.com/ascendjob/ascendjob-apiserver/pkg/ascend"
	. "github.com/ascendjob/ascendjob-apiserver/test/fixture"
)

func podLabel(key, value string, roles ...v1.ReplicaType) Option {
	return Replica(func(spec *v1.ReplicaSpec) {
		metav1.SetMetaDataLabel(&spec.Template.ObjectMeta, key, value)
	}, roles...)
}

func selects(role v1.ReplicaType, kind string) Option {
	return Pod(func(pod *corev1.PodSpec) {
		pod.NodeSelector = map[string]string{ascend.LabelAcceleratorType: kind}
	}, role)
}

// warningCase is a job that is accepted, and words that each of its warnings must contain. If words is empty, the job
// must get no warning.
type warningCase struct {
	job   options
	words string
}

func checkWarnings(t *testing.T, cases map[string]warningCase) {
	for name, test := range cases {
		t.Run(name, func(t *testing.T) {
			report := check(test.job)
			assert.Empty(t, report.Errors)
			assert.Empty(t, report.Unschedulable)
			assert.Equal(t, test.words == "", len(report.Warnings) == 0, strings.Join(report.Warnings, "\n"))
			for _, warning := range report.Warnings {
				assert.Contains(t, warning, test.words)
			}
		})
	}
}

func TestLeaderWithoutNPUs(t *testing.T) {
	skips := PodAnnotation(ascend.AnnotationSkipPlugin, "enabled", "Master")
	for name, test := range map[string]struct {
		hardware Option
		workers  int32
		npus     int64
		// master is whether a plain Master is refused. A Scheduler, or a Master that skips the plugin, never is.
		master bool
	}{
		"A2":                        {hardware: Accelerator("module-910b-8"), workers: 2, npus: 8},
		"A3, one NPU":               {hardware: Accelerator("module-a3-16"), workers: 1, npus: 1},
		"A3, one Worker":            {hardware: Accelerator("module-a3-16"), workers: 1, npus: 16, master: true},
		"A3, one small Worker":      {hardware: policy("chip2-node8"), workers: 1, npus: 2, master: true},
		"A3, two Workers":           {hardware: policy("chip2-node16"), workers: 2, npus: 16, master: true},
		"A3 super pod, one Worker":  {hardware: policy("chip2-node16-sp"), workers: 1, npus: 16},
		"A3 super pod, two Workers": {hardware: policy("chip2-node8-sp"), workers: 2, npus: 8, master: true},
		"A5 super pod, one Worker":  {hardware: policy("chip8-node8-sp"), workers: 1, npus: 8},
		"A5 super pod, two Workers": {hardware: policy("chip8-node8-sp"), workers: 2, npus: 8, master: true},
		"A5 rack, two Workers":      {hardware: policy(ascend.PolicyA5Rack), workers: 2, npus: 8, master: true},
		"multilevel, one Worker":    {hardware: policy("multilevel"), workers: 1, npus: 8, master: true},
		"node of 8":                 {hardware: policy("chip4-node8"), workers: 2, npus: 8},
	} {
		t.Run(name, func(t *testing.T) {
			refused := func(more ...Option) bool {
				job := options{Size(test.workers, test.npus), Role("Master", 1, 0), test.hardware}
				return len(check(append(job, more...)).Unschedulable) > 0
			}
			assert.Equal(t, test.master, refused(), "a Master")
			assert.False(t, refused(skips), "a Master that skips the plugin")
			assert.False(t, refused(mindspore), "a Scheduler")
		})
	}
}

func TestCountsAreThoseThatThePluginSees(t *testing.T) {
	sidecar := Pod(func(pod *corev1.PodSpec) {
		pod.Containers = append(pod.Containers, corev1.Container{Name: "other", Resources: NPUs(ascend.Resource910, 1)})
	}, "Master")
	templatePolicy := PodAnnotation(ascend.AnnotationSchedulePolicy, "chip2-node16")
	for name, job := range map[string]options{
		"NPUs outside the container ascend": {Size(1, 1), Role("Master", 1, 0), sidecar, policy("chip2-node16")},
		"a policy in the templates":         {Size(1, 3), templatePolicy},
		"only another role selects a type":  {Size(1, 2), Role("Master", 1, 3), selects("Worker", "module")},
	} {
		assert.ErrorContains(t, check(job).Unschedulable.ToAggregate(), "a pod of this job may have", name)
	}
}

func TestLevelOfZeroIsRejected(t *testing.T) {
	for _, annotate := range []Option{
		Annotation(ascend.AnnotationAffinityConfig, "level1=0"),
		PodAnnotation(ascend.AnnotationAffinityConfig, "level1=0,level2=3"),
	} {
		report := check(options{policy("multilevel"), annotate})
		assert.ErrorContains(t, report.Errors.ToAggregate(), "each level must be above 0")
	}
}

func TestHardwareWarnings(t *testing.T) {
	mixed := options{Size(1, 8), selects("Master", "module"), selects("Worker", "module-910b-8")}
	oneCard := Label(ascend.Label310Strategy, "card")
	duo := Label(ascend.LabelDuo, "true")
	cores := Resource(ascend.ResourceNPUCore, 2)
	checkWarnings(t, map[string]warningCase{
		"two types":                    {mixed, "refuses a job with two types"},
		"two types under a policy":     {append(options{policy("chip8-node8")}, mixed...), ""},
		"one role selects for the job": {options{Size(1, 3), selects("Worker", "module-910b-8")}, ""},
		"a template's policy beats the selector": {
			options{Size(1, 3), Accelerator("module"), PodAnnotation(ascend.AnnotationSchedulePolicy, "chip8-node8")},
			"",
		},
		"a Scheduler without NPUs on A5": {
			options{Size(2, 8), Role("Master", 1, 0), mindspore, policy(ascend.PolicyA5Rack)},
			"must have 8 NPUs, a Scheduler too",
		},
		"a default block that just fits": {options{Size(47, 16), policy("chip2-node16-sp")}, ""},
		"a default block that is too large": {
			options{Size(48, 16), policy("chip2-node16-sp")}, "more than a super pod of 48 nodes"},
		"a rack larger than the only pod": {
			options{Size(0, 8), policy(ascend.PolicyA5Rack), Annotation("ra-block", "16")},
			"[ra-block]: 16 does not fit",
		},
		"a block and minResources": {
			options{Size(3, 16), Annotation("sp-block", "32"), Scheduling(v1.SchedulingPolicy{
				MinResources: ptr.To(NPUs(ascend.Resource910, 48).Requests),
			})}, "must divide the job's 48 NPUs"},
		"multilevel beyond a node": {
			options{Size(1, 32), policy("multilevel"), Annotation(ascend.AnnotationAffinityConfig, "level1=2")},
			"at most 16",
		},
		"soft share without labels": {options{policy(ascend.PolicySoftShare)}, "unless it has the labels"},
		"soft share without its policy": {
			options{SoftShare(30), policy("chip8-node8")}, "set it to chip1-softShareDev",
		},
		"cores without a chip":          {options{cores}, "only if this label names the chip"},
		"cores with a chip on the pods": {options{cores, podLabel(ascend.LabelRingController, "ascend-310P")}, ""},
		"one 310 card":                  {options{Resource(ascend.Resource310, 4), oneCard}, ""},
		"more than a 310 card":          {options{Resource(ascend.Resource310, 5), oneCard}, "at most 4"},
		"more than a Duo card":          {options{Resource(ascend.Resource310P, 3), duo, oneCard}, "at most 2"},
		"one pod on many Duo cards": {
			options{Size(0, 8), Resource(ascend.Resource310P, 8), duo, oneCard, Label("distributed", "true")}, ""},
		"distributed on Duo cards": {
			options{Resource(ascend.Resource310P, 2), duo, Label("distributed", "true")}, "only one pod with NPUs"},
		"an unknown tor-affinity": {options{Label("tor-affinity", "normal")}, "normal-schema"},
	})
}
