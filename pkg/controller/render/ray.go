package render

import (
	"fmt"
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"

	"github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/layout"
	"github.com/ascendjob/ascendjob-apiserver/pkg/agent/ray"
)

// rayEnv takes the place of the framework's variables. Every actor inherits its pod's variables, and would mistake a
// pod's RANK or LOCAL_RANK for its own.
func (r Renderer) rayEnv(env *environment) {
	env.setFromField(ray.EnvPodIP, "status.podIP")

	// A trainer asks for nodes with NPUs, so a leader without any does not count.
	nodes := 0
	for _, role := range r.gang.Roles {
		if role.NPUs.Count > 0 || r.gang.Chips() == 0 {
			nodes += role.Replicas
		}
	}
	npus := r.gang.FirstNPUs().Chips(r.gang.SoftShare())
	env.setDefault(corev1.EnvVar{Name: "NNODES", Value: strconv.Itoa(nodes)})
	env.setDefault(corev1.EnvVar{Name: "NPUS_PER_NODE", Value: strconv.FormatInt(npus, 10)})
}

// addRay makes the agent start Ray in the training container. Only the leader keeps its command.
func (r Renderer) addRay(pod *corev1.PodSpec, replica layout.Replica, options PodOptions) {
	training := &pod.Containers[replica.Role.Container]
	flags := []string{
		"--ray",
		fmt.Sprintf("--ray-port=%d", r.replicaInfo(replica, options).leaderPort),
		fmt.Sprintf("--ray-npus=%d", replica.Role.NPUs.Chips(r.gang.SoftShare())),
	}
	if replica.Role.IsLeader() {
		flags = append(flags, fmt.Sprintf("--ray-workers=%d", r.gang.Workers()))
	} else {
		flags = append(flags, "--ray-head="+options.LeaderIP, fmt.Sprintf("--ray-index=%d", replica.Index))
		training.Command = nil
		training.Args = nil
	}
	if port := r.gang.RayDashboardPort(); port != 0 {
		flags = append(flags, fmt.Sprintf("--ray-dashboard-port=%d", port))
	}
	wrapCommand(training, slices.Concat(flags, rayLimitFlags(pod, training), []string{terminationLogFlag(training)}))
}

// rayLimitFlags has the container's limits, or else the pod's. It rounds a fraction of a CPU up.
func rayLimitFlags(pod *corev1.PodSpec, training *corev1.Container) (flags []string) {
	add := func(flag string, name corev1.ResourceName) {
		limit := training.Resources.Limits[name]
		if limit.IsZero() && pod.Resources != nil {
			limit = pod.Resources.Limits[name]
		}
		if !limit.IsZero() {
			flags = append(flags, fmt.Sprintf("%s=%d", flag, limit.Value()))
		}
	}
	add("--ray-cpus", corev1.ResourceCPU)
	add("--ray-memory", corev1.ResourceMemory)
	return flags
}
