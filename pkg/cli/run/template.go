package run

import (
	"cmp"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	scheduling "volcano.sh/apis/pkg/apis/scheduling/v1beta1"

	"github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/layout"
	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
	"github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/validation"
	"github.com/ascendjob/ascendjob-apiserver/pkg/ascend"
)

const sharedMemoryPath = "/dev/shm"

// jobFromTemplate returns a job of one pod, with the settings that every training job should have. framework may be
// empty.
func jobFromTemplate(source *corev1.PodTemplate, framework layout.Framework) (*v1.AscendJob, error) {
	source = source.DeepCopy()
	template := corev1.PodTemplateSpec{Spec: source.Template.Spec, ObjectMeta: metav1.ObjectMeta{
		Labels: source.Template.Labels, Annotations: source.Template.Annotations,
	}}
	pod := &template.Spec
	if len(pod.Containers) == 1 {
		pod.Containers[0].Name = ascend.ContainerName
	}
	training := trainingContainer(pod)
	if training == nil {
		return nil, fmt.Errorf("the PodTemplate %s has several containers, so one of them must be named %s",
			source.Name, ascend.ContainerName)
	}
	removeServerDefaults(pod)
	addSharedMemory(pod, training)
	if !slices.ContainsFunc(training.Env, func(v corev1.EnvVar) bool { return v.Name == "PYTHONUNBUFFERED" }) {
		// Otherwise Python holds its output back, and loses it in a crash.
		training.Env = append(training.Env, corev1.EnvVar{Name: "PYTHONUNBUFFERED", Value: "1"})
	}

	job := &v1.AscendJob{Spec: v1.AscendJobSpec{
		Supervisor:    &v1.Supervisor{},
		FailurePolicy: &v1.FailurePolicy{},
		// The pod that failed holds no chips. It stays, with its log.
		RunPolicy: v1.RunPolicy{CleanPodPolicy: v1.CleanPodPolicyRunning},
	}}
	if len(pod.Containers) > 1 {
		job.Spec.SuccessPolicy = v1.SuccessPolicyLeader // Otherwise a sidecar would keep the job from ending.
	}
	takeJobSettings(job, &source.ObjectMeta, &template)
	framework = cmp.Or(framework, layout.Framework(job.Labels[ascend.LabelFramework]), layout.PyTorch)
	leader, isKnown := layout.Leaders[framework]
	if !isKnown {
		return nil, fmt.Errorf("the PodTemplate %s names the unknown framework %.64q", source.Name, framework)
	}
	delete(template.Labels, ascend.LabelFramework)
	job.Labels[ascend.LabelFramework] = string(framework)
	if framework == layout.PyTorch {
		job.Spec.Launcher = v1.LauncherTorchrun
	}
	job.Spec.ReplicaSpecs = map[v1.ReplicaType]v1.ReplicaSpec{leader: {Replicas: ptr.To[int32](1), Template: template}}
	return job, nil
}

func trainingContainer(pod *corev1.PodSpec) *corev1.Container {
	i := slices.IndexFunc(pod.Containers, func(c corev1.Container) bool { return c.Name == ascend.ContainerName })
	if i < 0 {
		return nil
	}
	return &pod.Containers[i]
}

// takeJobSettings gives the job the settings that do not work on a pod. A PodTemplate can have them in its own metadata
// or in that of its pods.
func takeJobSettings(job *v1.AscendJob, object *metav1.ObjectMeta, template *corev1.PodTemplateSpec) {
	labels, annotations := validation.JobKeys()
	job.Labels = pick(labels, object.Labels, template.Labels)
	job.Annotations = pick(annotations, object.Annotations, template.Annotations)
	policy := v1.SchedulingPolicy{
		PriorityClass: template.Spec.PriorityClassName,
		Queue: cmp.Or(template.Annotations[scheduling.QueueNameAnnotationKey],
			object.Annotations[scheduling.QueueNameAnnotationKey]),
	}
	if policy != (v1.SchedulingPolicy{}) {
		job.Spec.RunPolicy.SchedulingPolicy = &policy
	}
	for _, key := range append(annotations, scheduling.QueueNameAnnotationKey) {
		delete(template.Annotations, key)
	}
}

func pick(keys []string, sources ...map[string]string) map[string]string {
	picked := map[string]string{}
	for _, source := range sources {
		maps.Copy(picked, source)
	}
	maps.DeleteFunc(picked, func(key, _ string) bool { return !slices.Contains(keys, key) })
	return picked
}

// addSharedMemory replaces the 64 MB of a container runtime, which are too little for PyTorch's data loaders.
func addSharedMemory(pod *corev1.PodSpec, training *corev1.Container) {
	isMounted := func(mount corev1.VolumeMount) bool { return path.Clean(mount.MountPath) == sharedMemoryPath }
	if pod.HostIPC || slices.ContainsFunc(training.VolumeMounts, isMounted) {
		return
	}
	name := "shm"
	for slices.ContainsFunc(pod.Volumes, func(volume corev1.Volume) bool { return volume.Name == name }) {
		name = "dev-" + name
	}
	memory := corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{Medium: corev1.StorageMediumMemory}}
	pod.Volumes = append(pod.Volumes, corev1.Volume{Name: name, VolumeSource: memory})
	training.VolumeMounts = append(training.VolumeMounts, corev1.VolumeMount{Name: name, MountPath: sharedMemoryPath})
}

// removeServerDefaults undoes what kube-apiserver writes into a PodTemplate. Most of it would only clutter the
// manifest. But its schedulerName would take the job away from Volcano.
func removeServerDefaults(pod *corev1.PodSpec) {
	pod.RestartPolicy = ""
	pod.DeprecatedServiceAccount = ""
	unset(&pod.SchedulerName, corev1.DefaultSchedulerName)
	unset(&pod.DNSPolicy, corev1.DNSClusterFirst)
	unset(&pod.TerminationGracePeriodSeconds, ptr.To[int64](corev1.DefaultTerminationGracePeriodSeconds))
	unset(&pod.SecurityContext, &corev1.PodSecurityContext{})
	for _, containers := range [][]corev1.Container{pod.InitContainers, pod.Containers} {
		for i := range containers {
			c := &containers[i]
			unset(&c.TerminationMessagePath, corev1.TerminationMessagePathDefault)
			unset(&c.TerminationMessagePolicy, corev1.TerminationMessageReadFile)
			unset(&c.ImagePullPolicy, defaultPullPolicy(c.Image))
			for j := range c.Ports {
				unset(&c.Ports[j].Protocol, corev1.ProtocolTCP)
			}
		}
	}
	for _, volume := range pod.Volumes {
		switch {
		case volume.HostPath != nil:
			unset(&volume.HostPath.Type, ptr.To(corev1.HostPathUnset))
		case volume.ConfigMap != nil:
			unset(&volume.ConfigMap.DefaultMode, ptr.To(corev1.ConfigMapVolumeSourceDefaultMode))
		case volume.Secret != nil:
			unset(&volume.Secret.DefaultMode, ptr.To(corev1.SecretVolumeSourceDefaultMode))
		}
	}
}

// unset clears a field that has its default value.
func unset[T any](field *T, byDefault T) {
	if equality.Semantic.DeepEqual(*field, byDefault) {
		*field = *new(T)
	}
}

func defaultPullPolicy(image string) corev1.PullPolicy {
	name, _, hasDigest := strings.Cut(path.Base(image), "@")
	if _, tag, _ := strings.Cut(name, ":"); tag == "latest" || tag == "" && !hasDigest {
		return corev1.PullAlways
	}
	return corev1.PullIfNotPresent
}
