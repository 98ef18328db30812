package run

import (
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/utils/ptr"

	"github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/layout"
	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
	"github.com/ascendjob/ascendjob-apiserver/pkg/ascend"
	"github.com/ascendjob/ascendjob-apiserver/pkg/cli/run/shape"
)

// modelRole returns the role whose pods say what hardware the job is for.
func modelRole(gang *layout.Gang) *layout.Role {
	return gang.Roles[max(slices.IndexFunc(gang.Roles, func(role *layout.Role) bool { return role.NPUs.Count > 0 }), 0)]
}

// shapeRequest describes the hardware that a job names.
func shapeRequest(gang *layout.Gang) shape.Request {
	role := modelRole(gang)
	return shape.Request{
		Template:        role.NPUs,
		AcceleratorType: role.Template.Spec.NodeSelector[ascend.LabelAcceleratorType],
		OtherScheduler:  !layout.DefaultSchedulers().IsVolcano(gang, role),
		Settings: ascend.Settings{
			Labels:      merged(maps.Clone(role.Template.Labels), gang.Labels),
			Annotations: merged(maps.Clone(role.Template.Annotations), gang.Annotations),
		},
	}
}

// resizeRequest is shapeRequest for a job that has run. It leaves out what only followed from the job's old size.
func resizeRequest(gang *layout.Gang) shape.Request {
	request := shapeRequest(gang)
	request.NPUs = gang.Chips()
	isShare := request.Template.Kind() == ascend.DynamicVNPU || request.SoftShare()
	if gang.Chips() <= request.Template.Count && !isShare {
		request.Template.Count = 0 // The job's one pod was not necessarily full.
	}
	if request.SuperPodBlock(request.Template) >= gang.Chips() && request.Annotations != nil {
		// The key stays, because its presence can be what names the hardware.
		if _, isSet := request.Annotations[ascend.AnnotationSuperPodBlock]; isSet {
			request.Annotations[ascend.AnnotationSuperPodBlock] = "0"
		}
	}
	return request
}

// resize gives a job a shape. The leader is one of the pods, unless it is a leader without NPUs beside Workers with
// some.
func resize(job *v1.AscendJob, s shape.Shape) {
	gang := layout.Of(job)
	leaderKey, workerKey := layout.Leaders[gang.Framework], v1.ReplicaTypeWorker
	first, last := gang.Roles[0], gang.Roles[len(gang.Roles)-1]
	leader, worker := job.Spec.ReplicaSpecs[first.Key], job.Spec.ReplicaSpecs[last.Key]
	leader, worker = *leader.DeepCopy(), *worker.DeepCopy()

	workers := s.Pods - 1
	if first.NPUs.Count == 0 && gang.Chips() > 0 && s.NPUs.Count > 0 {
		workers++
	} else {
		setNPUs(&leader.Template.Spec, s)
	}
	setNPUs(&worker.Template.Spec, s)
	specs := map[v1.ReplicaType]v1.ReplicaSpec{}
	if gang.Framework == layout.MindSpore && s.Pods == 1 && s.NPUs.Chips(gang.SoftShare()) <= 1 {
		workers = 1 // As a Scheduler, MindSpore would not train but wait for Workers.
		job.Spec.SuccessPolicy = ""
	} else {
		leader.Replicas = ptr.To[int32](1)
		specs[leaderKey] = leader
	}
	if workers > 0 {
		worker.Replicas = ptr.To(int32(workers))
		specs[workerKey] = worker
	}
	job.Spec.ReplicaSpecs = specs
	job.Annotations = merged(job.Annotations, s.Annotations)
	if policy := job.Spec.RunPolicy.SchedulingPolicy; policy != nil {
		policy.MinAvailable, policy.MinResources = nil, nil
	}
}

func setNPUs(pod *corev1.PodSpec, s shape.Shape) {
	pod.NodeSelector = merged(pod.NodeSelector, s.NodeSelector)
	resources := &trainingContainer(pod).Resources
	isNPU := func(name corev1.ResourceName, _ resource.Quantity) bool { return ascend.KindOf(name) != ascend.NotNPU }
	maps.DeleteFunc(resources.Requests, isNPU)
	maps.DeleteFunc(resources.Limits, isNPU)
	if s.NPUs.Count == 0 {
		return
	}
	for _, list := range []*corev1.ResourceList{&resources.Requests, &resources.Limits} {
		if *list == nil {
			*list = corev1.ResourceList{}
		}
		(*list)[s.NPUs.Resource] = *resource.NewQuantity(s.NPUs.Count, resource.DecimalSI)
	}
}
