package cli

import (
	"fmt"
	"io"
	"os"

	"github.com/spf13/cobra"

	"github.com/ascendjob/ascendjob-apiserver/pkg/ranktable/check"
	"github.com/ascendjob/ascendjob-apiserver/pkg/ranktable/check/jsonfile"
)

// CheckedFile is the result of `ranktable check`.
type CheckedFile struct {
	File string `json:"file"`
	check.Result
}

func newCheck(env *environment) *cobra.Command {
	var output output
	command := &cobra.Command{
		Use:     "check FILE",
		Short:   "Hold any hccl.json against HCCL's rules, without a cluster",
		Example: "  kubectl acjob ranktable check hccl.json\n  kubectl exec llama-worker-0 -- cat /user/serverid/devindex/config/hccl.json | kubectl acjob ranktable check -",
		Args:    oneArgument("a file, or - for the standard input"),
		RunE: func(_ *cobra.Command, args []string) error {
			content, err := readTable(args[0], env.In)
			if err != nil {
				return err
			}
			checked := CheckedFile{File: args[0], Result: check.File(content)}
			if err := output.print(env.Out, checked); err != nil || checked.Valid {
				return err
			}
			return ErrNo
		},
	}
	output.addFlag(command)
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

func (c CheckedFile) describe(p *page) {
	counts := map[jsonfile.Severity]int{}
	for _, f := range c.Findings {
		counts[f.Severity]++
		if f.Path != "" {
			f.Message = f.Path + ": " + f.Message
		}
		p.linef("%s:%d:%d: %s: %s", c.File, f.Line, f.Column, f.Severity, f.Message)
	}
	if warnings := counted(counts[jsonfile.Warning], "warning"); c.Valid {
		p.linef("%s is a valid table of format %s with %s; %s", c.File, c.Format, counted(c.Ranks, "rank"), warnings)
	} else {
		p.linef("%s is not a valid table: %s, %s", c.File, counted(counts[jsonfile.Error], "error"), warnings)
	}
}
