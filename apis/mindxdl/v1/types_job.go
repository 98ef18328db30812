package v1

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// +genclient
// +k8s:deepcopy-gen:interfaces=k8s.io/apimachinery/pkg/runtime.Object

// AscendJob is a distributed job on Ascend NPUs. Its pods form a gang: they are scheduled together, and each is given
// the addresses that it needs to reach the others. The job's label "framework" must be pytorch, mindspore or
// tensorflow.
type AscendJob struct {
	metav1.TypeMeta `json:",inline"`
	// metadata is the standard object metadata. The job's labels and annotations are copied to its PodGroup, but not to
	// its pods.
	// +optional
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// spec describes the pods to run, and how to run them.
	// +required
	Spec AscendJobSpec `json:"spec"`

	// status describes the job's progress, and what it is waiting for. It is written by the controller.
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

	// items is the list of jobs.
	Items []AscendJob `json:"items"`
}

// AscendJobSpec describes the pods to run, and how to run them. After the job has started, only its limits, failure
// rules, clean-up settings and number of Workers can be updated. While the job is suspended, the fields that decide
// where it is scheduled can be updated too.
type AscendJobSpec struct {
	// replicaSpecs maps each role to the description of its pods. Role names are case-insensitive. A job has one leader
	// (Master for pytorch, Scheduler for mindspore, Chief for tensorflow) and any number of Workers. The leader is
	// required, except in a mindspore job with at most one NPU.
	// +required
	ReplicaSpecs map[ReplicaType]ReplicaSpec `json:"replicaSpecs"`

	// schedulerName is the scheduler for each role whose pod template does not name one. If it is empty, volcano is
	// used. Only pods that Volcano schedules get a PodGroup, and wait until it is admitted.
	// +optional
	SchedulerName string `json:"schedulerName,omitempty"`

	// successPolicy is empty, AllWorkers or Leader. With Leader, the job succeeds when the container "ascend" of its
	// leader has succeeded, and the Workers are then stopped. Otherwise the job succeeds when all of its pods have
	// succeeded. With the launcher Ray, the empty value means Leader.
	// +optional
	SuccessPolicy SuccessPolicy `json:"successPolicy,omitempty"`

	// runPolicy contains the job's limits, its clean-up settings and its settings for Volcano's queues.
	// +optional
	RunPolicy RunPolicy `json:"runPolicy,omitempty"`

	// rankTable delivers the rank table, hccl.json, to every pod. The file is complete before the container "ascend"
	// starts, and no ConfigMap or shared storage is needed. The environment variable RANK_TABLE_FILE contains the path
	// of the file. Set this field to {} to use the defaults.
	// +optional
	RankTable *RankTableDelivery `json:"rankTable,omitempty"`

	// failurePolicy specifies what happens when a pod fails or is lost. With {}, all pods are restarted: up to three
	// times for failures of the job itself, and without limit for failures that the cluster causes. It replaces
	// restartPolicy, backoffLimit and the label "fault-retry-times".
	// +optional
	FailurePolicy *FailurePolicy `json:"failurePolicy,omitempty"`

	// elastic allows the job to continue with fewer Workers while the cluster lacks the capacity for all of them.
	// +optional
	Elastic *ElasticPolicy `json:"elastic,omitempty"`

	// supervisor reports the job's progress and finds hangs, with no change to its code or image. The container
	// "ascend" must have a command. Set this field to {} to use the defaults.
	// +optional
	Supervisor *Supervisor `json:"supervisor,omitempty"`

	// launcher is Torchrun or Ray. With Torchrun, a plain "torchrun train.py" in each pod forms one group. With Ray,
	// the pods form a Ray cluster, and only the leader runs its command, after all Workers have joined.
	// +optional
	Launcher Launcher `json:"launcher,omitempty"`

	// workdir gives each pod a copy of the job's code, so that the image does not need to contain it. The container
	// "ascend" must have a command.
	// +optional
	Workdir *Workdir `json:"workdir,omitempty"`
}

// RankTableDelivery specifies how the rank table is delivered to a job's pods.
type RankTableDelivery struct {
	// mountPath is the directory in the container "ascend" that contains the files hccl.json and version. Defaults to
	// /user/serverid/devindex/config.
	// +optional
	MountPath string `json:"mountPath,omitempty"`

	// refresh keeps the files up to date while the pod runs. Use it for jobs that continue after the loss of a pod. It
	// requires Kubernetes 1.29 or later.
	// +optional
	Refresh bool `json:"refresh,omitempty"`

	// timeoutSeconds is how long a pod waits for the rank table before the pod fails. Defaults to 1800.
	// +optional
	TimeoutSeconds *int32 `json:"timeoutSeconds,omitempty"`
}

// ReplicaType is the role of a pod in its job.
type ReplicaType string

// These are the roles. They are case-insensitive.
const (
	ReplicaTypeMaster    ReplicaType = "Master"
	ReplicaTypeScheduler ReplicaType = "Scheduler"
	ReplicaTypeChief     ReplicaType = "Chief"
	ReplicaTypeWorker    ReplicaType = "Worker"
)

// ReplicaSpec describes the pods of one role.
type ReplicaSpec struct {
	// replicas is the number of pods. It must be 1 for a leader, and from 0 to 20000 for Workers. Defaults to 1.
	// Changing the number of Workers restarts all pods. That restart does not count against the job's limit.
	// +optional
	Replicas *int32 `json:"replicas,omitempty"`

	// restartPolicy specifies what happens when a container exits. It overrides the restartPolicy in the pod template.
	// Defaults to Never.
	//
	// With Never, a failed pod fails the job. With OnFailure or Always, the kubelet restarts the container. With
	// ExitCode, the pod is recreated if it was evicted, or if its container "ascend" exited with a code of 128 or
	// higher. Any other failure fails the job.
	// +optional
	RestartPolicy RestartPolicy `json:"restartPolicy,omitempty"`

	// template describes each pod. It must have a container named "ascend". That container requests the NPUs, and is
	// given the framework's environment variables.
	// +required
	Template corev1.PodTemplateSpec `json:"template"`
}

// RestartPolicy specifies what happens when a container exits.
type RestartPolicy string

// These are the restart policies.
const (
	RestartPolicyNever     RestartPolicy = "Never"
	RestartPolicyOnFailure RestartPolicy = "OnFailure"
	RestartPolicyAlways    RestartPolicy = "Always"
	RestartPolicyExitCode  RestartPolicy = "ExitCode"
)

// SuccessPolicy specifies when a job has succeeded.
type SuccessPolicy string

// These are the success policies.
const (
	// SuccessPolicyAllWorkers requires every pod to succeed.
	SuccessPolicyAllWorkers SuccessPolicy = "AllWorkers"
	// SuccessPolicyLeader requires only the leader's container "ascend" to succeed.
	SuccessPolicyLeader SuccessPolicy = "Leader"
)

// RunPolicy contains a job's limits, its clean-up settings and its settings for Volcano's queues.
type RunPolicy struct {
	// cleanPodPolicy specifies which pods are deleted when the job finishes: None, Running or All. Defaults to None.
	// Pending pods are always deleted. With None, pods that are still running keep their NPUs.
	// +optional
	CleanPodPolicy CleanPodPolicy `json:"cleanPodPolicy,omitempty"`

	// backoffLimit is the number of restarts that are allowed before the job fails. If it is not set, the label
	// "fault-retry-times" gives the limit. A value of 0 or less means no limit.
	// +optional
	BackoffLimit *int32 `json:"backoffLimit,omitempty"`

	// activeDeadlineSeconds is how long the job may be active, counted from status.startTime. After that the job fails,
	// and its running pods are stopped regardless of cleanPodPolicy. Time in Volcano's queue before the start is not
	// counted, and neither is time while the job is suspended. 0 means no deadline.
	// +optional
	ActiveDeadlineSeconds *int64 `json:"activeDeadlineSeconds,omitempty"`

	// ttlSecondsAfterFinished is how long the job is kept after status.completionTime. After that, the job and all
	// objects that it owns are deleted. If it is not set, the job is kept.
	// +optional
	TTLSecondsAfterFinished *int32 `json:"ttlSecondsAfterFinished,omitempty"`

	// schedulingPolicy configures the job's Volcano PodGroup.
	// +optional
	SchedulingPolicy *SchedulingPolicy `json:"schedulingPolicy,omitempty"`

	// suspend stops the job until it is set to false again. The job's pods and PodGroup are deleted, and the timer for
	// activeDeadlineSeconds is paused. A suspension does not count as a restart.
	// +optional
	Suspend *bool `json:"suspend,omitempty"`
}

// CleanPodPolicy specifies which pods are deleted when their job finishes.
type CleanPodPolicy string

// These are the clean-up policies.
const (
	CleanPodPolicyNone    CleanPodPolicy = "None"
	CleanPodPolicyRunning CleanPodPolicy = "Running"
	CleanPodPolicyAll     CleanPodPolicy = "All"
)

// SchedulingPolicy configures a job's Volcano PodGroup.
type SchedulingPolicy struct {
	// minAvailable is the number of pods that must be schedulable before any pod is scheduled. Defaults to the number
	// of pods in the job. A larger value is treated as that number.
	// +optional
	MinAvailable *int32 `json:"minAvailable,omitempty"`

	// queue is the name of the Volcano queue. If it is empty, the queue "default" is used. If the queue does not exist
	// yet, the job waits for it.
	// +optional
	Queue string `json:"queue,omitempty"`

	// priorityClass is the name of the PodGroup's PriorityClass.
	// +optional
	PriorityClass string `json:"priorityClass,omitempty"`

	// minResources is the amount of resources that must be free for Volcano to admit the job. Defaults to the sum of
	// the requests of the first minAvailable pods, starting with the leader.
	// +optional
	MinResources *corev1.ResourceList `json:"minResources,omitempty"`
}
