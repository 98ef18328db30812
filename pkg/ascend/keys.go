// Package ascend is the vocabulary that MindCluster's components share: label and annotation
// keys, resource names, and the rules of the hardware. It is not for use outside this module.
package ascend

// ContainerName is the container that asks for the NPUs and is given the variables.
const ContainerName = "ascend"

// The leader's rendezvous port, to which the other pods connect.
const (
	PortName    = "ascendjob-port"
	DefaultPort = 2222
)

// VolcanoScheduler is the scheduler of a job that names none.
const VolcanoScheduler = "volcano"

// DefaultQueue is the Volcano queue of a job that names none.
const DefaultQueue = "default"

// Labels that users put on a job.
const (
	LabelFramework        = "framework"
	LabelJobID            = "jobID"
	LabelApp              = "app"
	LabelFaultRetryTimes  = "fault-retry-times"
	LabelFaultScheduling  = "fault-scheduling"
	LabelPodRescheduling  = "pod-rescheduling"
	LabelProcessRecover   = "process-recover-enable"
	LabelSubHealthy       = "subHealthyStrategy"
	LabelSuperPodAffinity = "super-pod-affinity"
	LabelScaleOutType     = "scaleout-type"
	LabelScalingRule      = "mind-cluster/scaling-rule"
	LabelScalingGroup     = "mind-cluster/group-name"
	LabelRingController   = "ring-controller.atlas"
	LabelTorAffinity      = "tor-affinity"
	LabelDuo              = "duo"
	LabelDistributed      = "distributed"
	Label310Strategy      = "npu-310-strategy"

	LabelSoftShareCores  = "huawei.com/scheduler.softShareDev.aicoreQuota"
	LabelSoftShareMemory = "huawei.com/scheduler.softShareDev.hbmQuota"
	LabelSoftSharePolicy = "huawei.com/scheduler.softShareDev.policy"
)

// Annotations that users put on a job.
const (
	AnnotationSuperPodBlock   = "sp-block"
	AnnotationRackBlock       = "ra-block"
	AnnotationSchedulePolicy  = "huawei.com/schedule_policy"
	AnnotationAffinityConfig  = "huawei.com/affinity-config"
	AnnotationRecoverStrategy = "recover-strategy"
)

// AnnotationDequeues on a PodGroup is how often Ascend's Volcano plugin has sent it back to wait for admission.
const AnnotationDequeues = "huawei.com/schedule_dequeue_frequency"

// Labels of a job's pods and Service. Other components read both the prefixed and the bare ones.
const (
	LabelOperatorName     = "training.kubeflow.org/operator-name"
	LabelJobName          = "training.kubeflow.org/job-name"
	LabelJobRole          = "training.kubeflow.org/job-role"
	LabelReplicaType      = "training.kubeflow.org/replica-type"
	LabelReplicaIndex     = "training.kubeflow.org/replica-index"
	LabelBareGroupName    = "group-name"
	LabelBareJobName      = "job-name"
	LabelBareReplicaType  = "replica-type"
	LabelBareReplicaIndex = "replica-index"
	LabelVersion          = "version"

	// OperatorName is the value of LabelOperatorName.
	OperatorName = "ascendjob-controller"
)

// Labels by which the pods of other workloads are found.
const (
	LabelVolcanoJobName = "volcano.sh/job-name"
	// LabelDeployName is added by users to the pods of a Deployment or StatefulSet.
	LabelDeployName = "deploy-name"
)

// The two places in which manifests expect a rank table.
const (
	// TableConfigMapPrefix and a workload's name name a ConfigMap that the user creates.
	TableConfigMapPrefix = "rings-config-"
	// TableVolume is the name of a volume on shared storage.
	TableVolume = "ranktable"
)

// What spec.rankTable adds to a pod.
const (
	AgentContainer   = "ranktable-agent"
	RefreshContainer = "ranktable-refresh"
	AgentTableVolume = "ranktable-agent-table"
	AgentTokenVolume = "ranktable-agent-token"
)

// What spec.supervisor adds to a pod, besides AgentTokenVolume.
const (
	SupervisorContainer = "ascendjob-supervisor"
	SupervisorVolume    = "ascendjob-supervisor"
	// SupervisorDir has the mounts in the training container. It is at the top of the file system, so that it is never
	// inside one of the user's volumes.
	SupervisorDir = "/.ascendjob"
)

// What spec.workdir adds to a pod.
const (
	WorkdirVolume        = "ascendjob-workdir"
	WorkdirArchiveVolume = "ascendjob-workdir-archive"
	// WorkdirKey is the key under which a Secret has its part of the archive.
	WorkdirKey = "part"
)

// Annotations of a pod.
const (
	AnnotationRankIndex    = "hccl/rankIndex"
	AnnotationPodGroup     = "scheduling.k8s.io/group-name"
	AnnotationTaskSpec     = "volcano.sh/task-spec"
	AnnotationDevices910   = "ascend.kubectl.kubernetes.io/ascend-910-configuration"
	AnnotationDevicesA5    = "ascend.kubectl.kubernetes.io/ascend-npu-configuration"
	AnnotationRealDevices  = "huawei.com/AscendReal"
	AnnotationSuperPodRank = "super-pod-rank"
	AnnotationSuperPodID   = "super-pod-id"
	AnnotationHardwareType = "mind-cluster/hardware-type"
	AnnotationSkipPlugin   = "huawei.com/skip-ascend-plugin"
)

// LabelAcceleratorType is the node label that names a node's hardware.
const LabelAcceleratorType = "accelerator-type"

// LabelAccelerator is the node label that names a node's family of chips, such as huawei-Ascend910.
const LabelAccelerator = "accelerator"

// AnnotationNodeSuperPod is the number of a node's physical super pod. It is negative outside a super pod.
const AnnotationNodeSuperPod = "superPodID"

// The device plugin gives a node with Atlas 300I Duo cards the label LabelInferCardType=InferCardDuo.
const (
	LabelInferCardType = "infer-card-type"
	InferCardDuo       = "card-300i-duo"
)

// ClusterD's Service, whose address every pod is given.
const (
	ClusterDNamespace = "mindx-dl"
	ClusterDService   = "clusterd-grpc-svc"
	ClusterDDomain    = ClusterDService + "." + ClusterDNamespace + ".svc.cluster.local"
)
