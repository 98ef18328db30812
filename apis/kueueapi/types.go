package kueueapi

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Workload is a job's request for quota.
//
// +k8s:deepcopy-gen:interfaces=k8s.io/apimachinery/pkg/runtime.Object
type Workload struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`

	Spec   WorkloadSpec   `json:"spec"`
	Status WorkloadStatus `json:"status,omitzero"`
}

// WorkloadSpec says what a job needs.
type WorkloadSpec struct {
	QueueName string   `json:"queueName"`
	PodSets   []PodSet `json:"podSets"`
	Priority  `json:",inline"`
	// Active is false for a Workload that has been deactivated.
	Active                      *bool  `json:"active,omitempty"`
	MaximumExecutionTimeSeconds *int32 `json:"maximumExecutionTimeSeconds,omitempty"`
}

// Priority is a Workload's priority, and the class that gives it.
type Priority struct {
	Value int32             `json:"priority"`
	Class *PriorityClassRef `json:"priorityClassRef,omitempty"`
}

// PriorityClassRef names a WorkloadPriorityClass or a PriorityClass.
type PriorityClassRef struct {
	Group string `json:"group"`
	Kind  string `json:"kind"`
	Name  string `json:"name"`
}

// PodSet is a number of equal pods.
type PodSet struct {
	Name            string                 `json:"name"`
	Count           int32                  `json:"count"`
	Template        corev1.PodTemplateSpec `json:"template"`
	TopologyRequest *TopologyRequest       `json:"topologyRequest,omitempty"`
}

// TopologyRequest asks Kueue to choose the nodes of a PodSet.
type TopologyRequest struct {
	Required        string `json:"required,omitempty"`
	Preferred       string `json:"preferred,omitempty"`
	Unconstrained   bool   `json:"unconstrained,omitempty"`
	PodIndexLabel   string `json:"podIndexLabel,omitempty"`
	PodSetGroupName string `json:"podSetGroupName,omitempty"`
}

// WorkloadStatus is Kueue's answer. The job's controller writes parts of it too.
type WorkloadStatus struct {
	Conditions      []metav1.Condition `json:"conditions,omitempty"`
	Admission       *Admission         `json:"admission,omitempty"`
	AdmissionChecks []AdmissionCheck   `json:"admissionChecks,omitempty"`
	// PastSeconds is how long the Workload was admitted before its last eviction.
	PastSeconds int32 `json:"accumulatedPastExecutionTimeSeconds,omitempty"`
}

// Admission is the quota that a Workload holds.
type Admission struct {
	ClusterQueue      string             `json:"clusterQueue"`
	PodSetAssignments []PodSetAssignment `json:"podSetAssignments"`
}

// PodSetAssignment names the ResourceFlavor of each of a PodSet's resources.
type PodSetAssignment struct {
	Name    string                         `json:"name"`
	Flavors map[corev1.ResourceName]string `json:"flavors,omitempty"`
	// Topology is set if Kueue has chosen the nodes.
	Topology *TopologyAssignment `json:"topologyAssignment,omitempty"`
}

// TopologyAssignment leaves out the nodes, which Kueue gives to the pods itself.
type TopologyAssignment struct {
	Levels []string `json:"levels"`
}

// AdmissionCheck is the state of a check that must be ready before a Workload is admitted.
type AdmissionCheck struct {
	Name          string         `json:"name"`
	State         string         `json:"state"`
	Message       string         `json:"message"`
	PodSetUpdates []PodSetUpdate `json:"podSetUpdates,omitempty"`
}

// PodSetUpdate is what an admission check adds to the pods of a PodSet.
type PodSetUpdate struct {
	Name         string              `json:"name"`
	Labels       map[string]string   `json:"labels,omitempty"`
	Annotations  map[string]string   `json:"annotations,omitempty"`
	NodeSelector map[string]string   `json:"nodeSelector,omitempty"`
	Tolerations  []corev1.Toleration `json:"tolerations,omitempty"`
}

// ResourceFlavor is a kind of node.
//
// +k8s:deepcopy-gen:interfaces=k8s.io/apimachinery/pkg/runtime.Object
type ResourceFlavor struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`

	Spec ResourceFlavorSpec `json:"spec"`
}

// ResourceFlavorSpec is what leads a pod to the flavor's nodes.
type ResourceFlavorSpec struct {
	NodeLabels  map[string]string   `json:"nodeLabels,omitempty"`
	Tolerations []corev1.Toleration `json:"tolerations,omitempty"`
}

// WorkloadPriorityClass is a priority that only Kueue uses.
//
// +k8s:deepcopy-gen:interfaces=k8s.io/apimachinery/pkg/runtime.Object
type WorkloadPriorityClass struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`

	Value int32 `json:"value"`
}

// WorkloadList is a list of Workloads.
//
// +k8s:deepcopy-gen:interfaces=k8s.io/apimachinery/pkg/runtime.Object
type WorkloadList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata"`

	Items []Workload `json:"items"`
}

// ResourceFlavorList is a list of ResourceFlavors.
//
// +k8s:deepcopy-gen:interfaces=k8s.io/apimachinery/pkg/runtime.Object
type ResourceFlavorList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata"`

	Items []ResourceFlavor `json:"items"`
}

// WorkloadPriorityClassList is a list of WorkloadPriorityClasses.
//
// +k8s:deepcopy-gen:interfaces=k8s.io/apimachinery/pkg/runtime.Object
type WorkloadPriorityClassList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata"`

	Items []WorkloadPriorityClass `json:"items"`
}
