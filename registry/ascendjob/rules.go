package ascendjob

import (
	"context"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/apiserver/pkg/warning"

	"github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/layout"
	"github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/validation"
	"github.com/ascendjob/ascendjob-apiserver/pkg/controller/render"
)

const noPodTokensDetail = "needs projected service account tokens, which this cluster does not issue; " +
	"give kube-apiserver --service-account-issuer and --service-account-signing-key-file and restart this server"

// Rules decides which jobs are stored.
type Rules struct {
	Schedulers layout.Schedulers
	Templates  *TemplateChecker
	// Lenient turns two kinds of validation error into warnings. One depends on the server's knowledge of the hardware.
	// The other assumes that no webhook completes a pod.
	Lenient bool
	// NativeSidecars is true if the cluster can run native sidecar containers.
	NativeSidecars bool
	// NoPodTokens is true if the cluster cannot give a pod the token that its agent needs.
	NoPodTokens bool
}

// validate returns a job's validation errors, and adds its warnings to the request. For an update, old is set and only
// new problems are reported. That way a stored job can always be labelled and have its finalizers removed, even if the
// rules have changed.
func (r Rules) validate(ctx context.Context, gang, old *layout.Gang) field.ErrorList {
	report := r.check(gang)
	if old != nil {
		before := r.check(old)
		report.Errors = without(report.Errors, before.Errors, (*field.Error).Error)
		report.Unschedulable = without(report.Unschedulable, before.Unschedulable, (*field.Error).Error)
		report.Warnings = without(report.Warnings, before.Warnings, func(text string) string { return text })
	}
	r.dryRunTemplates(ctx, changedRoles(gang, old), &report)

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

// dryRunTemplates adds kube-apiserver's errors for the roles' pod templates to a report. It is the only part of
// validation that uses the network.
func (r Rules) dryRunTemplates(ctx context.Context, roles []*layout.Role, report *validation.Report) {
	for _, role := range roles {
		if len(report.Errors) >= maxCauses || ctx.Err() != nil {
			return // More errors would not be shown, and they are costly for kube-apiserver too.
		}
		path := validation.RolePath(role)
		errs, err := r.Templates.Check(ctx, render.DryRunTemplate(role), path)
		if err != nil {
			text := fmt.Sprintf("%s: the cluster could not check the template: %q", path, err)
			report.Warnings = append(report.Warnings, text)
		}
		inOtherFields := without(errs, report.Errors, func(err *field.Error) string { return err.Field })
		report.Unschedulable = append(report.Unschedulable, inOtherFields...)
		if len(errs) >= maxCauses {
			return
		}
	}
}

// check applies the rules that need no network.
func (r Rules) check(gang *layout.Gang) validation.Report {
	report := validation.Check(gang, r.Schedulers)
	delivery := gang.Delivery()
	if delivery != nil && r.NoPodTokens {
		report.Errors = append(report.Errors, field.Forbidden(validation.DeliveryPath,
			noPodTokensDetail+", or take the table from a ConfigMap"))
	}
	if gang.Job.Spec.Supervisor != nil && r.NoPodTokens {
		report.Errors = append(report.Errors, field.Forbidden(validation.SupervisorPath, noPodTokensDetail))
	}
	if delivery != nil && delivery.Refresh && !r.NativeSidecars {
		report.Errors = append(report.Errors, field.Forbidden(validation.DeliveryPath.Child("refresh"),
			"needs native sidecar containers, which Kubernetes has from 1.29 on; "+
				"an ordinary one would keep the pod from ever finishing"))
	}
	if len(report.Errors) == 0 {
		report.Warnings = append(report.Warnings, r.overriddenVariables(gang)...)
		report.Warnings = append(report.Warnings, r.unexpandedVariables(gang)...)
	}
	return report
}

// changedRoles returns the roles that need a dry run: all roles of a new job, and the changed roles of an update.
func changedRoles(gang, old *layout.Gang) []*layout.Role {
	if len(gang.Roles) > validation.MaxRoles {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(gang.Roles), func(role *layout.Role) bool {
		spec := gang.Job.Spec.ReplicaSpecs[role.Key]
		return old != nil && equality.Semantic.DeepEqual(spec, old.Job.Spec.ReplicaSpecs[role.Key])
	})
}

func without[S ~[]T, T any](items, unwanted S, key func(T) string) S {
	keys := sets.New[string]()
	for _, item := range unwanted {
		keys.Insert(key(item))
	}
	return slices.DeleteFunc(items, func(item T) bool { return keys.Has(key(item)) })
}
