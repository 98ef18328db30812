package v1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// NodeAvoidance is the evidence from which the controller computes status.avoidedNodes.
type NodeAvoidance struct {
	// failures counts the recent failures that began on each node, oldest first. It has at most 16 entries.
	// +optional
	// +listType=atomic
	Failures []NodeFailures `json:"failures,omitempty"`

	// pausedUntil is set after the job could not be scheduled without the avoided nodes. No node is avoided until a
	// failure occurs after this time.
	// +optional
	PausedUntil *metav1.Time `json:"pausedUntil,omitempty"`

	// pauses is the number of times that this has happened. Each pause is longer than the one before.
	// +optional
	Pauses int32 `json:"pauses,omitempty"`
}

// NodeFailures counts the failures of one kind that began in one pod on one node.
type NodeFailures struct {
	// node is the name of the node.
	// +required
	Node string `json:"node"`

	// pod is the name of the pod.
	// +optional
	Pod string `json:"pod,omitempty"`

	// blame is Node, NodeOrPod or Pod.
	// +required
	Blame Blame `json:"blame"`

	// count is the number of failures.
	// +required
	Count int32 `json:"count"`

	// lastTime is when the last of them ended an attempt.
	// +required
	LastTime metav1.Time `json:"lastTime"`

	// lastAttempt is the number of that attempt. If its cause is corrected, the failure is taken back.
	// +optional
	LastAttempt *int32 `json:"lastAttempt,omitempty"`
}

// Blame says whether a failure is due to a pod or to its node.
type Blame string

// These are the kinds of blame.
const (
	// BlameNode is for a failure that the cluster reports about the node itself, such as a dead chip.
	BlameNode Blame = "Node"
	// BlameNodeOrPod is for a crash, a hang or a slow start. It counts against the node until the pod gets the blame.
	BlameNodeOrPod Blame = "NodeOrPod"
	// BlamePod is for a failure that has followed a pod from an avoided node to another node.
	BlamePod Blame = "Pod"
)
