package v1

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// AscendJobStatus describes a job's progress, and what it is waiting for.
type AscendJobStatus struct {
	// state is the type of the last condition that is True: Created, Running, Restarting, Suspended, Succeeded or
	// Failed. It can be used in a field selector.
	// +optional
	State JobConditionType `json:"state,omitempty"`

	// waitingFor is a human-readable message about what the job is waiting for. It quotes the source of the delay:
	// Volcano, a quota, a webhook or a kubelet. It is empty if the job is not waiting.
	// +optional
	WaitingFor string `json:"waitingFor,omitempty"`

	// waitingReason is the machine-readable reason that goes with waitingFor. Later releases may add values.
	// +optional
	WaitingReason WaitingReason `json:"waitingReason,omitempty"`

	// conditions contains at most one condition of each type. Created is first, and the job's current state is last.
	// +optional
	// +listType=atomic
	Conditions []JobCondition `json:"conditions"`

	// replicaStatuses counts the pods of each role. It is empty until the job starts, and is not updated after the job
	// has finished.
	// +optional
	ReplicaStatuses map[ReplicaType]ReplicaStatus `json:"replicaStatuses"`

	// readyPods is the number of pods that are Ready.
	// +optional
	ReadyPods int32 `json:"readyPods,omitempty"`

	// currentPods is the number of pods whose loss would be a restart. With a failurePolicy, these are all pods.
	// Otherwise they are the pods that were created since the last restart. Pods that have succeeded are not counted.
	// +optional
	CurrentPods int32 `json:"currentPods,omitempty"`

	// succeededPods records which pods have succeeded, so that they do not run again if they are deleted. It is a
	// big-endian bitmap with one bit for each pod. The lowest bit is the leader's. It is cleared when all pods are
	// replaced, and when the job finishes.
	// +optional
	SucceededPods []byte `json:"succeededPods,omitempty"`

	// restarts is the number of restarts that count against the job's limit.
	// +optional
	Restarts int32 `json:"restarts,omitempty"`

	// attempt is the number of the current attempt. It increases with every restart, including restarts that do not
	// count against the job's limit.
	// +optional
	Attempt int32 `json:"attempt,omitempty"`

	// attemptStartTime is the time when the current attempt was admitted. It is not set between attempts.
	// +optional
	AttemptStartTime *metav1.Time `json:"attemptStartTime,omitempty"`

	// attempts lists the last ten attempts that have ended, oldest first, each with its cause.
	// +optional
	// +listType=atomic
	Attempts []Attempt `json:"attempts,omitempty"`

	// gangGeneration increases each time that all pods must be replaced. No pod is created while a pod of an earlier
	// generation exists.
	// +optional
	GangGeneration int32 `json:"gangGeneration,omitempty"`

	// placementResetTime is the time when the job's PodGroup was last seen. It is set only while the controller keeps
	// the job without a PodGroup, so that Ascend's Volcano plugin forgets the super pods that it chose for the job.
	// +optional
	PlacementResetTime *metav1.Time `json:"placementResetTime,omitempty"`

	// suspensionPending is set by an update that both suspends the job and changes its placement, until the state is
	// Suspended. The job's pods are then replaced even if it is resumed at once.
	// +optional
	SuspensionPending bool `json:"suspensionPending,omitempty"`

	// workers is the number of Workers that the job currently runs with.
	// +optional
	Workers *int32 `json:"workers,omitempty"`

	// desiredWorkers is the number of Workers that the spec requests. If spec.elastic is set, workers can be lower.
	// +optional
	DesiredWorkers *int32 `json:"desiredWorkers,omitempty"`

	// elastic is set while the cluster lacks capacity for an elastic job.
	// +optional
	Elastic *ElasticStatus `json:"elastic,omitempty"`

	// progress is set once a supervisor has reported progress, or the job is hung.
	// +optional
	Progress *Progress `json:"progress,omitempty"`

	// avoidedNodes lists up to eight nodes that the job's new pods keep off, because failures began there. See
	// spec.failurePolicy.avoidNodeAfter.
	// +optional
	// +listType=atomic
	AvoidedNodes []string `json:"avoidedNodes,omitempty"`

	// nodeAvoidance has the failures that avoidedNodes follows from.
	// +optional
	NodeAvoidance *NodeAvoidance `json:"nodeAvoidance,omitempty"`

	// npuSeconds says what the job's NPUs were used for, over all its attempts. It does not include usageInterval.
	// +optional
	NPUSeconds *NPUSeconds `json:"npuSeconds,omitempty"`

	// queuedSeconds is the time that the job has waited for admission or for nodes while it was not suspended. It does
	// not include usageInterval.
	// +optional
	QueuedSeconds int64 `json:"queuedSeconds,omitempty"`

	// usageInterval is the time since npuSeconds and queuedSeconds were last updated. It is not set for a finished or
	// suspended job that holds no NPUs.
	// +optional
	UsageInterval *UsageInterval `json:"usageInterval,omitempty"`

	// suspendedSeconds is the total time that the job has been suspended since startTime. It does not include a
	// suspension that is still in progress.
	// +optional
	SuspendedSeconds int64 `json:"suspendedSeconds,omitempty"`

	// heldNPUs is the number of NPUs that the pods of a finished job still hold.
	// +optional
	HeldNPUs int64 `json:"heldNPUs,omitempty"`

	// leaderIP is the cluster IP of the leader's Service. The pods were given this address, so if the Service is
	// deleted, it is recreated with the same address.
	// +optional
	LeaderIP string `json:"leaderIP,omitempty"`

	// rankTable is a summary of the job's rank table. It is not set for a job without NPUs.
	// +optional
	RankTable *RankTableSummary `json:"rankTable,omitempty"`

	// startTime is the time when the job was admitted, just before its first pod was created.
	// +optional
	StartTime *metav1.Time `json:"startTime,omitempty"`

	// completionTime is the time when the job succeeded or failed.
	// +optional
	CompletionTime *metav1.Time `json:"completionTime,omitempty"`

	// lastReconcileTime is the last time that the job's reason to wait for Volcano changed.
	// +optional
	LastReconcileTime *metav1.Time `json:"lastReconcileTime,omitempty"`

	// observedGeneration is the metadata.generation that this status describes.
	// +optional
	ObservedGeneration int64 `json:"observedGeneration,omitempty"`
}

// JobConditionType is a current or past state of a job.
type JobConditionType string

// These are the states of a job. Succeeded and Failed are terminal.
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

// JobCondition records a current or past state of a job.
type JobCondition struct {
	// type is Created, Running, Restarting, Suspended, Succeeded or Failed.
	// +required
	Type JobConditionType `json:"type"`

	// status is True or False.
	// +required
	Status corev1.ConditionStatus `json:"status"`

	// reason is a one-word, CamelCase reason for the condition. For the type Created, it names what prevents the
	// creation of pods, or is JobCreated if nothing prevents it.
	// +optional
	Reason string `json:"reason,omitempty"`

	// message is a human-readable explanation of the condition.
	// +optional
	Message string `json:"message,omitempty"`

	// lastUpdateTime is the last time that any field of this condition changed.
	// +optional
	LastUpdateTime metav1.Time `json:"lastUpdateTime,omitempty"`

	// lastTransitionTime is the last time that the status of this condition changed.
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

	// labelSelector is never set. It exists because Ascend Operator's schema has it.
	// +optional
	LabelSelector *metav1.LabelSelector `json:"labelSelector,omitempty"`
}

// RankTableSummary is a summary of a job's rank table. The subresource "ranktable" returns the full table.
type RankTableSummary struct {
	// state is initializing or completed.
	// +required
	State RankTableState `json:"state"`

	// ranks is the number of ranks in the completed table.
	// +optional
	Ranks int32 `json:"ranks,omitempty"`

	// deliveryError explains why the table could not be written to the job's ConfigMap or shared storage.
	// +optional
	DeliveryError string `json:"deliveryError,omitempty"`

	// splitSuperPod names a logical super pod whose pods the scheduler has spread over two physical super pods.
	// +optional
	SplitSuperPod string `json:"splitSuperPod,omitempty"`
}
