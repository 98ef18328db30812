package validation

import (
	"fmt"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/layout"
	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
)

var minResourcesDetail = fmt.Sprintf(
	"a job that gives its own %s cannot change size, because those would not follow",
	schedulingPath.Child("minResources"))

// CheckResize rejects a change to a number of Workers that could not run.
func CheckResize(gang, old *layout.Gang) field.ErrorList {
	if gang.Worker() == nil || gang.Workers() == old.Workers() {
		return nil
	}
	if gang.Workers() < 0 || gang.Workers() > layout.MaxReplicas || len(gang.Roles) > MaxRoles {
		return nil // Check rejects such a job.
	}
	path := RolePath(gang.Worker()).Child("replicas")
	own := gang.SchedulingPolicy().MinResources
	sizeErr := gang.ValidateSize()
	switch {
	case old.Job.Status.CompletionTime != nil:
		return field.ErrorList{field.Forbidden(path, "the job has finished")}
	case own != nil && equality.Semantic.DeepEqual(own, old.SchedulingPolicy().MinResources):
		return field.ErrorList{field.Forbidden(path, minResourcesDetail)}
	case sizeErr != nil:
		detail := sizeErr.Error()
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

// ResizeWarnings warns of what a change in the number of Workers will break. ClusterD reads a job's size from its first
// PodGroup, so only a job that has always been suspended is not affected.
func ResizeWarnings(gang, old *layout.Gang) []string {
	status := &old.Job.Status
	neverHadPodGroup := status.State == v1.JobSuspended && status.StartTime == nil
	if gang.Worker() == nil || gang.Workers() == old.Workers() || !gang.NeedsSizeInClusterD() || neverHadPodGroup {
		return nil
	}
	return []string{fmt.Sprintf("%s: %s", RolePath(gang.Worker()).Child("replicas"), layout.StaleSizeWarning)}
}
