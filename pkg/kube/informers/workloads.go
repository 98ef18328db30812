package informers

import (
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	batch "volcano.sh/apis/pkg/apis/batch/v1alpha1"

	"github.com/ascendjob/ascendjob-apiserver/pkg/ascend"
	"github.com/ascendjob/ascendjob-apiserver/pkg/kube"
)

// AnnotationRevision numbers the ReplicaSets of a Deployment.
const AnnotationRevision = "deployment.kubernetes.io/revision"

// addOtherWorkloads watches the workloads other than AscendJobs that can have a table. No selector finds only those
// that want one, so the rest are cached too, trimmed to their names.
func (c *Caches) addOtherWorkloads(clients kube.Clients) {
	const notOfAscendJobs = "," + ascend.LabelOperatorName + "!=" + ascend.OperatorName
	pods := clients.Kube.CoreV1().Pods("")
	apps := clients.Kube.AppsV1()

	c.VolcanoJobs = add(c, clients.Volcano.BatchV1alpha1().Jobs(""), source[*batch.Job]{
		example: &batch.Job{},
		trim:    trimVolcanoJob,
	})
	c.Deployments = add(c, apps.Deployments(""), source[*appsv1.Deployment]{
		example: &appsv1.Deployment{},
		trim:    trimDeployment,
	})
	c.StatefulSets = add(c, apps.StatefulSets(""), source[*appsv1.StatefulSet]{
		example: &appsv1.StatefulSet{},
		trim:    trimStatefulSet,
	})
	replicaSets := clients.Metadata.Resource(appsv1.SchemeGroupVersion.WithResource("replicasets"))
	c.ReplicaSets = add(c, replicaSets, source[*metav1.PartialObjectMetadata]{
		example: &metav1.PartialObjectMetadata{}, labels: ascend.LabelDeployName, trim: trimReplicaSet,
	})
	c.VolcanoJobPods = add(c, pods, source[*corev1.Pod]{
		example: &corev1.Pod{},
		labels:  ascend.LabelVolcanoJobName + notOfAscendJobs,
		trim:    TrimPod,
	})
	c.DeployedPods = add(c, pods, source[*corev1.Pod]{
		example: &corev1.Pod{},
		labels:  ascend.LabelDeployName + ",!" + ascend.LabelVolcanoJobName + notOfAscendJobs,
		trim:    TrimPod,
	})
}

// WantsTable reports whether a workload other than an AscendJob asks for a rank table.
func WantsTable(workload metav1.Object, templates ...*corev1.PodTemplateSpec) bool {
	_, labelled := workload.GetLabels()[ascend.LabelRingController]
	hasNPUs := func(template *corev1.PodTemplateSpec) bool { return ascend.PodNPUs(&template.Spec).Count > 0 }
	return slices.ContainsFunc(templates, hasNPUs) && (labelled || slices.ContainsFunc(templates, HasTableVolume))
}

// HasTableVolume reports whether pods expect their table on shared storage.
func HasTableVolume(template *corev1.PodTemplateSpec) bool {
	return slices.ContainsFunc(template.Spec.Volumes, func(volume corev1.Volume) bool {
		return volume.Name == ascend.TableVolume
	})
}

// TaskTemplates returns the template of each task of a Volcano Job.
func TaskTemplates(job *batch.Job) []*corev1.PodTemplateSpec {
	templates := make([]*corev1.PodTemplateSpec, len(job.Spec.Tasks))
	for i := range job.Spec.Tasks {
		templates[i] = &job.Spec.Tasks[i].Template
	}
	return templates
}

func trimVolcanoJob(job *batch.Job) *batch.Job {
	if !WantsTable(job, TaskTemplates(job)...) {
		return &batch.Job{ObjectMeta: identity(job)}
	}
	return dropManagedFields(job)
}

func trimDeployment(deployment *appsv1.Deployment) *appsv1.Deployment {
	if !WantsTable(deployment, &deployment.Spec.Template) {
		return &appsv1.Deployment{ObjectMeta: identity(deployment)}
	}
	return dropManagedFields(deployment)
}

func trimStatefulSet(set *appsv1.StatefulSet) *appsv1.StatefulSet {
	if !WantsTable(set, &set.Spec.Template) {
		return &appsv1.StatefulSet{ObjectMeta: identity(set)}
	}
	return dropManagedFields(set)
}

func trimReplicaSet(set *metav1.PartialObjectMetadata) *metav1.PartialObjectMetadata {
	trimmed := &metav1.PartialObjectMetadata{ObjectMeta: ownedIdentity(set)}
	trimmed.Annotations = pick(set.Annotations, []string{AnnotationRevision})
	return trimmed
}
