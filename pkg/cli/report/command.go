// Package report is `kubectl acjob report`. It draws the answers of other commands as one HTML file, and has no rules
// of its own about nodes, queues or causes. It is not for use outside this module.
//
// The types Cluster and Job are the data of the two pages, and the output of -o json. The templates are in page.
package report

import (
	"context"
	"errors"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/ascendjob/ascendjob-apiserver/pkg/cli/client"
	"github.com/ascendjob/ascendjob-apiserver/pkg/cli/exit"
	"github.com/ascendjob/ascendjob-apiserver/pkg/cli/inventory"
	"github.com/ascendjob/ascendjob-apiserver/pkg/cli/output"
	"github.com/ascendjob/ascendjob-apiserver/pkg/version"
)

const standardOutput = "-"

// Origin says when and where a report was made.
type Origin struct {
	Time metav1.Time `json:"time"`
	// Context is the kubeconfig's context.
	Context string `json:"context,omitempty"`
	// Version is that of the plugin.
	Version string `json:"version"`
}

// report is a Cluster or a Job.
type report interface {
	HTML() ([]byte, error)
	unread() []string
}

type options struct {
	printer output.Printer
	scope   inventory.ScopeFlags
	file    string
}

// NewCommand returns `report`.
func NewCommand(factory *client.Factory) *cobra.Command {
	o := &options{}
	command := &cobra.Command{
		Use:   "report [JOB] --file FILE",
		Short: "Write one HTML page about the cluster, or about a job",
		Long: "Writes one HTML page about the cluster, or about a job. The page needs no server, script or network.\n" +
			"The exit code is 3 if something could not be read. The page is still written, and says what it lacks.",
		Example:           "  kubectl acjob report --file cluster.html\n  kubectl acjob report llama --file llama.html",
		ValidArgsFunction: factory.CompleteJob,
		RunE: func(command *cobra.Command, args []string) error {
			if err := o.validate(command, args); err != nil {
				return err
			}
			return o.run(command.Context(), factory, args)
		},
	}
	o.printer.AddFlag(command)
	o.scope.AddTo(command)
	command.Flags().StringVar(&o.file, "file", "", "The file to write, or - for the standard output.")
	return command
}

func (o *options) validate(command *cobra.Command, args []string) error {
	switch flags := command.Flags(); {
	case len(args) > 1:
		return errors.New("give the name of one job, or no argument for the cluster")
	case len(args) == 1 && (flags.Changed("all-namespaces") || flags.Changed("selector")):
		return errors.New("-A and -l are for the report of the cluster, so leave out the job's name")
	case o.file == "" && o.printer.IsText():
		return errors.New("say where the page goes, with --file report.html or --file -")
	case o.file == standardOutput && !o.printer.IsText():
		return errors.New("--file - and -o would both write to the standard output")
	}
	return nil
}

func (o *options) run(ctx context.Context, factory *client.Factory, args []string) (err error) {
	var write func([]byte) error
	if o.file == standardOutput {
		write = func(page []byte) error {
			_, err := factory.Out.Write(page)
			return err
		}
	} else if o.file != "" {
		file, err := createPendingFile(o.file)
		if err != nil {
			return err
		}
		defer file.discard()
		write = file.commit
	}

	result, err := o.read(ctx, factory, args)
	if err != nil || ctx.Err() != nil { // An interrupted read must not replace an earlier report.
		return errors.Join(err, context.Cause(ctx))
	}
	if write != nil {
		page, err := result.HTML()
		if err != nil {
			return err
		}
		if err := write(page); err != nil {
			return err
		}
	}
	if !o.printer.IsText() {
		if err := o.printer.Encode(factory.Out, result); err != nil {
			return err
		}
	} else if o.file != standardOutput {
		factory.Noticef("wrote %s", o.file)
	}
	if unread := result.unread(); len(unread) > 0 {
		factory.Noticef("the report is incomplete, with %s; the first is %s",
			output.Count(len(unread), "failed read"), unread[0])
		return exit.ErrUndecided
	}
	return nil
}

func (o *options) read(ctx context.Context, factory *client.Factory, args []string) (report, error) {
	c, err := factory.Connect()
	if err != nil {
		return nil, err
	}
	origin := Origin{Context: c.ContextName(), Version: version.String()}
	if len(args) == 0 {
		return readCluster(ctx, c, &o.scope, origin)
	}
	job, err := c.GetJob(ctx, client.TrimKind(args[0]))
	if err != nil {
		return nil, err
	}
	origin.Time = metav1.Now()
	return BuildJob(readJob(ctx, c, job), origin), nil
}
