package lifecycle

import (
	corev1 "k8s.io/api/core/v1"

	"github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/layout"
	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
	"github.com/ascendjob/ascendjob-apiserver/pkg/controller/gate"
)

// Writes are the changes that the controller must make in the cluster.
type Writes struct {
	// Reservation is what to do with the object by which the job asks its gate for admission.
	Reservation gate.Action
	// Members are the pods for which the reservation is created or resized.
	Members *layout.Gang
	Probe   ProbeAction

	CreateService bool
	CreatePods    []PodToCreate
	// Assignments are what the gate adds to those pods.
	Assignments map[v1.ReplicaType]*gate.Assignment
	// BacksOff is set if these creates are subject to back-off, even if the delay has passed.
	BacksOff bool

	AnnotatePods []PodToAnnotate

	DeletePods []PodToDelete
	// ReleasesQuota is set if the pods are deleted because their gang cannot be completed.
	ReleasesQuota bool
	DeleteService bool
	DeleteJob     bool
}

// Creates reports whether the reservation, the Service or a pod is to be created.
func (w Writes) Creates() bool {
	return w.Reservation == gate.Create || w.CreateService || len(w.CreatePods) > 0
}

// HasWrites reports whether there is anything to do beyond storing the status.
func (w Writes) HasWrites() bool {
	return w.Creates() || w.Reservation != "" || w.Probe != "" || w.DeleteService || w.DeleteJob ||
		len(w.AnnotatePods)+len(w.DeletePods) > 0
}

// PodToCreate is the pod of a replica, or a backup of that pod for a hot switch.
type PodToCreate struct {
	Replica layout.Replica
	// Source and BackupName are set for a backup.
	Source, BackupName string
}

// PodToAnnotate is a change to a pod's annotations. A nil value removes an annotation.
type PodToAnnotate struct {
	Pod         *corev1.Pod
	Annotations map[string]*string
}

// PodToDelete is a pod to delete. Force skips its grace period.
type PodToDelete struct {
	Pod   *corev1.Pod
	Force bool
	// GraceSeconds, if set, replaces the pod's own grace period.
	GraceSeconds *int64
	// IfUnchanged keeps the pod if it has changed since the decision saw it.
	IfUnchanged bool
}
