// Package cli has the commands of `kubectl acjob`, one in each file. It is not for use outside
// this module.
package cli

import (
	"errors"

	"github.com/spf13/cobra"
	"k8s.io/cli-runtime/pkg/genericclioptions"
	"k8s.io/cli-runtime/pkg/genericiooptions"
)

// These end a command that has printed its answer, if that answer is not yes.
var (
	// ErrNo means that the job has failed, the file is wrong or the cluster is unfit.
	ErrNo = errors.New("the answer is no")
	// ErrUndecided means that it is too early to tell, or that too little could be seen.
	ErrUndecided = errors.New("there is no answer yet")
)

// environment is what every command starts from.
type environment struct {
	genericiooptions.IOStreams
	flags *genericclioptions.ConfigFlags
}

// NewCommand returns the whole plugin.
func NewCommand(streams genericiooptions.IOStreams) *cobra.Command {
	env := &environment{IOStreams: streams, flags: genericclioptions.NewConfigFlags(true)}
	root := &cobra.Command{
		Use:         "kubectl-acjob",
		Annotations: map[string]string{cobra.CommandDisplayNameAnnotation: "kubectl acjob"},
		Long: `Explains, follows, steers and checks AscendJobs and the cluster that runs them.

Exit codes:
  0  yes: the job runs or has succeeded, the file is right, the cluster is fit
  1  no: the job has failed, the file is wrong, the cluster has an error
  2  the command could not do its work
  3  undecided: the job still waits, the time is up, or something could not be read`,
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.SetIn(streams.In)
	root.SetOut(streams.Out)
	root.SetErr(streams.ErrOut)
	env.flags.AddFlags(root.PersistentFlags())
	completeFlag(root, "namespace", env.completeNamespace)
	completeFlag(root, "context", env.completeContext)
	root.AddCommand(newWhy(env), newWait(env), newLogs(env), newRankTable(env), newDoctor(env))
	for _, control := range controls {
		root.AddCommand(control.command(env))
	}
	return root
}
