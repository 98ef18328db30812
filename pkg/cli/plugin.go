// Package cli assembles `kubectl acjob`. It is not for use outside this module.
//
// The commands are in the packages run, follow, why, wait, logs, table, doctor and control. The views of
// the whole cluster are in nodes, queue, usage and report. They share these packages:
//
//	client     connects to the cluster, and reads and watches one job
//	inspect    lists in pages
//	inventory  reads who holds which chips, and where failures began
//	jobstatus  summarizes a job's status
//	flags      has flag types and argument checks
//	output     prints results and progress
//	exit       defines the exit codes
package cli

import (
	"github.com/spf13/cobra"

	"github.com/ascendjob/ascendjob-apiserver/pkg/cli/client"
	"github.com/ascendjob/ascendjob-apiserver/pkg/cli/control"
	"github.com/ascendjob/ascendjob-apiserver/pkg/cli/doctor"
	"github.com/ascendjob/ascendjob-apiserver/pkg/cli/follow"
	"github.com/ascendjob/ascendjob-apiserver/pkg/cli/logs"
	"github.com/ascendjob/ascendjob-apiserver/pkg/cli/nodes"
	"github.com/ascendjob/ascendjob-apiserver/pkg/cli/queue"
	"github.com/ascendjob/ascendjob-apiserver/pkg/cli/report"
	"github.com/ascendjob/ascendjob-apiserver/pkg/cli/run"
	"github.com/ascendjob/ascendjob-apiserver/pkg/cli/table"
	"github.com/ascendjob/ascendjob-apiserver/pkg/cli/usage"
	"github.com/ascendjob/ascendjob-apiserver/pkg/cli/wait"
	"github.com/ascendjob/ascendjob-apiserver/pkg/cli/why"
)

const description = `Runs, explains, follows and controls AscendJobs, and checks the cluster that runs them.

Exit codes:
  0  yes: the job runs or has succeeded, the file is valid, the cluster is ready
  1  no: the job has failed, the file is invalid, the cluster has an error
  2  the command could not do its work
  3  undecided: the job is still waiting, the command timed out, or something could not be read

run and attach exit with the code of the container that failed the job, if it has one.`

// NewCommand returns the root command of the plugin.
func NewCommand(factory *client.Factory) *cobra.Command {
	root := &cobra.Command{
		Use:           "kubectl-acjob",
		Annotations:   map[string]string{cobra.CommandDisplayNameAnnotation: "kubectl acjob"},
		Long:          description,
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.SetIn(factory.In)
	root.SetOut(factory.Out)
	root.SetErr(factory.ErrOut)

	factory.AddFlags(root)
	root.AddCommand(
		run.NewCommand(factory),
		follow.NewCommand(factory),
		why.NewCommand(factory),
		wait.NewCommand(factory),
		logs.NewCommand(factory),
		table.NewCommand(factory),
		queue.NewCommand(factory),
		doctor.NewCommand(factory),
		nodes.NewCommand(factory),
		usage.NewCommand(factory),
		report.NewCommand(factory),
	)
	root.AddCommand(control.NewCommands(factory)...)
	return root
}
