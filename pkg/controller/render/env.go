package render

import (
	"cmp"
	"path"
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"

	"github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/layout"
	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
	"github.com/ascendjob/ascendjob-apiserver/pkg/agent/tablefile"
	"github.com/ascendjob/ascendjob-apiserver/pkg/ascend"
)

// frameworks holds what each framework adds to the common variables.
var frameworks = map[layout.Framework]func(*environment, replicaInfo){
	layout.PyTorch:    pytorchEnv,
	layout.MindSpore:  mindsporeEnv,
	layout.TensorFlow: tensorflowEnv,
}

// replicaInfo is one pod, as a framework needs to know it.
type replicaInfo struct {
	layout.Replica
	ascend.Settings
	leaderIP   string
	leaderPort int32
	// localSize and worldSize count the chips of the pod and of the job. Neither is known, and
	// sized is false, where chips are cut on demand.
	localSize, worldSize int64
	sized                bool
}

// Env returns the variables that a replica's container "ascend" is given.
func (r Renderer) Env(replica layout.Replica, options PodOptions) []corev1.EnvVar {
	env := &environment{own: replica.Role.Template.Spec.Containers[replica.Role.Container].Env}
	switch {
	case r.gang.MindIE():
		mindieEnv(env, r.gang.Settings, options)
	case r.gang.Leader() != nil:
		r.commonEnv(env, replica, options)
		if r.gang.Job.Spec.Launcher == v1.LauncherRay {
			r.rayEnv(env)
		} else if r.gang.FirstNPUs().Count > 0 {
			frameworks[r.gang.Framework](env, r.replicaInfo(replica, options))
		}
		r.torchrunEnv(env, replica, options)
	}
	if delivery := r.gang.Delivery(); delivery != nil {
		env.set("RANK_TABLE_FILE", path.Join(delivery.MountPath, tablefile.TableName))
	}
	return env.injected
}

func (r Renderer) replicaInfo(replica layout.Replica, options PodOptions) replicaInfo {
	npus := replica.Role.NPUs
	if npus.Count == 0 && replica.Role.IsLeader() {
		npus = r.gang.FirstNPUs() // Such a leader gets the size of a Worker.
	}
	ports := leaderPorts(r.gang.Leader())
	return replicaInfo{
		Replica:    replica,
		Settings:   r.gang.Settings,
		leaderIP:   options.LeaderIP,
		leaderPort: ports[slices.IndexFunc(ports, isRendezvousPort)].ContainerPort,
		localSize:  npus.Chips(r.gang.SoftShare()),
		worldSize:  r.gang.Chips(),
		sized:      r.gang.SoftShare() || r.gang.FirstNPUs().Kind() != ascend.DynamicVNPU,
	}
}

func (r Renderer) commonEnv(env *environment, replica layout.Replica, options PodOptions) {
	role := replica.Role
	// Only Volcano writes the annotation. Under another scheduler the empty value would hide the
	// chips that the device plugin chose.
	if role.NPUs.Kind() == ascend.WholeNPU && !r.gang.SoftShare() && r.schedulers.IsVolcano(r.gang, role) {
		env.setFromAnnotation("ASCEND_VISIBLE_DEVICES", string(role.NPUs.Resource))
	}
	env.set("MINDX_TASK_ID", string(r.gang.Job.UID))
	clusterDEnv(env, options)
	env.set("HostNetwork", strconv.FormatBool(role.Template.Spec.HostNetwork))
	switch {
	case role.NPUs.Count == 0:
	case r.gang.SoftSuperPods() && role.NPUs.Resource != ascend.ResourceA5:
		env.setFromAnnotation("HCCL_LOGIC_SUPERPOD_ID", ascend.AnnotationSuperPodRank)
	default:
		block := r.gang.SuperPodBlock(r.gang.FirstNPUs())
		env.setInt("HCCL_LOGIC_SUPERPOD_ID", int64(ascend.LogicalSuperPod(replica.Rank(), block, role.NPUs.Count)))
	}
	env.set("REPLICA_TYPE", string(role.Type))
}

func clusterDEnv(env *environment, options PodOptions) {
	env.set("MINDX_SERVER_IP", cmp.Or(options.ClusterDIP, ascend.ClusterDDomain))
	env.set("MINDX_SERVER_DOMAIN", ascend.ClusterDDomain)
}

// environment collects the variables to inject, in order, with one entry for each name.
type environment struct {
	own, injected []corev1.EnvVar
}

func (e *environment) put(variable corev1.EnvVar) {
	if i := slices.IndexFunc(e.injected, named(variable.Name)); i >= 0 {
		e.injected[i] = variable
	} else {
		e.injected = append(e.injected, variable)
	}
}

// setDefault leaves a variable alone if it is the user's, or has been set already.
func (e *environment) setDefault(variable corev1.EnvVar) {
	if _, isSet := e.lookup(variable.Name); !isSet {
		e.put(variable)
	}
}

func (e *environment) set(name, value string) { e.put(corev1.EnvVar{Name: name, Value: value}) }

func (e *environment) setInt(name string, value int64) { e.set(name, strconv.FormatInt(value, 10)) }

func (e *environment) setFromField(name, field string) {
	e.put(corev1.EnvVar{
		Name:      name,
		ValueFrom: &corev1.EnvVarSource{FieldRef: &corev1.ObjectFieldSelector{FieldPath: field}},
	})
}

func (e *environment) setFromAnnotation(name, key string) {
	e.setFromField(name, "metadata.annotations['"+key+"']")
}

// setLeaderAddress gives the leader its own pod IP, on which it can listen, and others its Service.
func (e *environment) setLeaderAddress(name string, pod replicaInfo) {
	if pod.Role.IsLeader() {
		e.setFromField(name, "status.podIP")
	} else {
		e.set(name, pod.leaderIP)
	}
}

// lookup returns the value that a variable has so far, whether it is injected or the user's.
func (e *environment) lookup(name string) (value string, ok bool) {
	for _, variable := range slices.Backward(slices.Concat(e.own, e.injected)) {
		if variable.Name == name {
			return variable.Value, true
		}
	}
	return "", false
}

func named(name string) func(corev1.EnvVar) bool {
	return func(variable corev1.EnvVar) bool { return variable.Name == name }
}
