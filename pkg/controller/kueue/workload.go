package kueue

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/ascendjob/ascendjob-apiserver/apis/kueueapi"
	"github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/layout"
	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
	"github.com/ascendjob/ascendjob-apiserver/pkg/ascend"
	"github.com/ascendjob/ascendjob-apiserver/pkg/controller/render"
)

// annotationRequest on a Workload is a hash of what it asks for. Its spec cannot be compared, because a webhook may
// have changed that.
const annotationRequest = v1.GroupName + "/request"

// WorkloadName follows Kueue's pattern. The hash keeps apart two jobs that have had the same name.
func WorkloadName(job *v1.AscendJob) string {
	return fmt.Sprintf("ascendjob-%s-%.4x", job.Name, sha256.Sum256([]byte(job.UID)))
}

func newWorkload(
	gang *layout.Gang, schedulers layout.Schedulers, agent render.Agent, priority kueueapi.Priority,
) *kueueapi.Workload {
	job := gang.Job
	owner := metav1.NewControllerRef(job, v1.SchemeGroupVersion.WithKind("AscendJob"))
	return &kueueapi.Workload{
		ObjectMeta: metav1.ObjectMeta{
			Name:      WorkloadName(job),
			Namespace: job.Namespace,
			Labels: map[string]string{
				kueueapi.LabelJobUID:     string(job.UID),
				ascend.LabelOperatorName: ascend.OperatorName,
				ascend.LabelJobName:      job.Name,
			},
			Annotations:     map[string]string{annotationRequest: hashRequest(gang, schedulers)},
			Finalizers:      []string{kueueapi.Finalizer},
			OwnerReferences: []metav1.OwnerReference{*owner},
		},
		Spec: kueueapi.WorkloadSpec{
			QueueName:                   gang.KueueQueue(),
			PodSets:                     podSets(gang, schedulers, agent),
			Priority:                    priority,
			MaximumExecutionTimeSeconds: gang.KueueMaxSeconds(),
		},
	}
}

func podSets(gang *layout.Gang, schedulers layout.Schedulers, agent render.Agent) (sets []kueueapi.PodSet) {
	renderer := render.New(gang, schedulers)
	for _, role := range gang.Roles {
		if role.Replicas == 0 {
			continue
		}
		template := renderer.QuotaTemplate(role, agent)
		sets = append(sets, kueueapi.PodSet{
			Name: role.Label(), Count: int32(role.Replicas), Template: template, TopologyRequest: topologyRequest(role),
		})
	}
	return sets
}

// topologyRequest returns nil if the role's template asks for no topology.
func topologyRequest(role *layout.Role) *kueueapi.TopologyRequest {
	annotations := role.Template.Annotations
	request := kueueapi.TopologyRequest{
		Required:      annotations[ascend.AnnotationKueueRequiredTopology],
		Preferred:     annotations[ascend.AnnotationKueuePreferredTopology],
		Unconstrained: annotations[ascend.AnnotationKueueUnconstrainedTopology] == "true",
	}
	if request == (kueueapi.TopologyRequest{}) {
		return nil
	}
	request.PodSetGroupName = annotations[ascend.AnnotationKueuePodSetGroup]
	request.PodIndexLabel = ascend.LabelReplicaIndex
	return &request
}

// hashRequest covers only what Kueue's decision depends on. So a job keeps its quota and its position through other
// edits, and through an upgrade of the server.
func hashRequest(gang *layout.Gang, schedulers layout.Schedulers) string {
	request := []any{gang.KueueQueue(), gang.KueueMaxSeconds()}
	for _, set := range podSets(gang, schedulers, render.Agent{}) {
		pod := &set.Template.Spec
		request = append(request, set.Name, set.Count, set.TopologyRequest, render.PodRequests(pod),
			pod.NodeSelector, pod.Affinity, pod.Tolerations, pod.RuntimeClassName, pod.ResourceClaims)
	}
	data, _ := json.Marshal(request) // These types always have a JSON form.
	return fmt.Sprintf("%.8x", sha256.Sum256(data))
}

// isOutdated reports whether the job needs another Workload now, or none.
func isOutdated(workload *kueueapi.Workload, gang *layout.Gang, schedulers layout.Schedulers) bool {
	return workload.Annotations[annotationRequest] != hashRequest(gang, schedulers)
}
