package v1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// Attempt is a run of a job that has ended other than in success.
type Attempt struct {
	// number counts from 0. The pods that were made during the attempt have it as their label "version".
	// +required
	Number int32 `json:"number"`

	// startTime is when the attempt was admitted.
	// +optional
	StartTime *metav1.Time `json:"startTime,omitempty"`

	// endTime is when the controller ended it.
	// +required
	EndTime metav1.Time `json:"endTime"`

	// action is what followed: Restart, RestartUncounted or FailJob.
	// +required
	Action FailureAction `json:"action"`

	// cause is what ended it. While its pods are going, it is corrected if an earlier failure comes to light.
	// +required
	Cause Cause `json:"cause"`
}

// Cause is what ended an attempt. For a failure, it is the first pod to fail.
type Cause struct {
	// type is PodFailed, PodDisrupted, NodeLost, PodDeleted, DeviceFault, StartTimeout,
	// DeadlineExceeded, Suspended, Resized or Requested.
	// +required
	Type CauseType `json:"type"`

	// time is when it happened, if that is known. For a container, it is by its node's clock.
	// +optional
	Time *metav1.Time `json:"time,omitempty"`

	// pod is the pod's name.
	// +optional
	Pod string `json:"pod,omitempty"`

	// node is the pod's node.
	// +optional
	Node string `json:"node,omitempty"`

	// container is the container that failed.
	// +optional
	Container string `json:"container,omitempty"`

	// exitCode is that container's.
	// +optional
	ExitCode int32 `json:"exitCode,omitempty"`

	// reason is the cause in one word, mostly the cluster's own, such as OOMKilled or Evicted.
	// +optional
	Reason string `json:"reason,omitempty"`

	// message is the container's termination message, abridged, or else the cause for people.
	// +optional
	Message string `json:"message,omitempty"`

	// faults are the first few that the device plugin and NodeD reported for the node at the time.
	// +optional
	// +listType=atomic
	Faults []string `json:"faults,omitempty"`
}

// CauseType is the kind of thing that ended an attempt.
type CauseType string

// The types of cause.
const (
	// CausePodFailed is a failure of the pod's own, such as a container's exit.
	CausePodFailed CauseType = "PodFailed"
	// CauseDeviceFault is a fault in a chip that a pod holds.
	CauseDeviceFault CauseType = "DeviceFault"
	// CausePodDisrupted is an eviction, a preemption, a node's shutdown, or a kubelet that rejects the pod.
	CausePodDisrupted     CauseType = "PodDisrupted"
	CauseNodeLost         CauseType = "NodeLost"
	CausePodDeleted       CauseType = "PodDeleted"
	CauseStartTimeout     CauseType = "StartTimeout"
	CauseDeadlineExceeded CauseType = "DeadlineExceeded"
	CauseSuspended        CauseType = "Suspended"
	CauseResized          CauseType = "Resized"
	// CauseRequested is AnnotationRestart.
	CauseRequested CauseType = "Requested"
)

// ElasticStatus is the controller's search for the size that an elastic job has room for.
type ElasticStatus struct {
	// unplacedSince is since when the job has waited for room.
	// +optional
	UnplacedSince *metav1.Time `json:"unplacedSince,omitempty"`

	// lastStepTime is when a size was last put to Volcano.
	// +optional
	LastStepTime *metav1.Time `json:"lastStepTime,omitempty"`

	// probedWorkers is the larger size for which room is being sought now.
	// +optional
	ProbedWorkers int32 `json:"probedWorkers,omitempty"`

	// growingTo is the size for which the running gang was given up, until the next is placed.
	// +optional
	GrowingTo int32 `json:"growingTo,omitempty"`

	// failedGrowths counts the growths in a row that had to shrink again. Each delays the next probe.
	// +optional
	FailedGrowths int32 `json:"failedGrowths,omitempty"`
}
