package v1

import corev1 "k8s.io/api/core/v1"

// AnnotationRestart asks for one uncounted restart of all a job's pods. Its value is the job's UID,
// a slash and status.attempt, so it ends that attempt and no other.
const AnnotationRestart = GroupName + "/restart"

// FailurePolicy says what follows when a pod fails or is lost. The first pod to fail decides.
type FailurePolicy struct {
	// restartScope is what a restart replaces. Gang, the default: every pod, and the new ones are
	// made only when all the old ones are gone. Pod: only those that have failed.
	// +optional
	RestartScope RestartScope `json:"restartScope,omitempty"`

	// maxRestarts is how many counted restarts the job may have. The failure after those fails it.
	// Defaults to 3. 0 means none.
	// +optional
	MaxRestarts *int32 `json:"maxRestarts,omitempty"`

	// rules are tried in order, and the first that matches gives the action. If none does, a pod
	// that was evicted, preempted, deleted, lost with its node or holds a dead chip means
	// RestartUncounted, and anything else means Restart.
	// +optional
	// +listType=atomic
	Rules []FailureRule `json:"rules,omitempty"`

	// startTimeoutSeconds ends an attempt whose pods do not all run this long after it was
	// admitted. The whole gang restarts. Unset, an attempt may take for ever to start.
	// +optional
	StartTimeoutSeconds *int32 `json:"startTimeoutSeconds,omitempty"`

	// terminationTimeoutSeconds removes a pod by force that is still there this long after it was
	// deleted, as on a node that is lost. Its process may then still run. Unset, the job waits.
	// +optional
	TerminationTimeoutSeconds *int32 `json:"terminationTimeoutSeconds,omitempty"`
}

// RestartScope is what a restart replaces.
type RestartScope string

// The scopes of a restart.
const (
	RestartScopeGang RestartScope = "Gang"
	RestartScopePod  RestartScope = "Pod"
)

// FailureRule matches a failure that meets every one of the conditions that it gives.
type FailureRule struct {
	// action is FailJob, Restart, or RestartUncounted, which does not count against maxRestarts.
	// +required
	Action FailureAction `json:"action"`

	// onExitCodes matches the exit code of the container "ascend", or of the init container that failed.
	// +optional
	// +listType=atomic
	OnExitCodes []int32 `json:"onExitCodes,omitempty"`

	// onPodConditions matches a pod that has any of these conditions with the status True, such as
	// DisruptionTarget.
	// +optional
	// +listType=atomic
	OnPodConditions []corev1.PodConditionType `json:"onPodConditions,omitempty"`

	// onCauses matches a failure whose cause has any of these types: PodFailed, PodDisrupted,
	// NodeLost, PodDeleted, DeviceFault or StartTimeout.
	// +optional
	// +listType=atomic
	OnCauses []CauseType `json:"onCauses,omitempty"`

	// roles matches a pod of any of these roles.
	// +optional
	// +listType=atomic
	Roles []ReplicaType `json:"roles,omitempty"`
}

// FailureAction is what follows from a failure.
type FailureAction string

// The actions.
const (
	ActionFailJob          FailureAction = "FailJob"
	ActionRestart          FailureAction = "Restart"
	ActionRestartUncounted FailureAction = "RestartUncounted"
)

// ElasticPolicy lets a job go on with fewer Workers while there is no room for all. Each change of
// size restarts the gang, uncounted, so the program must be able to resume at another world size.
type ElasticPolicy struct {
	// minWorkers is the fewest Workers that the job runs with.
	// +required
	MinWorkers int32 `json:"minWorkers"`

	// shrinkAfterSeconds is how long the job waits for room, after a restart, before it tries smaller
	// sizes. It is also how long a smaller gang runs between two tries to grow. Defaults to 300.
	// +optional
	ShrinkAfterSeconds *int32 `json:"shrinkAfterSeconds,omitempty"`
}
