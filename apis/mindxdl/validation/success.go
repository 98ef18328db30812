package validation

import (
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/util/validation/field"

	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
	"github.com/ascendjob/ascendjob-apiserver/pkg/ascend"
)

var successPolicyPath = specPath.Child("successPolicy")

func (c *checker) checkSuccessPolicy() {
	policy := c.gang.Job.Spec.SuccessPolicy
	leader := c.gang.Leader()
	supported := []v1.SuccessPolicy{"", v1.SuccessPolicyAllWorkers, v1.SuccessPolicyLeader}
	switch {
	case !slices.Contains(supported, policy):
		c.reject(notSupported(successPolicyPath, policy, supported))
	case policy == v1.SuccessPolicyLeader && c.gang.MindIE():
		c.reject(field.Invalid(successPolicyPath, policy, fmt.Sprintf(
			"cannot be used in a MindIE job, which serves until it is deleted; the labels %s and %s make this job one",
			ascend.LabelJobID, ascend.LabelApp)))
	case policy == v1.SuccessPolicyLeader && leader == nil:
		c.reject(field.Invalid(successPolicyPath, policy, "needs a leader, and this job has only Workers"))
	case c.gang.EndsWithLeader() && leader != nil && leader.RestartPolicy == v1.RestartPolicyAlways:
		c.reject(field.Invalid(RolePath(leader).Child("restartPolicy"), leader.RestartPolicy,
			"would run the leader's command again after its success, which must end this job; use Never or OnFailure"))
	}
}
