package validation

import (
	"fmt"
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/layout"
	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
	"github.com/ascendjob/ascendjob-apiserver/pkg/ascend"
)

var launcherPath = specPath.Child("launcher")

func (c *checker) checkLauncher() {
	switch launcher := c.gang.Job.Spec.Launcher; launcher {
	case "":
		c.warnOfSeparateTrainings()
	case v1.LauncherTorchrun:
		c.checkTorchrun()
	case v1.LauncherRay:
	default:
		c.reject(notSupported(launcherPath, launcher, []v1.Launcher{v1.LauncherTorchrun, v1.LauncherRay}))
	}
}

func (c *checker) checkTorchrun() {
	reject := func(format string, args ...any) {
		c.reject(field.Invalid(launcherPath, v1.LauncherTorchrun, fmt.Sprintf(format, args...)))
	}
	_, isKnown := layout.Leaders[c.gang.Framework]
	switch leader := c.gang.Leader(); {
	case isKnown && c.gang.Framework != layout.PyTorch:
		reject("is only for PyTorch, and the label %s is %s", ascend.LabelFramework, c.gang.Framework)
	case c.gang.MindIE():
		reject("cannot be used in a MindIE job, whose pods do not meet; the labels %s and %s make this job one",
			ascend.LabelJobID, ascend.LabelApp)
	case leader != nil && leader.Container >= 0 && leader.NPUs.Count == 0 && c.gang.Chips() > 0:
		reject("needs a Master with NPUs, because torchrun trains rank 0 there; " +
			"give the Master NPUs, and use one Worker less")
	}
	for _, role := range c.gang.Roles {
		if role.Container >= 0 && role.Replicas > 0 {
			c.warnOfOwnGroup(role)
		}
	}
}

// warnOfOwnGroup warns of the user's settings that win over the launcher's, and keep the pods from forming one group.
func (c *checker) warnOfOwnGroup(role *layout.Role) {
	container := &role.Template.Spec.Containers[role.Container]
	pods := c.gang.Pods()
	for i, variable := range container.Env {
		nodes, err := strconv.Atoi(variable.Value)
		isCount := (variable.Name == "NNODES" || variable.Name == "PET_NNODES") && err == nil
		if isCount && (nodes != pods || c.gang.Job.Spec.Elastic != nil) {
			c.warn(ContainerPath(role).Child("env").Index(i),
				"%s=%d wins over the job's number of pods, which is now %d; remove it, and %s sets it",
				variable.Name, nodes, pods, launcherPath)
		}
	}
	isStandalone := func(call torchrunCall) bool { return call.standalone }
	if pods > 1 && slices.ContainsFunc(findTorchrunCalls(container), isStandalone) {
		c.warn(ContainerPath(role), "with torchrun --standalone, each of the %d pods looks for the others "+
			"on its own host; remove that flag", pods)
	}
}

// warnOfSeparateTrainings finds a torchrun that assumes one node. Nothing else would show that, because such a job
// succeeds.
func (c *checker) warnOfSeparateTrainings() {
	if c.gang.Pods() < 2 || c.gang.Framework != layout.PyTorch || c.gang.MindIE() {
		return
	}
	for _, role := range c.gang.Roles {
		if role.Container < 0 || role.Replicas <= 0 {
			continue
		}
		container := &role.Template.Spec.Containers[role.Container]
		lacksCount := func(call torchrunCall) bool { return !call.mayHaveNodeCount }
		if slices.ContainsFunc(findTorchrunCalls(container), lacksCount) && !mentionsNodeCountVariable(container) {
			c.warn(ContainerPath(role), "torchrun is called without --nnodes, so each of the %d pods will train "+
				"by itself; set %s to %s, and they form one group", c.gang.Pods(), launcherPath, v1.LauncherTorchrun)
			return
		}
	}
}

func mentionsNodeCountVariable(container *corev1.Container) bool {
	const name = "PET_NNODES"
	return slices.ContainsFunc(container.Env, func(variable corev1.EnvVar) bool { return variable.Name == name }) ||
		anyContains(slices.Concat(container.Command, container.Args), name)
}
