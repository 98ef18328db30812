package kueueapi

import "k8s.io/apimachinery/pkg/runtime/schema"

// GroupVersion is the version of Kueue's API that the server uses.
var GroupVersion = schema.GroupVersion{Group: "kueue.x-k8s.io", Version: "v1beta2"}

// Kueue's resources.
var (
	Workloads     = GroupVersion.WithResource("workloads")
	LocalQueues   = GroupVersion.WithResource("localqueues")
	ClusterQueues = GroupVersion.WithResource("clusterqueues")
)

// The metadata that Kueue expects on a Workload and on its pods.
const (
	// Finalizer keeps a deleted Workload, and so its quota, until its pods are gone.
	Finalizer   = "kueue.x-k8s.io/resource-in-use"
	LabelJobUID = "kueue.x-k8s.io/job-uid"

	LabelPodSet        = "kueue.x-k8s.io/podset"
	AnnotationWorkload = "kueue.x-k8s.io/workload"
	// TopologyGate keeps a pod from the scheduler until Kueue has given it a node selector.
	TopologyGate = "kueue.x-k8s.io/topology"
)

// The types of a Workload's conditions.
const (
	QuotaReserved = "QuotaReserved"
	Admitted      = "Admitted"
	PodsReady     = "PodsReady"
	Evicted       = "Evicted"
	Requeued      = "Requeued"
	Finished      = "Finished"
	// DeactivationTarget asks Kueue to deactivate a Workload. Kueue puts its message in that of Evicted.
	DeactivationTarget = "DeactivationTarget"
)

// CheckReady is the state of an admission check that has passed.
const CheckReady = "Ready"
