package cli

import (
	"cmp"
	"strings"

	"github.com/spf13/cobra"

	"github.com/ascendjob/ascendjob-apiserver/pkg/cli/doctor"
	"github.com/ascendjob/ascendjob-apiserver/pkg/kube/names"
)

func newDoctor(env *environment) *cobra.Command {
	var output output
	var namespace string
	command := &cobra.Command{
		Use:               "doctor",
		Short:             "Check the cluster, before an install or upgrade and after",
		Args:              cobra.NoArgs,
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(command *cobra.Command, _ []string) error {
			config, err := env.restConfig()
			if err != nil {
				return err
			}
			found, err := doctor.Examine(command.Context(), config, namespace)
			if err != nil {
				return err
			}
			return cmp.Or(output.print(env.Out, report{found}), report{found}.verdict())
		},
	}
	output.addFlag(command)
	command.Flags().StringVar(&namespace, "server-namespace", names.DefaultNamespace, "The server's namespace, if no APIService names it.")
	return command
}

type report struct{ doctor.Report }

func (r report) verdict() error {
	switch {
	case r.Count(doctor.Error) > 0:
		return ErrNo
	case r.Count(doctor.Unknown) > 0:
		return ErrUndecided
	}
	return nil
}

func (r report) describe(p *page) {
	const statusWidth = len(doctor.Unknown)
	checkWidth := 0
	for _, finding := range r.Findings {
		checkWidth = max(checkWidth, len(finding.Check))
	}
	for _, finding := range r.Findings {
		p.linef("%-*s  %-*s  %s", statusWidth, finding.Status, checkWidth, finding.Check, finding.Message)
		for line := range strings.Lines(finding.Advice) {
			p.linef("%*s  %*s  > %s", statusWidth, "", checkWidth, "", strings.TrimSpace(line))
		}
	}
	p.linef("")
	p.linef("%s, %s, %d unknown", counted(r.Count(doctor.Error), "error"), counted(r.Count(doctor.Warning), "warning"), r.Count(doctor.Unknown))
}
