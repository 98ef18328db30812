package validation

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/layout"
	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
	"github.com/ascendjob/ascendjob-apiserver/pkg/ascend"
)

const (
	withRayDetail     = "cannot be used with spec.launcher Ray: "
	newHeadIsUseless  = "the Workers cannot join a new head, so the leader must not restart without them"
	restartGangAdvice = "; spec.failurePolicy: {} restarts all pods"
)

func (c *checker) checkRay() {
	spec := &c.gang.Job.Spec
	if spec.Launcher != v1.LauncherRay {
		return
	}
	if spec.SuccessPolicy == v1.SuccessPolicyAllWorkers {
		c.reject(field.Invalid(specPath.Child("successPolicy"), spec.SuccessPolicy,
			withRayDetail+"the Workers run until they are stopped; leave this field out"))
	}
	if c.gang.MindIE() {
		c.reject(field.Forbidden(labelsPath.Key(ascend.LabelApp), fmt.Sprintf(
			"%swith the label %s it makes a MindIE job, whose pods do not meet", withRayDetail, ascend.LabelJobID)))
	}
	leader := c.gang.Leader()
	if leader == nil {
		// checkRoleTypes demands the leader of every other job.
		if c.gang.Framework == layout.MindSpore && c.gang.Chips() <= 1 {
			c.reject(field.Required(rolesPath.Key(string(v1.ReplicaTypeScheduler)),
				"spec.launcher Ray starts its head in this pod"))
		}
		return
	}
	if worker := c.gang.Worker(); worker != nil {
		c.checkRayRestarts(leader)
		c.warnOfIgnoredCommand(worker, leader)
	}
	if leader.Container >= 0 {
		c.checkRayPorts(leader)
	}
}

func (c *checker) checkRayRestarts(leader *layout.Role) {
	hasPolicy := c.gang.Job.Spec.FailurePolicy != nil
	restart := leader.RestartPolicy
	switch {
	case hasPolicy && !c.gang.RestartsAsGang():
		c.reject(field.Invalid(failurePolicyPath.Child("restartScope"), v1.RestartScopePod,
			withRayDetail+newHeadIsUseless+"; leave this field out"))
	case !hasPolicy && (restart == v1.RestartPolicyOnFailure || restart == v1.RestartPolicyExitCode):
		c.reject(field.Invalid(RolePath(leader).Child("restartPolicy"), restart,
			withRayDetail+newHeadIsUseless+restartGangAdvice))
	case !hasPolicy && (c.gang.PodRescheduling() || len(c.gang.Strategies()) > 0 || c.gang.HotSwitch()):
		c.warn(specPath.Child("launcher"), "this job's labels or annotations replace single pods, but %s%s",
			newHeadIsUseless, restartGangAdvice)
	}
}

// warnOfIgnoredCommand accepts a copy of the leader's command, because roles often share one template.
func (c *checker) warnOfIgnoredCommand(worker, leader *layout.Role) {
	words := func(role *layout.Role) []string {
		if role.Container < 0 {
			return nil
		}
		container := &role.Template.Spec.Containers[role.Container]
		return slices.Concat(container.Command, container.Args)
	}
	if own := words(worker); len(own) > 0 && !slices.Equal(own, words(leader)) {
		c.warn(ContainerPath(worker).Child("command"),
			"is ignored, and so is args: with spec.launcher Ray, a Worker only joins the cluster")
	}
}

func (c *checker) checkRayPorts(leader *layout.Role) {
	ports := leader.Template.Spec.Containers[leader.Container].Ports
	head := int32(ascend.DefaultPort)
	if i := slices.IndexFunc(ports, func(p corev1.ContainerPort) bool { return p.Name == ascend.PortName }); i >= 0 {
		head = ports[i].ContainerPort
	}
	for i, port := range ports {
		at := ContainerPath(leader).Child("ports").Index(i)
		switch {
		case port.Name != ascend.PortName && port.Name != layout.RayDashboardPortName:
		case port.Protocol != "" && port.Protocol != corev1.ProtocolTCP:
			c.reject(field.Invalid(at.Child("protocol"), port.Protocol, withRayDetail+"Ray listens on TCP"))
		case port.Name == layout.RayDashboardPortName && port.ContainerPort == head:
			c.reject(field.Invalid(at.Child("containerPort"), head, withRayDetail+"Ray's head has this port; use 8265"))
		}
	}
}
