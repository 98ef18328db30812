package layout

import (
	"slices"

	"github.com/ascendjob/ascendjob-apiserver/pkg/ascend"
)

// faultSchedulingModes are the values of the label fault-scheduling under which Ascend's Volcano
// plugin acts on a fault.
var faultSchedulingModes = []string{"force", "grace", "external-force", "external-grace"}

// hasLabel checks both the job and its pod templates, as Ascend's Volcano plugin does.
func (g *Gang) hasLabel(key string, values ...string) bool {
	return slices.Contains(values, g.Labels[key]) || slices.ContainsFunc(g.Roles, func(role *Role) bool {
		return slices.Contains(values, role.Template.Labels[key])
	})
}

// RescheduledByVolcano reports whether the job asks Ascend's Volcano plugin to act on hardware faults.
func (s Schedulers) RescheduledByVolcano(gang *Gang) bool {
	return gang.hasLabel(ascend.LabelFaultScheduling, faultSchedulingModes...) && len(s.Grouped(gang)) > 0
}

// AsksForPodRescheduling reports whether the job or a template asks Ascend's Volcano plugin to replace single pods.
func (g *Gang) AsksForPodRescheduling() bool { return g.hasLabel(ascend.LabelPodRescheduling, "on") }

// RecoveredByClusterD reports whether the job asks ClusterD to recover its processes after a fault.
func (g *Gang) RecoveredByClusterD() bool {
	return len(g.Strategies()) > 0 || g.hasLabel(ascend.LabelProcessRecover, "on")
}

// NeedsSizeInClusterD reports whether the job uses a feature of ClusterD that depends on its ranks.
func (g *Gang) NeedsSizeInClusterD() bool { return g.RecoveredByClusterD() || g.HotSwitch() }

// StaleSizeWarning says what a resize does to such a job. ClusterD reads a job's size only once.
const StaleSizeWarning = "ClusterD keeps the job's old size, " +
	"so its process recovery and hot switch will use wrong ranks; " +
	"after the resize, restart ClusterD (kubectl -n mindx-dl rollout restart deployment/clusterd), " +
	"or keep the job suspended for 3 minutes"

// PlacedInSuperPods reports whether Ascend's Volcano plugin chooses super pods for the job. The
// plugin keeps that choice for as long as the job's PodGroup exists.
func (s Schedulers) PlacedInSuperPods(gang *Gang) bool {
	if gang.Annotations[ascend.AnnotationSchedulePolicy] == ascend.PolicyMultilevel {
		return len(s.Grouped(gang)) > 0
	}
	return slices.ContainsFunc(s.Grouped(gang), func(role *Role) bool {
		hardware, _ := gang.Hardware(role.Template.Spec.NodeSelector[ascend.LabelAcceleratorType])
		return hardware != nil && hardware.SuperPodNode > 0
	})
}
