package v1

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// +genclient
// +k8s:deepcopy-gen:interfaces=k8s.io/apimachinery/pkg/runtime.Object

// AscendJob is a distributed job on Ascend NPUs: a gang of pods that are scheduled together and
// told where to find each other. Its label "framework" must be pytorch, mindspore or tensorflow.
type AscendJob struct {
	metav1.TypeMeta `json:",inline"`
	// metadata is the standard object metadata. The job's labels and annotations are copied to
	// its PodGroup, not to its pods.
	// +optional
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// spec says which pods to run, and how.
	// +required
	Spec AscendJobSpec `json:"spec"`

	// status says how far the job has got, and what it waits for. The controller writes it.
	// +optional
	Status AscendJobStatus `json:"status,omitempty"`
}

// +k8s:deepcopy-gen:interfaces=k8s.io/apimachinery/pkg/runtime.Object

// AscendJobList is a list of AscendJobs.
type AscendJobList struct {
	metav1.TypeMeta `json:",inline"`
	// metadata is the standard list metadata.
	// +optional
	metav1.ListMeta `json:"metadata,omitempty"`

	// items are the jobs.
	Items []AscendJob `json:"items"`
}

// AscendJobSpec says which pods to run, and how. Once the job has started, only its limits, rules,
// clean-up and number of Workers can change, and while it is suspended, where it is scheduled.
type AscendJobSpec struct {
	// replicaSpecs describes the pods by role, in any casing. A job has one leader (Master for
	// pytorch, Scheduler for mindspore, Chief for tensorflow) and any number of Workers. Only a
	// mindspore job of at most one NPU may go without a leader.
	// +required
	ReplicaSpecs map[ReplicaType]ReplicaSpec `json:"replicaSpecs"`

	// schedulerName is the scheduler of every role whose template names none. Empty means
	// volcano. Only pods that go to Volcano get a PodGroup and wait for it to be admitted.
	// +optional
	SchedulerName string `json:"schedulerName,omitempty"`

	// successPolicy is empty or AllWorkers. Under either, the job succeeds when all its pods have.
	// +optional
	SuccessPolicy SuccessPolicy `json:"successPolicy,omitempty"`

	// runPolicy holds the job's limits, its clean-up and its place in Volcano's queues.
	// +optional
	RunPolicy RunPolicy `json:"runPolicy,omitempty"`

	// rankTable delivers hccl.json into every pod, complete before the container "ascend" starts,
	// with no ConfigMap or shared storage. RANK_TABLE_FILE names the file. {} takes every default.
	// +optional
	RankTable *RankTableDelivery `json:"rankTable,omitempty"`

	// failurePolicy says what follows when a pod fails or is lost. {} restarts the whole gang, up to
	// three times for failures of its own and any number of times for the cluster's. It takes the
	// place of restartPolicy, backoffLimit and the label "fault-retry-times".
	// +optional
	FailurePolicy *FailurePolicy `json:"failurePolicy,omitempty"`

	// elastic lets the job go on with fewer Workers while there is no room for all.
	// +optional
	Elastic *ElasticPolicy `json:"elastic,omitempty"`
}

// RankTableDelivery says how the rank table gets into a job's pods.
type RankTableDelivery struct {
	// mountPath is the folder of hccl.json and version in the container "ascend". Defaults to
	// /user/serverid/devindex/config.
	// +optional
	MountPath string `json:"mountPath,omitempty"`

	// refresh keeps the files current while the pod runs, for jobs that outlive the loss of a pod.
	// It needs Kubernetes 1.29 or later.
	// +optional
	Refresh bool `json:"refresh,omitempty"`

	// timeoutSeconds is how long a pod waits for the table before it fails. Defaults to 1800.
	// +optional
	TimeoutSeconds *int32 `json:"timeoutSeconds,omitempty"`
}

// ReplicaType is the role of a pod in its job.
type ReplicaType string

// The roles. A job may write them in any casing.
const (
	ReplicaTypeMaster    ReplicaType = "Master"
	ReplicaTypeScheduler ReplicaType = "Scheduler"
	ReplicaTypeChief     ReplicaType = "Chief"
	ReplicaTypeWorker    ReplicaType = "Worker"
)

// ReplicaSpec describes the pods of one role.
type ReplicaSpec struct {
	// replicas is the number of pods: exactly 1 for a leader, 0 to 20000 for Workers. Defaults to 1.
	// A change in the number of Workers restarts the gang, uncounted.
	// +optional
	Replicas *int32 `json:"replicas,omitempty"`

	// restartPolicy says what follows when a container exits. Never, the default: a failed pod
	// fails the job. OnFailure and Always: the kubelet restarts the container. ExitCode: the pod
	// is made again if it was evicted or its "ascend" container exited with 128 or more, and
	// otherwise fails the job. It replaces the template's own restartPolicy.
	// +optional
	RestartPolicy RestartPolicy `json:"restartPolicy,omitempty"`

	// template describes each pod. It needs a container named "ascend", which asks for the NPUs
	// and is given the framework's variables.
	// +required
	Template corev1.PodTemplateSpec `json:"template"`
}

// RestartPolicy says what follows when a container exits.
type RestartPolicy string

// The restart policies.
const (
	RestartPolicyNever     RestartPolicy = "Never"
	RestartPolicyOnFailure RestartPolicy = "OnFailure"
	RestartPolicyAlways    RestartPolicy = "Always"
	RestartPolicyExitCode  RestartPolicy = "ExitCode"
)

// SuccessPolicy says when a job has succeeded.
type SuccessPolicy string

// SuccessPolicyAllWorkers waits for every pod, as the empty policy does.
const SuccessPolicyAllWorkers SuccessPolicy = "AllWorkers"

// RunPolicy holds a job's limits, its clean-up and its place in Volcano's queues.
type RunPolicy struct {
	// cleanPodPolicy says which pods are deleted when the job finishes: None, the default,
	// Running or All. Pending pods always are. Under None, pods that still run keep their NPUs.
	// +optional
	CleanPodPolicy CleanPodPolicy `json:"cleanPodPolicy,omitempty"`

	// backoffLimit is how many restarts the job may have before it fails. Unset, the label
	// "fault-retry-times" gives the limit. 0 or less means no limit.
	// +optional
	BackoffLimit *int32 `json:"backoffLimit,omitempty"`

	// activeDeadlineSeconds fails the job this long after status.startTime, and stops the pods that
	// still run, whatever cleanPodPolicy says. Time spent waiting in Volcano's queue before the start
	// does not count, nor does a suspension. 0 means no deadline.
	// +optional
	ActiveDeadlineSeconds *int64 `json:"activeDeadlineSeconds,omitempty"`

	// ttlSecondsAfterFinished deletes the job, and all it owns, this long after
	// status.completionTime. Unset, the job is kept.
	// +optional
	TTLSecondsAfterFinished *int32 `json:"ttlSecondsAfterFinished,omitempty"`

	// schedulingPolicy shapes the job's Volcano PodGroup.
	// +optional
	SchedulingPolicy *SchedulingPolicy `json:"schedulingPolicy,omitempty"`

	// suspend removes the job's pods and PodGroup, and stops its deadline's clock, until it is false
	// again. No restart is counted.
	// +optional
	Suspend *bool `json:"suspend,omitempty"`
}

// CleanPodPolicy says which pods are deleted when their job finishes.
type CleanPodPolicy string

// The clean-up policies.
const (
	CleanPodPolicyNone    CleanPodPolicy = "None"
	CleanPodPolicyRunning CleanPodPolicy = "Running"
	CleanPodPolicyAll     CleanPodPolicy = "All"
)

// SchedulingPolicy shapes a job's Volcano PodGroup.
type SchedulingPolicy struct {
	// minAvailable is how many pods must fit before any is placed. Defaults to all of them,
	// and is never taken for more.
	// +optional
	MinAvailable *int32 `json:"minAvailable,omitempty"`

	// queue is the Volcano queue. Empty means "default". The job waits for a queue that does
	// not exist yet.
	// +optional
	Queue string `json:"queue,omitempty"`

	// priorityClass names the PriorityClass of the PodGroup.
	// +optional
	PriorityClass string `json:"priorityClass,omitempty"`

	// minResources is what must be free for Volcano to admit the job. Defaults to the requests of
	// the first minAvailable pods, leader first.
	// +optional
	MinResources *corev1.ResourceList `json:"minResources,omitempty"`
}
