package render

import (
	"cmp"
	"fmt"
	"path"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/utils/ptr"

	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
	"github.com/ascendjob/ascendjob-apiserver/pkg/ascend"
	"github.com/ascendjob/ascendjob-apiserver/pkg/tablefile"
)

// agentUser is the user of the agent's image.
const agentUser = 65532

// agentResources do for a table of any size, since the agent streams it to disk.
var agentResources = corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("100m"), corev1.ResourceMemory: resource.MustParse("64Mi")}

// Agent is what a pod needs in order to run ranktable-agent.
type Agent struct {
	Image string
	// Servers and CA are the values of tablefile.EnvServers and tablefile.EnvCA.
	Servers, CA string
}

// addAgent gives a pod the init container that waits for the table, and its training container the
// result. It comes after the user's own, whose work then overlaps with that of the other pods.
func (r Renderer) addAgent(pod *corev1.PodSpec, training *corev1.Container, delivery *v1.RankTableDelivery, agent Agent) {
	pod.Volumes = append(pod.Volumes,
		corev1.Volume{Name: ascend.AgentTableVolume, VolumeSource: corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{}}},
		corev1.Volume{Name: ascend.AgentTokenVolume, VolumeSource: corev1.VolumeSource{Projected: &corev1.ProjectedVolumeSource{
			Sources: []corev1.VolumeProjection{{ServiceAccountToken: &corev1.ServiceAccountTokenProjection{
				Audience: tablefile.Audience, Path: path.Base(tablefile.DefaultTokenFile),
			}}},
		}}},
	)
	training.VolumeMounts = append(training.VolumeMounts, corev1.VolumeMount{Name: ascend.AgentTableVolume, MountPath: delivery.MountPath})

	security, mode := agentSecurity(pod, training)
	container := func(name, task string) corev1.Container {
		return corev1.Container{
			Name:            name,
			Image:           agent.Image,
			ImagePullPolicy: corev1.PullIfNotPresent,
			Args:            []string{"--table=" + r.gang.Job.Namespace + "/" + r.gang.Job.Name, "--mode=" + mode, task},
			Env:             []corev1.EnvVar{{Name: tablefile.EnvServers, Value: agent.Servers}, {Name: tablefile.EnvCA, Value: agent.CA}},
			Resources:       keepingQoS(pod),
			SecurityContext: security,
			VolumeMounts: []corev1.VolumeMount{
				{Name: ascend.AgentTableVolume, MountPath: tablefile.DefaultFolder},
				{Name: ascend.AgentTokenVolume, MountPath: path.Dir(tablefile.DefaultTokenFile), ReadOnly: true},
			},
		}
	}
	pod.InitContainers = append(pod.InitContainers, container(ascend.AgentContainer, fmt.Sprintf("--timeout=%ds", *delivery.TimeoutSeconds)))
	if delivery.Refresh {
		// A second container, because a sidecar would not hold the pod back, nor fail it.
		sidecar := container(ascend.RefreshContainer, "--refresh")
		sidecar.RestartPolicy = ptr.To(corev1.ContainerRestartPolicyAlways)
		pod.InitContainers = append(pod.InitContainers, sidecar)
	}
}

// agentSecurity passes the Pod Security level "restricted". If it is known who trains, the agent
// runs as that user and closes the files to others, as MindIE insists.
func agentSecurity(pod *corev1.PodSpec, training *corev1.Container) (security *corev1.SecurityContext, fileMode string) {
	security = &corev1.SecurityContext{
		RunAsUser:                ptr.To[int64](agentUser),
		RunAsNonRoot:             ptr.To(true),
		AllowPrivilegeEscalation: ptr.To(false),
		ReadOnlyRootFilesystem:   ptr.To(true),
		Capabilities:             &corev1.Capabilities{Drop: []corev1.Capability{"ALL"}},
		SeccompProfile:           &corev1.SeccompProfile{Type: corev1.SeccompProfileTypeRuntimeDefault},
	}
	own, shared := ptr.Deref(training.SecurityContext, corev1.SecurityContext{}), ptr.Deref(pod.SecurityContext, corev1.PodSecurityContext{})
	if user := cmp.Or(own.RunAsUser, shared.RunAsUser); user != nil && *user != 0 {
		security.RunAsUser, security.RunAsGroup = user, own.RunAsGroup
		return security, "0640"
	}
	return security, "0644"
}

// keepingQoS sets just the kinds of request and limit that the pod has already. That leaves its
// QoS class as it was, and satisfies any quota that insists on them.
func keepingQoS(pod *corev1.PodSpec) (resources corev1.ResourceRequirements) {
	mirror := func(ours *corev1.ResourceList, theirs corev1.ResourceList) {
		for name, quantity := range agentResources {
			if amount, ok := theirs[name]; ok && !amount.IsZero() {
				if *ours == nil {
					*ours = corev1.ResourceList{}
				}
				(*ours)[name] = quantity
			}
		}
	}
	for _, container := range slices.Concat(pod.InitContainers, pod.Containers) {
		mirror(&resources.Requests, container.Resources.Requests)
		mirror(&resources.Limits, container.Resources.Limits)
	}
	return resources
}
