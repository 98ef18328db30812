package render

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/layout"
	"github.com/ascendjob/ascendjob-apiserver/pkg/agent/tablefile"
	"github.com/ascendjob/ascendjob-apiserver/pkg/ascend"
)

// The mounts of the supervisor's volume and of the token.
const (
	supervisorMount = ascend.SupervisorDir + "/supervisor"
	tokenMount      = ascend.SupervisorDir + "/token"
)

// The time from the end of an attempt's last process to the next start. Ascend's error EJ0001 advises 10 seconds, in
// which the driver frees the chips.
const (
	settleWithNPUs    = 10 * time.Second
	settleWithoutNPUs = time.Second
)

// addSupervisor copies the agent into the pod, and makes it run the training container's command.
func (r Renderer) addSupervisor(pod *corev1.PodSpec, role *layout.Role, options PodOptions) {
	training := &pod.Containers[role.Container]
	security, _ := agentSecurity(pod, training)
	mount := corev1.VolumeMount{Name: ascend.SupervisorVolume, MountPath: supervisorMount}
	pod.Volumes = append(pod.Volumes, emptyDir(ascend.SupervisorVolume))
	pod.InitContainers = append(pod.InitContainers, corev1.Container{
		Name:            ascend.SupervisorContainer,
		Image:           options.Agent.Image,
		ImagePullPolicy: corev1.PullIfNotPresent,
		Args:            []string{"--install=" + supervisorMount},
		Resources:       keepingQoS(pod, training, nil),
		SecurityContext: security,
		VolumeMounts:    []corev1.VolumeMount{mount},
	})

	token := corev1.VolumeMount{Name: ascend.AgentTokenVolume, MountPath: tokenMount, ReadOnly: true}
	training.VolumeMounts = append(training.VolumeMounts, mount, token)
	binary := path.Join(supervisorMount, tablefile.BinaryName)
	flags := r.supervisorFlags(role, options)
	training.Command = slices.Concat([]string{binary}, flags, []string{"--"}, training.Command)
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
	message := cmp.Or(training.TerminationMessagePath, corev1.TerminationMessagePathDefault)
	flags = append(flags,
		"--status-dir="+path.Join(supervisorMount, "status"),
		"--termination-log="+path.Join("/", message),
		"--token-file="+path.Join(tokenMount, path.Base(tablefile.DefaultTokenFile)),
		"--servers="+options.Agent.Servers,
		"--ca="+options.Agent.CA,
	)
	// In a command, the kubelet replaces $(NAME) with a variable, and $$ with $.
	for i, flag := range flags {
		flags[i] = strings.ReplaceAll(flag, "$", "$$")
	}
	return flags
}
