package lifecycle

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"
	scheduling "volcano.sh/apis/pkg/apis/scheduling/v1beta1"

	"github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/layout"
	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
)

// followSize gives the job the number of Workers that its spec asks for. Every pod is told the
// world's size when it is made, so all are made again.
func (p *pass) followSize() {
	has, asked := p.Gang.Workers(), layout.Of(p.job).Workers()
	elastic := p.job.Spec.Elastic
	// One that lacks room already does not give up what it has, but finds out whether there is more.
	shrunk := elastic != nil && p.Status.State != v1.JobSuspended && has < int(ptr.Deref(p.Status.DesiredWorkers, 0)) && has >= int(elastic.MinWorkers)
	p.Status.Workers, p.Status.DesiredWorkers = ptr.To(int32(has)), ptr.To(int32(asked))
	if asked < has || asked > has && !shrunk {
		p.Status.Elastic = nil
		p.resize(asked, "as asked")
	}
}

func (p *pass) resize(workers int, why string) {
	if p.Gang.NeedsSizeInClusterD() {
		p.notef(corev1.EventTypeWarning, "ClusterDSizeStale", "the job goes to %d Workers, but %s", workers, layout.StaleSizeWarning)
	}
	p.interrupt(v1.CauseResized, fmt.Sprintf("the job goes from %d Workers to %d, %s", p.Gang.Workers(), workers, why), workers)
}

// missized is true of a PodGroup that has yet to follow a change in the number of its pods. It is
// changed and not replaced, so the job keeps its place in the queue.
func (p *pass) missized(group *scheduling.PodGroup) bool {
	if p.Status.GangGeneration == 0 && p.census.retired == 0 {
		return false
	}
	members := p.podGroupMembers()
	grouped := p.Schedulers.Grouped(members)
	if len(group.Spec.MinTaskMember) == 0 { // Volcano is older than the field.
		return len(grouped) == len(members.Roles) && int(group.Spec.MinMember) != members.Quorum()
	}
	return slices.ContainsFunc(grouped, func(role *layout.Role) bool {
		count, ok := group.Spec.MinTaskMember[role.Label()]
		return ok && int(count) != role.Replicas
	})
}
