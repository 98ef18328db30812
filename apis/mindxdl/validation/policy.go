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

	maxAvoidNodeAfter = 100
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
	scopes := []v1.RestartScope{v1.RestartScopeGang, v1.RestartScopePod}
	if policy.RestartScope != "" && !slices.Contains(scopes, policy.RestartScope) {
		c.reject(field.NotSupported(failurePolicyPath.Child("restartScope"), policy.RestartScope, scopes))
	}
	maxRestarts := int64(ptr.Deref(policy.MaxRestarts, 0))
	c.reject(apivalidation.ValidateNonnegativeField(maxRestarts, failurePolicyPath.Child("maxRestarts"))...)
	c.checkSeconds(failurePolicyPath.Child("startTimeoutSeconds"), policy.StartTimeoutSeconds)
	c.checkSeconds(failurePolicyPath.Child("terminationTimeoutSeconds"), policy.TerminationTimeoutSeconds)
	if after := ptr.Deref(policy.AvoidNodeAfter, 0); after < 0 || after > maxAvoidNodeAfter {
		detail := fmt.Sprintf("must be from 1 to %d, or 0 to avoid no node", maxAvoidNodeAfter)
		c.reject(field.Invalid(failurePolicyPath.Child("avoidNodeAfter"), after, detail))
	}
	c.checkContradictions(policy)
	c.checkInPlaceRestarts(policy)

	path := failurePolicyPath.Child("rules")
	if len(policy.Rules) > maxRules {
		c.reject(field.TooMany(path, len(policy.Rules), maxRules))
		return
	}
	for i, rule := range policy.Rules {
		c.checkRule(path.Index(i), rule)
		matchesAll := len(rule.OnExitCodes)+len(rule.OnPodConditions)+len(rule.OnCauses)+len(rule.Roles) == 0
		if matchesAll && slices.ContainsFunc(policy.Rules[i+1:], ignoresHangs) {
			c.warn(path.Index(i), "matches every failure, so the rules after it are never used")
		}
	}
}

// ignoresHangs is false for a rule that is still used after one that matches every failure.
func ignoresHangs(rule v1.FailureRule) bool { return !slices.Contains(rule.OnCauses, v1.CauseHung) }

func (c *checker) checkSeconds(path *field.Path, seconds *int32) {
	if seconds != nil && *seconds <= 0 {
		c.reject(field.Invalid(path, *seconds, "must be above 0, or left out"))
	}
}

// checkContradictions rejects other settings that control restarts, because they would conflict with the policy.
func (c *checker) checkContradictions(policy *v1.FailurePolicy) {
	contradicts := func(path *field.Path, why string) {
		c.reject(field.Forbidden(path, fmt.Sprintf("cannot be used with %s: %s", failurePolicyPath, why)))
	}
	if c.gang.Job.Spec.RunPolicy.BackoffLimit != nil {
		contradicts(runPolicyPath.Child("backoffLimit"),
			"give the limit as "+failurePolicyPath.Child("maxRestarts").String())
	}
	if times, _ := c.gang.FaultRetryTimes(); times > 0 {
		contradicts(labelsPath.Key(ascend.LabelFaultRetryTimes), "Volcano would retry what the policy handles")
	}
	const hidden = "the kubelet would restart the container, and no pod would ever fail"
	for _, role := range c.gang.Roles {
		switch role.RestartPolicy {
		case v1.RestartPolicyAlways, v1.RestartPolicyOnFailure:
			contradicts(RolePath(role).Child("restartPolicy"), hidden)
		case v1.RestartPolicyExitCode:
			c.warn(RolePath(role).Child("restartPolicy"),
				"ExitCode is ignored: %s handles every exit", failurePolicyPath)
		}
		if role.Container >= 0 && restartsInPlace(&role.Template.Spec.Containers[role.Container]) {
			contradicts(ContainerPath(role).Child("restartPolicy"), hidden)
		}
		grace := role.Template.Spec.TerminationGracePeriodSeconds
		timeout := policy.TerminationTimeoutSeconds
		if grace != nil && timeout != nil && int64(*timeout) < *grace {
			c.warn(failurePolicyPath.Child("terminationTimeoutSeconds"),
				"is below the %s's grace period of %d, so two attempts may overlap", role.Type, *grace)
		}
	}
	if c.gang.RestartsAsGang() && (c.gang.PodRescheduling() || len(c.gang.Strategies()) > 0) {
		c.warn(failurePolicyPath.Child("restartScope"),
			"Gang replaces every pod, so the job's %s or %s will get no chance; use Pod",
			ascend.LabelPodRescheduling, ascend.AnnotationRecoverStrategy)
	}
}

// restartsInPlace reports whether a container's own settings let the kubelet restart it.
func restartsInPlace(container *corev1.Container) bool {
	policy := ptr.Deref(container.RestartPolicy, corev1.ContainerRestartPolicyNever)
	return policy != corev1.ContainerRestartPolicyNever || len(container.RestartPolicyRules) > 0
}

func (c *checker) checkRule(path *field.Path, rule v1.FailureRule) {
	actions := []v1.FailureAction{v1.ActionFailJob, v1.ActionRestart, v1.ActionRestartUncounted}
	if !slices.Contains(actions, rule.Action) {
		c.reject(field.NotSupported(path.Child("action"), rule.Action, actions))
	}
	if len(rule.OnExitCodes) > maxExitCode || len(rule.OnPodConditions) > maxConditions || len(rule.Roles) > MaxRoles {
		c.reject(field.Forbidden(path, fmt.Sprintf("may have at most %d exit codes, %d conditions and %d roles",
			maxExitCode, maxConditions, MaxRoles)))
		return
	}
	for i, code := range rule.OnExitCodes {
		if code < 1 || code > maxExitCode {
			detail := fmt.Sprintf("must be from 1 to %d: no other code is a failure", maxExitCode)
			c.reject(field.Invalid(path.Child("onExitCodes").Index(i), code, detail))
		}
	}
	failureConditions := []corev1.PodConditionType{corev1.DisruptionTarget}
	for i, condition := range rule.OnPodConditions {
		at := path.Child("onPodConditions").Index(i)
		if problems := validation.IsQualifiedName(string(condition)); len(problems) > 0 {
			c.reject(field.Invalid(at, condition, problems[0]))
		} else if meant, ok := nearest(condition, failureConditions); ok && meant != condition {
			c.warn(at, "%q is not a condition that Kubernetes sets; did you mean %q?", condition, meant)
		} else if ascend.IsRoutineCondition(condition) {
			c.reject(field.Invalid(at, condition, "is one that every healthy pod has, and says nothing of a failure"))
		}
	}
	c.checkCauses(path, rule)
	var roles []v1.ReplicaType
	for _, role := range c.gang.Roles {
		roles = append(roles, role.Type)
	}
	for i, role := range rule.Roles {
		isSame := func(known v1.ReplicaType) bool { return strings.EqualFold(string(known), string(role)) }
		if !slices.ContainsFunc(roles, isSame) {
			c.reject(field.NotSupported(path.Child("roles").Index(i), role, roles))
		}
	}
}

// failureCauses are the causes that a rule can match. The others end an attempt without a failure.
var failureCauses = []v1.CauseType{
	v1.CausePodFailed, v1.CausePodDisrupted, v1.CauseNodeLost, v1.CausePodDeleted,
	v1.CauseDeviceFault, v1.CauseStartTimeout, v1.CauseHung,
}

func (c *checker) checkCauses(path *field.Path, rule v1.FailureRule) {
	if len(rule.OnCauses) > maxCauses {
		c.reject(field.TooMany(path.Child("onCauses"), len(rule.OnCauses), maxCauses))
		return
	}
	if slices.Contains(rule.OnCauses, v1.CauseHung) && len(rule.OnExitCodes) > 0 {
		c.warn(path, "never matches a hang, because a hung job has no exit code; give Hung a rule of its own")
	}
	for i, cause := range rule.OnCauses {
		if !slices.Contains(failureCauses, cause) {
			c.reject(field.NotSupported(path.Child("onCauses").Index(i), cause, failureCauses))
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
	worker := c.gang.Worker()
	minimum := int(elastic.MinWorkers)
	path := elasticPath.Child("minWorkers")
	switch {
	case worker == nil:
		c.reject(field.Forbidden(elasticPath, "the job has no Workers"))
	case !slices.Contains(c.schedulers.Grouped(c.gang), worker):
		c.reject(field.Forbidden(elasticPath,
			"needs Workers that Volcano schedules as a gang, to learn what there is room for"))
	case c.gang.SchedulingPolicy().MinResources != nil:
		c.reject(field.Forbidden(elasticPath, minResourcesDetail))
	case minimum < 0 || minimum > worker.Replicas:
		detail := fmt.Sprintf("must be from 0 to %s, which is %d", RolePath(worker).Child("replicas"), worker.Replicas)
		c.reject(field.Invalid(path, minimum, detail))
	case c.gang.WithWorkers(minimum).Pods() == 0:
		c.reject(field.Invalid(path, minimum, "would leave the job without a pod"))
	case worker.Replicas > layout.MaxReplicas:
	default:
		if fit, ok := c.gang.SmallestFit(minimum, worker.Replicas); ok && fit > minimum {
			c.warn(path, "the job shrinks no further than %d: %v", fit, c.gang.WithWorkers(minimum).ValidateSize())
		}
	}
}
