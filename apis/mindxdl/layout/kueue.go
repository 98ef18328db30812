package layout

import (
	"cmp"
	"strconv"

	"github.com/ascendjob/ascendjob-apiserver/pkg/ascend"
)

// KueueIsOffWarning is for a job that names a queue of Kueue on a server that ignores it.
const KueueIsOffWarning = "Kueue does not admit this job, and does not count its NPUs, " +
	"because the server runs without --enable-kueue (the chart's kueue.enabled)"

// KueueQueue returns the LocalQueue that a job names, or "". It has an effect only if Schedulers.Kueue is set.
func (g *Gang) KueueQueue() string { return g.Labels[ascend.LabelKueueQueue] }

// UsesKueue reports whether Kueue must admit a job.
func (s Schedulers) UsesKueue(gang *Gang) bool { return s.Kueue && gang.KueueQueue() != "" }

// KueuePriorityClass returns the class that the job names for its priority in Kueue, or "". That is the
// WorkloadPriorityClass in its label, or else the PriorityClass of its pods, or else that of its PodGroup.
func (g *Gang) KueuePriorityClass() string {
	name := g.Labels[ascend.LabelKueuePriorityClass]
	for _, role := range g.Roles {
		name = cmp.Or(name, role.Template.Spec.PriorityClassName)
	}
	return cmp.Or(name, g.SchedulingPolicy().PriorityClass)
}

// KueueMaxSeconds returns how long Kueue lets the job run. It returns nil if there is no valid limit.
func (g *Gang) KueueMaxSeconds() *int32 {
	seconds, err := strconv.ParseInt(g.Labels[ascend.LabelKueueMaxSeconds], 10, 32)
	if err != nil || seconds < 1 {
		return nil
	}
	return new(int32(seconds))
}

// PlacementPolicy names the first setting with which Ascend's Volcano plugin chooses the job's nodes as a group. It
// returns "" if there is none.
func (g *Gang) PlacementPolicy() string {
	for _, key := range []string{
		ascend.AnnotationSuperPodBlock, ascend.AnnotationRackBlock,
		ascend.AnnotationSchedulePolicy, ascend.AnnotationAffinityConfig,
	} {
		if _, isSet := g.Annotations[key]; isSet {
			return "the annotation " + key
		}
	}
	if value := g.Labels[ascend.LabelTorAffinity]; value != "" && value != "null" {
		return "the label " + ascend.LabelTorAffinity
	}
	return ""
}
