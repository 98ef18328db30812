package control

import (
	"context"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
	"github.com/ascendjob/ascendjob-apiserver/pkg/cli/client"
	"github.com/ascendjob/ascendjob-apiserver/pkg/cli/inspect"
	"github.com/ascendjob/ascendjob-apiserver/pkg/cli/jobstatus"
	"github.com/ascendjob/ascendjob-apiserver/pkg/cli/output"
)

func newGetCommand(factory *client.Factory) *cobra.Command {
	var printer output.Printer
	command := factory.JobCommand(&cobra.Command{
		Use:   "get JOB",
		Short: "Print a job's state, or with -o the whole job",
	}, func(_ context.Context, c *client.Client, job *v1.AscendJob) error {
		if printer.IsText() {
			return printer.Print(c.Out, jobstatus.Summarize(job))
		}
		return printer.Encode(c.Out, client.ForPrinting(job))
	})
	printer.AddFlag(command)
	return command
}

type listOptions struct {
	printer       output.Printer
	selector      string
	allNamespaces bool
}

func newListCommand(factory *client.Factory) *cobra.Command {
	o := &listOptions{}
	command := &cobra.Command{
		Use:               "list",
		Short:             "Print the state of each job, or with -o the whole jobs",
		Args:              cobra.NoArgs,
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(command *cobra.Command, _ []string) error {
			c, err := factory.Connect()
			if err != nil {
				return err
			}
			return o.run(command.Context(), c)
		},
	}
	o.printer.AddFlag(command)
	command.Flags().StringVarP(&o.selector, "selector", "l", "", "List only the jobs that match this label selector.")
	command.Flags().BoolVarP(&o.allNamespaces, "all-namespaces", "A", false, "List the jobs of all namespaces.")
	return command
}

func (o *listOptions) run(ctx context.Context, c *client.Client) error {
	source := c.Jobs
	if o.allNamespaces {
		source = c.Mindxdl.AscendJobs(metav1.NamespaceAll)
	}
	list := jobList{AscendJobList: v1.AscendJobList{Items: []v1.AscendJob{}}, withNamespaces: o.allNamespaces}
	list.SetGroupVersionKind(v1.SchemeGroupVersion.WithKind("AscendJobList"))
	err := inspect.Each(ctx, source.List, metav1.ListOptions{LabelSelector: o.selector}, func(job *v1.AscendJob) {
		list.Items = append(list.Items, *client.ForPrinting(job))
	})
	if err != nil {
		return c.ExplainError(err)
	}
	return o.printer.Print(c.Out, list)
}

type jobList struct {
	v1.AscendJobList
	withNamespaces bool
}

// Describe implements output.Result.
func (l jobList) Describe(p *output.Page) {
	for i := range l.Items {
		summary := jobstatus.Summarize(&l.Items[i])
		if l.withNamespaces {
			summary.Job = summary.Namespace + "/" + summary.Job
		}
		summary.Describe(p)
	}
}
