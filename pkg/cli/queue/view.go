// Package queue is `kubectl acjob queue`. It lists what waits for Volcano, in the order in which Volcano would try it.
// It is not for use outside this module.
package queue

import (
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// View is the result of `queue`.
type View struct {
	// Time is when the cluster was read.
	Time metav1.Time `json:"time"`
	// Queues has the highest priority first.
	Queues []Queue `json:"queues"`
	// Kueue has the jobs that Kueue has not admitted, by LocalQueue. They reach Volcano's queue only after that.
	Kueue []LocalQueue `json:"kueue,omitempty"`
	// NotQueued has the jobs that wait, but have no place in a queue now. The oldest comes first.
	NotQueued []Entry `json:"notQueued"`
	// Notes say in sentences how certain the order is, and what the view covers.
	Notes []string `json:"notes"`
	// Unknown lists what could not be read, and so is missing from the answer.
	Unknown []string `json:"unknown,omitempty"`
}

// These are the states of a Queue besides Volcano's own, such as Open and Closed.
const (
	// StateMissing is a queue that something waits in, but that does not exist.
	StateMissing = "Missing"
	// StateUnknown is a queue that could not be read, or that Volcano has given no state yet.
	StateUnknown = "Unknown"

	stateOpen = "Open"
)

// Queue is one of Volcano's queues.
type Queue struct {
	Name     string `json:"name"`
	State    string `json:"state"`
	Priority int32  `json:"priority"`
	Weight   int32  `json:"weight"`
	// Use has the NPUs that are in use, and each resource that the capability limits. NPUs come first.
	Use []Use `json:"use"`
	// TotalWaiting also counts the entries that -n or -l keep out of Waiting.
	TotalWaiting int `json:"totalWaiting"`
	// Waiting is in the order of Position.
	Waiting []Entry `json:"waiting"`
}

// LocalQueue is one of Kueue's queues.
type LocalQueue struct {
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
	// Waiting has the oldest job first. The entries have no Position, and name the class of their priority.
	Waiting []Entry `json:"waiting"`
}

// Use is how much of one resource a queue holds.
type Use struct {
	Resource corev1.ResourceName `json:"resource"`
	// Used is nil if it is not known.
	Used *resource.Quantity `json:"used,omitempty"`
	// Capability is nil if the queue has no limit for this resource, or if the queue could not be read.
	Capability *resource.Quantity `json:"capability,omitempty"`
}

// Entry is a job or another workload that waits.
type Entry struct {
	// Position counts from 1 in each queue. It is 0 in NotQueued and in Kueue.
	Position int `json:"position,omitempty"`
	// Kind is AscendJob, the kind of the owner of another PodGroup, or PodGroup if that has no owner.
	Kind      string `json:"kind"`
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
	// Queue is Volcano's. It is empty for a job of another scheduler, and while a job waits for Kueue.
	Queue string `json:"queue,omitempty"`
	// Priority is nil if it is not known. PriorityClass is the class that gives it, which can be the default class.
	Priority      *int32 `json:"priority,omitempty"`
	PriorityClass string `json:"priorityClass,omitempty"`
	// Pods and NPUs are the whole size. ScheduledPods of these pods have a node already.
	Pods          int   `json:"pods"`
	NPUs          int64 `json:"npus"`
	ScheduledPods int   `json:"scheduledPods,omitempty"`
	// Admitted is set once Volcano has let the workload create its pods.
	Admitted bool `json:"admitted"`
	// CreationTime is that of the PodGroup, by which Volcano orders. Without a PodGroup, it is that of the job.
	CreationTime metav1.Time `json:"creationTime"`
	// Reason is one word, usually a job's status.waitingReason. Later releases can add values.
	Reason  string `json:"reason"`
	Message string `json:"message,omitempty"`
}
