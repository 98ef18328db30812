package ascend

// The reasons of a job's condition Created, as Ascend Operator writes them. ClusterD reads them.
const (
	ReasonCreated                = "JobCreated"
	ReasonPodGroupFailed         = "SyncPodGroupFailed"
	ReasonPodGroupNotInitialized = "PodGroupNotInitialized"
	ReasonPodGroupPending        = "PodGroupPending"
	ReasonServiceFailed          = "SyncServiceFailed"
	ReasonPodFailed              = "PodCreateFailed"
	// ReasonWorkloadNotAdmitted is for a job that waits for Kueue. Ascend Operator does not have it.
	ReasonWorkloadNotAdmitted = "WorkloadNotAdmitted"
)
