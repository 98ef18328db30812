package v1

import (
	"cmp"

	"k8s.io/utils/ptr"
)

// The defaults of RankTableDelivery. Existing start scripts expect the rank table at the default path.
const (
	DefaultRankTableMountPath      = "/user/serverid/devindex/config"
	DefaultRankTableTimeoutSeconds = 1800
)

// The defaults of FailurePolicy and ElasticPolicy.
const (
	DefaultMaxRestarts        = 3
	DefaultAvoidNodeAfter     = 2
	DefaultShrinkAfterSeconds = 300
)

// The defaults of Supervisor.
const (
	DefaultHangSeconds  = 600
	DefaultStartSeconds = 3600
)

// DefaultWorkdirMountPath is not /workspace, because many training images keep their own code there.
const DefaultWorkdirMountPath = "/workdir"

// SetDefaults_AscendJob sets the defaults of the job's own optional fields. Pod templates are not changed, because
// kube-apiserver sets the defaults of each pod by the rules of its own version.
// +k8s:defaulter-gen=covers
func SetDefaults_AscendJob(job *AscendJob) { //nolint:staticcheck // defaulter-gen finds it by this name.
	spec := &job.Spec
	if spec.RunPolicy.CleanPodPolicy == "" {
		spec.RunPolicy.CleanPodPolicy = CleanPodPolicyNone
	}
	if table := spec.RankTable; table != nil {
		table.MountPath = cmp.Or(table.MountPath, DefaultRankTableMountPath)
		table.TimeoutSeconds = cmp.Or(table.TimeoutSeconds, ptr.To[int32](DefaultRankTableTimeoutSeconds))
	}
	if policy := spec.FailurePolicy; policy != nil {
		policy.RestartScope = cmp.Or(policy.RestartScope, RestartScopeGang)
		policy.MaxRestarts = cmp.Or(policy.MaxRestarts, ptr.To[int32](DefaultMaxRestarts))
		// AvoidNodeAfter stays unset, so that a job of an earlier release is read as it was stored.
	}
	if supervisor := spec.Supervisor; supervisor != nil {
		supervisor.HangSeconds = cmp.Or(supervisor.HangSeconds, ptr.To[int32](DefaultHangSeconds))
		supervisor.StartSeconds = cmp.Or(supervisor.StartSeconds, ptr.To[int32](DefaultStartSeconds))
	}
	if workdir := spec.Workdir; workdir != nil {
		workdir.MountPath = cmp.Or(workdir.MountPath, DefaultWorkdirMountPath)
	}
	if elastic := spec.Elastic; elastic != nil {
		elastic.ShrinkAfterSeconds = cmp.Or(elastic.ShrinkAfterSeconds, ptr.To[int32](DefaultShrinkAfterSeconds))
	}
	for role, replica := range spec.ReplicaSpecs {
		if replica.Replicas == nil {
			replica.Replicas = ptr.To[int32](1)
		}
		if replica.RestartPolicy == "" {
			replica.RestartPolicy = RestartPolicyNever
		}
		spec.ReplicaSpecs[role] = replica
	}
}
