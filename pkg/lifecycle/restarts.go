package lifecycle

import (
	"fmt"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
	"github.com/ascendjob/ascendjob-apiserver/pkg/ascend"
)

// RestartCause is the kind of thing that made a job restart.
type RestartCause string

const (
	causePodFailed  RestartCause = "PodFailed"
	causePodDeleted RestartCause = "PodDeleted"
)

// RestartCauses lists them all.
var RestartCauses = []RestartCause{causePodFailed, causePodDeleted}

// countRestart counts a restart if a pod made since the last one is lost. Pods carry the count as
// their label "version", and the status remembers how many carried the present one. So a loss is
// noticed even if it happened while no controller ran, and fifty at once are one restart.
func (p *pass) countRestart() {
	current := p.currentPods()
	if current >= p.Status.CurrentPods {
		p.Status.CurrentPods = current
		return
	}

	kind, cause := causePodDeleted, "a pod was deleted"
	if p.Status.State == v1.JobRestarting {
		kind, cause = causePodFailed, p.condition(v1.JobRestarting).Message
	}
	if limit := p.restartLimit(); limit > 0 && p.Status.Restarts >= limit {
		p.enter(v1.JobFailed, reasonFailed, fmt.Sprintf("the job has reached its backoff limit of %d restarts: %s", limit, cause))
		return
	}
	p.Status.Restarts++
	p.Restart = kind
	p.Status.CurrentPods = p.currentPods()
	p.notef(corev1.EventTypeNormal, "PodsReplaced", "restart %d: %s", p.Status.Restarts, cause)
}

// currentPods counts the pods of the present version that are not on their way out.
func (p *pass) currentPods() int32 {
	doomed := sets.New[*corev1.Pod]()
	for _, deletion := range p.DeletePods {
		doomed.Insert(deletion.Pod)
	}
	version := strconv.Itoa(int(p.Status.Restarts))
	var current int32
	for _, seat := range p.census.seats {
		if seat.pod != nil && seat.pod.Labels[ascend.LabelVersion] == version && !doomed.Has(seat.pod) {
			current++
		}
	}
	return current
}

// restartLimit is 0 or less for none.
func (p *pass) restartLimit() int32 {
	if limit := p.job.Spec.RunPolicy.BackoffLimit; limit != nil {
		return *limit
	}
	times, _ := p.Gang.FaultRetryTimes()
	return times
}
