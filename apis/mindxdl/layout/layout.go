// Package layout reads a job's spec as an ordered gang of pods: its roles, their numbers of replicas, and each
// replica's name and rank. It accepts invalid jobs too, so that validation can use it. It is not for use outside this
// module.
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

// Gang is a view of a job's spec. It shares memory with the job.
type Gang struct {
	ascend.Settings
	Job       *v1.AscendJob
	Framework Framework
	// Roles has the leader first.
	Roles []*Role
}

// Role is one entry of a job's replicaSpecs.
type Role struct {
	// Key is the role as the job spells it. Type is the role as this API spells it.
	Key, Type     v1.ReplicaType
	Replicas      int
	RestartPolicy v1.RestartPolicy
	Template      *corev1.PodTemplateSpec
	// Container is the index of the container "ascend", or -1.
	Container int
	// NPUs is that container's request.
	NPUs ascend.NPURequest
	// PodPrefix is a pod's name without its index.
	PodPrefix string

	firstRank int
}

// Replica identifies one pod of a gang, by role and index.
type Replica struct {
	Role  *Role
	Index int
}

// Of returns the gang that a job's spec describes.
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
	// A leader without NPUs has no rank of its own. It shares rank 0 with the first Worker.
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
		Type:          canonicalType(key),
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

func canonicalType(key v1.ReplicaType) v1.ReplicaType {
	types := []v1.ReplicaType{v1.ReplicaTypeMaster, v1.ReplicaTypeScheduler, v1.ReplicaTypeChief, v1.ReplicaTypeWorker}
	for _, known := range types {
		if strings.EqualFold(string(key), string(known)) {
			return known
		}
	}
	return key
}

// IsLeader reports whether the role is the one that the Workers connect to.
func (r *Role) IsLeader() bool { return r.Type != v1.ReplicaTypeWorker }

// Label is the role as names and labels spell it.
func (r *Role) Label() string { return strings.ToLower(string(r.Type)) }

func (r *Role) order() int {
	if r.IsLeader() {
		return 0
	}
	return 1
}

// Name is the name of the replica's pod.
func (r Replica) Name() string { return r.Role.PodPrefix + strconv.Itoa(r.Index) }

// Rank is the position of the replica's pod among the pods of the job.
func (r Replica) Rank() int { return r.Role.firstRank + r.Index }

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
	// MaxNPUsPerPod is far more than any node has. It bounds the variables that list a pod's ranks.
	MaxNPUsPerPod = 1024
)

// Validate returns nil if the job's pods can be created. The server accepts no other job, but a job that was migrated
// from Ascend Operator has not been validated.
func (g *Gang) Validate() error {
	leader, known := Leaders[g.Framework]
	if !known {
		return fmt.Errorf("its label %s is %.64q", ascend.LabelFramework, g.Framework)
	}
	for i, role := range g.Roles {
		wrongLeader := role.IsLeader() && (role.Type != leader || role.Replicas != 1)
		duplicate := i > 0 && role.Type == g.Roles[i-1].Type
		switch {
		case wrongLeader || duplicate:
			return fmt.Errorf("it has the role %.64q, and may have only one %s and its Workers", role.Key, leader)
		case role.Replicas < 0 || role.Replicas > MaxReplicas:
			return fmt.Errorf("its role %.64q has %d replicas", role.Key, role.Replicas)
		case role.Container < 0 || role.NPUs.Count > MaxNPUsPerPod:
			return fmt.Errorf("its role %.64q has no container %s with at most %d NPUs",
				role.Key, ascend.ContainerName, MaxNPUsPerPod)
		}
	}
	if g.Leader() == nil && (g.Framework != MindSpore || len(g.Roles) == 0) {
		return fmt.Errorf("it has no %s", leader)
	}
	return nil
}

// Replicas yields every replica in rank order.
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

// PositionOf returns the position in Replicas of the replica with a pod name.
func (g *Gang) PositionOf(name string) (position int, ok bool) {
	for _, role := range g.Roles {
		if digits, found := strings.CutPrefix(name, role.PodPrefix); found {
			index, err := strconv.ParseUint(digits, 10, 31)
			canonical := err == nil && (digits[0] != '0' || digits == "0")
			return position + int(index), canonical && int(index) < role.Replicas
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

// Pods is the number of replicas of all roles.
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

// Delivery returns the job's spec.rankTable, with its defaults. It is nil if the job does not set that field, or has no
// table to wait for.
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

// RestartsAsGang reports whether the failure of one pod replaces all pods.
func (g *Gang) RestartsAsGang() bool {
	policy := g.Job.Spec.FailurePolicy
	return policy != nil && policy.RestartScope != v1.RestartScopePod
}

// PodGroupName is the name of a job's PodGroup.
func PodGroupName(job *v1.AscendJob) string { return job.Name + "-" + string(job.UID) }

// WantsSuspension reports whether the job's spec.runPolicy.suspend is true.
func WantsSuspension(job *v1.AscendJob) bool { return ptr.Deref(job.Spec.RunPolicy.Suspend, false) }
