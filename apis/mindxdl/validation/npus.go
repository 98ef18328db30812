package validation

import (
	"fmt"
	"maps"
	"slices"
	"strconv"

	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/layout"
	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
	"github.com/ascendjob/ascendjob-apiserver/pkg/ascend"
)

// maxSuperPodNodes is the plugin's default for the size of a super pod.
const maxSuperPodNodes = 48

// demand is what the pods that go to Volcano ask for.
type demand struct {
	roles []*layout.Role
	// pods counts those with NPUs, and npus is their sum.
	pods int
	npus int64
	// first is the first role with NPUs.
	first *layout.Role
}

// checkNPUCounts holds the job's requests to what Ascend's Volcano plugin would schedule.
func (c *checker) checkNPUCounts() {
	var d demand
	for _, role := range c.gang.Roles {
		if role.Replicas <= 0 || role.Container < 0 || !c.schedulers.IsVolcano(c.gang, role) {
			continue
		}
		d.roles = append(d.roles, role)
		if role.NPUs.Count > 0 {
			d.pods += role.Replicas
			d.npus += int64(role.Replicas) * role.NPUs.Count
			if d.first == nil {
				d.first = role
			}
		}
	}
	if d.first == nil || c.bypassesPlugin() {
		return
	}
	switch resource := d.first.NPUs.Resource; {
	case c.gang.SoftShare():
		c.warnOfSoftShare(d)
	case resource == ascend.Resource910 || resource == ascend.ResourceA5:
		c.checkHardware(d)
	default:
		c.warnOfSmallNPUs(d)
	}
}

// bypassesPlugin is true of a job whose own minResources has no NPUs: the plugin ignores it.
func (c *checker) bypassesPlugin() bool {
	resources := c.gang.SchedulingPolicy().MinResources
	if resources == nil {
		return false
	}
	for name := range maps.Keys(*resources) {
		if ascend.KindOf(name) != ascend.NotNPU {
			return false
		}
	}
	return true
}

func npuPath(role *layout.Role) *field.Path {
	resources := ContainerPath(role).Child("resources")
	if role.NPUs.Count == 0 {
		return resources
	}
	if _, ok := role.Template.Spec.Containers[role.Container].Resources.Requests[role.NPUs.Resource]; ok {
		return resources.Child("requests").Key(string(role.NPUs.Resource))
	}
	return resources.Child("limits").Key(string(role.NPUs.Resource))
}

func (c *checker) checkHardware(d demand) {
	if _, ok := c.gang.Annotations[ascend.AnnotationSchedulePolicy]; !ok && d.first.NPUs.Resource == ascend.ResourceA5 {
		c.warn(annotationsPath.Key(ascend.AnnotationSchedulePolicy), "Ascend's Volcano plugin schedules %s only under a policy, such as chip8-node8", ascend.ResourceA5)
		return
	}
	var superPod *ascend.Hardware
	for _, role := range d.roles {
		selected := acceleratorType(role)
		if selected == "" {
			selected = acceleratorType(d.first)
		}
		hardware, named := c.gang.Hardware(selected)
		if hardware == nil {
			c.warnOfAcceleratorType(role)
			continue
		}
		c.checkCount(role, d, hardware, named)
		if hardware.SuperPodNode > 0 {
			superPod = hardware
		}
	}
	if superPod != nil {
		c.warnOfBlocks(d, superPod.SuperPodNode)
	}
	if c.gang.Annotations[ascend.AnnotationSchedulePolicy] == ascend.PolicyMultilevel {
		c.warnOfLevels(d)
	}
}

func acceleratorType(role *layout.Role) string {
	return role.Template.Spec.NodeSelector[ascend.LabelAcceleratorType]
}

func (c *checker) warnOfAcceleratorType(role *layout.Role) {
	var known []string
	for _, hardware := range ascend.HardwareTable {
		known = append(known, hardware.AcceleratorTypes...)
	}
	if selected := acceleratorType(role); selected != "" {
		c.warn(podSpecPath(role).Child("nodeSelector").Key(ascend.LabelAcceleratorType),
			"%.64q is not a known type, and Ascend's Volcano plugin may refuse it; %s", selected, suggest(selected, known))
	}
}

func (c *checker) checkCount(role *layout.Role, d demand, hardware *ascend.Hardware, named bool) {
	count, legal := ascend.PodNPUs(&role.Template.Spec).Count, hardware.LegalCounts(d.pods)
	var rule string
	switch {
	case count == 0 && needsNPUs(role, d, hardware):
		rule = fmt.Sprintf("on %s, a pod without NPUs must be a Scheduler or have the annotation %s: enabled", hardware.Name, ascend.AnnotationSkipPlugin)
	case count > 0 && legal != nil && !slices.Contains(legal, count):
		rule = fmt.Sprintf("on %s, a pod of this job may have %s NPUs", hardware.Name, list(legal))
	}
	switch node := hardware.WholeNode; {
	case rule != "" && named:
		c.Unschedulable = append(c.Unschedulable, field.Invalid(npuPath(role), count, rule))
	case rule != "":
		c.warn(npuPath(role), "the job does not name its hardware by the annotation %s, and %s", ascend.AnnotationSchedulePolicy, rule)
	case named && node > 0 && count > 0 && (count > node || d.pods > 1 && count != node):
		c.warn(npuPath(role), "on %s, Huawei's manual allows one pod of up to %d NPUs, or several of exactly %[2]d", hardware.Name, node)
	}
}

func needsNPUs(role *layout.Role, d demand, hardware *ascend.Hardware) bool {
	exempt := role.Type == v1.ReplicaTypeScheduler || role.Template.Annotations[ascend.AnnotationSkipPlugin] == "enabled"
	// Of a job with a single NPU pod, the plugin may look at that pod alone.
	return hardware.NPUsInEveryPod && !exempt && d.pods > 1
}

// warnOfBlocks checks sp-block and ra-block against a super pod whose nodes have node NPUs.
func (c *checker) warnOfBlocks(d demand, node int64) {
	path := annotationsPath.Key(ascend.AnnotationSuperPodBlock)
	block := positive(c.gang.Annotations[ascend.AnnotationSuperPodBlock])
	switch {
	case block == 0:
		block = d.npus
	case d.pods == 1 && block != d.npus:
		c.warn(path, "%d does not fit: for a single pod it must equal its %d NPUs", block, d.npus)
	case d.pods > 1 && (d.npus%block != 0 || block%node != 0):
		c.warn(path, "%d does not fit: it must divide the job's %d NPUs and be a multiple of a node's %d", block, d.npus, node)
	case block > node*maxSuperPodNodes:
		c.warn(path, "%d is more than a super pod of %d nodes holds", block, maxSuperPodNodes)
	}

	const maxRack = 64
	rack := positive(c.gang.Annotations[ascend.AnnotationRackBlock])
	if rack == 0 || c.gang.Annotations[ascend.AnnotationSchedulePolicy] != ascend.PolicyA5Rack {
		return
	}
	inNodes := func(npus int64) int64 { return max(1, npus/node) }
	if rack > maxRack || rack&(rack-1) != 0 || d.pods > 1 && (d.npus%rack != 0 || inNodes(block)%inNodes(rack) != 0) {
		c.warn(annotationsPath.Key(ascend.AnnotationRackBlock),
			"%d does not fit: it must be a power of two up to %d that divides the job's %d NPUs and its sp-block", rack, maxRack, d.npus)
	}
}

func (c *checker) warnOfLevels(d demand) {
	path := annotationsPath.Key(ascend.AnnotationAffinityConfig)
	config, ok := c.gang.Annotations[ascend.AnnotationAffinityConfig]
	if !ok {
		c.warn(path, "the policy %s needs it, as in level1=2,level2=4", ascend.PolicyMultilevel)
	}
	levels, err := ascend.ParseAffinityConfig(config)
	if err != nil {
		return
	}
	below, fits := int64(1), true
	for n := 1; fits && n <= len(levels); n++ {
		pods := levels["level"+strconv.Itoa(n)]
		below, fits = pods, pods > 0 && pods%below == 0
	}
	if !fits || int64(d.pods)%below != 0 {
		c.warn(path, "does not fit: levels are numbered from 1, each divides the next, and the last divides the job's %d pods", d.pods)
	}
}

func (c *checker) warnOfSoftShare(d demand) {
	const wholeChip = 100
	cores := positive(c.gang.Labels[ascend.LabelSoftShareCores])
	if cores == 0 || cores > wholeChip {
		c.warn(labelsPath.Key(ascend.LabelSoftShareCores), "must be a percentage from 1 to %d", wholeChip)
	} else if d.first.NPUs.Count != cores {
		c.warn(npuPath(d.first), "under soft share, Huawei's manual asks that the request equal the aicoreQuota, %d", cores)
	}
	if positive(c.gang.Labels[ascend.LabelSoftShareMemory]) == 0 {
		c.warn(labelsPath.Key(ascend.LabelSoftShareMemory), "must be a whole number above 0")
	}
}

// warnOfSmallNPUs covers inference chips and vNPUs, for which a job names no hardware.
func (c *checker) warnOfSmallNPUs(d demand) {
	for _, role := range d.roles {
		switch npus := role.NPUs; npus.Kind() {
		case ascend.WholeNPU:
			if most := c.gang.MaxInferenceChips(npus); npus.Count > most {
				c.warn(npuPath(role), "Ascend's Volcano plugin gives a pod at most %d", most)
			}
		case ascend.StaticVNPU:
			if npus.Count > 1 {
				c.warn(npuPath(role), "Ascend's Volcano plugin gives a pod at most 1 virtual NPU")
			}
		case ascend.DynamicVNPU:
			if legal, counts := c.gang.LegalCores(npus.Count); !legal {
				c.warn(npuPath(role), "Ascend's Volcano plugin cuts %s cores", counts)
			}
		case ascend.NotNPU:
		}
	}
}
