package v1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
)

// +genclient
// +genclient:onlyVerbs=get,list,watch
// +k8s:deepcopy-gen:interfaces=k8s.io/apimachinery/pkg/runtime.Object

// RankTable says which chip of a job has which rank and address, or why that is not known yet.
// It is computed from the job's pods and cannot be written. The table of an AscendJob has the job's
// name; those of other workloads are named vcjob:NAME, deployment:NAME and statefulset:NAME.
type RankTable struct {
	metav1.TypeMeta `json:",inline"`
	// metadata carries the name, namespace, labels and creation time of the job.
	// +optional
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// status says whether the table is complete, and if not, which pods it waits for.
	// +optional
	Status RankTableStatus `json:"status,omitempty"`

	// hccl is the content of hccl.json: the whole table, or {"status":"initializing"}. Lists and
	// watch events leave it out.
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

	// items are the tables.
	Items []RankTable `json:"items"`
}

// RankTableState says whether a table can be used.
type RankTableState string

// The states of a table, spelled as in hccl.json.
const (
	RankTableInitializing RankTableState = "initializing"
	RankTableCompleted    RankTableState = "completed"
)

// RankTableConditionCompleted is the type of the condition that is True for a completed table.
const RankTableConditionCompleted = "Completed"

// RankTableStatus says whether a table is complete, and if not, which pods it waits for.
type RankTableStatus struct {
	// state is initializing or completed. It can be used as a field selector.
	// +required
	State RankTableState `json:"state"`

	// format is the version of the hccl.json format that the job's hardware needs.
	// +required
	Format string `json:"format"`

	// ranks is the number of ranks in the completed table, and 0 until then.
	// +required
	Ranks int32 `json:"ranks"`

	// readyPods is the number of pods that have given the table all it needs from them.
	// +required
	ReadyPods int32 `json:"readyPods"`

	// totalPods is the number of pods that the job should have.
	// +required
	TotalPods int32 `json:"totalPods"`

	// waitingFor names the first few pods that hold the table back, in rank order.
	// +optional
	// +listType=atomic
	WaitingFor []AwaitedPod `json:"waitingFor,omitempty"`

	// warnings lists what is in the completed table that some hardware or software rejects.
	// +optional
	// +listType=atomic
	Warnings []string `json:"warnings,omitempty"`

	// deliveryError says why the table is not in the workload's ConfigMap or on its shared storage.
	// +optional
	DeliveryError string `json:"deliveryError,omitempty"`

	// conditions holds the condition Completed, for `kubectl wait`.
	// +optional
	// +listType=map
	// +listMapKey=type
	Conditions []metav1.Condition `json:"conditions,omitempty"`
}

// AwaitedPod is a pod that holds a table back.
type AwaitedPod struct {
	// pod is the pod's name. It is empty if the pod is missing and its name cannot be known.
	// +optional
	Pod string `json:"pod,omitempty"`

	// reason is the cause in one word, such as PodNotScheduled or DeviceIPUnreadable.
	// +required
	Reason string `json:"reason"`

	// message is the cause, for people.
	// +required
	Message string `json:"message"`
}
