package render

import (
	"fmt"
	"path"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/layout"
	"github.com/ascendjob/ascendjob-apiserver/pkg/agent/tablefile"
	"github.com/ascendjob/ascendjob-apiserver/pkg/ascend"
)

const tokenMount = ascend.SupervisorDir + "/token"

// The time from the end of an attempt's last process to the next start. Ascend's error EJ0001 advises 10 seconds, in
// which the driver frees the chips.
const (
	settleWithNPUs    = 10 * time.Second
	settleWithoutNPUs = time.Second
)

// addSupervisor makes the supervisor run the training container's command.
func (r Renderer) addSupervisor(training *corev1.Container, role *layout.Role, options PodOptions) {
	token := corev1.VolumeMount{Name: ascend.AgentTokenVolume, MountPath: tokenMount, ReadOnly: true}
	training.VolumeMounts = append(training.VolumeMounts, token)
	wrapCommand(training, r.supervisorFlags(role, options))
}

// supervisorFlags has all of the supervisor's settings. None is a variable, because the container's environment belongs
// to the user.
func (r Renderer) supervisorFlags(role *layout.Role, options PodOptions) []string {
	spec := &r.gang.Job.Spec
	training := &role.Template.Spec.Containers[role.Container]
	settle := settleWithoutNPUs
	if ascend.PodNPUs(&role.Template.Spec).Count > 0 {
		settle = settleWithNPUs
	}
	flags := []string{"--supervise", fmt.Sprintf("--attempt=%d", options.Version), "--settle=" + settle.String()}
	if spec.FailurePolicy != nil && spec.FailurePolicy.InPlaceRestarts > 0 {
		flags = append(flags, "--hold")
	}
	if spec.Supervisor.Pipefail {
		flags = append(flags, "--pipefail")
	}
	if pattern := spec.Supervisor.StepPattern; pattern != "" {
		flags = append(flags, "--step-pattern="+pattern)
	}
	return append(flags,
		"--status-dir="+path.Join(agentMount, "status"),
		terminationLogFlag(training),
		"--token-file="+path.Join(tokenMount, path.Base(tablefile.DefaultTokenFile)),
		"--servers="+options.Agent.Servers,
		"--ca="+options.Agent.CA,
	)
}
