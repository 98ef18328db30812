package v1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// Supervisor specifies how the supervisor watches a job. The supervisor is a small binary that is copied into each pod.
// It runs the command of the container "ascend" as its child, and reports signs of progress to the server.
type Supervisor struct {
	// hangSeconds is how long the job may go without progress before it counts as hung. A hang is only reported, unless
	// a rule of the failurePolicy has Hung in its onCauses. Defaults to 600.
	// +optional
	HangSeconds *int32 `json:"hangSeconds,omitempty"`

	// startSeconds replaces hangSeconds until the first progress of each attempt. Defaults to 3600.
	// +optional
	StartSeconds *int32 `json:"startSeconds,omitempty"`

	// stepPattern is a regular expression, in RE2 syntax, that finds the current step in a line of output. It must have
	// a group named "step", and can have one named "total". If it is empty, the supervisor recognizes the logs of
	// Megatron, MindSpeed, Hugging Face, tqdm and MindSpore.
	// +optional
	StepPattern string `json:"stepPattern,omitempty"`

	// pipefail turns on bash's option pipefail in the command and in the scripts that it runs. A crash in a pipeline
	// such as `python train.py | tee log` is then a failure of the pod.
	// +optional
	Pipefail bool `json:"pipefail,omitempty"`
}

// Progress is what the supervisors report about a job. Steps and times are updated at most once a minute. The start and
// the end of a hang are recorded at once.
type Progress struct {
	// step is the last step that the job has printed.
	// +optional
	Step int64 `json:"step,omitempty"`

	// totalSteps is the number of steps in the whole job, if its output says so.
	// +optional
	TotalSteps int64 `json:"totalSteps,omitempty"`

	// lastProgressTime is when the current attempt last made progress.
	// +optional
	LastProgressTime *metav1.Time `json:"lastProgressTime,omitempty"`

	// estimatedCompletionTime is when the job will reach totalSteps at its recent speed.
	// +optional
	EstimatedCompletionTime *metav1.Time `json:"estimatedCompletionTime,omitempty"`

	// hungSince is set while the job is hung. It is the time of the job's last sign of activity.
	// +optional
	HungSince *metav1.Time `json:"hungSince,omitempty"`

	// suspectPod is the pod that the others wait for in a hang. It is set only if the signs point to exactly one pod.
	// +optional
	SuspectPod string `json:"suspectPod,omitempty"`

	// suspectNode is the node of suspectPod.
	// +optional
	SuspectNode string `json:"suspectNode,omitempty"`

	// lastUpdateTime is when the steps and times were last updated.
	// +optional
	LastUpdateTime *metav1.Time `json:"lastUpdateTime,omitempty"`
}
