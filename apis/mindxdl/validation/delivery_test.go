package validation

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"

	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
	"github.com/ascendjob/ascendjob-apiserver/pkg/ascend"
	. "github.com/ascendjob/ascendjob-apiserver/test/fixture"
)

func TestTableOnInferenceChips(t *testing.T) {
	delivered := Delivered(v1.RankTableDelivery{})
	chip := Resource(ascend.Resource310P, 1)
	duoNodes := Pod(func(pod *corev1.PodSpec) {
		pod.NodeSelector = map[string]string{ascend.LabelInferCardType: ascend.InferCardDuo}
	})
	for name, c := range map[string]struct {
		job  options
		want string
	}{
		"under Volcano": {options{delivered, chip}, "from 7.0 on"},
		"under another scheduler": {
			options{delivered, chip, Scheduler("default-scheduler")}, "infer-card-type=card-300i-duo",
		},
		"a static vNPU": {
			options{delivered, Resource("huawei.com/Ascend310P-2c", 1)}, "infer-card-type=card-300i-duo",
		},
		"only in the Workers": {options{delivered, chip, Role("Master", 1, 1)}, "may wait in vain"},
	} {
		assert.Contains(t, strings.Join(check(c.job).Warnings, "\n"), c.want, name)
	}
	for name, job := range map[string]options{
		"no spec.rankTable": {chip},
		"a job for the Duo": {delivered, chip, Label(ascend.LabelDuo, "true")},
		"nodes with Duos":   {delivered, chip, duoNodes},
	} {
		assert.Equal(t, Report{}, check(job), name)
	}
}

func TestNPUsInAnotherContainer(t *testing.T) {
	other := Pod(func(pod *corev1.PodSpec) {
		pod.Containers = append(pod.Containers, corev1.Container{Name: "other", Resources: NPUs(ascend.Resource910, 2)})
	}, "Worker")
	for _, own := range []int64{0, 2} {
		report := check(options{Size(1, own), other})
		assert.Empty(t, report.Errors)
		assert.Contains(t, strings.Join(report.Warnings, "\n"),
			"[Worker].template.spec.containers[1].resources: these NPUs are in the rank table")
	}
}
