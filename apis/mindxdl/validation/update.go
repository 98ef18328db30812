package validation

import (
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/layout"
	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
	"github.com/ascendjob/ascendjob-apiserver/pkg/ascend"
)

const (
	immutableDetail = "cannot change once the job has started, because its pods could not follow; " +
		"delete the job and create it again"
	suspendFirstDetail = "cannot change once the job has started, except while its state is Suspended; " +
		"set spec.runPolicy.suspend first"
	suspendTooDetail = "cannot change once the job has started, unless the job is suspended; " +
		"set spec.runPolicy.suspend first, or in the same request"
)

// CheckUpdate rejects the changes that cannot be applied to a job's existing pods. Until the job starts it has no pods,
// and anything may change.
func CheckUpdate(gang, old *layout.Gang, schedulers layout.Schedulers) field.ErrorList {
	if old.Job.Status.StartTime == nil && old.Job.Status.CompletionTime == nil {
		return nil
	}
	errs := CheckResize(gang, old)
	reported := sets.New[string]()
	for _, path := range append(ChangedSettings(gang, old), changedSpec(gang, old)...) {
		reported.Insert(path.String())
		errs = append(errs, field.Forbidden(path, immutableDetail))
	}
	// spec.runPolicy.suspend alone would not do, because the job could be resumed before the controller has deleted its
	// pods. status.suspensionPending closes that gap for a placement.
	if old.Job.Status.State == v1.JobSuspended {
		return errs
	}
	for _, path := range changedPolicy(gang, old) {
		errs = append(errs, field.Forbidden(path, suspendFirstDetail))
	}
	if !isBeingSuspended(gang, old) {
		for _, path := range changedPlacement(gang, old, schedulers) {
			if !reported.Has(path.String()) {
				errs = append(errs, field.Forbidden(path, suspendTooDetail))
			}
		}
	}
	return errs
}

// NeedsSuspension reports whether an update changes the placement of a job that may still have pods. CheckUpdate
// accepts that together with a suspension, which must then take place even if the job is resumed at once.
func NeedsSuspension(gang, old *layout.Gang, schedulers layout.Schedulers) bool {
	status := &old.Job.Status
	return status.StartTime != nil && status.State != v1.JobSuspended && isBeingSuspended(gang, old) &&
		len(changedPlacement(gang, old, schedulers)) > 0
}

func isBeingSuspended(gang, old *layout.Gang) bool {
	status := &old.Job.Status
	return status.CompletionTime == nil && (layout.WantsSuspension(gang.Job) || status.SuspensionPending)
}

// ChangedSettings returns the paths of changed labels and annotations that shape the job's pods or
// table, or that Volcano reads from its PodGroup. They count as part of its spec.
func ChangedSettings(gang, old *layout.Gang) []*field.Path {
	labels := []string{
		ascend.LabelFramework, ascend.LabelSuperPodAffinity, ascend.LabelScaleOutType,
		ascend.LabelScalingRule, ascend.LabelScalingGroup,
		ascend.LabelFaultRetryTimes, ascend.LabelFaultScheduling, ascend.LabelPodRescheduling,
		ascend.LabelProcessRecover, ascend.LabelSubHealthy,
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
	return slices.Concat(
		changedKeys(labelsPath, labels, gang.Labels, old.Labels),
		changedKeys(annotationsPath, annotations, gang.Annotations, old.Annotations),
	)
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

// differences collects the paths of what has changed.
type differences []*field.Path

func (d *differences) compare(path *field.Path, now, before any) {
	if !equality.Semantic.DeepEqual(now, before) {
		*d = append(*d, path)
	}
}

func sameRoles(gang, old *layout.Gang) bool {
	keys := func(g *layout.Gang) []v1.ReplicaType { return slices.Sorted(maps.Keys(g.Job.Spec.ReplicaSpecs)) }
	return slices.Equal(keys(gang), keys(old))
}

func changedSpec(gang, old *layout.Gang) (changed differences) {
	changed.compare(specPath.Child("schedulerName"), gang.Job.Spec.SchedulerName, old.Job.Spec.SchedulerName)
	changed.compare(DeliveryPath, gang.Job.Spec.RankTable, old.Job.Spec.RankTable)
	changed.compare(specPath.Child("launcher"), gang.Job.Spec.Launcher, old.Job.Spec.Launcher)
	changed.compare(workdirPath, gang.Job.Spec.Workdir, old.Job.Spec.Workdir)
	changed = append(changed, changedSupervisor(gang, old)...)
	if !sameRoles(gang, old) {
		return append(changed, rolesPath)
	}
	for i, role := range gang.Roles {
		path := RolePath(role)
		before := old.Roles[i]
		if role.IsLeader() {
			changed.compare(path.Child("replicas"), role.Replicas, before.Replicas)
		}
		changed.compare(path.Child("restartPolicy"), role.RestartPolicy, before.RestartPolicy)
		changed.compare(path.Child("template"), withoutPlacement(role.Template), withoutPlacement(before.Template))
	}
	return changed
}

// withoutPlacement leaves out what a queueing system such as Kueue sets.
func withoutPlacement(template *corev1.PodTemplateSpec) corev1.PodTemplateSpec {
	rest := *template
	rest.Labels = nil
	rest.Annotations = nil
	rest.Spec.NodeSelector = nil
	rest.Spec.Affinity = nil
	rest.Spec.Tolerations = nil
	rest.Spec.SchedulingGates = nil
	rest.Spec.PriorityClassName = ""
	return rest
}

// changedPolicy returns what can change only while the job has no pods, because it changes how they are counted.
func changedPolicy(gang, old *layout.Gang) (changed differences) {
	changed.compare(failurePolicyPath, gang.Job.Spec.FailurePolicy != nil, old.Job.Spec.FailurePolicy != nil)
	if gang.Job.Spec.FailurePolicy != nil && old.Job.Spec.FailurePolicy != nil {
		changed.compare(failurePolicyPath.Child("restartScope"), gang.RestartsAsGang(), old.RestartsAsGang())
	}
	return changed
}

// changedPlacement returns what can change only for the next gang of a suspended job.
func changedPlacement(gang, old *layout.Gang, schedulers layout.Schedulers) (changed differences) {
	changed = changedKueueQueue(gang, old, schedulers)
	changed.compare(schedulingPath, gang.SchedulingPolicy(), old.SchedulingPolicy())
	if sameRoles(gang, old) {
		for i, role := range gang.Roles {
			changed.compare(RolePath(role).Child("template"), role.Template, old.Roles[i].Template)
		}
	}
	return changed
}
