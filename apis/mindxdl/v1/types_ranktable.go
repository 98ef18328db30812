package v1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
)

// +genclient
// +genclient:onlyVerbs=get,list,watch
// +k8s:deepcopy-gen:interfaces=k8s.io/apimachinery/pkg/runtime.Object

// RankTable lists the rank and the address of each chip of a job, or explains why they are not known yet. It is
// computed from the job's pods, and is read-only. The table of an AscendJob has the same name as the job. The tables of
// other workloads are named vcjob:NAME, deployment:NAME and statefulset:NAME.
type RankTable struct {
	metav1.TypeMeta `json:",inline"`
	// metadata contains the name, namespace, labels and creation time of the job.
	// +optional
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// status shows whether the table is complete, and if it is not, which pods it is waiting for.
	// +optional
	Status RankTableStatus `json:"status,omitempty"`

	// hccl is the content of hccl.json: either the complete table or {"status":"initializing"}. It is omitted from
	// lists and watch events.
	// +optional
	HCCL *runtime.RawExtension `json:"hccl,omitempty"`
}

// +k8s:deepcopy-gen:interfaces=k8s.io/apimachinery/pkg/runtime.Object

// RankTableList is a list of RankTables, without their hccl field.
type RankTableList struct {
	metav1.TypeMeta `json:",inline"`
	// metadata is the standard list metadata.
	// +optional
	metav1.ListMeta `json:"metadata,omitempty"`

	// items is the list of tables.
	Items []RankTable `json:"items"`
}

// RankTableState shows whether a table can be used.
type RankTableState string

// These are the states of a table. They are spelled as in hccl.json.
const (
	RankTableInitializing RankTableState = "initializing"
	RankTableCompleted    RankTableState = "completed"
)

// RankTableConditionCompleted is the type of the condition that is True for a completed table.
const RankTableConditionCompleted = "Completed"

// RankTableStatus shows whether a table is complete, and if it is not, which pods it is waiting for.
type RankTableStatus struct {
	// state is initializing or completed. It can be used in a field selector.
	// +required
	State RankTableState `json:"state"`

	// format is the version of the hccl.json format that the job's hardware requires.
	// +required
	Format string `json:"format"`

	// ranks is the number of ranks in the table. It is 0 until the table is complete.
	// +required
	Ranks int32 `json:"ranks"`

	// readyPods is the number of pods that have reported everything that the table needs from them.
	// +required
	ReadyPods int32 `json:"readyPods"`

	// totalPods is the desired number of pods of the job.
	// +required
	TotalPods int32 `json:"totalPods"`

	// waitingFor lists the first few pods that hold the table back, in rank order. The table cannot be completed
	// without them.
	// +optional
	// +listType=atomic
	WaitingFor []AwaitedPod `json:"waitingFor,omitempty"`

	// warnings lists the parts of the completed table that some hardware or software rejects.
	// +optional
	// +listType=atomic
	Warnings []string `json:"warnings,omitempty"`

	// deliveryError explains why the table could not be written to the workload's ConfigMap or shared storage.
	// +optional
	DeliveryError string `json:"deliveryError,omitempty"`

	// conditions contains the condition Completed, for use with `kubectl wait`.
	// +optional
	// +listType=map
	// +listMapKey=type
	Conditions []metav1.Condition `json:"conditions,omitempty"`
}

// AwaitedPod is a pod that a table is waiting for.
type AwaitedPod struct {
	// pod is the name of the pod. It is empty if the pod does not exist and its name cannot be known in advance.
	// +optional
	Pod string `json:"pod,omitempty"`

	// reason is a one-word, CamelCase reason for the wait, such as PodNotScheduled or DeviceIPUnreadable.
	// +required
	Reason string `json:"reason"`

	// message is a human-readable explanation of the wait.
	// +required
	Message string `json:"message"`
}
