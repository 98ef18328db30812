package layout

import (
	"fmt"
	"slices"
	"strconv"

	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
	"github.com/ascendjob/ascendjob-apiserver/pkg/ascend"
)

// Current returns a job's gang at the size that its pods have. That size lags behind the spec until the gang has been
// restarted, and stays below the spec while the cluster lacks capacity for an elastic job.
func Current(job *v1.AscendJob) *Gang {
	gang := Of(job)
	if workers := job.Status.Workers; workers != nil && job.Status.StartTime != nil {
		return gang.WithWorkers(int(*workers))
	}
	return gang
}

// Worker returns the Workers' role, or nil.
func (g *Gang) Worker() *Role {
	if last := len(g.Roles) - 1; last >= 0 && !g.Roles[last].IsLeader() {
		return g.Roles[last]
	}
	return nil
}

// Workers is the number of Workers.
func (g *Gang) Workers() int {
	if role := g.Worker(); role != nil {
		return role.Replicas
	}
	return 0
}

// WithWorkers returns the gang at another size.
func (g *Gang) WithWorkers(workers int) *Gang {
	if g.Worker() == nil || g.Workers() == workers {
		return g
	}
	role := *g.Worker()
	role.Replicas = workers
	resized := *g
	resized.Roles = append(slices.Clone(g.Roles[:len(g.Roles)-1]), &role)
	return &resized
}

// ValidateSize returns nil if the gang's size fits the blocks and levels that its annotations ask for.
func (g *Gang) ValidateSize() error { return g.sizeRules().check(g) }

// sizeRules are what a gang's size must be a multiple of. A search reads them once, because annotations can be long.
type sizeRules struct {
	topLevel int64
	blocks   []block
}

type block struct {
	annotation string
	npus       int64
}

func (g *Gang) sizeRules() (rules sizeRules) {
	annotations := []string{ascend.AnnotationSuperPodBlock}
	switch g.Annotations[ascend.AnnotationSchedulePolicy] {
	case ascend.PolicyA5Rack:
		annotations = append(annotations, ascend.AnnotationRackBlock)
	case ascend.PolicyMultilevel:
		levels, _ := ascend.ParseAffinityConfig(g.Annotations[ascend.AnnotationAffinityConfig])
		rules.topLevel = levels["level"+strconv.Itoa(len(levels))]
	}
	for _, key := range annotations {
		if npus, _ := strconv.ParseInt(g.Annotations[key], 10, 64); npus > 0 {
			rules.blocks = append(rules.blocks, block{annotation: key, npus: npus})
		}
	}
	return rules
}

func (r sizeRules) check(gang *Gang) error {
	var pods, npus int64
	for _, role := range gang.Roles {
		if role.NPUs.Count > 0 {
			pods += int64(role.Replicas)
			npus += int64(role.Replicas) * role.NPUs.Count
		}
	}
	if r.topLevel > 0 && pods%r.topLevel != 0 {
		return fmt.Errorf("%d pods with NPUs are not a multiple of the top level of %s, %d",
			pods, ascend.AnnotationAffinityConfig, r.topLevel)
	}
	for _, block := range r.blocks {
		if npus%block.npus != 0 {
			return fmt.Errorf("%d NPUs are not a multiple of the %s, %d", npus, block.annotation, block.npus)
		}
	}
	return nil
}

// LargestFit returns the largest number of Workers, from minimum to maximum, that ValidateSize accepts.
func (g *Gang) LargestFit(minimum, maximum int) (workers int, ok bool) {
	rules := g.sizeRules()
	for workers = maximum; workers >= minimum; workers-- {
		if rules.check(g.WithWorkers(workers)) == nil {
			return workers, true
		}
	}
	return 0, false
}

// SmallestFit returns the smallest number of Workers, from minimum to maximum, that ValidateSize accepts.
func (g *Gang) SmallestFit(minimum, maximum int) (workers int, ok bool) {
	rules := g.sizeRules()
	for workers = minimum; workers <= maximum; workers++ {
		if rules.check(g.WithWorkers(workers)) == nil {
			return workers, true
		}
	}
	return 0, false
}

// Quorum is the number of pods that must be scheduled for the job to run.
func (g *Gang) Quorum() int {
	if minimum := g.SchedulingPolicy().MinAvailable; minimum != nil {
		return min(int(*minimum), g.Pods())
	}
	return g.Pods()
}
