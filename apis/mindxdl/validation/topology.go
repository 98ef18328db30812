package validation

import (
	"strconv"

	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/ascendjob/ascendjob-apiserver/pkg/ascend"
)

const (
	maxRackNPUs = 64
	// maxMultilevelNPUs is the size of the largest node that the policy multilevel uses.
	maxMultilevelNPUs = 16
)

// warnOfBlocks checks sp-block and ra-block against a super pod whose nodes have node NPUs.
func (c *checker) warnOfBlocks(view pluginView, node int64) {
	path := annotationsPath.Key(ascend.AnnotationSuperPodBlock)
	block := positive(view.Annotations[ascend.AnnotationSuperPodBlock])
	var source string
	if policy := c.gang.SchedulingPolicy(); policy.MinResources != nil || c.gang.Quorum() < c.gang.Pods() {
		source = "; the plugin counts only the NPUs that minResources or minAvailable covers"
	}
	switch {
	case block == 0:
		block = view.npus
		if block > node*ascend.MaxSuperPodNodes {
			c.warn(path, "is the job's %d NPUs by default, which is more than a super pod of %d nodes holds; "+
				"set a smaller block that divides them", block, ascend.MaxSuperPodNodes)
		}
	case view.pods == 1 && block != view.npus:
		c.warn(path, "%d does not fit: for a single pod it must equal its %d NPUs%s", block, view.npus, source)
	case view.pods > 1 && (view.npus%block != 0 || block%node != 0):
		c.warn(path, "%d does not fit: it must divide the job's %d NPUs and be a multiple of a node's %d%s",
			block, view.npus, node, source)
	case block > node*ascend.MaxSuperPodNodes:
		c.warn(path, "%d is more than a super pod of %d nodes holds", block, ascend.MaxSuperPodNodes)
	}

	rack := positive(view.Annotations[ascend.AnnotationRackBlock])
	if rack == 0 || view.Annotations[ascend.AnnotationSchedulePolicy] != ascend.PolicyA5Rack {
		return
	}
	inNodes := func(npus int64) int64 { return max(1, npus/node) }
	divides := inNodes(block)%inNodes(rack) == 0 && (view.pods == 1 || view.npus%rack == 0)
	if rack > maxRackNPUs || rack&(rack-1) != 0 || !divides {
		c.warn(annotationsPath.Key(ascend.AnnotationRackBlock),
			"%d does not fit: it must be a power of two up to %d that divides the job's %d NPUs and its sp-block",
			rack, maxRackNPUs, view.npus)
	}
}

// checkLevels checks a job under the policy multilevel.
func (c *checker) checkLevels(view pluginView) {
	for _, role := range view.roles {
		if podNPUs(role).Count > maxMultilevelNPUs {
			c.warn(npuPath(role), "under the policy %s a pod takes all NPUs of one node, which has at most %d",
				ascend.PolicyMultilevel, maxMultilevelNPUs)
		}
	}
	path := annotationsPath.Key(ascend.AnnotationAffinityConfig)
	config, ok := view.Annotations[ascend.AnnotationAffinityConfig]
	if !ok {
		c.warn(path, "the policy %s needs it, as in level1=2,level2=4", ascend.PolicyMultilevel)
	}
	levels, err := ascend.ParseAffinityConfig(config)
	if err != nil {
		return
	}
	for _, pods := range levels {
		if pods == 0 {
			// This is never only a warning, because the harm is to every job in the cluster.
			c.reject(field.Invalid(path, config, "each level must be above 0: Ascend's Volcano plugin divides by it"))
			return
		}
	}
	below := int64(1)
	fits := true
	for n := 1; fits && n <= len(levels); n++ {
		pods := levels["level"+strconv.Itoa(n)]
		fits = pods > 0 && pods%below == 0
		below = pods
	}
	if !fits || int64(view.pods)%below != 0 {
		c.warn(path, "does not fit: levels are numbered from 1, each divides the next, "+
			"and the last divides the job's %d pods", view.pods)
	}
}
