package validation

import (
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/utils/ptr"

	"github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/layout"
	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
	"github.com/ascendjob/ascendjob-apiserver/pkg/ascend"
)

const (
	maxRules      = 20
	maxExitCode   = 255
	maxConditions = 20
	maxCauses     = 20
)

var (
	failurePolicyPath = specPath.Child("failurePolicy")
	elasticPath       = specPath.Child("elastic")
)

func (c *checker) checkFailurePolicy() {
	policy := c.gang.Job.Spec.FailurePolicy
	if policy == nil {
		return
	}
	if scopes := []v1.RestartScope{v1.RestartScopeGang, v1.RestartScopePod}; policy.RestartScope != "" && !slices.Contains(scopes, policy.RestartScope) {
		c.refuse(field.NotSupported(failurePolicyPath.Child("restartScope"), policy.RestartScope, scopes))
	}
	c.refuse(apivalidation.ValidateNonnegativeField(int64(ptr.Deref(policy.MaxRestarts, 0)), failurePolicyPath.Child("maxRestarts"))...)
	c.checkSeconds(failurePolicyPath.Child("startTimeoutSeconds"), policy.StartTimeoutSeconds)
	c.checkSeconds(failurePolicyPath.Child("terminationTimeoutSeconds"), policy.TerminationTimeoutSeconds)
	c.checkContradictions(policy)

	path := failurePolicyPath.Child("rules")
	if len(policy.Rules) > maxRules {
		c.refuse(field.TooMany(path, len(policy.Rules), maxRules))
		return
	}
	for i, rule := range policy.Rules {
		c.checkRule(path.Index(i), rule)
		if len(rule.OnExitCodes)+len(rule.OnPodConditions)+len(rule.OnCauses)+len(rule.Roles) == 0 && i < len(policy.Rules)-1 {
			c.warn(path.Index(i), "matches every failure, so the rules after it are never used")
		}
	}
}

func (c *checker) checkSeconds(path *field.Path, seconds *int32) {
	if seconds != nil && *seconds <= 0 {
		c.refuse(field.Invalid(path, *seconds, "must be above 0, or left out"))
	}
}

// checkContradictions refuses a second authority on restarts.
func (c *checker) checkContradictions(policy *v1.FailurePolicy) {
	contradicts := func(path *field.Path, why string) {
		c.refuse(field.Forbidden(path, fmt.Sprintf("cannot be used with %s: %s", failurePolicyPath, why)))
	}
	if c.gang.Job.Spec.RunPolicy.BackoffLimit != nil {
		contradicts(runPolicyPath.Child("backoffLimit"), "give the limit as "+failurePolicyPath.Child("maxRestarts").String())
	}
	if times, _ := c.gang.FaultRetryTimes(); times > 0 {
		contradicts(labelsPath.Key(ascend.LabelFaultRetryTimes), "Volcano would retry what the policy judges")
	}
	const hidden = "the kubelet would restart the container, and no pod would ever fail"
	for _, role := range c.gang.Roles {
		switch role.RestartPolicy {
		case v1.RestartPolicyAlways, v1.RestartPolicyOnFailure:
			contradicts(RolePath(role).Child("restartPolicy"), hidden)
		case v1.RestartPolicyExitCode:
			c.warn(RolePath(role).Child("restartPolicy"), "ExitCode is ignored: %s judges every exit", failurePolicyPath)
		}
		if role.Container >= 0 {
			container := &role.Template.Spec.Containers[role.Container]
			if ptr.Deref(container.RestartPolicy, corev1.ContainerRestartPolicyNever) != corev1.ContainerRestartPolicyNever || len(container.RestartPolicyRules) > 0 {
				contradicts(ContainerPath(role).Child("restartPolicy"), hidden)
			}
		}
		if grace, timeout := role.Template.Spec.TerminationGracePeriodSeconds, policy.TerminationTimeoutSeconds; grace != nil && timeout != nil && int64(*timeout) < *grace {
			c.warn(failurePolicyPath.Child("terminationTimeoutSeconds"), "is below the %s's grace period of %d, so two attempts may overlap", role.Type, *grace)
		}
	}
	if c.gang.RestartsAsGang() && (c.gang.PodRescheduling() || len(c.gang.Strategies()) > 0) {
		c.warn(failurePolicyPath.Child("restartScope"), "Gang replaces every pod, so the job's %s or %s will get no chance; use Pod",
			ascend.LabelPodRescheduling, ascend.AnnotationRecoverStrategy)
	}
}

func (c *checker) checkRule(path *field.Path, rule v1.FailureRule) {
	if actions := []v1.FailureAction{v1.ActionFailJob, v1.ActionRestart, v1.ActionRestartUncounted}; !slices.Contains(actions, rule.Action) {
		c.refuse(field.NotSupported(path.Child("action"), rule.Action, actions))
	}
	if len(rule.OnExitCodes) > maxExitCode || len(rule.OnPodConditions) > maxConditions || len(rule.Roles) > MaxRoles {
		c.refuse(field.Forbidden(path, fmt.Sprintf("may have at most %d exit codes, %d conditions and %d roles", maxExitCode, maxConditions, MaxRoles)))
		return
	}
	for i, code := range rule.OnExitCodes {
		if code < 1 || code > maxExitCode {
			c.refuse(field.Invalid(path.Child("onExitCodes").Index(i), code, fmt.Sprintf("must be from 1 to %d: no other code is a failure", maxExitCode)))
		}
	}
	for i, condition := range rule.OnPodConditions {
		at := path.Child("onPodConditions").Index(i)
		if problems := validation.IsQualifiedName(string(condition)); len(problems) > 0 {
			c.refuse(field.Invalid(at, condition, problems[0]))
		} else if meant, ok := nearest(condition, []corev1.PodConditionType{corev1.DisruptionTarget}); ok && meant != condition {
			c.warn(at, "%q is not a condition that Kubernetes sets; did you mean %q?", condition, meant)
		} else if ascend.IsRoutineCondition(condition) {
			c.refuse(field.Invalid(at, condition, "is one that every healthy pod has, and says nothing of a failure"))
		}
	}
	c.checkCauses(path, rule)
	var roles []v1.ReplicaType
	for _, role := range c.gang.Roles {
		roles = append(roles, role.Type)
	}
	for i, role := range rule.Roles {
		if !slices.ContainsFunc(roles, func(known v1.ReplicaType) bool { return strings.EqualFold(string(known), string(role)) }) {
			c.refuse(field.NotSupported(path.Child("roles").Index(i), role, roles))
		}
	}
}

// failureCauses are the causes that a rule can meet. The others end an attempt without a failure.
var failureCauses = []v1.CauseType{
	v1.CausePodFailed, v1.CausePodDisrupted, v1.CauseNodeLost, v1.CausePodDeleted, v1.CauseDeviceFault, v1.CauseStartTimeout,
}

func (c *checker) checkCauses(path *field.Path, rule v1.FailureRule) {
	if len(rule.OnCauses) > maxCauses {
		c.refuse(field.TooMany(path.Child("onCauses"), len(rule.OnCauses), maxCauses))
		return
	}
	for i, cause := range rule.OnCauses {
		if !slices.Contains(failureCauses, cause) {
			c.refuse(field.NotSupported(path.Child("onCauses").Index(i), cause, failureCauses))
		}
	}
}

func (c *checker) checkElastic() {
	elastic := c.gang.Job.Spec.Elastic
	if elastic == nil {
		return
	}
	c.checkSeconds(elasticPath.Child("shrinkAfterSeconds"), elastic.ShrinkAfterSeconds)
	if c.gang.NeedsSizeInClusterD() {
		c.warn(elasticPath, "whenever the job shrinks or grows, %s", layout.StaleSizeWarning)
	}
	worker, least, path := c.gang.Worker(), int(elastic.MinWorkers), elasticPath.Child("minWorkers")
	switch {
	case worker == nil:
		c.refuse(field.Forbidden(elasticPath, "the job has no Workers"))
	case !slices.Contains(c.schedulers.Grouped(c.gang), worker):
		c.refuse(field.Forbidden(elasticPath, "needs Workers that Volcano schedules as a gang, to learn what there is room for"))
	case c.gang.SchedulingPolicy().MinResources != nil:
		c.refuse(field.Forbidden(elasticPath, ownMinResources))
	case least < 0 || least > worker.Replicas:
		c.refuse(field.Invalid(path, least, fmt.Sprintf("must be from 0 to %s, which is %d", RolePath(worker).Child("replicas"), worker.Replicas)))
	case c.gang.WithWorkers(least).Pods() == 0:
		c.refuse(field.Invalid(path, least, "would leave the job without a pod"))
	case worker.Replicas > layout.MaxReplicas:
	default:
		if fit, ok := c.gang.SmallestFit(least, worker.Replicas); ok && fit > least {
			c.warn(path, "the job shrinks no further than %d: %v", fit, c.gang.WithWorkers(least).ValidateSize())
		}
	}
}
