package v1

// WaitingReason is the machine-readable reason why a job is waiting.
type WaitingReason string

// Reasons why a job is not admitted, or its pods have no nodes.
const (
	// WaitingAdmission means that the job has not been admitted yet, and no reason is known.
	WaitingAdmission WaitingReason = "Admission"
	// WaitingQueueNotOpen means that the job's queue is closed or does not exist.
	WaitingQueueNotOpen WaitingReason = "QueueNotOpen"
	// WaitingQueueQuota means that the job does not fit in the remaining quota of its queue.
	WaitingQueueQuota WaitingReason = "QueueQuota"
	// WaitingUnschedulable means that the scheduler has found no nodes for the job.
	WaitingUnschedulable WaitingReason = "Unschedulable"
	// WaitingRejected means that the scheduler has found the job invalid. Waiting does not help.
	WaitingRejected WaitingReason = "Rejected"
	// WaitingPlacementReset means that the scheduler must first forget the job's earlier super pods.
	WaitingPlacementReset WaitingReason = "PlacementReset"
)

// Reasons why Kueue has not admitted a job.
const (
	// WaitingKueueQuota means that Kueue has not given the job quota yet.
	WaitingKueueQuota WaitingReason = "KueueQuota"
	// WaitingKueueCheck means that the job has quota, and waits for an admission check.
	WaitingKueueCheck WaitingReason = "KueueCheck"
	// WaitingKueueBlocked means that someone must change the job, or Kueue's set-up. Waiting does not help.
	WaitingKueueBlocked WaitingReason = "KueueBlocked"
)

// Reasons why the controller does not create a job's objects.
const (
	// WaitingResourceQuota means that a ResourceQuota of the namespace does not allow the pods.
	WaitingResourceQuota WaitingReason = "ResourceQuota"
	// WaitingCreateFailed means that a pod, the Service or the PodGroup cannot be created for another reason.
	WaitingCreateFailed WaitingReason = "CreateFailed"
	// WaitingScalingRule means that the job's scaling rule does not allow more pods.
	WaitingScalingRule WaitingReason = "ScalingRule"
	// WaitingBackOff means that the job has restarted too often in a short time.
	WaitingBackOff WaitingReason = "BackOff"
	// WaitingPodTerminating means that an old pod must be gone first.
	WaitingPodTerminating WaitingReason = "PodTerminating"
	// WaitingResume means that the job is suspended, but has pods that are newer than the suspension.
	WaitingResume WaitingReason = "Resume"
	// WaitingServerError means that an error in the server or in its store blocks the job.
	WaitingServerError WaitingReason = "ServerError"
)

// Reasons why a job that has its pods does not run, or does not finish.
const (
	// WaitingPodStarting means that a pod is scheduled, but not all of its containers are running.
	WaitingPodStarting WaitingReason = "PodStarting"
	// WaitingRankTable means that the rank table is incomplete, or cannot be delivered.
	WaitingRankTable WaitingReason = "RankTable"
	// WaitingPodFailed means that a pod has failed, and has not been replaced yet.
	WaitingPodFailed WaitingReason = "PodFailed"
	// WaitingNodeLost means that a pod is on a node that is lost.
	WaitingNodeLost WaitingReason = "NodeLost"
	// WaitingDeviceFault means that a pod holds a dead chip.
	WaitingDeviceFault WaitingReason = "DeviceFault"
	// WaitingHung means that the job has stopped making progress.
	WaitingHung WaitingReason = "Hung"
	// WaitingProcesses means that a restart in place waits for the processes of the last attempt to end.
	WaitingProcesses WaitingReason = "Processes"
	// WaitingSidecar means that a sidecar keeps a pod running after the container "ascend" has exited.
	WaitingSidecar WaitingReason = "Sidecar"
	// WaitingWorkers means that the leader has succeeded, and some Workers are still running.
	WaitingWorkers WaitingReason = "Workers"
)
