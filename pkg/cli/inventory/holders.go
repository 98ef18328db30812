package inventory

import (
	"cmp"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
	"github.com/ascendjob/ascendjob-apiserver/pkg/ascend"
	"github.com/ascendjob/ascendjob-apiserver/pkg/cli/jobstatus"
)

// KindJob is the Kind of a Workload that is an AscendJob.
const KindJob = "AscendJob"

// KindStaticPod is the Kind of a pod that a kubelet runs from a file. Its node owns it.
const KindStaticPod = "StaticPod"

const kindVolcanoJob = "VolcanoJob"

// Workload names what controls a pod. A pod without a controller is its own workload, of the kind Pod.
type Workload struct {
	Kind      string `json:"kind"`
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
}

// String leaves out the kind of an AscendJob.
func (w Workload) String() string {
	if w.Kind == KindJob {
		return w.Namespace + "/" + w.Name
	}
	return w.Kind + " " + w.Namespace + "/" + w.Name
}

// Holder is a workload whose pods hold NPUs.
type Holder struct {
	Workload
	// Job is nil for another kind of workload, and for an AscendJob that was deleted or could not be read.
	Job *v1.AscendJob
	// Finished and Hung are known only if Job is set.
	Finished, Hung bool
	// Terminating is true if all its pods are being deleted.
	Terminating bool
	// NPUs counts devices. A part of a chip counts as one.
	NPUs int64
	Pods []*Pod
}

// Mark is "failed", "succeeded", "hung" or "terminating" for a holder that does no useful work. Otherwise it is empty.
func (h *Holder) Mark() string {
	switch {
	case h.Terminating:
		return "terminating"
	case h.Finished:
		return strings.ToLower(string(jobstatus.State(h.Job)))
	case h.Hung:
		return "hung"
	}
	return ""
}

// Pod is a pod that is bound to a node, has not ended, and asks for NPUs.
type Pod struct {
	Name, Node string
	Holder     *Holder
	// PodGroup is the name of its PodGroup, if it has one.
	PodGroup string
	// Request is in the units that the scheduler counts, which can be AI cores or percents of a chip.
	Request     ascend.NPURequest
	Terminating bool

	owner owner
	// npus is Request in devices.
	npus    int64
	devices []ascend.Chip
	garbled error
}

type owner struct {
	Workload
	// uid is set for an AscendJob, so that a new job does not inherit the pods of an old one with its name.
	uid types.UID
}

// newPod returns nil for a pod that holds no NPU. The request decides that, because anyone can write an annotation.
func newPod(pod *corev1.Pod) *Pod {
	request := ascend.PodNPUs(&pod.Spec)
	for i := range pod.Spec.InitContainers {
		// The kubelet keeps the devices of an init container for the pod's whole life.
		if early := ascend.ContainerNPUs(&pod.Spec.InitContainers[i]); early.Count > request.Count {
			request = early
		}
	}
	hasEnded := pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed
	if request.Count == 0 || pod.Spec.NodeName == "" || hasEnded {
		return nil
	}
	trimmed := &Pod{
		Name:        pod.Name,
		Node:        pod.Spec.NodeName,
		PodGroup:    pod.Annotations[ascend.AnnotationPodGroup],
		Request:     request,
		Terminating: pod.DeletionTimestamp != nil,
		owner:       ownerOf(pod),
	}
	trimmed.devices, trimmed.garbled = ascend.ParsePodDevices(pod.Annotations, request.Resource)
	_, isSoftShare := pod.Annotations[ascend.LabelSoftShareCores]
	trimmed.npus = request.Chips(isSoftShare || ascend.Settings{Labels: pod.Labels}.SoftShare())
	if request.Kind() == ascend.DynamicVNPU {
		trimmed.npus = max(trimmed.npus, int64(len(trimmed.devices)))
	}
	return trimmed
}

// WorkloadOf returns the workload that an owner reference names.
func WorkloadOf(namespace string, ref *metav1.OwnerReference) Workload {
	if ref.Kind == "Job" && strings.HasPrefix(ref.APIVersion, "batch.volcano.sh/") {
		return Workload{kindVolcanoJob, namespace, ref.Name}
	}
	return Workload{ref.Kind, namespace, ref.Name}
}

func ownerOf(pod *corev1.Pod) owner {
	ref := metav1.GetControllerOfNoCopy(pod)
	if ref == nil {
		return owner{Workload: Workload{"Pod", pod.Namespace, pod.Name}}
	}
	found := owner{Workload: WorkloadOf(pod.Namespace, ref)}
	deployment, hasHash := strings.CutSuffix(ref.Name, "-"+pod.Labels[appsv1.DefaultDeploymentUniqueLabelKey])
	switch {
	case ref.Kind == KindJob:
		found.uid = ref.UID
	case ref.Kind == "Node":
		found.Workload = Workload{KindStaticPod, pod.Namespace, pod.Name}
	case ref.Kind == "ReplicaSet" && hasHash:
		found.Workload = Workload{"Deployment", pod.Namespace, deployment}
	}
	return found
}

func groupPods(pods []*Pod, jobs []*v1.AscendJob) (holders []*Holder, byJob map[*v1.AscendJob]*Holder) {
	byOwner := map[owner]*Holder{}
	for _, pod := range pods {
		holder := byOwner[pod.owner]
		if holder == nil {
			holder = &Holder{Workload: pod.owner.Workload, Terminating: true}
			byOwner[pod.owner] = holder
			holders = append(holders, holder)
		}
		pod.Holder = holder
		holder.Pods = append(holder.Pods, pod)
		holder.NPUs += pod.npus
		holder.Terminating = holder.Terminating && pod.Terminating
	}
	byJob = map[*v1.AscendJob]*Holder{}
	for _, job := range jobs {
		if holder := byOwner[owner{Workload{KindJob, job.Namespace, job.Name}, job.UID}]; holder != nil {
			holder.Job = job
			holder.Finished = jobstatus.IsFinished(job)
			holder.Hung = jobstatus.IsHung(job)
			byJob[job] = holder
		}
	}
	slices.SortStableFunc(holders, func(a, b *Holder) int {
		return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name), cmp.Compare(a.Kind, b.Kind))
	})
	return holders, byJob
}
