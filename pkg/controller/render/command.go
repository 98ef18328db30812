package render

import (
	"cmp"
	"path"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/layout"
	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
	"github.com/ascendjob/ascendjob-apiserver/pkg/agent/tablefile"
	"github.com/ascendjob/ascendjob-apiserver/pkg/ascend"
)

// agentMount has the agent's binary in the training container. The agent can also write its own files there.
const agentMount = ascend.SupervisorDir + "/supervisor"

// addCommandWrappers copies the agent into the pod, and makes it run the training container's command. Each wrapper
// goes in front of those before it.
func (r Renderer) addCommandWrappers(pod *corev1.PodSpec, replica layout.Replica, options PodOptions) {
	role := replica.Role
	training := &pod.Containers[role.Container]
	installAgent(pod, training, options.Agent)
	if r.gang.Job.Spec.Launcher == v1.LauncherRay {
		r.addRay(pod, replica, options)
	}
	if r.gang.Job.Spec.Supervisor != nil {
		r.addSupervisor(training, role, options)
	}
	if workdir := r.gang.Workdir(); workdir != nil {
		addWorkdir(pod, training, workdir)
	}
}

func installAgent(pod *corev1.PodSpec, training *corev1.Container, agent Agent) {
	security, _ := agentSecurity(pod, training)
	mount := corev1.VolumeMount{Name: ascend.SupervisorVolume, MountPath: agentMount}
	pod.Volumes = append(pod.Volumes, emptyDir(ascend.SupervisorVolume))
	pod.InitContainers = append(pod.InitContainers, corev1.Container{
		Name:            ascend.SupervisorContainer,
		Image:           agent.Image,
		ImagePullPolicy: corev1.PullIfNotPresent,
		Args:            []string{"--install=" + agentMount},
		Resources:       keepingQoS(pod, training, nil),
		SecurityContext: security,
		VolumeMounts:    []corev1.VolumeMount{mount},
	})
	training.VolumeMounts = append(training.VolumeMounts, mount)
}

// wrapCommand puts the agent and its flags in front of the container's command.
func wrapCommand(training *corev1.Container, flags []string) {
	command := []string{path.Join(agentMount, tablefile.BinaryName)}
	for _, flag := range flags {
		// In a command, the kubelet replaces $(NAME) with a variable, and $$ with $.
		command = append(command, strings.ReplaceAll(flag, "$", "$$"))
	}
	training.Command = append(append(command, "--"), training.Command...)
}

func terminationLogFlag(training *corev1.Container) string {
	file := cmp.Or(training.TerminationMessagePath, corev1.TerminationMessagePathDefault)
	return "--termination-log=" + path.Join("/", file)
}
