package install

import (
	"testing"

	"k8s.io/apimachinery/pkg/api/apitesting/roundtrip"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/randfill"

	"github.com/ascendjob/ascendjob-apiserver/apis/mindxdl"
)

// fillers keep random objects clear of the values that defaulting would replace.
func fillers(serializer.CodecFactory) []any {
	return []any{
		func(spec *mindxdl.ReplicaSpec, c randfill.Continue) {
			spec.Replicas = ptr.To(c.Int31())
			spec.RestartPolicy = mindxdl.RestartPolicy("x" + c.String(0))
			c.Fill(&spec.Template.Labels)
			c.Fill(&spec.Template.Spec.NodeSelector)
		},
		func(policy *mindxdl.CleanPodPolicy, c randfill.Continue) {
			*policy = mindxdl.CleanPodPolicy("x" + c.String(0))
		},
		func(policy *mindxdl.SchedulingPolicy, c randfill.Continue) {
			c.FillNoCustom(policy)
			if policy.MinResources != nil && *policy.MinResources == nil {
				policy.MinResources = nil
			}
		},
		func(table *mindxdl.RankTableDelivery, c randfill.Continue) {
			table.MountPath = "/" + c.String(0)
			table.Refresh = c.Bool()
			table.TimeoutSeconds = ptr.To(c.Int31())
		},
		func(policy *mindxdl.FailurePolicy, c randfill.Continue) {
			c.FillNoCustom(policy)
			policy.RestartScope = "x" + policy.RestartScope
			policy.MaxRestarts = ptr.To(c.Int31())
		},
		func(supervisor *mindxdl.Supervisor, c randfill.Continue) {
			c.FillNoCustom(supervisor)
			supervisor.HangSeconds = ptr.To(c.Int31())
			supervisor.StartSeconds = ptr.To(c.Int31())
		},
		func(workdir *mindxdl.Workdir, c randfill.Continue) {
			c.FillNoCustom(workdir)
			workdir.MountPath = "/" + workdir.MountPath
		},
		func(policy *mindxdl.ElasticPolicy, c randfill.Continue) {
			policy.MinWorkers = c.Int31()
			policy.ShrinkAfterSeconds = ptr.To(c.Int31())
		},
		func(raw *runtime.RawExtension, _ randfill.Continue) { raw.Raw = []byte(`{"status":"initializing"}`) },
	}
}

func TestEveryFieldSurvivesStorage(t *testing.T) {
	roundtrip.RoundTripTestForAPIGroup(t, Install, fillers)
}
