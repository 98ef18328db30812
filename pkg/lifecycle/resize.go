package lifecycle

import (
	"fmt"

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
	p.interrupt(v1.CauseResized, fmt.Sprintf("the job goes from %d Workers to %d, %s", p.Gang.Workers(), workers, why), workers)
}

// missized is true of a PodGroup that has yet to follow a resize. It is changed and not replaced,
// so the job keeps its place in the queue.
func (p *pass) missized(group *scheduling.PodGroup) bool {
	worker := p.Gang.Worker()
	if p.Status.GangGeneration == 0 || worker == nil {
		return false
	}
	if workers, ok := group.Spec.MinTaskMember[worker.Label()]; ok {
		return int(workers) != worker.Replicas
	}
	// Its Workers are another scheduler's, or Volcano is older than the field.
	return len(p.Schedulers.Grouped(p.Gang)) == len(p.Gang.Roles) && int(group.Spec.MinMember) != p.Gang.Quorum()
}
