package mindxdl

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
)

// These types keep the memory layout of v1, which makes each generated conversion a cast.

type (
	ReplicaType      string
	RestartPolicy    string
	SuccessPolicy    string
	Launcher         string
	CleanPodPolicy   string
	JobConditionType string
	RankTableState   string
	RestartScope     string
	FailureAction    string
	CauseType        string
	Blame            string
	UsageCategory    string
)

// +k8s:deepcopy-gen:interfaces=k8s.io/apimachinery/pkg/runtime.Object

type AscendJob struct {
	metav1.TypeMeta
	metav1.ObjectMeta
	Spec   AscendJobSpec
	Status AscendJobStatus
}

// +k8s:deepcopy-gen:interfaces=k8s.io/apimachinery/pkg/runtime.Object

type AscendJobList struct {
	metav1.TypeMeta
	metav1.ListMeta
	Items []AscendJob
}

type AscendJobSpec struct {
	ReplicaSpecs  map[ReplicaType]ReplicaSpec
	SchedulerName string
	SuccessPolicy SuccessPolicy
	RunPolicy     RunPolicy
	RankTable     *RankTableDelivery
	FailurePolicy *FailurePolicy
	Elastic       *ElasticPolicy
	Supervisor    *Supervisor
	Launcher      Launcher
	Workdir       *Workdir
}

type Workdir struct {
	SecretNames []string
	SHA256      string
	MountPath   string
}

type Supervisor struct {
	HangSeconds  *int32
	StartSeconds *int32
	StepPattern  string
	Pipefail     bool
}

type FailurePolicy struct {
	RestartScope              RestartScope
	MaxRestarts               *int32
	Rules                     []FailureRule
	StartTimeoutSeconds       *int32
	TerminationTimeoutSeconds *int32
	InPlaceRestarts           int32
	AvoidNodeAfter            *int32
}

type FailureRule struct {
	Action          FailureAction
	OnExitCodes     []int32
	OnPodConditions []corev1.PodConditionType
	OnCauses        []CauseType
	Roles           []ReplicaType
}

type ElasticPolicy struct {
	MinWorkers         int32
	ShrinkAfterSeconds *int32
}

type RankTableDelivery struct {
	MountPath      string
	Refresh        bool
	TimeoutSeconds *int32
}

type ReplicaSpec struct {
	Replicas      *int32
	RestartPolicy RestartPolicy
	Template      corev1.PodTemplateSpec
}

type RunPolicy struct {
	CleanPodPolicy          CleanPodPolicy
	BackoffLimit            *int32
	ActiveDeadlineSeconds   *int64
	TTLSecondsAfterFinished *int32
	SchedulingPolicy        *SchedulingPolicy
	Suspend                 *bool
}

type SchedulingPolicy struct {
	MinAvailable  *int32
	Queue         string
	PriorityClass string
	MinResources  *corev1.ResourceList
}

type AscendJobStatus struct {
	State              JobConditionType
	WaitingFor         string
	WaitingReason      WaitingReason
	Conditions         []JobCondition
	ReplicaStatuses    map[ReplicaType]ReplicaStatus
	ReadyPods          int32
	CurrentPods        int32
	SucceededPods      []byte
	Restarts           int32
	Attempt            int32
	AttemptStartTime   *metav1.Time
	Attempts           []Attempt
	GangGeneration     int32
	PlacementResetTime *metav1.Time
	SuspensionPending  bool
	Workers            *int32
	DesiredWorkers     *int32
	Elastic            *ElasticStatus
	Progress           *Progress
	AvoidedNodes       []string
	NodeAvoidance      *NodeAvoidance
	NPUSeconds         *NPUSeconds
	QueuedSeconds      int64
	UsageInterval      *UsageInterval
	SuspendedSeconds   int64
	HeldNPUs           int64
	LeaderIP           string
	RankTable          *RankTableSummary
	StartTime          *metav1.Time
	CompletionTime     *metav1.Time
	LastReconcileTime  *metav1.Time
	ObservedGeneration int64
}

type WaitingReason string

type Attempt struct {
	Number    int32
	StartTime *metav1.Time
	EndTime   metav1.Time
	Action    FailureAction
	InPlace   bool
	Cause     Cause
}

type Cause struct {
	Type      CauseType
	Time      *metav1.Time
	Pod       string
	Node      string
	Container string
	ExitCode  int32
	Reason    string
	Message   string
	Faults    []string
}

type Progress struct {
	Step                    int64
	TotalSteps              int64
	LastProgressTime        *metav1.Time
	EstimatedCompletionTime *metav1.Time
	HungSince               *metav1.Time
	SuspectPod              string
	SuspectNode             string
	LastUpdateTime          *metav1.Time
}

type NodeAvoidance struct {
	Failures    []NodeFailures
	PausedUntil *metav1.Time
	Pauses      int32
}

type NodeFailures struct {
	Node        string
	Pod         string
	Blame       Blame
	Count       int32
	LastTime    metav1.Time
	LastAttempt *int32
}

type NPUSeconds struct {
	Starting   int64
	Running    int64
	Hung       int64
	Restarting int64
	Unknown    int64
}

type UsageInterval struct {
	Since         metav1.MicroTime
	Category      UsageCategory
	CategorySince metav1.MicroTime
	NPUs          int64
	Queued        bool
}

type ElasticStatus struct {
	UnplacedSince *metav1.Time
	LastStepTime  *metav1.Time
	ProbedWorkers int32
	GrowingTo     int32
	FailedGrowths int32
}

type JobCondition struct {
	Type               JobConditionType
	Status             corev1.ConditionStatus
	Reason             string
	Message            string
	LastUpdateTime     metav1.Time
	LastTransitionTime metav1.Time
}

type ReplicaStatus struct {
	Active        int32
	Succeeded     int32
	Failed        int32
	LabelSelector *metav1.LabelSelector
}

type RankTableSummary struct {
	State         RankTableState
	Ranks         int32
	DeliveryError string
	SplitSuperPod string
}

// +k8s:deepcopy-gen:interfaces=k8s.io/apimachinery/pkg/runtime.Object

type RankTable struct {
	metav1.TypeMeta
	metav1.ObjectMeta
	Status RankTableStatus
	HCCL   *runtime.RawExtension
}

// +k8s:deepcopy-gen:interfaces=k8s.io/apimachinery/pkg/runtime.Object

type RankTableList struct {
	metav1.TypeMeta
	metav1.ListMeta
	Items []RankTable
}

type RankTableStatus struct {
	State         RankTableState
	Format        string
	Ranks         int32
	ReadyPods     int32
	TotalPods     int32
	WaitingFor    []AwaitedPod
	Warnings      []string
	DeliveryError string
	Conditions    []metav1.Condition
}

type AwaitedPod struct {
	Pod     string
	Reason  string
	Message string
}
