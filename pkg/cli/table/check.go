package table

import (
	"fmt"
	"io"
	"os"

	"github.com/spf13/cobra"

	"github.com/ascendjob/ascendjob-apiserver/pkg/cli/client"
	"github.com/ascendjob/ascendjob-apiserver/pkg/cli/exit"
	"github.com/ascendjob/ascendjob-apiserver/pkg/cli/flags"
	"github.com/ascendjob/ascendjob-apiserver/pkg/cli/output"
	"github.com/ascendjob/ascendjob-apiserver/pkg/ranktable/check"
	"github.com/ascendjob/ascendjob-apiserver/pkg/ranktable/check/jsonfile"
)

// CheckedFile is the result of `ranktable check`.
type CheckedFile struct {
	File string `json:"file"`
	check.Result
}

func newCheckCommand(factory *client.Factory) *cobra.Command {
	var printer output.Printer
	command := &cobra.Command{
		Use:   "check FILE",
		Short: "Validate any hccl.json against HCCL's rules, without a cluster",
		Example: "  kubectl acjob ranktable check hccl.json\n" +
			"  kubectl exec llama-worker-0 -- cat /user/serverid/devindex/config/hccl.json | " +
			"kubectl acjob ranktable check -",
		Args: flags.OneArgument("a file, or - for the standard input"),
		RunE: func(_ *cobra.Command, args []string) error {
			content, err := readTable(args[0], factory.In)
			if err != nil {
				return err
			}
			checked := CheckedFile{File: args[0], Result: check.File(content)}
			if err := printer.Print(factory.Out, checked); err != nil || checked.Valid {
				return err
			}
			return exit.ErrNo
		},
	}
	printer.AddFlag(command)
	return command
}

func readTable(name string, source io.Reader) ([]byte, error) {
	if name != "-" {
		file, err := os.Open(name)
		if err != nil {
			return nil, err
		}
		defer func() { _ = file.Close() }() // It was only read.
		source = file
	}
	content, err := io.ReadAll(io.LimitReader(source, check.MaxFileBytes+1))
	if len(content) > check.MaxFileBytes {
		return nil, fmt.Errorf("%s is larger than the %d bytes that HCCL reads", name, check.MaxFileBytes)
	}
	return content, err
}

// Describe implements output.Result.
func (c CheckedFile) Describe(p *output.Page) {
	counts := map[jsonfile.Severity]int{}
	for _, f := range c.Findings {
		counts[f.Severity]++
		if f.Path != "" {
			f.Message = f.Path + ": " + f.Message
		}
		p.Linef("%s:%d:%d: %s: %s", c.File, f.Line, f.Column, f.Severity, f.Message)
	}
	if warnings := output.Count(counts[jsonfile.Warning], "warning"); c.Valid {
		p.Linef("%s is a valid table of format %s with %s; %s",
			c.File, c.Format, output.Count(c.Ranks, "rank"), warnings)
	} else {
		p.Linef("%s is not a valid table: %s, %s", c.File, output.Count(counts[jsonfile.Error], "error"), warnings)
	}
}
