package ascendjob

import (
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/apiserver/pkg/warning"

	"github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/layout"
	"github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/validation"
	"github.com/ascendjob/ascendjob-apiserver/pkg/controller/render"
)

// Rules decides which jobs are stored.
type Rules struct {
	Schedulers layout.Schedulers
	Templates  *TemplateChecker
	// Lenient makes warnings of the refusals that rest on our knowledge of the hardware, or on a
	// pod being its template and no more.
	Lenient bool
	// NativeSidecars is whether the cluster can run them.
	NativeSidecars bool
	// NoPodTokens is whether the cluster cannot give a pod the token that its agent needs.
	NoPodTokens bool
}

// judge returns all that is wrong with a job, and adds its warnings to the request. Of an update,
// for which old is set, it objects only to what is new, so that a stored job can always be
// labelled and have its finalizers removed, however the rules have changed.
func (r Rules) judge(ctx context.Context, gang, old *layout.Gang) field.ErrorList {
	report := r.check(gang)
	if old != nil {
		before := r.check(old)
		report.Errors = without(report.Errors, before.Errors, (*field.Error).Error)
		report.Unschedulable = without(report.Unschedulable, before.Unschedulable, (*field.Error).Error)
		report.Warnings = without(report.Warnings, before.Warnings, func(text string) string { return text })
	}
	for _, role := range changedRoles(gang, old) {
		if len(report.Errors) >= maxCauses || ctx.Err() != nil {
			break // Nobody would read more errors, and many errors are costly for the cluster too.
		}
		errs, err := r.Templates.Check(ctx, render.Probe(role), validation.RolePath(role))
		if err != nil {
			report.Warnings = append(report.Warnings, fmt.Sprintf("%s: the cluster could not check the template: %q", validation.RolePath(role), err))
		}
		report.Unschedulable = append(report.Unschedulable, without(errs, report.Errors, func(err *field.Error) string { return err.Field })...)
		if len(errs) >= maxCauses {
			break
		}
	}

	if r.Lenient {
		for _, err := range report.Unschedulable {
			report.Warnings = append(report.Warnings, err.Error())
		}
		report.Unschedulable = nil
	}
	for _, text := range report.Warnings {
		warning.AddWarning(ctx, "", shorten(text, maxCauseBytes))
	}
	return append(report.Errors, report.Unschedulable...)
}

func (r Rules) check(gang *layout.Gang) validation.Report {
	report := validation.Check(gang, r.Schedulers)
	if gang.Delivery() != nil && r.NoPodTokens {
		report.Errors = append(report.Errors, field.Forbidden(validation.DeliveryPath,
			"needs projected service account tokens, which this cluster does not issue; give kube-apiserver --service-account-issuer "+
				"and --service-account-signing-key-file and restart this server, or take the table from a ConfigMap"))
	}
	if delivery := gang.Delivery(); delivery != nil && delivery.Refresh && !r.NativeSidecars {
		report.Errors = append(report.Errors, field.Forbidden(validation.DeliveryPath.Child("refresh"),
			"needs native sidecar containers, which Kubernetes has from 1.29 on; an ordinary one would keep the pod from ever finishing"))
	}
	if len(report.Errors) == 0 {
		report.Warnings = append(report.Warnings, r.overriddenVariables(gang)...)
		report.Warnings = append(report.Warnings, r.unexpandedVariables(gang)...)
	}
	return report
}

// overriddenVariables warns of each variable that a user sets to something other than we do.
func (r Rules) overriddenVariables(gang *layout.Gang) []string {
	var warnings []string
	for _, role := range gang.Roles {
		injected := render.New(gang, r.Schedulers).Env(layout.Replica{Role: role}, render.PodOptions{})
		for i, own := range role.Template.Spec.Containers[role.Container].Env {
			if slices.ContainsFunc(injected, func(ours corev1.EnvVar) bool { return ours.Name == own.Name && valueOf(ours) != valueOf(own) }) {
				warnings = append(warnings, fmt.Sprintf("%s: the controller sets %s, and its value wins", validation.ContainerPath(role).Child("env").Index(i), own.Name))
			}
		}
	}
	return warnings
}

func valueOf(variable corev1.EnvVar) string {
	if from := variable.ValueFrom; from != nil && from.FieldRef != nil {
		return "field " + from.FieldRef.FieldPath
	}
	return variable.Value
}

// changedRoles returns the roles whose templates the cluster has yet to check.
func changedRoles(gang, old *layout.Gang) []*layout.Role {
	if len(gang.Roles) > validation.MaxRoles {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(gang.Roles), func(role *layout.Role) bool {
		return old != nil && equality.Semantic.DeepEqual(gang.Job.Spec.ReplicaSpecs[role.Key], old.Job.Spec.ReplicaSpecs[role.Key])
	})
}

func without[S ~[]T, T any](items, unwanted S, key func(T) string) S {
	keys := sets.New[string]()
	for _, item := range unwanted {
		keys.Insert(key(item))
	}
	return slices.DeleteFunc(items, func(item T) bool { return keys.Has(key(item)) })
}
