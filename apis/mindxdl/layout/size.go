package layout

import (
	"fmt"
	"slices"
	"strconv"

	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
	"github.com/ascendjob/ascendjob-apiserver/pkg/ascend"
)

// Current reads a job at the size that its pods have. That lags behind its spec until the gang has
// been restarted, and stays below it while an elastic job has no room.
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
	resized, role := *g, *g.Worker()
	role.Replicas, resized.Roles = workers, append(slices.Clone(g.Roles[:len(g.Roles)-1]), &role)
	return &resized
}

// Misfit returns nil if the gang's size fits the blocks and levels that its annotations ask for.
func (g *Gang) Misfit() error {
	var pods, npus int64
	for _, role := range g.Roles {
		if role.NPUs.Count > 0 {
			pods, npus = pods+int64(role.Replicas), npus+int64(role.Replicas)*role.NPUs.Count
		}
	}
	blocks := []string{ascend.AnnotationSuperPodBlock}
	switch g.Annotations[ascend.AnnotationSchedulePolicy] {
	case ascend.PolicyA5Rack:
		blocks = append(blocks, ascend.AnnotationRackBlock)
	case ascend.PolicyMultilevel:
		levels, _ := ascend.ParseAffinityConfig(g.Annotations[ascend.AnnotationAffinityConfig])
		if top := levels["level"+strconv.Itoa(len(levels))]; top > 0 && pods%top != 0 {
			return fmt.Errorf("%d pods with NPUs are not a multiple of the top level of %s, %d", pods, ascend.AnnotationAffinityConfig, top)
		}
	}
	for _, key := range blocks {
		if block, _ := strconv.ParseInt(g.Annotations[key], 10, 64); block > 0 && npus%block != 0 {
			return fmt.Errorf("%d NPUs are not a multiple of the %s, %d", npus, key, block)
		}
	}
	return nil
}

// LargestFit returns the most Workers, from least to most, that are no misfit.
func (g *Gang) LargestFit(least, most int) (workers int, ok bool) {
	for workers = most; workers >= least; workers-- {
		if g.WithWorkers(workers).Misfit() == nil {
			return workers, true
		}
	}
	return 0, false
}

// SmallestFit returns the fewest.
func (g *Gang) SmallestFit(least, most int) (workers int, ok bool) {
	for workers = least; workers <= most; workers++ {
		if g.WithWorkers(workers).Misfit() == nil {
			return workers, true
		}
	}
	return 0, false
}

// Quorum is how many pods must have a place for the job to run.
func (g *Gang) Quorum() int {
	if least := g.SchedulingPolicy().MinAvailable; least != nil {
		return min(int(*least), g.Pods())
	}
	return g.Pods()
}
