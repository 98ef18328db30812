package ascend

// Kueue's labels that users put on a job.
const (
	// LabelKueueQueue names a LocalQueue in the job's namespace.
	LabelKueueQueue = "kueue.x-k8s.io/queue-name"
	// LabelKueuePriorityClass names a WorkloadPriorityClass.
	LabelKueuePriorityClass = "kueue.x-k8s.io/priority-class"
	LabelKueueMaxSeconds    = "kueue.x-k8s.io/max-exec-time-seconds"
)

// Kueue's annotations that users put on a pod template, for topology-aware scheduling. All start with the prefix.
const (
	KueueTopologyPrefix                  = "kueue.x-k8s.io/podset-"
	AnnotationKueueRequiredTopology      = KueueTopologyPrefix + "required-topology"
	AnnotationKueuePreferredTopology     = KueueTopologyPrefix + "preferred-topology"
	AnnotationKueueUnconstrainedTopology = KueueTopologyPrefix + "unconstrained-topology"
	AnnotationKueuePodSetGroup           = KueueTopologyPrefix + "group-name"
)
