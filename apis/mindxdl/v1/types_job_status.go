package v1

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// AscendJobStatus says how far a job has got, and what it waits for.
type AscendJobStatus struct {
	// state is the type of the last condition that is True: Created, Running, Restarting, Suspended,
	// Succeeded or Failed. It can be used as a field selector.
	// +optional
	State JobConditionType `json:"state,omitempty"`

	// waitingFor says what holds the job back, in the words of whoever does: Volcano, a quota, a
	// webhook or a kubelet. It is empty when nothing does.
	// +optional
	WaitingFor string `json:"waitingFor,omitempty"`

	// waitingReason is the kind of thing that waitingFor describes, for programs to read. Later
	// releases can add values.
	// +optional
	WaitingReason WaitingReason `json:"waitingReason,omitempty"`

	// conditions holds at most one condition of each type. Created is first, and the job's present
	// state is last.
	// +optional
	// +listType=atomic
	Conditions []JobCondition `json:"conditions"`

	// replicaStatuses counts the pods of each role. It is empty until the job starts, and stays as
	// it was when the job finished.
	// +optional
	ReplicaStatuses map[ReplicaType]ReplicaStatus `json:"replicaStatuses"`

	// readyPods is the number of pods that are Ready.
	// +optional
	ReadyPods int32 `json:"readyPods,omitempty"`

	// currentPods is the number of pods whose loss would be a restart: all of them under a
	// failurePolicy, and otherwise those made since the last restart. Those that have succeeded are left out.
	// +optional
	CurrentPods int32 `json:"currentPods,omitempty"`

	// succeededPods records which pods have succeeded, so that they do not run again if they are
	// deleted. It is a big-endian number with one bit for each pod, and the leader has the lowest.
	// It is cleared when all pods are replaced, and when the job finishes.
	// +optional
	SucceededPods []byte `json:"succeededPods,omitempty"`

	// restarts is the number of restarts that count against the job's limit.
	// +optional
	Restarts int32 `json:"restarts,omitempty"`

	// attempt is the number of the present attempt. It rises with every restart, counted or not.
	// +optional
	Attempt int32 `json:"attempt,omitempty"`

	// attemptStartTime is when the present attempt was admitted. It is absent between attempts.
	// +optional
	AttemptStartTime *metav1.Time `json:"attemptStartTime,omitempty"`

	// attempts are the last ten that have ended, oldest first, each with its cause.
	// +optional
	// +listType=atomic
	Attempts []Attempt `json:"attempts,omitempty"`

	// gangGeneration rises whenever all pods are to be replaced. No pod is made while one of an
	// earlier generation exists.
	// +optional
	GangGeneration int32 `json:"gangGeneration,omitempty"`

	// placementResetTime is set while the job goes without a PodGroup, so that Ascend's Volcano
	// plugin forgets the super pods that it had chosen. It is when the PodGroup was last seen.
	// +optional
	PlacementResetTime *metav1.Time `json:"placementResetTime,omitempty"`

	// workers is the number of Workers that the job runs with now.
	// +optional
	Workers *int32 `json:"workers,omitempty"`

	// desiredWorkers is the number that it asks for. Under spec.elastic, workers can be below it.
	// +optional
	DesiredWorkers *int32 `json:"desiredWorkers,omitempty"`

	// elastic is set while an elastic job lacks room.
	// +optional
	Elastic *ElasticStatus `json:"elastic,omitempty"`

	// suspendedSeconds is the length of the suspensions that have ended since startTime.
	// +optional
	SuspendedSeconds int64 `json:"suspendedSeconds,omitempty"`

	// heldNPUs is the number of NPUs that the pods of a finished job still hold.
	// +optional
	HeldNPUs int64 `json:"heldNPUs,omitempty"`

	// leaderIP is the cluster IP of the leader's Service, which the pods were given. If the
	// Service is deleted, it is made again with this address.
	// +optional
	LeaderIP string `json:"leaderIP,omitempty"`

	// rankTable sums up the job's rank table. It is absent for a job without NPUs.
	// +optional
	RankTable *RankTableSummary `json:"rankTable,omitempty"`

	// startTime is when the job was admitted, just before its first pod was made.
	// +optional
	StartTime *metav1.Time `json:"startTime,omitempty"`

	// completionTime is when the job succeeded or failed.
	// +optional
	CompletionTime *metav1.Time `json:"completionTime,omitempty"`

	// lastReconcileTime is when the job's reason to wait for Volcano last changed.
	// +optional
	LastReconcileTime *metav1.Time `json:"lastReconcileTime,omitempty"`

	// observedGeneration is the metadata.generation that this status describes.
	// +optional
	ObservedGeneration int64 `json:"observedGeneration,omitempty"`
}

// JobConditionType is a state that a job is or was in.
type JobConditionType string

// The states of a job. Succeeded and Failed are final.
const (
	JobCreated    JobConditionType = "Created"
	JobRunning    JobConditionType = "Running"
	JobRestarting JobConditionType = "Restarting"
	JobSuspended  JobConditionType = "Suspended"
	JobSucceeded  JobConditionType = "Succeeded"
	JobFailed     JobConditionType = "Failed"
)

// JobUnreadable is the state of a job whose stored record cannot be read. Such a job is served with an empty spec,
// and can only be deleted. No condition has this type.
const JobUnreadable JobConditionType = "Unreadable"

// JobCondition records a state that a job is or was in.
type JobCondition struct {
	// type is Created, Running, Restarting, Suspended, Succeeded or Failed.
	// +required
	Type JobConditionType `json:"type"`

	// status is True or False.
	// +required
	Status corev1.ConditionStatus `json:"status"`

	// reason is the cause in one word. For Created, it names what keeps pods from being made, or
	// is JobCreated if nothing does.
	// +optional
	Reason string `json:"reason,omitempty"`

	// message is the cause, for people.
	// +optional
	Message string `json:"message,omitempty"`

	// lastUpdateTime is when anything in this condition last changed.
	// +optional
	LastUpdateTime metav1.Time `json:"lastUpdateTime,omitempty"`

	// lastTransitionTime is when status last changed.
	// +optional
	LastTransitionTime metav1.Time `json:"lastTransitionTime,omitempty"`
}

// ReplicaStatus counts the pods of one role.
type ReplicaStatus struct {
	// active is the number of Running pods.
	// +optional
	Active int32 `json:"active,omitempty"`

	// succeeded is the number of Succeeded pods.
	// +optional
	Succeeded int32 `json:"succeeded,omitempty"`

	// failed is the number of Failed pods.
	// +optional
	Failed int32 `json:"failed,omitempty"`

	// labelSelector is never set. It is part of Ascend Operator's schema.
	// +optional
	LabelSelector *metav1.LabelSelector `json:"labelSelector,omitempty"`
}

// RankTableSummary sums up a job's rank table. The subresource "ranktable" has the whole.
type RankTableSummary struct {
	// state is initializing or completed.
	// +required
	State RankTableState `json:"state"`

	// ranks is the number of ranks in the completed table.
	// +optional
	Ranks int32 `json:"ranks,omitempty"`

	// deliveryError says why the table is not in the job's ConfigMap or on its shared storage.
	// +optional
	DeliveryError string `json:"deliveryError,omitempty"`

	// splitSuperPod names a logical super pod that the scheduler has spread over two physical ones.
	// +optional
	SplitSuperPod string `json:"splitSuperPod,omitempty"`
}
