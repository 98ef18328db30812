package doctor

import (
	"cmp"
	"strings"

	"github.com/spf13/cobra"

	"github.com/ascendjob/ascendjob-apiserver/pkg/cli/client"
	"github.com/ascendjob/ascendjob-apiserver/pkg/cli/exit"
	"github.com/ascendjob/ascendjob-apiserver/pkg/cli/output"
	"github.com/ascendjob/ascendjob-apiserver/pkg/kube/names"
)

// NewCommand returns `doctor`.
func NewCommand(factory *client.Factory) *cobra.Command {
	var printer output.Printer
	var namespace string
	command := &cobra.Command{
		Use:               "doctor",
		Short:             "Check the cluster, before and after an install or upgrade",
		Args:              cobra.NoArgs,
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(command *cobra.Command, _ []string) error {
			config, err := factory.RESTConfig()
			if err != nil {
				return err
			}
			report, err := runChecks(command.Context(), config, namespace)
			if err != nil {
				return err
			}
			return cmp.Or(printer.Print(factory.Out, report), report.exitError())
		},
	}
	printer.AddFlag(command)
	command.Flags().StringVar(&namespace, "server-namespace", names.DefaultNamespace,
		"The server's namespace, if no APIService names it.")
	return command
}

func (r Report) exitError() error {
	switch {
	case r.Count(Error) > 0:
		return exit.ErrNo
	case r.Count(Unknown) > 0:
		return exit.ErrUndecided
	}
	return nil
}

// Describe implements output.Result.
func (r Report) Describe(p *output.Page) {
	const statusWidth = len(Unknown)
	checkWidth := 0
	for _, finding := range r.Findings {
		checkWidth = max(checkWidth, len(finding.Check))
	}
	for _, finding := range r.Findings {
		p.Linef("%-*s  %-*s  %s", statusWidth, finding.Status, checkWidth, finding.Check, finding.Message)
		for line := range strings.Lines(finding.Advice) {
			p.Linef("%*s  %*s  > %s", statusWidth, "", checkWidth, "", strings.TrimSpace(line))
		}
	}
	p.Linef("")
	errorCount := output.Count(r.Count(Error), "error")
	warningCount := output.Count(r.Count(Warning), "warning")
	p.Linef("%s, %s, %d unknown", errorCount, warningCount, r.Count(Unknown))
}
