package render

import (
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	netutils "k8s.io/utils/net"

	"github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/layout"
	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
)

// sharedWithInitContainers are the framework's variables that init containers get with the launcher Torchrun.
var sharedWithInitContainers = []string{"RANK", "WORLD_SIZE", "LOCAL_WORLD_SIZE", "MASTER_ADDR", "MASTER_PORT"}

// torchrunEnv adds the variables from which torchrun takes the defaults of its flags, and those that MindSpeed-LLM's
// scripts pass to it. They describe a static rendezvous. The backend c10d would not do, because the leader does not
// recognize its Service's address as its own, and so no pod would host the store.
func (r Renderer) torchrunEnv(env *environment, replica layout.Replica, options PodOptions) {
	if r.gang.Job.Spec.Launcher != v1.LauncherTorchrun {
		return
	}
	pod := r.replicaInfo(replica, options)
	nodes := strconv.Itoa(r.gang.Pods())
	// Replica.Rank would give 0 to two pods of a job without NPUs.
	position, _ := r.gang.PositionOf(replica.Name())
	rank := strconv.Itoa(position)
	processes := strconv.FormatInt(max(pod.localSize, 1), 10)
	port := strconv.Itoa(int(pod.leaderPort))
	host := pod.leaderIP
	if netutils.IsIPv6String(host) {
		host = "[" + host + "]" // torchrun appends a colon and the port.
	}

	// A user can run fewer processes than the pod has chips, but the group always has all pods. So of the scripts'
	// variables, only this one changes what torchrun does.
	perNode := corev1.EnvVar{Value: processes}
	for _, own := range env.own {
		if own.Name == "NPUS_PER_NODE" && (own.Value != "" || own.ValueFrom != nil) {
			perNode = *own.DeepCopy()
		}
	}
	perNode.Name = "PET_NPROC_PER_NODE"

	for _, variable := range []corev1.EnvVar{
		{Name: "PET_NNODES", Value: nodes},
		{Name: "PET_NODE_RANK", Value: rank},
		perNode,
		{Name: "PET_MASTER_ADDR", Value: host},
		{Name: "PET_MASTER_PORT", Value: port},
		{Name: "NNODES", Value: nodes},
		{Name: "NODE_RANK", Value: rank},
		{Name: "NPUS_PER_NODE", Value: processes},
		// A job without NPUs gets none of the framework's variables.
		{Name: "MASTER_ADDR", Value: pod.leaderIP},
		{Name: "MASTER_PORT", Value: port},
	} {
		env.setDefault(variable)
	}
}

// InitEnv returns the variables that one of a replica's own init containers is given.
func (r Renderer) InitEnv(replica layout.Replica, container *corev1.Container, options PodOptions) []corev1.EnvVar {
	if r.gang.Job.Spec.Launcher != v1.LauncherTorchrun || r.gang.Leader() == nil {
		return nil
	}
	framework := &environment{}
	if r.gang.FirstNPUs().Count > 0 {
		pytorchEnv(framework, r.replicaInfo(replica, options))
	}
	env := &environment{own: container.Env}
	for _, variable := range framework.injected {
		if slices.Contains(sharedWithInitContainers, variable.Name) {
			env.setDefault(variable)
		}
	}
	r.torchrunEnv(env, replica, options)
	return env.injected
}
