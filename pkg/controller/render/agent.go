package render

import (
	"cmp"
	"fmt"
	"path"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/layout"
	"github.com/ascendjob/ascendjob-apiserver/pkg/agent/tablefile"
	"github.com/ascendjob/ascendjob-apiserver/pkg/ascend"
)

// agentUser is the user of the agent's image.
const agentUser = 65532

// The modes of the table's files.
const (
	groupReadable = "0640"
	worldReadable = "0644"
)

// Agent is what a pod needs in order to run ranktable-agent.
type Agent struct {
	Image string
	// Servers and CA are the values of tablefile.EnvServers and tablefile.EnvCA.
	Servers, CA string
	// SidecarResources has the CPU and memory of the container that keeps the table current.
	SidecarResources corev1.ResourceList
	// RootOnlyTokens is true of Kubernetes before 1.19. There the kubelet lets only root read a projected
	// token, unless the pod has an fsGroup.
	RootOnlyTokens bool
}

// addAgents adds the agent for each field that needs it. Its init containers come after the user's, and the wait for
// the table comes last, so that all other work overlaps with the start of the other pods.
func (r Renderer) addAgents(pod *corev1.PodSpec, replica layout.Replica, options PodOptions) {
	delivery := r.gang.Delivery()
	needsToken := delivery != nil || r.gang.Job.Spec.Supervisor != nil
	onlyRootReadsToken := needsToken && options.Agent.RootOnlyTokens && !ensureFSGroup(pod)
	if r.gang.WrapsCommand() {
		r.addCommandWrappers(pod, replica, options)
	}
	if delivery != nil {
		r.addDelivery(pod, &pod.Containers[replica.Role.Container], options.Agent, onlyRootReadsToken)
	}
	if needsToken {
		pod.Volumes = append(pod.Volumes, tokenVolume())
	}
}

// ensureFSGroup gives a pod an fsGroup if that is harmless, and reports whether the pod has one.
func ensureFSGroup(pod *corev1.PodSpec) bool {
	if pod.SecurityContext != nil && pod.SecurityContext.FSGroup != nil {
		return true
	}
	if slices.ContainsFunc(pod.Volumes, isChangedByFSGroup) {
		return false
	}
	pod.SecurityContext = cmp.Or(pod.SecurityContext, &corev1.PodSecurityContext{})
	pod.SecurityContext.FSGroup = ptr.To[int64](agentUser)
	return true
}

// addDelivery adds the init container that waits for the table, and mounts the table in the training container.
func (r Renderer) addDelivery(pod *corev1.PodSpec, training *corev1.Container, agent Agent, asRoot bool) {
	delivery := r.gang.Delivery()
	security, mode := agentSecurity(pod, training)
	if asRoot {
		// Root owns the token, so it needs no capability to read it.
		security.RunAsUser = ptr.To[int64](0)
		security.RunAsNonRoot = ptr.To(false)
		mode = worldReadable
	}

	pod.Volumes = append(pod.Volumes, emptyDir(ascend.AgentTableVolume))
	tableMount := corev1.VolumeMount{Name: ascend.AgentTableVolume, MountPath: delivery.MountPath}
	training.VolumeMounts = append(training.VolumeMounts, tableMount)

	table := r.gang.Job.Namespace + "/" + r.gang.Job.Name
	container := func(name, task string, amounts corev1.ResourceList) corev1.Container {
		return corev1.Container{
			Name:            name,
			Image:           agent.Image,
			ImagePullPolicy: corev1.PullIfNotPresent,
			Args:            []string{"--table=" + table, "--mode=" + mode, task},
			Env: []corev1.EnvVar{
				{Name: tablefile.EnvServers, Value: agent.Servers},
				{Name: tablefile.EnvCA, Value: agent.CA},
			},
			Resources:       keepingQoS(pod, training, amounts),
			SecurityContext: security,
			VolumeMounts: []corev1.VolumeMount{
				{Name: ascend.AgentTableVolume, MountPath: tablefile.DefaultDir},
				{Name: ascend.AgentTokenVolume, MountPath: path.Dir(tablefile.DefaultTokenFile), ReadOnly: true},
			},
		}
	}
	timeout := fmt.Sprintf("--timeout=%ds", *delivery.TimeoutSeconds)
	pod.InitContainers = append(pod.InitContainers, container(ascend.AgentContainer, timeout, nil))
	if delivery.Refresh {
		// A second container, because a sidecar would not hold the pod back, nor fail it.
		sidecar := container(ascend.RefreshContainer, "--refresh", agent.SidecarResources)
		sidecar.RestartPolicy = ptr.To(corev1.ContainerRestartPolicyAlways)
		pod.InitContainers = append(pod.InitContainers, sidecar)
	}
}

func emptyDir(name string) corev1.Volume {
	return corev1.Volume{Name: name, VolumeSource: corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{}}}
}

// tokenVolume has the token with which the agent proves to the server which pod it is in.
func tokenVolume() corev1.Volume {
	token := &corev1.ServiceAccountTokenProjection{
		Audience: tablefile.Audience,
		Path:     path.Base(tablefile.DefaultTokenFile),
	}
	projected := &corev1.ProjectedVolumeSource{Sources: []corev1.VolumeProjection{{ServiceAccountToken: token}}}
	return corev1.Volume{Name: ascend.AgentTokenVolume, VolumeSource: corev1.VolumeSource{Projected: projected}}
}

// agentSecurity returns a security context that meets the Pod Security level "restricted". If the training container's
// user is known, the agent runs as that user and hides the files from others, as MindIE requires.
func agentSecurity(
	pod *corev1.PodSpec, training *corev1.Container,
) (security *corev1.SecurityContext, fileMode string) {
	security = &corev1.SecurityContext{
		RunAsUser:                ptr.To[int64](agentUser),
		RunAsNonRoot:             ptr.To(true),
		AllowPrivilegeEscalation: ptr.To(false),
		ReadOnlyRootFilesystem:   ptr.To(true),
		Capabilities:             &corev1.Capabilities{Drop: []corev1.Capability{"ALL"}},
		SeccompProfile:           &corev1.SeccompProfile{Type: corev1.SeccompProfileTypeRuntimeDefault},
	}
	own := ptr.Deref(training.SecurityContext, corev1.SecurityContext{})
	shared := ptr.Deref(pod.SecurityContext, corev1.PodSecurityContext{})
	if user := cmp.Or(own.RunAsUser, shared.RunAsUser); user != nil && *user != 0 {
		security.RunAsUser = user
		security.RunAsGroup = own.RunAsGroup
		return security, groupReadable
	}
	return security, worldReadable
}

// isChangedByFSGroup reports whether an fsGroup could do harm to a volume. The kubelet would change the
// group and mode of every file of a data set, or open a secret key to the group, which ssh then refuses.
func isChangedByFSGroup(volume corev1.Volume) bool {
	if configMap := volume.ConfigMap; configMap != nil {
		hasMode := func(item corev1.KeyToPath) bool { return item.Mode != nil }
		return configMap.DefaultMode != nil || slices.ContainsFunc(configMap.Items, hasMode)
	}
	return volume.HostPath == nil && volume.NFS == nil && volume.EmptyDir == nil && volume.DownwardAPI == nil
}

// keepingQoS sets the same kinds of CPU and memory requests and limits as the training container. That keeps the pod's
// QoS class, and satisfies any quota that requires them. Without amounts it also copies the training container's
// amounts, which suit any LimitRange and cost nothing in an init container.
func keepingQoS(
	pod *corev1.PodSpec, training *corev1.Container, amounts corev1.ResourceList,
) corev1.ResourceRequirements {
	if pod.Resources != nil {
		return corev1.ResourceRequirements{} // Pod-level resources decide the class, and may leave nothing spare.
	}
	mirror := func(list corev1.ResourceList) corev1.ResourceList {
		// k8s.io/apiserver/pkg/quota has helpers for this, but it would link the server's libraries into the plugin.
		result := corev1.ResourceList{}
		for _, name := range []corev1.ResourceName{corev1.ResourceCPU, corev1.ResourceMemory} {
			amount := list[name]
			if amount.IsZero() {
				continue
			}
			if configured, ok := amounts[name]; ok {
				amount = configured
			}
			result[name] = amount.DeepCopy()
		}
		return result
	}
	return corev1.ResourceRequirements{
		Requests: mirror(training.Resources.Requests),
		Limits:   mirror(training.Resources.Limits),
	}
}
