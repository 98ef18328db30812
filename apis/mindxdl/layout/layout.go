// Package layout reads a job's spec as an ordered gang of pods: which roles, how many of each,
// under which names and ranks. It accepts invalid jobs too, so that validation can use it. It is
// not for use outside this module.
package layout

import (
	"cmp"
	"fmt"
	"iter"
	"maps"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
	"github.com/ascendjob/ascendjob-apiserver/pkg/ascend"
)

// Framework is a value of the label "framework".
type Framework string

const (
	PyTorch    Framework = "pytorch"
	MindSpore  Framework = "mindspore"
	TensorFlow Framework = "tensorflow"
)

// Leaders gives the leader's role under each framework.
var Leaders = map[Framework]v1.ReplicaType{
	PyTorch:    v1.ReplicaTypeMaster,
	MindSpore:  v1.ReplicaTypeScheduler,
	TensorFlow: v1.ReplicaTypeChief,
}

// Gang is a job's spec, read. It shares memory with the job.
type Gang struct {
	ascend.Settings
	Job       *v1.AscendJob
	Framework Framework
	// Roles has the leader first.
	Roles []*Role
}

// Role is one entry of a job's replicaSpecs.
type Role struct {
	// Key is the role as the job writes it, and Type as this API does.
	Key, Type     v1.ReplicaType
	Replicas      int
	RestartPolicy v1.RestartPolicy
	Template      *corev1.PodTemplateSpec
	// Container is the index of the container "ascend", or -1.
	Container int
	// NPUs is that container's request.
	NPUs ascend.NPURequest
	// PodPrefix and an index make a pod's name.
	PodPrefix string

	firstRank int
}

// Replica is the place of one pod in a gang.
type Replica struct {
	Role  *Role
	Index int
}

// Of reads a job.
func Of(job *v1.AscendJob) *Gang {
	gang := &Gang{
		Settings:  ascend.Settings{Labels: job.Labels, Annotations: job.Annotations},
		Job:       job,
		Framework: Framework(job.Labels[ascend.LabelFramework]),
	}
	for _, key := range slices.Sorted(maps.Keys(job.Spec.ReplicaSpecs)) {
		gang.Roles = append(gang.Roles, newRole(job, key))
	}
	slices.SortStableFunc(gang.Roles, func(a, b *Role) int { return cmp.Compare(a.order(), b.order()) })
	// A leader without NPUs takes no rank: it shares rank 0 with the first Worker.
	if leader := gang.Leader(); leader != nil && leader.NPUs.Count > 0 {
		for _, role := range gang.Roles[1:] {
			role.firstRank = 1
		}
	}
	return gang
}

func newRole(job *v1.AscendJob, key v1.ReplicaType) *Role {
	spec := job.Spec.ReplicaSpecs[key]
	role := &Role{
		Key:           key,
		Type:          fold(key),
		Replicas:      int(ptr.Deref(spec.Replicas, 1)),
		RestartPolicy: cmp.Or(spec.RestartPolicy, v1.RestartPolicyNever),
		Template:      &spec.Template,
		Container: slices.IndexFunc(spec.Template.Spec.Containers, func(c corev1.Container) bool {
			return c.Name == ascend.ContainerName
		}),
	}
	role.PodPrefix = job.Name + "-" + role.Label() + "-"
	if role.Container >= 0 {
		role.NPUs = ascend.ContainerNPUs(&spec.Template.Spec.Containers[role.Container])
	}
	return role
}

func fold(key v1.ReplicaType) v1.ReplicaType {
	for _, known := range []v1.ReplicaType{v1.ReplicaTypeMaster, v1.ReplicaTypeScheduler, v1.ReplicaTypeChief, v1.ReplicaTypeWorker} {
		if strings.EqualFold(string(key), string(known)) {
			return known
		}
	}
	return key
}

// IsLeader reports whether the role is the one that the Workers meet at.
func (r *Role) IsLeader() bool { return r.Type != v1.ReplicaTypeWorker }

// Label is the role as names and labels spell it.
func (r *Role) Label() string { return strings.ToLower(string(r.Type)) }

func (r *Role) order() int {
	if r.IsLeader() {
		return 0
	}
	return 1
}

// Name is the name of the seat's pod.
func (s Replica) Name() string { return s.Role.PodPrefix + strconv.Itoa(s.Index) }

// Rank is the position of the seat's pod among those of the job.
func (s Replica) Rank() int { return s.Role.firstRank + s.Index }

// Leader returns the leader's role, or nil.
func (g *Gang) Leader() *Role {
	if len(g.Roles) > 0 && g.Roles[0].IsLeader() {
		return g.Roles[0]
	}
	return nil
}

const (
	// MaxReplicas is the most pods that a role may have.
	MaxReplicas = 20000
	// MaxNPUsPerPod is far above any node. It bounds the variables that list a pod's ranks.
	MaxNPUsPerPod = 1024
)

// Validate returns nil if the job's pods can be made. Validation lets no other job in, but one that
// was carried over from Ascend Operator has not been through it.
func (g *Gang) Validate() error {
	leader, known := Leaders[g.Framework]
	if !known {
		return fmt.Errorf("its label %s is %.64q", ascend.LabelFramework, g.Framework)
	}
	for i, role := range g.Roles {
		switch {
		case role.IsLeader() && (role.Type != leader || role.Replicas != 1) || i > 0 && role.Type == g.Roles[i-1].Type:
			return fmt.Errorf("it has the role %.64q, and may have only one %s and its Workers", role.Key, leader)
		case role.Replicas < 0 || role.Replicas > MaxReplicas:
			return fmt.Errorf("its role %.64q has %d replicas", role.Key, role.Replicas)
		case role.Container < 0 || role.NPUs.Count > MaxNPUsPerPod:
			return fmt.Errorf("its role %.64q has no container %s with at most %d NPUs", role.Key, ascend.ContainerName, MaxNPUsPerPod)
		}
	}
	if g.Leader() == nil && (g.Framework != MindSpore || len(g.Roles) == 0) {
		return fmt.Errorf("it has no %s", leader)
	}
	return nil
}

// Replicas yields every seat in rank order.
func (g *Gang) Replicas() iter.Seq[Replica] {
	return func(yield func(Replica) bool) {
		for _, role := range g.Roles {
			for index := range role.Replicas {
				if !yield(Replica{Role: role, Index: index}) {
					return
				}
			}
		}
	}
}

// PositionOf returns where among Replicas the seat of a name is.
func (g *Gang) PositionOf(name string) (position int, ok bool) {
	for _, role := range g.Roles {
		if digits, found := strings.CutPrefix(name, role.PodPrefix); found {
			index, err := strconv.ParseUint(digits, 10, 31)
			return position + int(index), err == nil && int(index) < role.Replicas && (digits[0] != '0' || digits == "0")
		}
		position += role.Replicas
	}
	return 0, false
}

// RoleOf returns the role that a pod's name shows, or "".
func (g *Gang) RoleOf(pod string) v1.ReplicaType {
	for _, role := range g.Roles {
		if strings.HasPrefix(pod, role.PodPrefix) {
			return role.Type
		}
	}
	return ""
}

// Pods is the number of seats.
func (g *Gang) Pods() int {
	pods := 0
	for _, role := range g.Roles {
		pods += role.Replicas
	}
	return pods
}

// Chips is the number of devices that the containers "ascend" of all pods take together.
func (g *Gang) Chips() int64 {
	var chips int64
	for _, role := range g.Roles {
		chips += int64(role.Replicas) * role.NPUs.Chips(g.SoftShare())
	}
	return chips
}

// FirstNPUs returns the request of the first role that has NPUs.
func (g *Gang) FirstNPUs() ascend.NPURequest {
	for _, role := range g.Roles {
		if role.NPUs.Count > 0 {
			return role.NPUs
		}
	}
	return ascend.NPURequest{}
}

// Queue is the Volcano queue that the job asks for.
func (g *Gang) Queue() string {
	return cmp.Or(g.SchedulingPolicy().Queue, ascend.DefaultQueue)
}

// SchedulingPolicy returns the job's policy, or an empty one.
func (g *Gang) SchedulingPolicy() v1.SchedulingPolicy {
	return ptr.Deref(g.Job.Spec.RunPolicy.SchedulingPolicy, v1.SchedulingPolicy{})
}

// HasTable reports whether the job's rank table can ever be completed.
func (g *Gang) HasTable() bool {
	hasNPUs := false
	for _, role := range g.Roles {
		if npus := ascend.PodNPUs(&role.Template.Spec); role.Replicas > 0 && npus.Count > 0 {
			if npus.Kind() == ascend.DynamicVNPU {
				return false // Its chips are never reported.
			}
			hasNPUs = true
		}
	}
	return hasNPUs
}

// Delivery returns how the table gets into the pods, with its defaults. It is nil if the job does
// not ask for that, or has no table to wait for.
func (g *Gang) Delivery() *v1.RankTableDelivery {
	asked := g.Job.Spec.RankTable
	if asked == nil || !g.HasTable() {
		return nil
	}
	return &v1.RankTableDelivery{
		MountPath:      cmp.Or(asked.MountPath, v1.DefaultRankTableMountPath),
		Refresh:        asked.Refresh,
		TimeoutSeconds: cmp.Or(asked.TimeoutSeconds, ptr.To[int32](v1.DefaultRankTableTimeoutSeconds)),
	}
}

// RestartsAsGang reports whether the failure of one pod replaces all.
func (g *Gang) RestartsAsGang() bool {
	policy := g.Job.Spec.FailurePolicy
	return policy != nil && policy.RestartScope != v1.RestartScopePod
}

// PodGroupName is the name of a job's PodGroup.
func PodGroupName(job *v1.AscendJob) string { return job.Name + "-" + string(job.UID) }

// WantsSuspension is true of a job whose spec says that it is not to run.
func WantsSuspension(job *v1.AscendJob) bool { return ptr.Deref(job.Spec.RunPolicy.Suspend, false) }
