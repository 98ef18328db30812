package v1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// NPUSeconds says what a job's NPUs were used for. One NPU that is held for one second counts as 1. A pod holds its
// NPUs from when it is bound to a node until it has ended.
type NPUSeconds struct {
	// starting is the time until all pods run, at the job's start or after it is resumed.
	// +optional
	Starting int64 `json:"starting"`

	// running is the time in which all pods ran, and no hang was found.
	// +optional
	Running int64 `json:"running"`

	// hung is the time from the last sign of activity before a hang, until the hang or the attempt ends.
	// +optional
	Hung int64 `json:"hung"`

	// restarting is the time from a failure or a planned restart until all pods run again. It includes the time that
	// the pods of a suspended job take to terminate.
	// +optional
	Restarting int64 `json:"restarting"`

	// unknown is the time for which the controller cannot say what the job did. It includes the time for which pods
	// keep their NPUs after the job has finished.
	// +optional
	Unknown int64 `json:"unknown"`
}

// UsageInterval is the time that status.npuSeconds and status.queuedSeconds do not include yet. The controller adds it
// to them when something in it changes, so that a job in which nothing changes needs no writes.
type UsageInterval struct {
	// since is when the interval began.
	// +required
	Since metav1.MicroTime `json:"since"`

	// category names the field of npuSeconds that the interval counts for.
	// +required
	Category UsageCategory `json:"category"`

	// categorySince is when the job entered this category. It can be earlier than since.
	// +required
	CategorySince metav1.MicroTime `json:"categorySince"`

	// npus is the number of NPUs that the job's pods hold.
	// +optional
	NPUs int64 `json:"npus,omitempty"`

	// queued is true if the interval also counts for queuedSeconds.
	// +optional
	Queued bool `json:"queued,omitempty"`
}

// UsageCategory is the name of a field of NPUSeconds.
type UsageCategory string

// These are the categories of a job's time.
const (
	UsageStarting   UsageCategory = "starting"
	UsageRunning    UsageCategory = "running"
	UsageHung       UsageCategory = "hung"
	UsageRestarting UsageCategory = "restarting"
	UsageUnknown    UsageCategory = "unknown"
)
