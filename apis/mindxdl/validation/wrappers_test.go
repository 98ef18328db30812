package validation

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"

	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
	. "github.com/ascendjob/ascendjob-apiserver/test/fixture"
)

func TestEveryWrapperReservesNamesAndNeedsACommand(t *testing.T) {
	for name, wrapper := range map[string]Option{
		"spec.supervisor": Supervised(v1.Supervisor{}),
		"spec.launcher":   withRay,
		"spec.workdir": func(job *v1.AscendJob) {
			job.Spec.Workdir = &v1.Workdir{SecretNames: []string{"code"}, SHA256: strings.Repeat("0", 64)}
		},
	} {
		for want, mistake := range map[string]Option{
			"command: Required value: %s runs": Container(func(c *corev1.Container) { c.Command = nil }, "Master"),
			"where %s puts its files":          mount("/.ascendjob/x"),
			"is a name that %s adds": Pod(func(pod *corev1.PodSpec) {
				pod.Volumes = []corev1.Volume{{Name: "ascendjob-supervisor"}}
			}),
		} {
			assert.ErrorContains(t, check(options{wrapper, mistake}).Errors.ToAggregate(), fmt.Sprintf(want, name))
		}
	}
}

func TestRayWorkersNeedNoCommand(t *testing.T) {
	none := Container(func(c *corev1.Container) { c.Command = nil }, "Worker")
	assert.Empty(t, check(options{withRay, Supervised(v1.Supervisor{Pipefail: true}), none}).Errors)
}
