package cli

import (
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/layout"
	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
	"github.com/ascendjob/ascendjob-apiserver/pkg/controller/lifecycle"
)

// control is a command that changes a job by one merge patch.
type control struct {
	verb, done, short string
	patch             func(*v1.AscendJob) (string, error)
}

var controls = []control{
	{"suspend", "suspended", "Remove a job's pods and free its chips, until it is resumed", suspending(true)},
	{"resume", "resumed", "Put a suspended job back in its queue", suspending(false)},
	{"restart", "restarted", "Replace all a job's pods, without counting a restart", restarting},
}

func suspending(suspend bool) func(*v1.AscendJob) (string, error) {
	return func(job *v1.AscendJob) (string, error) {
		return fmt.Sprintf(`{"metadata":{"uid":%q},"spec":{"runPolicy":{"suspend":%t}}}`, job.UID, suspend), nil
	}
}

func restarting(job *v1.AscendJob) (string, error) {
	if layout.WantsSuspension(job) {
		return "", fmt.Errorf("%s is suspended; resume it instead", job.Name)
	} else if job.Status.AttemptStartTime == nil {
		return "", fmt.Errorf("%s has no attempt to restart now; `kubectl acjob why %[1]s` says what it waits for", job.Name)
	}
	return fmt.Sprintf(`{"metadata":{"annotations":{%q:%q}}}`, v1.AnnotationRestart, lifecycle.RestartRequest(job)), nil
}

// Change is the result of suspend, resume and restart. The controller acts on it afterwards.
type Change struct {
	Namespace string `json:"namespace"`
	Job       string `json:"job"`
	Done      string `json:"done"`
}

func (c Change) describe(p *page) { p.linef("ascendjob.%s/%s %s", v1.GroupName, c.Job, c.Done) }

func (ctl control) command(env *environment) *cobra.Command {
	var out output
	command := env.onJob(&cobra.Command{Use: ctl.verb + " JOB", Short: ctl.short}, func(ctx context.Context, c *client, job *v1.AscendJob) error {
		if isFinished(job) {
			return fmt.Errorf("%s has %s, and a finished job stays so; create it again", job.Name, strings.ToLower(string(stateOf(job))))
		}
		patch, err := ctl.patch(job)
		if err != nil {
			return err
		}
		// Ascend Operator's CRD would drop the field, and all would seem well.
		if _, err := c.jobs.Patch(ctx, job.Name, types.MergePatchType, []byte(patch), metav1.PatchOptions{FieldValidation: metav1.FieldValidationStrict}); err != nil {
			return c.clarify(err)
		}
		return out.print(c.Out, Change{Namespace: job.Namespace, Job: job.Name, Done: ctl.done})
	})
	out.addFlag(command)
	return command
}
