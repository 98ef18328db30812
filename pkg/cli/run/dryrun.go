package run

import (
	"context"
	"fmt"
	"slices"

	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/layout"
	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
	"github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/validation"
	"github.com/ascendjob/ascendjob-apiserver/pkg/cli/client"
	"github.com/ascendjob/ascendjob-apiserver/pkg/cli/run/workdir"
)

// runDry validates the job, and prints it as a user would write it.
func (o *options) runDry(ctx context.Context, c *client.Client, p plan) (err error) {
	var warnings []string
	if o.dryRun.Value == dryRunServer {
		err = checkOnServer(ctx, c, p.job)
	} else {
		warnings, err = checkLocally(p.job)
	}
	if err != nil {
		return err
	}
	if p.job.Spec.Workdir != nil {
		warnings = append(warnings, "a dry run stores no code, so the pods of this manifest start only while "+
			"another job has the same --workdir")
	}
	for _, warning := range slices.Concat(p.warnings, warnings) {
		c.Warnf("%s", warning)
	}
	if c.HasExplicitNamespace() {
		p.job.Namespace = c.Namespace
	}
	clean, err := manifest(p.job)
	if err != nil {
		return err
	}
	return o.print(c, clean, p.describe("created (dry run)"))
}

func checkOnServer(ctx context.Context, c *client.Client, job *v1.AscendJob) error {
	if job.Spec.Workdir != nil {
		if err := workdir.CheckAccess(ctx, c, job.Name); err != nil {
			return err
		}
	}
	_, err := create(ctx, c, job, []string{metav1.DryRunAll})
	return err
}

// checkLocally applies the server's rules that need no cluster.
func checkLocally(job *v1.AscendJob) (warnings []string, err error) {
	job = job.DeepCopy()
	v1.SetDefaults_AscendJob(job)
	report := validation.Check(layout.Of(job), layout.DefaultSchedulers())
	if len(report.Errors) == 0 {
		path := field.NewPath("metadata")
		report.Errors = apivalidation.ValidateObjectMeta(&job.ObjectMeta, false, apivalidation.NameIsDNSSubdomain, path)
	}
	if len(report.Errors) > 0 {
		return nil, fmt.Errorf("the job is invalid: %w", report.Errors.ToAggregate())
	}
	// A server with --lenient-validation accepts these.
	for _, problem := range report.Unschedulable {
		report.Warnings = append(report.Warnings, problem.Error())
	}
	return report.Warnings, nil
}

// manifest returns a job without its status, and without the empty fields that Go's types add.
func manifest(job *v1.AscendJob) (map[string]any, error) {
	fields, err := runtime.DefaultUnstructuredConverter.ToUnstructured(job)
	delete(fields, "status")
	prune(fields)
	return fields, err
}

// prune keeps most empty objects, because those such as `supervisor: {}` and `emptyDir: {}` have a meaning.
func prune(value any) {
	switch value := value.(type) {
	case []any:
		for _, item := range value {
			prune(item)
		}
	case map[string]any:
		for key, child := range value {
			prune(child)
			object, isObject := child.(map[string]any)
			isAlwaysWritten := key == "metadata" || key == "resources" || key == "runPolicy"
			if child == nil || isAlwaysWritten && isObject && len(object) == 0 {
				delete(value, key)
			}
		}
	}
}
