package validation

import (
	"fmt"

	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"

	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
	"github.com/ascendjob/ascendjob-apiserver/pkg/ascend"
)

func (c *checker) checkInPlaceRestarts(policy *v1.FailurePolicy) {
	path := failurePolicyPath.Child("inPlaceRestarts")
	switch count := policy.InPlaceRestarts; {
	case count == 0:
		return
	case count < 0 || count > v1.MaxInPlaceRestarts:
		c.reject(field.Invalid(path, count, validation.InclusiveRangeError(0, v1.MaxInPlaceRestarts)))
	}
	forbid := func(format string, args ...any) { c.reject(field.Forbidden(path, fmt.Sprintf(format, args...))) }
	if c.gang.Job.Spec.Supervisor == nil {
		forbid("needs %s, which ends and starts the processes; {} takes its defaults", specPath.Child("supervisor"))
	}
	if !c.gang.RestartsAsGang() {
		forbid("cannot be used with %s %s: a restart in place starts the command of every pod again",
			failurePolicyPath.Child("restartScope"), v1.RestartScopePod)
	}
	const hidden = "cannot be used with %s: %s must see a failure itself, and a restart in place would hide it"
	if len(c.gang.Strategies()) > 0 {
		forbid(hidden, annotationsPath.Key(ascend.AnnotationRecoverStrategy), "TaskD")
	}
	if len(c.gang.Strategies()) == 0 && c.gang.RecoveredByClusterD() {
		forbid(hidden, labelsPath.Key(ascend.LabelProcessRecover), "TaskD")
	}
	if c.gang.HotSwitch() {
		forbid("cannot be used with %s=hotSwitch: a backup pod would not wait for the other pods",
			labelsPath.Key(ascend.LabelSubHealthy))
	}
	if c.gang.AsksForPodRescheduling() {
		forbid(hidden, labelsPath.Key(ascend.LabelPodRescheduling), "Ascend's Volcano plugin")
	}
}
