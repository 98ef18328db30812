package validation

import (
	"slices"

	"k8s.io/utils/ptr"

	"github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/layout"
	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
	"github.com/ascendjob/ascendjob-apiserver/pkg/ascend"
)

// warnOfRestartSettings warns of settings for restarts and rescheduling that have no effect. checkContradictions
// rejects those that contradict a failurePolicy.
func (c *checker) warnOfRestartSettings(view pluginView) {
	mode := view.Labels[ascend.LabelFaultScheduling]
	asked := mode != "" && mode != "off"
	if asked && len(view.roles) == 0 {
		c.warn(labelsPath.Key(ascend.LabelFaultScheduling),
			"has no effect, because Volcano does not schedule this job; use the scheduler %s, or %s",
			ascend.VolcanoScheduler, failurePolicyPath)
	}
	if c.gang.Job.Spec.FailurePolicy != nil {
		return
	}
	if !asked {
		c.warnOfMissingFaultScheduling()
	}
	// The plugin deletes a pod whose container has failed, even if the kubelet has restarted the
	// container. The backoffLimit counts those deletions.
	if retries, _ := view.FaultRetryTimes(); !asked || retries <= 0 || len(view.roles) == 0 {
		c.warnOfUncountedRestarts()
	}
}

// warnOfMissingFaultScheduling covers the labels that the plugin reads only under fault-scheduling.
func (c *checker) warnOfMissingFaultScheduling() {
	warn := func(label, consequence string) {
		c.warn(labelsPath.Key(label), "%s without the label %s; add %[2]s: force (or grace), or use %s instead",
			consequence, ascend.LabelFaultScheduling, failurePolicyPath)
	}
	if retries, _ := c.gang.FaultRetryTimes(); retries > 0 {
		warn(ascend.LabelFaultRetryTimes, "Volcano retries no failed pod")
	}
	if c.gang.PodRescheduling() {
		warn(ascend.LabelPodRescheduling, "Volcano reschedules no pod")
	}
	if strategy := c.gang.Labels[ascend.LabelSubHealthy]; strategy == "graceExit" || strategy == "forceExit" {
		warn(ascend.LabelSubHealthy, "Volcano stops no pod on sub-healthy hardware")
	}
}

func (c *checker) warnOfUncountedRestarts() {
	i := slices.IndexFunc(c.gang.Roles, func(role *layout.Role) bool {
		inPlace := role.RestartPolicy == v1.RestartPolicyOnFailure || role.RestartPolicy == v1.RestartPolicyAlways
		return inPlace && role.Replicas > 0
	})
	if i < 0 || ptr.Deref(c.gang.Job.Spec.RunPolicy.BackoffLimit, 0) <= 0 {
		return
	}
	c.warn(runPolicyPath.Child("backoffLimit"),
		"does not count the container restarts of restartPolicy %s, so a failing container restarts without limit; "+
			"use restartPolicy ExitCode, or Never with %s in place of backoffLimit",
		c.gang.Roles[i].RestartPolicy, failurePolicyPath.Child("maxRestarts"))
}
