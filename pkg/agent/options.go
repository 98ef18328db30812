package agent

import (
	"errors"
	"flag"
	"fmt"
	"io/fs"
	"strconv"
	"strings"
	"time"

	"github.com/ascendjob/ascendjob-apiserver/pkg/agent/endpoint"
	"github.com/ascendjob/ascendjob-apiserver/pkg/agent/tablefile"
)

// Options is everything that can be set from the command line or the environment.
type Options struct {
	// Server and TerminationLog apply to the supervisor too.
	Server         endpoint.Options
	TerminationLog string

	table   string
	dir     string
	mode    fs.FileMode
	timeout time.Duration
	refresh bool
}

// AddFlags binds the options to flags, and reads the environment.
func (o *Options) AddFlags(flags *flag.FlagSet) {
	o.Server.AddFlags(flags)
	o.mode = 0o644
	flags.StringVar(&o.table, "table", "",
		"`NAMESPACE/NAME` of the table that must be this pod's (default whichever is)")
	flags.StringVar(&o.dir, "dir", tablefile.DefaultDir, "directory for hccl.json and version")
	flags.StringVar(&o.TerminationLog, "termination-log", "/dev/termination-log",
		"file, if it exists, for the reason of a failure")
	flags.DurationVar(&o.timeout, "timeout", 30*time.Minute, "how long to wait for a completed table")
	flags.BoolVar(&o.refresh, "refresh", false,
		"keep the files current for ever, instead of exiting with the first completed table")
	flags.Func("mode", "`permissions` of the files, in octal (default 0644)", func(text string) error {
		mode, err := strconv.ParseUint(text, 8, 9)
		if err != nil {
			return errors.New("must be like 0640")
		}
		o.mode = fs.FileMode(mode)
		return nil
	})
}

func (o *Options) validate() error {
	if namespace, name, _ := strings.Cut(o.table, "/"); o.table != "" && (namespace == "" || name == "") {
		return fmt.Errorf("--table is %q, not NAMESPACE/NAME", o.table)
	}
	if o.timeout <= 0 {
		return fmt.Errorf("--timeout is %s; it must be above 0", o.timeout)
	}
	return nil
}
