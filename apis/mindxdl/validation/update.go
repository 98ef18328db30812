package validation

import (
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/layout"
	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
	"github.com/ascendjob/ascendjob-apiserver/pkg/ascend"
)

const frozen = "cannot change once the job has started, because its pods could not follow; delete the job and create it again"

// CheckUpdate refuses the changes that a job's pods could not follow. Until the job starts it has
// none, and anything may change.
func CheckUpdate(gang, old *layout.Gang) field.ErrorList {
	if old.Job.Status.StartTime == nil && old.Job.Status.CompletionTime == nil {
		return nil
	}
	var errs field.ErrorList
	for _, path := range append(ChangedSettings(gang, old), changedSpec(gang, old)...) {
		errs = append(errs, field.Forbidden(path, frozen))
	}
	return errs
}

// ChangedSettings returns the paths of changed labels and annotations that shape the job's pods or
// table, or that Volcano reads from its PodGroup. They count as part of its spec.
func ChangedSettings(gang, old *layout.Gang) []*field.Path {
	labels := []string{
		ascend.LabelFramework, ascend.LabelSuperPodAffinity, ascend.LabelScaleOutType, ascend.LabelScalingRule, ascend.LabelScalingGroup,
		ascend.LabelFaultRetryTimes, ascend.LabelFaultScheduling, ascend.LabelPodRescheduling, ascend.LabelProcessRecover, ascend.LabelSubHealthy,
		ascend.LabelTorAffinity, ascend.LabelRingController, ascend.LabelDuo, ascend.Label310Strategy,
	}
	if gang.MindIE() || old.MindIE() {
		labels = append(labels, ascend.LabelJobID, ascend.LabelApp)
	}
	if gang.SoftShare() || old.SoftShare() {
		labels = append(labels, ascend.LabelSoftShareCores, ascend.LabelSoftShareMemory, ascend.LabelSoftSharePolicy)
	}
	annotations := []string{
		ascend.AnnotationSuperPodBlock, ascend.AnnotationRackBlock, ascend.AnnotationSchedulePolicy,
		ascend.AnnotationAffinityConfig, ascend.AnnotationRecoverStrategy,
	}
	return append(changedKeys(labelsPath, labels, gang.Labels, old.Labels), changedKeys(annotationsPath, annotations, gang.Annotations, old.Annotations)...)
}

func changedKeys(path *field.Path, keys []string, now, before map[string]string) []*field.Path {
	var changed []*field.Path
	for _, key := range keys {
		value, has := now[key]
		if oldValue, had := before[key]; has != had || value != oldValue {
			changed = append(changed, path.Key(key))
		}
	}
	return changed
}

func changedSpec(gang, old *layout.Gang) []*field.Path {
	var changed []*field.Path
	compare := func(path *field.Path, now, before any) {
		if !equality.Semantic.DeepEqual(now, before) {
			changed = append(changed, path)
		}
	}
	compare(specPath.Child("schedulerName"), gang.Job.Spec.SchedulerName, old.Job.Spec.SchedulerName)
	compare(DeliveryPath, gang.Job.Spec.RankTable, old.Job.Spec.RankTable)
	compare(schedulingPath, gang.SchedulingPolicy(), old.SchedulingPolicy())

	keys := func(g *layout.Gang) []v1.ReplicaType { return slices.Sorted(maps.Keys(g.Job.Spec.ReplicaSpecs)) }
	if !slices.Equal(keys(gang), keys(old)) {
		return append(changed, rolesPath)
	}
	for i, role := range gang.Roles {
		compare(RolePath(role).Child("replicas"), role.Replicas, old.Roles[i].Replicas)
		compare(RolePath(role).Child("restartPolicy"), role.RestartPolicy, old.Roles[i].RestartPolicy)
		compare(RolePath(role).Child("template"), role.Template, old.Roles[i].Template)
	}
	return changed
}
