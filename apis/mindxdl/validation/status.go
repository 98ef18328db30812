package validation

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/layout"
	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
)

// CheckStatus rejects a status that the controller could not use.
func CheckStatus(status, old *v1.AscendJobStatus) field.ErrorList {
	path := field.NewPath("status")
	errs := apivalidation.ValidateNonnegativeField(int64(status.Restarts), path.Child("restarts"))
	if workers := status.Workers; workers != nil && (*workers < 0 || *workers > layout.MaxReplicas) {
		const detail = "is not a number of Workers that a job can have"
		errs = append(errs, field.Invalid(path.Child("workers"), *workers, detail))
	}

	if limit := layout.MaxReplicas/8 + 1; len(status.SucceededPods) > limit {
		errs = append(errs, field.TooLong(path.Child("succeededPods"), "", limit))
	}

	statuses := []corev1.ConditionStatus{corev1.ConditionTrue, corev1.ConditionFalse, corev1.ConditionUnknown}
	for i, condition := range status.Conditions {
		path := path.Child("conditions").Index(i)
		hasSameType := func(other v1.JobCondition) bool { return other.Type == condition.Type }
		if condition.Type == "" {
			errs = append(errs, field.Required(path.Child("type"), ""))
		} else if slices.ContainsFunc(status.Conditions[:i], hasSameType) {
			errs = append(errs, field.Duplicate(path.Child("type"), condition.Type))
		}
		if !slices.Contains(statuses, condition.Status) {
			errs = append(errs, field.NotSupported(path.Child("status"), condition.Status, statuses))
		}
	}
	if (old.State == v1.JobSucceeded || old.State == v1.JobFailed) && status.State != old.State {
		detail := "the job has finished, so the last true condition stays " + string(old.State)
		errs = append(errs, field.Forbidden(path.Child("conditions"), detail))
	}
	return errs
}
