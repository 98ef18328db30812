// Package validation finds a job's errors and warnings. It needs no cluster, and leaves the validation of pod templates
// to kube-apiserver. It is not for use outside this module.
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

// Report is the result of validating a job.
type Report struct {
	// Errors mean that the job can never run.
	Errors field.ErrorList
	// Unschedulable means that the job can never run on the hardware that the server knows. An administrator can turn
	// these errors into warnings.
	Unschedulable field.ErrorList
	// Warnings are for settings that are probably mistakes, but are accepted.
	Warnings []string
}

// Check validates a job.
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
		c.checkWrappedCommand()
		c.checkRay()
		c.checkSupervisor()
		c.checkWorkdir()
		c.checkLauncher()
		c.checkFailurePolicy()
		c.checkElastic()
		c.checkKueue()
	}
	return c.Report
}

type checker struct {
	Report
	gang       *layout.Gang
	schedulers layout.Schedulers
}

func (c *checker) reject(errs ...*field.Error) { c.Errors = append(c.Errors, errs...) }

func (c *checker) warn(path *field.Path, format string, args ...any) {
	c.Warnings = append(c.Warnings, path.String()+": "+fmt.Sprintf(format, args...))
}

func (c *checker) checkPolicies() {
	c.checkSuccessPolicy()
	run := &c.gang.Job.Spec.RunPolicy
	policies := []v1.CleanPodPolicy{v1.CleanPodPolicyNone, v1.CleanPodPolicyRunning, v1.CleanPodPolicyAll}
	if run.CleanPodPolicy != "" && !slices.Contains(policies, run.CleanPodPolicy) {
		c.reject(field.NotSupported(runPolicyPath.Child("cleanPodPolicy"), run.CleanPodPolicy, policies))
	}
	if seconds := run.ActiveDeadlineSeconds; seconds != nil && *seconds < 0 {
		c.reject(field.Invalid(runPolicyPath.Child("activeDeadlineSeconds"), *seconds,
			"must be above 0; leave it out for no deadline"))
	} else if seconds != nil && *seconds == 0 {
		c.warn(runPolicyPath.Child("activeDeadlineSeconds"), "0 sets no deadline")
	}
	if seconds := run.TTLSecondsAfterFinished; seconds != nil {
		path := runPolicyPath.Child("ttlSecondsAfterFinished")
		c.reject(apivalidation.ValidateNonnegativeField(int64(*seconds), path)...)
	}
	if limit := run.BackoffLimit; limit != nil && *limit <= 0 {
		c.warn(runPolicyPath.Child("backoffLimit"),
			"%d sets no limit on restarts; for no restart at all, use %s: {maxRestarts: 0} instead",
			*limit, failurePolicyPath)
	}
	if len(c.schedulers.Grouped(c.gang)) > 0 {
		c.checkSchedulingPolicy(c.gang.SchedulingPolicy())
	}
}

func (c *checker) checkSchedulingPolicy(policy v1.SchedulingPolicy) {
	if problems := validation.IsDNS1123Subdomain(policy.Queue); policy.Queue != "" && len(problems) > 0 {
		c.reject(field.Invalid(schedulingPath.Child("queue"), policy.Queue, problems[0]))
	}
	if class := policy.PriorityClass; class != "" && len(validation.IsDNS1123Subdomain(class)) > 0 {
		c.warn(schedulingPath.Child("priorityClass"),
			"no PriorityClass can be named %.64q, so the job has the default priority", class)
	}
	if policy.MinAvailable != nil {
		path := schedulingPath.Child("minAvailable")
		minimum := int(*policy.MinAvailable)
		pods := c.gang.Pods()
		switch {
		case minimum < 0:
			c.reject(field.Invalid(path, minimum, "must be 0 or more"))
		case minimum > pods:
			c.warn(path, "%d is more than the job's %d pods, and is taken to mean all of them", minimum, pods)
		case minimum < pods:
			c.warn(path, "%d is less than the job's %d pods, so some may hold NPUs while they wait for the rest",
				minimum, pods)
		}
	}
	if policy.MinResources != nil {
		path := schedulingPath.Child("minResources")
		for _, name := range slices.Sorted(maps.Keys(*policy.MinResources)) {
			c.warnOfResourceName(path, name)
			if quantity := (*policy.MinResources)[name]; quantity.Sign() < 0 {
				c.reject(field.Invalid(Key(path, string(name)), quantity.String(), "must be 0 or more"))
			}
		}
	}
}
