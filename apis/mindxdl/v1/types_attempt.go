package v1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// Attempt is a run of a job that ended without success.
type Attempt struct {
	// number is the number of the attempt, starting at 0. Pods that were created during the attempt have this number in
	// their label "version". A restart in place does not change that label.
	// +required
	Number int32 `json:"number"`

	// startTime is the time when the attempt was admitted.
	// +optional
	StartTime *metav1.Time `json:"startTime,omitempty"`

	// endTime is the time when the controller ended the attempt.
	// +required
	EndTime metav1.Time `json:"endTime"`

	// action is what the controller did next: Restart, RestartUncounted or FailJob.
	// +required
	Action FailureAction `json:"action"`

	// inPlace is true if the next attempt runs in the same pods.
	// +optional
	InPlace bool `json:"inPlace,omitempty"`

	// cause is what ended the attempt. While the attempt's pods are terminating, the cause is corrected if an earlier
	// failure is reported.
	// +required
	Cause Cause `json:"cause"`
}

// Cause describes what ended an attempt. For a failure, it describes the first pod that failed.
type Cause struct {
	// type is PodFailed, PodDisrupted, NodeLost, PodDeleted, DeviceFault, Hung, StartTimeout,
	// DeadlineExceeded, Suspended, Resized or Requested.
	// +required
	Type CauseType `json:"type"`

	// time is when the cause occurred, if that is known. For a container, it comes from the clock of the node.
	// +optional
	Time *metav1.Time `json:"time,omitempty"`

	// pod is the name of the pod.
	// +optional
	Pod string `json:"pod,omitempty"`

	// node is the name of the pod's node.
	// +optional
	Node string `json:"node,omitempty"`

	// container is the name of the container that failed.
	// +optional
	Container string `json:"container,omitempty"`

	// exitCode is the exit code of the container that failed.
	// +optional
	ExitCode int32 `json:"exitCode,omitempty"`

	// reason is a one-word, CamelCase reason. It usually comes from Kubernetes, such as OOMKilled or Evicted.
	// +optional
	Reason string `json:"reason,omitempty"`

	// message is the container's termination message, shortened if it is long. Without one, it is a human-readable
	// explanation of the cause.
	// +optional
	Message string `json:"message,omitempty"`

	// faults lists the first few faults that the device plugin and NodeD reported for the node at that time.
	// +optional
	// +listType=atomic
	Faults []string `json:"faults,omitempty"`
}

// CauseType classifies what ended an attempt.
type CauseType string

// These are the types of cause.
const (
	// CausePodFailed is a failure of the pod itself, such as a container that exits with an error.
	CausePodFailed CauseType = "PodFailed"
	// CauseDeviceFault is a fault in a chip that a pod holds.
	CauseDeviceFault CauseType = "DeviceFault"
	// CauseHung is a job that has stopped making progress.
	CauseHung CauseType = "Hung"
	// CausePodDisrupted is an eviction, a preemption, a node's shutdown, or a kubelet that rejects the pod.
	CausePodDisrupted     CauseType = "PodDisrupted"
	CauseNodeLost         CauseType = "NodeLost"
	CausePodDeleted       CauseType = "PodDeleted"
	CauseStartTimeout     CauseType = "StartTimeout"
	CauseDeadlineExceeded CauseType = "DeadlineExceeded"
	CauseSuspended        CauseType = "Suspended"
	CauseResized          CauseType = "Resized"
	// CauseRequested is a restart that was requested with AnnotationRestart.
	CauseRequested CauseType = "Requested"
	// CauseEvicted is a job whose quota Kueue has taken away. The cause's reason is Kueue's, such as Preempted.
	CauseEvicted CauseType = "Evicted"
)

// ElasticStatus records the controller's search for a size at which an elastic job can be scheduled.
type ElasticStatus struct {
	// unplacedSince is the time when the job started to wait for capacity.
	// +optional
	UnplacedSince *metav1.Time `json:"unplacedSince,omitempty"`

	// lastStepTime is the last time that the controller asked Volcano to schedule a size.
	// +optional
	LastStepTime *metav1.Time `json:"lastStepTime,omitempty"`

	// probedWorkers is the larger number of Workers for which the controller is currently probing for capacity.
	// +optional
	ProbedWorkers int32 `json:"probedWorkers,omitempty"`

	// growingTo is the number of Workers that the job is growing to. It is set from when the running pods are stopped
	// for that purpose until the new pods are scheduled.
	// +optional
	GrowingTo int32 `json:"growingTo,omitempty"`

	// failedGrowths is the number of consecutive times that the job grew and then had to shrink again. Each one delays
	// the next capacity probe.
	// +optional
	FailedGrowths int32 `json:"failedGrowths,omitempty"`
}
