package main

import (
	"errors"
	"fmt"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/spf13/pflag"
)

// fullSize is the large job for which the targets are set.
const fullSize = 2048

type options struct {
	rows       []string
	runs, pods int
	floor      method
	timeout    time.Duration
	tableDir   string

	keepDir    string
	serverArgs []string

	kubeconfig string
	pid        int
}

func rowNames() (names []string) {
	for _, t := range scenarios {
		names = append(names, t.rows...)
	}
	return names
}

func (o *options) addFlags(flags *pflag.FlagSet) {
	flags.StringSliceVar(&o.rows, "rows", rowNames(), "The rows to measure.")
	flags.IntVar(&o.runs, "runs", 3, "How often to measure each row.")
	flags.IntVar(&o.pods, "pods", fullSize, "The size of the large job. All other sizes change in proportion.")
	flags.Var(&o.floor, "floor", "How the bare client writes, such as protobuf:32 or json:64. "+
		"By default several methods are tried, and the fastest is used.")
	flags.DurationVar(&o.timeout, "timeout", 30*time.Minute, "When to give up on one run of a row.")
	flags.StringVar(&o.tableDir, "ranktable-dir", "",
		"Read tables from this directory of shared storage, and not from the API.")
	flags.StringVar(&o.keepDir, "keep-dir", "",
		"Keep the sandboxes in this directory. Its link \"current\" points to the one that runs.")
	flags.StringArrayVar(&o.serverArgs, "server-arg", nil,
		"One more argument for the sandboxes' server. May be repeated.")
	flags.StringVar(&o.kubeconfig, "kubeconfig", "",
		"Measure what serves AscendJobs in this cluster, and start no sandbox. The cluster must be a disposable one "+
			"without a scheduler or kubelets, and the user must be in system:masters.")
	flags.IntVar(&o.pid, "pid", 0, "With --kubeconfig, the local process whose CPU and memory are read.")
}

func (o *options) validate(arguments []string) error {
	for _, row := range o.rows {
		if !slices.Contains(rowNames(), row) {
			return fmt.Errorf("--rows has %q; the choices are %s", row, strings.Join(rowNames(), ", "))
		}
	}
	switch {
	case len(arguments) > 0:
		return fmt.Errorf("%q is not a flag; see --help", arguments[0])
	case o.runs < 1 || o.pods < 2:
		return errors.New("--runs must be at least 1, and --pods at least 2")
	case o.kubeconfig == "" && o.pid != 0:
		return errors.New("--pid needs --kubeconfig")
	case o.kubeconfig != "" && (o.keepDir != "" || len(o.serverArgs) > 0):
		return errors.New("--keep-dir and --server-arg are for sandboxes, and with --kubeconfig there are none")
	}
	return nil
}

func (o *options) wants(row string) bool { return slices.Contains(o.rows, row) }

// scaled returns what a count becomes under --pods. A job has at least two pods.
func (o *options) scaled(count int) int { return max(count*o.pods/fullSize, 2) }

func (b *bench) describe() {
	b.report.notef("Medians of %d runs, with their ranges, on %d cores (%s/%s).",
		b.runs, runtime.NumCPU(), runtime.GOOS, runtime.GOARCH)
	if b.pods != fullSize {
		b.report.notef("The targets are set for --pods %d, and this is --pods %d.", fullSize, b.pods)
	}
	if b.floor != (method{}) {
		b.report.notef("The floor is %s, as --floor says.", &b.floor)
	}
	if b.pid != 0 {
		b.report.notef("One process served all runs, so its memory includes what it kept from earlier ones.")
	}
}
