package day

import (
	"context"
	"errors"
	"strconv"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	scheduling "volcano.sh/apis/pkg/apis/scheduling/v1beta1"

	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
	"github.com/ascendjob/ascendjob-apiserver/pkg/ascend"
)

// LabelSimulated marks every object that the day creates.
const LabelSimulated = "sandbox.mindxdl.gitee.com/simulated"

func simulated(name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Name: name, Labels: map[string]string{LabelSimulated: "true"}}
}

func chips(name corev1.ResourceName, count int64) corev1.ResourceList {
	return corev1.ResourceList{name: *resource.NewQuantity(count, resource.DecimalSI)}
}

func podTemplate(npus corev1.ResourceList, command ...string) corev1.PodTemplateSpec {
	return corev1.PodTemplateSpec{
		ObjectMeta: simulated(""),
		Spec: corev1.PodSpec{Containers: []corev1.Container{{
			Name:      ascend.ContainerName,
			Image:     "example.com/simulated:1",
			Command:   command,
			Resources: corev1.ResourceRequirements{Requests: npus, Limits: npus},
		}}},
	}
}

func (s *story) job() *v1.AscendJob {
	job := &v1.AscendJob{ObjectMeta: simulated(s.name)}
	job.Labels[ascend.LabelFramework] = "pytorch"
	npus := chips(ascend.ResourceA5, s.npusPerPod)
	switch {
	case s.needs310P:
		npus = chips(ascend.Resource310P, s.npusPerPod)
	case s.superPodNPUs > 0:
		job.Annotations = map[string]string{
			ascend.AnnotationSchedulePolicy: ascend.PolicyA5SuperPod,
			ascend.AnnotationSuperPodBlock:  strconv.Itoa(s.superPodNPUs),
		}
	default:
		job.Annotations = map[string]string{ascend.AnnotationSchedulePolicy: ascend.PolicyNode8}
	}

	template := podTemplate(npus, "torchrun", "train.py")
	job.Spec = v1.AscendJobSpec{
		Launcher:     v1.LauncherTorchrun,
		Supervisor:   &v1.Supervisor{},
		ReplicaSpecs: map[v1.ReplicaType]v1.ReplicaSpec{v1.ReplicaTypeMaster: {Template: template}},
	}
	if s.pods > 1 {
		workers := v1.ReplicaSpec{Replicas: new(int32(s.pods - 1)), Template: template}
		job.Spec.ReplicaSpecs[v1.ReplicaTypeWorker] = workers
	}
	job.Spec.RunPolicy.SchedulingPolicy = &v1.SchedulingPolicy{Queue: s.queue, PriorityClass: s.priority}
	if !s.keepsPods {
		job.Spec.RunPolicy.CleanPodPolicy = v1.CleanPodPolicyRunning
	}
	if len(s.restarts) > 0 {
		job.Spec.FailurePolicy = s.failurePolicy()
	}
	return job
}

func (s *story) failurePolicy() *v1.FailurePolicy {
	policy := &v1.FailurePolicy{
		MaxRestarts: new(int32(10)),
		Rules:       []v1.FailureRule{{Action: v1.ActionRestart, OnCauses: []v1.CauseType{v1.CauseHung}}},
	}
	if s.avoidsNodeAtOnce {
		policy.AvoidNodeAfter = new(int32(1))
	}
	return policy
}

func servingDeployment() *appsv1.Deployment {
	template := podTemplate(chips(ascend.ResourceA5, servingNPUsPerPod), "serve")
	template.Labels["app.kubernetes.io/name"] = servingName
	return &appsv1.Deployment{
		ObjectMeta: simulated(servingName),
		Spec: appsv1.DeploymentSpec{
			Replicas: new(int32(servingPods)),
			Selector: &metav1.LabelSelector{MatchLabels: template.Labels},
			Template: template,
		},
	}
}

// createSite creates the teams' namespaces, the queues and the priority classes.
func (d *Day) createSite(ctx context.Context) error {
	var errs []error
	note := func(_ any, err error) { errs = append(errs, err) }
	for team := range teams() {
		note(d.Kube.CoreV1().Namespaces().Create(ctx, &corev1.Namespace{ObjectMeta: simulated(team)}, create))
	}
	for name, value := range priorityValues {
		class := &schedulingv1.PriorityClass{ObjectMeta: simulated(name), Value: value}
		note(d.Kube.SchedulingV1().PriorityClasses().Create(ctx, class, create))
	}
	queues := d.Volcano.SchedulingV1beta1().Queues()
	open := []byte(`{"status": {"state": "` + scheduling.QueueStateOpen + `"}}`)
	for name, npus := range queueCapabilities {
		spec := scheduling.QueueSpec{Weight: 1, Capability: chips(ascend.ResourceA5, npus)}
		note(queues.Create(ctx, &scheduling.Queue{ObjectMeta: simulated(name), Spec: spec}, create))
		note(queues.Patch(ctx, name, types.MergePatchType, open, merge, "status"))
	}
	return errors.Join(errs...)
}

func teams() sets.Set[string] {
	names := sets.New(servingTeam)
	for _, s := range stories {
		names.Insert(s.team)
	}
	return names
}
