// Package render turns a valid job into its PodGroup, Service and pods. It does no I/O. It is not
// for use outside this module.
package render

import (
	"strconv"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/layout"
	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
	"github.com/ascendjob/ascendjob-apiserver/pkg/ascend"
)

// Renderer builds the objects of one job.
type Renderer struct {
	gang       *layout.Gang
	schedulers layout.Schedulers
}

// New returns a Renderer for a job.
func New(gang *layout.Gang, schedulers layout.Schedulers) Renderer {
	return Renderer{gang: gang, schedulers: schedulers}
}

func (r Renderer) objectMeta(name string) metav1.ObjectMeta {
	job := r.gang.Job
	owner := metav1.NewControllerRef(job, v1.SchemeGroupVersion.WithKind("AscendJob"))
	return metav1.ObjectMeta{
		Name:            name,
		Namespace:       job.Namespace,
		OwnerReferences: []metav1.OwnerReference{*owner},
	}
}

// replicaLabels identify a replica's pod.
func replicaLabels(job string, replica layout.Replica) map[string]string {
	index := strconv.Itoa(replica.Index)
	return map[string]string{
		ascend.LabelOperatorName:     ascend.OperatorName,
		ascend.LabelBareGroupName:    v1.GroupName,
		ascend.LabelJobName:          job,
		ascend.LabelBareJobName:      job,
		ascend.LabelReplicaType:      replica.Role.Label(),
		ascend.LabelBareReplicaType:  replica.Role.Label(),
		ascend.LabelReplicaIndex:     index,
		ascend.LabelBareReplicaIndex: index,
	}
}
