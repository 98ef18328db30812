package layout

import v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"

// EndsWithLeader reports whether the job succeeds as soon as its leader does.
func (g *Gang) EndsWithLeader() bool {
	spec := &g.Job.Spec
	return spec.SuccessPolicy == v1.SuccessPolicyLeader || spec.SuccessPolicy == "" && spec.Launcher == v1.LauncherRay
}

// WrapsCommand reports whether the agent is copied into each pod, to run the command of the container "ascend".
func (g *Gang) WrapsCommand() bool {
	spec := &g.Job.Spec
	return spec.Supervisor != nil || spec.Workdir != nil || spec.Launcher == v1.LauncherRay
}

// RunsOwnCommand reports whether a role's pods run the command in their template. Ray's Workers run only Ray.
func (g *Gang) RunsOwnCommand(role *Role) bool {
	return role.IsLeader() || g.Job.Spec.Launcher != v1.LauncherRay
}

// RayDashboardPortName is the name of the leader's port that opens Ray's dashboard to other pods.
const RayDashboardPortName = "dashboard"

// RayDashboardPort returns the number of that port, or 0.
func (g *Gang) RayDashboardPort() int32 {
	if leader := g.Leader(); leader != nil && leader.Container >= 0 {
		for _, port := range leader.Template.Spec.Containers[leader.Container].Ports {
			if port.Name == RayDashboardPortName {
				return port.ContainerPort
			}
		}
	}
	return 0
}

// Workdir returns spec.workdir with its default. It is nil if the job has none.
func (g *Gang) Workdir() *v1.Workdir {
	workdir := g.Job.Spec.Workdir.DeepCopy()
	if workdir != nil && workdir.MountPath == "" {
		workdir.MountPath = v1.DefaultWorkdirMountPath
	}
	return workdir
}
