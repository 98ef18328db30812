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
