// Package control is `kubectl acjob get`, `list`, `suspend`, `resume`, `restart`, `scale` and `delete`. It is not for
// use outside this module.
package control

import (
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/layout"
	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
	"github.com/ascendjob/ascendjob-apiserver/pkg/cli/client"
	"github.com/ascendjob/ascendjob-apiserver/pkg/cli/jobstatus"
	"github.com/ascendjob/ascendjob-apiserver/pkg/cli/output"
	"github.com/ascendjob/ascendjob-apiserver/pkg/controller/lifecycle"
)

// patchCommand is a command that changes a job with one merge patch.
type patchCommand struct {
	verb, pastTense, short string
	patch                  func(*v1.AscendJob) (string, error)
	printer                output.Printer
}

// NewCommands returns the commands of this package.
func NewCommands(factory *client.Factory) []*cobra.Command {
	return []*cobra.Command{
		newGetCommand(factory),
		newListCommand(factory),
		newScaleCommand(factory),
		newDeleteCommand(factory),
		newCommand(factory, &patchCommand{
			verb:      "suspend",
			pastTense: "suspended",
			short:     "Delete a job's pods and free its chips, until the job is resumed",
			patch:     suspendPatch(true),
		}),
		newCommand(factory, &patchCommand{
			verb:      "resume",
			pastTense: "resumed",
			short:     "Put a suspended job back in its queue",
			patch:     suspendPatch(false),
		}),
		newCommand(factory, &patchCommand{
			verb:      "restart",
			pastTense: "restarted",
			short:     "Replace all pods of a job, never in place, without counting a restart",
			patch:     restartPatch,
		}),
	}
}

func newCommand(factory *client.Factory, p *patchCommand) *cobra.Command {
	command := factory.JobCommand(&cobra.Command{Use: p.verb + " JOB", Short: p.short}, p.run)
	p.printer.AddFlag(command)
	return command
}

func checkUnfinished(job *v1.AscendJob) error {
	if jobstatus.IsFinished(job) {
		state := strings.ToLower(string(jobstatus.State(job)))
		return fmt.Errorf("%s has %s, and a finished job cannot run again; create it again", job.Name, state)
	}
	return nil
}

func (p *patchCommand) run(ctx context.Context, c *client.Client, job *v1.AscendJob) error {
	if err := checkUnfinished(job); err != nil {
		return err
	}
	patch, err := p.patch(job)
	if err != nil {
		return err
	}
	// Without strict validation, Ascend Operator's CRD would drop the field and report success.
	options := metav1.PatchOptions{FieldValidation: metav1.FieldValidationStrict}
	if _, err := c.Jobs.Patch(ctx, job.Name, types.MergePatchType, []byte(patch), options); err != nil {
		return c.ExplainError(err)
	}
	return p.printer.Print(c.Out, Change{Namespace: job.Namespace, Job: job.Name, Done: p.pastTense})
}

func suspendPatch(suspend bool) func(*v1.AscendJob) (string, error) {
	return func(job *v1.AscendJob) (string, error) {
		return fmt.Sprintf(`{"metadata":{"uid":%q},"spec":{"runPolicy":{"suspend":%t}}}`, job.UID, suspend), nil
	}
}

func restartPatch(job *v1.AscendJob) (string, error) {
	if layout.WantsSuspension(job) {
		return "", fmt.Errorf("%s is suspended; resume it instead", job.Name)
	}
	if job.Status.AttemptStartTime == nil {
		const format = "%s has no attempt to restart now; `kubectl acjob why %[1]s` says what it waits for"
		return "", fmt.Errorf(format, job.Name)
	}
	return fmt.Sprintf(`{"metadata":{"annotations":{%q:%q}}}`, v1.AnnotationRestart, lifecycle.RestartRequest(job)), nil
}

// Change is the result of a command that changes a job. The controller acts on it afterwards.
type Change struct {
	Namespace string `json:"namespace"`
	Job       string `json:"job"`
	Done      string `json:"done"`
}

// Describe implements output.Result.
func (c Change) Describe(p *output.Page) { p.Linef("ascendjob.%s/%s %s", v1.GroupName, c.Job, c.Done) }
