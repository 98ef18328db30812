package layout

import (
	"cmp"
	"slices"

	"github.com/ascendjob/ascendjob-apiserver/pkg/ascend"
)

// Schedulers is the administrator's configuration of the cluster's schedulers.
type Schedulers struct {
	// Gang is true if jobs get PodGroups.
	Gang bool
	// Volcano lists the scheduler names under which Volcano runs.
	Volcano []string
	// Kueue is true if Kueue admits the jobs that name one of its queues.
	Kueue bool
}

// DefaultSchedulers describes a cluster with a default installation of Volcano.
func DefaultSchedulers() Schedulers {
	return Schedulers{Gang: true, Volcano: []string{ascend.VolcanoScheduler}}
}

// Name returns the scheduler of a role's pods. An empty name means the cluster's default scheduler.
func (s Schedulers) Name(gang *Gang, role *Role) string {
	if !s.Gang {
		return role.Template.Spec.SchedulerName
	}
	return cmp.Or(role.Template.Spec.SchedulerName, gang.Job.Spec.SchedulerName, ascend.VolcanoScheduler)
}

// IsVolcano reports whether Volcano schedules a role's pods.
func (s Schedulers) IsVolcano(gang *Gang, role *Role) bool {
	return slices.Contains(s.Volcano, s.Name(gang, role))
}

// Grouped returns the roles whose pods belong to the job's PodGroup. If there are none, the job
// has no PodGroup.
func (s Schedulers) Grouped(gang *Gang) []*Role {
	if !s.Gang {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(gang.Roles), func(role *Role) bool { return !s.IsVolcano(gang, role) })
}
