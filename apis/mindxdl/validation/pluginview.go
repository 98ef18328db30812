package validation

import (
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/layout"
	"github.com/ascendjob/ascendjob-apiserver/pkg/ascend"
)

// inheritedAnnotations are those that the plugin takes from one of the pods if the PodGroup lacks them.
var inheritedAnnotations = []string{
	ascend.AnnotationSuperPodBlock, ascend.AnnotationRackBlock,
	ascend.AnnotationSchedulePolicy, ascend.AnnotationAffinityConfig,
}

// pluginView is a job as Ascend's Volcano plugin sees it.
type pluginView struct {
	// Settings are the job's, completed from its pod templates.
	ascend.Settings
	// roles are those that have pods, and that Volcano schedules.
	roles []*layout.Role
	// first is the first of them with NPUs, or nil.
	first *layout.Role
	// pods counts the pods with NPUs.
	pods int
	// npus is the job's total. The plugin reads it from the PodGroup's minResources, and ignores a
	// job that has none there.
	npus int64
	// acceleratorTypes are the distinct types that the roles select. The plugin has one for the whole job.
	acceleratorTypes []string
}

func newPluginView(gang *layout.Gang, schedulers layout.Schedulers) pluginView {
	var view pluginView
	for _, role := range gang.Roles {
		if role.Replicas <= 0 || role.Container < 0 || !schedulers.IsVolcano(gang, role) {
			continue
		}
		view.roles = append(view.roles, role)
		if podNPUs(role).Count > 0 {
			view.pods += role.Replicas
			if view.first == nil {
				view.first = role
			}
		}
		selected := acceleratorType(role)
		isSame := func(known string) bool { return strings.EqualFold(known, selected) }
		if selected != "" && !slices.ContainsFunc(view.acceleratorTypes, isSame) {
			view.acceleratorTypes = append(view.acceleratorTypes, selected)
		}
	}
	view.Settings = mergeSettings(gang.Settings, view.roles)
	view.npus = minResourcesNPUs(gang, view.roles)
	return view
}

func mergeSettings(job ascend.Settings, roles []*layout.Role) ascend.Settings {
	merged := ascend.Settings{Labels: map[string]string{}, Annotations: map[string]string{}}
	for _, role := range slices.Backward(roles) {
		maps.Copy(merged.Labels, role.Template.Labels)
		for _, key := range inheritedAnnotations {
			if value, ok := role.Template.Annotations[key]; ok {
				merged.Annotations[key] = value
			}
		}
	}
	maps.Copy(merged.Labels, job.Labels)
	maps.Copy(merged.Annotations, job.Annotations)
	return merged
}

func minResourcesNPUs(gang *layout.Gang, roles []*layout.Role) int64 {
	if own := gang.SchedulingPolicy().MinResources; own != nil {
		return ascend.ContainerNPUs(&corev1.Container{Resources: corev1.ResourceRequirements{Requests: *own}}).Count
	}
	var npus int64
	pods := max(gang.Quorum(), 0)
	for _, role := range roles {
		count := min(pods, role.Replicas)
		pods -= count
		npus += int64(count) * podNPUs(role).Count
	}
	return npus
}

// podNPUs counts the NPUs of all containers, as the plugin does.
func podNPUs(role *layout.Role) ascend.NPURequest { return ascend.PodNPUs(&role.Template.Spec) }

func acceleratorType(role *layout.Role) string {
	return role.Template.Spec.NodeSelector[ascend.LabelAcceleratorType]
}
