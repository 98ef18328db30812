// Package validation says what is wrong with a job, and what is doubtful. It needs no cluster:
// pod templates are left to the cluster's own validator. It is not for use outside this module.
package validation

import (
	"fmt"
	"maps"
	"slices"

	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/layout"
	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
)

var (
	labelsPath      = field.NewPath("metadata", "labels")
	annotationsPath = field.NewPath("metadata", "annotations")
	specPath        = field.NewPath("spec")
	rolesPath       = specPath.Child("replicaSpecs")
	runPolicyPath   = specPath.Child("runPolicy")
	schedulingPath  = runPolicyPath.Child("schedulingPolicy")
)

// Report is the verdict on a job.
type Report struct {
	// Errors mean that the job can never run.
	Errors field.ErrorList
	// Unschedulable means the same, as far as we know the hardware. An administrator may overrule it.
	Unschedulable field.ErrorList
	// Warnings are for what is only doubtful.
	Warnings []string
}

// Check judges a job.
func Check(gang *layout.Gang, schedulers layout.Schedulers) Report {
	c := &checker{gang: gang, schedulers: schedulers}
	c.checkSettings()
	c.checkPolicies()
	if c.checkRoles() {
		c.checkName()
		c.warnOfHostnames()
		view := newPluginView(gang, schedulers)
		c.checkNPUCounts(view)
		c.warnOfRestartSettings(view)
		c.warnOfTemplateKeys(view)
		c.warnOfPodGroupSettings()
		c.warnOfNPUsInOtherContainers()
		c.checkDelivery()
		c.checkFailurePolicy()
		c.checkElastic()
	}
	return c.Report
}

type checker struct {
	Report
	gang       *layout.Gang
	schedulers layout.Schedulers
}

func (c *checker) refuse(errs ...*field.Error) { c.Errors = append(c.Errors, errs...) }

func (c *checker) warn(path *field.Path, format string, args ...any) {
	c.Warnings = append(c.Warnings, path.String()+": "+fmt.Sprintf(format, args...))
}

func (c *checker) checkPolicies() {
	spec := &c.gang.Job.Spec
	if spec.SuccessPolicy != "" && spec.SuccessPolicy != v1.SuccessPolicyAllWorkers {
		c.refuse(field.NotSupported(specPath.Child("successPolicy"), spec.SuccessPolicy, []v1.SuccessPolicy{"", v1.SuccessPolicyAllWorkers}))
	}
	run := &spec.RunPolicy
	cleanUps := []v1.CleanPodPolicy{v1.CleanPodPolicyNone, v1.CleanPodPolicyRunning, v1.CleanPodPolicyAll}
	if run.CleanPodPolicy != "" && !slices.Contains(cleanUps, run.CleanPodPolicy) {
		c.refuse(field.NotSupported(runPolicyPath.Child("cleanPodPolicy"), run.CleanPodPolicy, cleanUps))
	}
	if seconds := run.ActiveDeadlineSeconds; seconds != nil && *seconds < 0 {
		c.refuse(field.Invalid(runPolicyPath.Child("activeDeadlineSeconds"), *seconds, "must be above 0; leave it out for no deadline"))
	} else if seconds != nil && *seconds == 0 {
		c.warn(runPolicyPath.Child("activeDeadlineSeconds"), "0 sets no deadline")
	}
	if seconds := run.TTLSecondsAfterFinished; seconds != nil {
		c.refuse(apivalidation.ValidateNonnegativeField(int64(*seconds), runPolicyPath.Child("ttlSecondsAfterFinished"))...)
	}
	if limit := run.BackoffLimit; limit != nil && *limit <= 0 {
		c.warn(runPolicyPath.Child("backoffLimit"), "%d sets no limit on restarts; for no restart at all, use %s: {maxRestarts: 0} instead", *limit, failurePolicyPath)
	}
	if len(c.schedulers.Grouped(c.gang)) > 0 {
		c.checkSchedulingPolicy(c.gang.SchedulingPolicy())
	}
}

func (c *checker) checkSchedulingPolicy(policy v1.SchedulingPolicy) {
	if problems := validation.IsDNS1123Subdomain(policy.Queue); policy.Queue != "" && len(problems) > 0 {
		c.refuse(field.Invalid(schedulingPath.Child("queue"), policy.Queue, problems[0]))
	}
	if class := policy.PriorityClass; class != "" && len(validation.IsDNS1123Subdomain(class)) > 0 {
		c.warn(schedulingPath.Child("priorityClass"), "no PriorityClass can be named %.64q, so the job has the default priority", class)
	}
	if policy.MinAvailable != nil {
		switch path, least, pods := schedulingPath.Child("minAvailable"), int(*policy.MinAvailable), c.gang.Pods(); {
		case least < 0:
			c.refuse(field.Invalid(path, least, "must be 0 or more"))
		case least > pods:
			c.warn(path, "%d is more than the job's %d pods, and is taken to mean all of them", least, pods)
		case least < pods:
			c.warn(path, "%d is less than the job's %d pods, so some may hold NPUs while they wait for the rest", least, pods)
		}
	}
	if policy.MinResources != nil {
		for _, name := range slices.Sorted(maps.Keys(*policy.MinResources)) {
			c.warnOfResourceName(schedulingPath.Child("minResources"), name)
			if quantity := (*policy.MinResources)[name]; quantity.Sign() < 0 {
				c.refuse(field.Invalid(Key(schedulingPath.Child("minResources"), string(name)), quantity.String(), "must be 0 or more"))
			}
		}
	}
}
