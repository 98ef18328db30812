package validation

import (
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/layout"
	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
	"github.com/ascendjob/ascendjob-apiserver/pkg/ascend"
)

var policyPath = annotationsPath.Key(ascend.AnnotationSchedulePolicy)

// checkNPUCounts validates the job's NPU requests against what Ascend's Volcano plugin would schedule.
func (c *checker) checkNPUCounts(view pluginView) {
	if view.first == nil || view.npus == 0 {
		return
	}
	switch resource := podNPUs(view.first).Resource; {
	case view.SoftShare() || view.Annotations[ascend.AnnotationSchedulePolicy] == ascend.PolicySoftShare:
		c.warnOfSoftShare(view)
	case resource == ascend.Resource910 || resource == ascend.ResourceA5:
		c.checkHardware(view)
	default:
		c.warnOfSmallNPUs(view)
	}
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

func acceleratorPath(role *layout.Role) *field.Path {
	return podSpecPath(role).Child("nodeSelector").Key(ascend.LabelAcceleratorType)
}

func (c *checker) checkHardware(view pluginView) {
	policy, hasPolicy := view.Annotations[ascend.AnnotationSchedulePolicy]
	if !hasPolicy && podNPUs(view.first).Resource == ascend.ResourceA5 {
		c.warn(policyPath, "Ascend's Volcano plugin schedules %s only under a policy, such as chip8-node8",
			ascend.ResourceA5)
		return
	}
	c.warnOfMixedTypes(view)
	var superPod *ascend.Hardware
	for _, role := range view.roles {
		selected := acceleratorType(role)
		if selected == "" && len(view.acceleratorTypes) > 0 {
			selected = view.acceleratorTypes[0]
		}
		hardware, named := view.Hardware(selected)
		if hardware == nil {
			c.warnOfAcceleratorType(role)
			continue
		}
		c.checkCount(role, view, hardware, named)
		if hardware.SuperPodNode > 0 {
			superPod = hardware
		}
	}
	if superPod != nil {
		c.warnOfBlocks(view, superPod.SuperPodNode)
	}
	if policy == ascend.PolicyMultilevel {
		c.checkLevels(view)
	}
}

// warnOfMixedTypes covers roles that select different types. The plugin joins the types into one
// name, which it then does not know.
func (c *checker) warnOfMixedTypes(view pluginView) {
	if len(view.acceleratorTypes) < 2 {
		return
	}
	if hardware, _ := view.Hardware(view.acceleratorTypes[0] + "|" + view.acceleratorTypes[1]); hardware == nil {
		c.warn(acceleratorPath(view.roles[len(view.roles)-1]),
			"the roles select %.64q and %.64q, and Ascend's Volcano plugin refuses a job with two types; "+
				"select one type, or set the annotation %s",
			view.acceleratorTypes[0], view.acceleratorTypes[1], ascend.AnnotationSchedulePolicy)
	}
}

func (c *checker) warnOfAcceleratorType(role *layout.Role) {
	var known []string
	for _, hardware := range ascend.HardwareTable {
		known = append(known, hardware.AcceleratorTypes...)
	}
	if selected := acceleratorType(role); selected != "" {
		c.warn(acceleratorPath(role), "%.64q is not a known type, and Ascend's Volcano plugin may refuse it; %s",
			selected, suggest(selected, known))
	}
}

func (c *checker) checkCount(role *layout.Role, view pluginView, hardware *ascend.Hardware, named bool) {
	count := podNPUs(role).Count
	rule := brokenCountRule(role, view, hardware)
	switch node := hardware.WholeNode; {
	case rule != "" && count == 0 && skipsPlugin(role):
		// Huawei's own example for this hardware has a Scheduler without NPUs, so a release may accept it.
		c.warn(npuPath(role), "Ascend's Volcano plugin may refuse the job: %s", rule)
	case rule != "" && named:
		c.Unschedulable = append(c.Unschedulable, field.Invalid(npuPath(role), count, rule))
	case rule != "":
		c.warn(npuPath(role), "the job does not name its hardware by the annotation %s, and %s",
			ascend.AnnotationSchedulePolicy, rule)
	case named && node > 0 && count > 0 && (count > node || view.pods > 1 && count != node):
		c.warn(npuPath(role), "on %s, Huawei's manual allows one pod of up to %d NPUs, or several of exactly %[2]d",
			hardware.Name, node)
	}
}

// brokenCountRule describes the rule that a role's pods break. It is empty if they break none.
func brokenCountRule(role *layout.Role, view pluginView, hardware *ascend.Hardware) string {
	count := podNPUs(role).Count
	legal := hardware.LegalCounts(view.pods)
	if count > 0 {
		if legal == nil || slices.Contains(legal, count) {
			return ""
		}
		return fmt.Sprintf("on %s, a pod of this job may have %s NPUs", hardware.Name, list(legal))
	}

	rule := hardware.PodsWithoutNPUs
	switch {
	case !rule.Refuses(view.pods, view.npus):
		return ""
	case rule.NoExemptions:
		return fmt.Sprintf("on %s, every pod of this job must have %s NPUs, a Scheduler too",
			hardware.Name, list(legal))
	case skipsPlugin(role):
		return ""
	}
	remedy := "give it NPUs"
	if legal != nil {
		remedy = fmt.Sprintf("give it %s NPUs", list(hardware.Counts))
	}
	return fmt.Sprintf("on %s, a pod without NPUs must be a Scheduler or have the annotation %s: enabled; "+
		"add that to its template, or %s", hardware.Name, ascend.AnnotationSkipPlugin, remedy)
}

// skipsPlugin is true of a role whose pods need no NPUs on most hardware.
func skipsPlugin(role *layout.Role) bool {
	return role.Type == v1.ReplicaTypeScheduler || role.Template.Annotations[ascend.AnnotationSkipPlugin] == "enabled"
}

func (c *checker) warnOfSoftShare(view pluginView) {
	if !view.SoftShare() {
		c.warn(policyPath, "Ascend's Volcano plugin refuses a job under %s unless it has the labels %s, %s and %s",
			ascend.PolicySoftShare, ascend.LabelSoftShareCores, ascend.LabelSoftShareMemory,
			ascend.LabelSoftSharePolicy)
		return
	}
	if view.Annotations[ascend.AnnotationSchedulePolicy] != ascend.PolicySoftShare {
		c.warn(policyPath, "set it to %s; otherwise Ascend's Volcano plugin ignores the soft share labels, "+
			"and counts the request in whole NPUs", ascend.PolicySoftShare)
	}
	const wholeChip = 100
	cores := positive(view.Labels[ascend.LabelSoftShareCores])
	if cores == 0 || cores > wholeChip {
		c.warn(labelsPath.Key(ascend.LabelSoftShareCores), "must be a percentage from 1 to %d", wholeChip)
	} else if podNPUs(view.first).Count != cores {
		c.warn(npuPath(view.first), "under soft share, Huawei's manual asks that the request equal the aicoreQuota, %d",
			cores)
	}
	if positive(view.Labels[ascend.LabelSoftShareMemory]) == 0 {
		c.warn(labelsPath.Key(ascend.LabelSoftShareMemory), "must be a whole number above 0")
	}
}

// warnOfSmallNPUs covers inference chips and vNPUs, for which a job names no hardware.
func (c *checker) warnOfSmallNPUs(view pluginView) {
	first := podNPUs(view.first)
	chip := view.Labels[ascend.LabelRingController]
	if first.Kind() == ascend.DynamicVNPU && !slices.Contains(ascend.DynamicVNPUChips, chip) {
		c.warn(labelsPath.Key(ascend.LabelRingController),
			"Ascend's Volcano plugin cuts %s only if this label names the chip; use %s",
			ascend.ResourceNPUCore, list(ascend.DynamicVNPUChips))
		return
	}
	if view.OnDuoCards(first) && view.Labels[ascend.LabelDistributed] == "true" && view.pods > 1 {
		c.warn(labelsPath.Key(ascend.LabelDistributed),
			"Ascend's Volcano plugin allows such a job only one pod with NPUs; remove the label, or use one pod")
	}
	for _, role := range view.roles {
		switch npus := podNPUs(role); npus.Kind() {
		case ascend.WholeNPU:
			if most := view.MaxInferenceChips(npus); npus.Count > most {
				c.warn(npuPath(role), "Ascend's Volcano plugin gives a pod of this job at most %d", most)
			}
		case ascend.StaticVNPU:
			if npus.Count > 1 {
				c.warn(npuPath(role), "Ascend's Volcano plugin gives a pod at most 1 virtual NPU")
			}
		case ascend.DynamicVNPU:
			if legal, counts := view.LegalCores(npus.Count); !legal {
				c.warn(npuPath(role), "Ascend's Volcano plugin cuts %s cores", counts)
			}
		case ascend.NotNPU:
		}
	}
}
