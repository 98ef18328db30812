package validation

import (
	"fmt"
	"iter"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/layout"
	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
	"github.com/ascendjob/ascendjob-apiserver/pkg/ascend"
)

// MaxRoles is more than any valid job has. The roles of a job with more are not validated individually.
const MaxRoles = 8

// RolePath is the path of a role's entry in a job.
func RolePath(role *layout.Role) *field.Path { return Key(rolesPath, string(role.Key)) }

// Key is like path.Key, for a key from the user. It escapes and truncates the key.
func Key(path *field.Path, key string) *field.Path {
	quoted := fmt.Sprintf("%.100q", key)
	return path.Key(quoted[1 : len(quoted)-1])
}

func podSpecPath(role *layout.Role) *field.Path { return RolePath(role).Child("template", "spec") }

// ContainerPath is the path of a role's container "ascend".
func ContainerPath(role *layout.Role) *field.Path {
	return podSpecPath(role).Child("containers").Index(role.Container)
}

// checkRoles validates each role. It returns false if the job has no roles, or too many to validate.
func (c *checker) checkRoles() bool {
	switch roles := len(c.gang.Roles); {
	case roles == 0:
		c.reject(field.Required(rolesPath, "a job needs a leader, such as Master, and may have Workers"))
		return false
	case roles > MaxRoles:
		c.reject(field.TooMany(rolesPath, roles, 2))
		return false
	}
	c.checkRoleTypes()
	for _, role := range c.gang.Roles {
		c.checkReplicas(role)
		c.checkContainers(role)
		c.checkAsPod(role)
		c.warnOfTemplate(role)
	}
	return true
}

func (c *checker) checkRoleTypes() {
	leader, known := layout.Leaders[c.gang.Framework]
	allowed := []v1.ReplicaType{leader, v1.ReplicaTypeWorker}
	if !known {
		allowed = append(slices.Sorted(maps.Values(layout.Leaders)), v1.ReplicaTypeWorker)
	}
	seen := map[v1.ReplicaType]v1.ReplicaType{}
	for _, role := range c.gang.Roles {
		if !slices.Contains(allowed, role.Type) {
			c.reject(field.NotSupported(RolePath(role), role.Key, allowed))
		} else if other, ok := seen[role.Type]; ok {
			detail := fmt.Sprintf("is the same role as %q; keep one of them", other)
			c.reject(field.Invalid(RolePath(role), role.Key, detail))
		}
		seen[role.Type] = role.Key
	}

	_, hasLeader := seen[leader]
	leaderPath := rolesPath.Key(string(leader))
	isPyTorchTraining := c.gang.Framework == layout.PyTorch && !c.gang.MindIE() &&
		c.gang.Job.Spec.Launcher != v1.LauncherRay
	switch {
	case !known:
	case !hasLeader && c.gang.Framework != layout.MindSpore:
		c.reject(field.Required(leaderPath, fmt.Sprintf("a %s job needs one %s", c.gang.Framework, leader)))
	case !hasLeader && c.gang.Chips() > 1:
		c.reject(field.Required(leaderPath, fmt.Sprintf(
			"a mindspore job needs one %s unless it has at most 1 NPU; this one has %d", leader, c.gang.Chips())))
	case c.gang.Pods() == 0:
		c.warn(rolesPath, "the job has no pods, so it will neither run nor finish")
	case hasLeader && isPyTorchTraining && c.gang.Leader().NPUs.Count == 0 && c.gang.Chips() > 0:
		c.warn(RolePath(c.gang.Leader()), "the Master has no NPUs, so it and the first Worker both get RANK=0; "+
			"give the Master NPUs, and use one Worker less")
	}
}

func (c *checker) checkReplicas(role *layout.Role) {
	path := RolePath(role)
	isLeader := slices.Contains(slices.Collect(maps.Values(layout.Leaders)), role.Type)
	if isLeader && role.Replicas != 1 {
		detail := fmt.Sprintf("must be 1: a job has exactly one %s", role.Type)
		c.reject(field.Invalid(path.Child("replicas"), role.Replicas, detail))
	} else if role.Replicas < 0 || role.Replicas > layout.MaxReplicas {
		detail := fmt.Sprintf("must be between 0 and %d", layout.MaxReplicas)
		c.reject(field.Invalid(path.Child("replicas"), role.Replicas, detail))
	}
	policies := []v1.RestartPolicy{
		v1.RestartPolicyNever, v1.RestartPolicyOnFailure, v1.RestartPolicyAlways, v1.RestartPolicyExitCode,
	}
	if !slices.Contains(policies, role.RestartPolicy) {
		c.reject(field.NotSupported(path.Child("restartPolicy"), role.RestartPolicy, policies))
	}
}

func (c *checker) checkContainers(role *layout.Role) {
	path := podSpecPath(role).Child("containers")
	if role.Container < 0 {
		c.reject(field.Required(path, fmt.Sprintf("one container must be named %q", ascend.ContainerName)))
	} else if role.NPUs.Count > layout.MaxNPUsPerPod {
		c.reject(field.Invalid(npuPath(role), role.NPUs.Count, fmt.Sprintf("must be at most %d", layout.MaxNPUsPerPod)))
	}
	if role.Container >= 0 && role.Template.Spec.Containers[role.Container].Image == "" {
		c.reject(field.Required(ContainerPath(role).Child("image"), ""))
	}
	for i, container := range role.Template.Spec.Containers {
		c.warnOfContainer(path.Index(i), &container)
	}
}

// checkAsPod applies the rules that kube-apiserver has for a pod but not for a template.
func (c *checker) checkAsPod(role *layout.Role) {
	pod := &role.Template.Spec
	for path, container := range allContainers(role) {
		if container.Image != strings.TrimSpace(container.Image) {
			c.reject(field.Invalid(path.Child("image"), container.Image,
				"must not have leading or trailing whitespace"))
		}
	}
	if pod.NodeName != "" && len(pod.SchedulingGates) > 0 {
		c.reject(field.Forbidden(podSpecPath(role).Child("nodeName"), "cannot be set together with schedulingGates"))
	}
	path := RolePath(role).Child("template", "metadata", "finalizers")
	c.reject(apivalidation.ValidateFinalizers(role.Template.Finalizers, path)...)
	for i, finalizer := range role.Template.Finalizers {
		standard := finalizer == metav1.FinalizerOrphanDependents || finalizer == metav1.FinalizerDeleteDependents
		if !standard && !strings.Contains(finalizer, "/") {
			c.reject(field.Invalid(path.Index(i), finalizer, "must have a domain, as in example.com/name"))
		}
	}
}

// allContainers yields a role's init containers and containers, each with its path.
func allContainers(role *layout.Role) iter.Seq2[*field.Path, *corev1.Container] {
	return func(yield func(*field.Path, *corev1.Container) bool) {
		pod := &role.Template.Spec
		for i := range pod.InitContainers {
			if !yield(podSpecPath(role).Child("initContainers").Index(i), &pod.InitContainers[i]) {
				return
			}
		}
		for i := range pod.Containers {
			if !yield(podSpecPath(role).Child("containers").Index(i), &pod.Containers[i]) {
				return
			}
		}
	}
}

func (c *checker) warnOfResourceName(path *field.Path, name corev1.ResourceName) {
	if meant, ok := nearest(name, ascend.KnownResources); ok && meant != name {
		c.warn(path, "%q is not a known NPU resource; did you mean %q?", name, meant)
	}
}

func (c *checker) warnOfContainer(path *field.Path, container *corev1.Container) {
	seen := sets.New[string]()
	for i, variable := range container.Env {
		if seen.Has(variable.Name) {
			c.warn(path.Child("env").Index(i), "%.64q is set twice; the later value wins", variable.Name)
		}
		seen.Insert(variable.Name)
	}
	resources := sets.KeySet(container.Resources.Requests).Union(sets.KeySet(container.Resources.Limits))
	for _, name := range sets.List(resources) {
		c.warnOfResourceName(path.Child("resources"), name)
	}
	if container.Name != ascend.ContainerName && ascend.ContainerNPUs(container).Count > 0 {
		c.warn(path.Child("resources"),
			"only the NPUs of the container %q count towards the framework's variables", ascend.ContainerName)
	}
}

func (c *checker) warnOfTemplate(role *layout.Role) {
	pod := &role.Template.Spec
	if pod.RestartPolicy != "" && string(pod.RestartPolicy) != string(role.RestartPolicy) {
		c.warn(podSpecPath(role).Child("restartPolicy"),
			"is ignored: the role's restartPolicy, %.64q, applies; set %s instead",
			role.RestartPolicy, RolePath(role).Child("restartPolicy"))
	}
	setsInterface := func(variable corev1.EnvVar) bool { return variable.Name == "HCCL_IF_IP" }
	usesHostInterfaces := pod.HostNetwork && role.NPUs.Count > 0
	if usesHostInterfaces && !slices.ContainsFunc(pod.Containers[role.Container].Env, setsInterface) {
		c.warn(podSpecPath(role).Child("hostNetwork"),
			"HCCL_IF_IP is not set, so HCCL may pick the wrong one of the host's interfaces; "+
				"add {name: HCCL_IF_IP, valueFrom: {fieldRef: {fieldPath: status.hostIP}}} to the container's env")
	}
	name := c.schedulers.Name(c.gang, role)
	if meant, ok := nearest(name, c.schedulers.Volcano); ok && meant != name {
		c.warn(RolePath(role),
			"the scheduler %q is not Volcano, so these pods are not scheduled as a gang; did you mean %q?", name, meant)
	}
}
