package v1

import corev1 "k8s.io/api/core/v1"

// AnnotationRestart requests one restart of all of a job's pods. The restart does not count against the job's limit.
// The value is the job's UID, a slash and status.attempt, so the request ends only that attempt.
const AnnotationRestart = GroupName + "/restart"

// MaxInPlaceRestarts is the highest value of FailurePolicy.InPlaceRestarts.
const MaxInPlaceRestarts = 1000

// FailurePolicy specifies what happens when a pod fails or is lost. If several pods fail, the first failure decides the
// action.
type FailurePolicy struct {
	// restartScope specifies which pods a restart replaces. Defaults to Gang. With Gang, all pods are replaced, and the
	// new pods are created only after all old pods are gone. With Pod, only the failed pods are replaced.
	// +optional
	RestartScope RestartScope `json:"restartScope,omitempty"`

	// maxRestarts is the number of counted restarts that are allowed. After that many, the next failure fails the job.
	// Defaults to 3. 0 allows no counted restart.
	// +optional
	MaxRestarts *int32 `json:"maxRestarts,omitempty"`

	// rules are evaluated in order, and the first rule that matches gives the action. If no rule matches, the action is
	// RestartUncounted for a pod that was evicted, preempted, deleted or lost with its node, or that holds a dead chip.
	// For any other failure, the action is Restart.
	// +optional
	// +listType=atomic
	Rules []FailureRule `json:"rules,omitempty"`

	// startTimeoutSeconds is how long an attempt may take from its admission until all of its pods are running. After
	// that the attempt ends, and all pods are restarted. If it is not set, there is no limit.
	// +optional
	StartTimeoutSeconds *int32 `json:"startTimeoutSeconds,omitempty"`

	// terminationTimeoutSeconds is how long a deleted pod may remain, for example on a lost node, before it is force
	// deleted. The processes of a force-deleted pod may still be running. If it is not set, the job waits until the pod
	// is gone.
	// +optional
	TerminationTimeoutSeconds *int32 `json:"terminationTimeoutSeconds,omitempty"`

	// inPlaceRestarts is the number of consecutive restarts that keep the job's pods. After a crash or a hang, such a
	// restart ends every process in every pod, and then starts the commands again. It counts like any other restart.
	// It requires spec.supervisor and the restartScope Gang. Defaults to 0, and can be at most 1000.
	// +optional
	InPlaceRestarts int32 `json:"inPlaceRestarts,omitempty"`

	// avoidNodeAfter is the number of failures that must begin on one node before the job's new pods keep off that
	// node. It is at most 100, and defaults to 2. With 0, no node is avoided.
	// +optional
	AvoidNodeAfter *int32 `json:"avoidNodeAfter,omitempty"`
}

// RestartScope specifies which pods a restart replaces.
type RestartScope string

// These are the scopes of a restart.
const (
	RestartScopeGang RestartScope = "Gang"
	RestartScopePod  RestartScope = "Pod"
)

// FailureRule gives the action for certain failures. A failure matches if it meets every requirement that the rule
// sets.
type FailureRule struct {
	// action is what happens when the rule matches: FailJob, Restart or RestartUncounted. RestartUncounted does not
	// count against maxRestarts.
	// +required
	Action FailureAction `json:"action"`

	// onExitCodes matches if the container "ascend", or the init container that failed, exited with one of these codes.
	// +optional
	// +listType=atomic
	OnExitCodes []int32 `json:"onExitCodes,omitempty"`

	// onPodConditions matches if the pod has one of these conditions with the status True, for example
	// DisruptionTarget.
	// +optional
	// +listType=atomic
	OnPodConditions []corev1.PodConditionType `json:"onPodConditions,omitempty"`

	// onCauses matches if the cause of the failure has one of these types. The allowed types are PodFailed,
	// PodDisrupted, NodeLost, PodDeleted, DeviceFault, StartTimeout and Hung. A hang matches only a rule that lists
	// Hung here. Without such a rule, a hang is only reported.
	// +optional
	// +listType=atomic
	OnCauses []CauseType `json:"onCauses,omitempty"`

	// roles matches if the pod has one of these roles.
	// +optional
	// +listType=atomic
	Roles []ReplicaType `json:"roles,omitempty"`
}

// FailureAction is what the controller does after a failure.
// +enum
type FailureAction string

// These are the actions.
const (
	// ActionFailJob fails the job.
	ActionFailJob FailureAction = "FailJob"
	// ActionRestart restarts the job, and counts the restart against the job's limit.
	ActionRestart FailureAction = "Restart"
	// ActionRestartUncounted restarts the job, and does not count the restart.
	ActionRestartUncounted FailureAction = "RestartUncounted"
)

// ElasticPolicy allows a job to continue with fewer Workers while the cluster lacks the capacity for all of them. Each
// change of size restarts all pods, so the training code must be able to resume with a different world size. These
// restarts do not count against the job's limit.
type ElasticPolicy struct {
	// minWorkers is the minimum number of Workers that the job runs with.
	// +required
	MinWorkers int32 `json:"minWorkers"`

	// shrinkAfterSeconds is how long the job waits for capacity after a restart, before it tries smaller sizes. It is
	// also how long a job runs at a smaller size between two tries to grow. Defaults to 300.
	// +optional
	ShrinkAfterSeconds *int32 `json:"shrinkAfterSeconds,omitempty"`
}
