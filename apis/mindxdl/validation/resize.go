package validation

import (
	"fmt"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/layout"
	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
)

var ownMinResources = fmt.Sprintf("a job that gives its own %s cannot change size, because those would not follow", schedulingPath.Child("minResources"))

// CheckResize refuses a change in the number of Workers that could not run.
func CheckResize(gang, old *layout.Gang) field.ErrorList {
	if gang.Worker() == nil || gang.Workers() == old.Workers() {
		return nil
	}
	if gang.Workers() < 0 || gang.Workers() > layout.MaxReplicas || len(gang.Roles) > MaxRoles {
		return nil // Check refuses such a job.
	}
	path, own := RolePath(gang.Worker()).Child("replicas"), gang.SchedulingPolicy().MinResources
	switch misfit := gang.ValidateSize(); {
	case old.Job.Status.CompletionTime != nil:
		return field.ErrorList{field.Forbidden(path, "the job has finished")}
	case own != nil && equality.Semantic.DeepEqual(own, old.SchedulingPolicy().MinResources):
		return field.ErrorList{field.Forbidden(path, ownMinResources)}
	case misfit != nil:
		detail := misfit.Error()
		if below, ok := gang.LargestFit(0, gang.Workers()); ok {
			detail += fmt.Sprintf("; the next smaller size is %d", below)
		}
		if above, ok := gang.SmallestFit(gang.Workers(), layout.MaxReplicas); ok {
			detail += fmt.Sprintf("; the next larger size is %d", above)
		}
		return field.ErrorList{field.Invalid(path, gang.Workers(), detail)}
	}
	return nil
}

// ResizeWarnings says what a change in the number of Workers will break. ClusterD learns a job's size
// from its first PodGroup, so only a job that has always been suspended is spared.
func ResizeWarnings(gang, old *layout.Gang) []string {
	status := &old.Job.Status
	unseen := status.State == v1.JobSuspended && status.StartTime == nil
	if gang.Worker() == nil || gang.Workers() == old.Workers() || !gang.NeedsSizeInClusterD() || unseen {
		return nil
	}
	return []string{fmt.Sprintf("%s: %s", RolePath(gang.Worker()).Child("replicas"), layout.StaleSizeWarning)}
}
