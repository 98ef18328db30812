// Package supervisor runs a training container's command as its child. It passes on the command's output, signals and
// exit code, reports to the server as package heartbeat describes, and restarts the command when the server says so.
// No fault in the reporting affects the command. It works only on Linux, and is not for use outside this module.
package supervisor

import (
	"errors"
	"flag"
	"strconv"
	"time"

	"github.com/ascendjob/ascendjob-apiserver/pkg/agent/endpoint"
)

// prefix starts every line that the supervisor itself prints.
const prefix = "ascendjob-supervisor: "

// Options is what the command line sets.
type Options struct {
	Command        []string
	Server         endpoint.Options
	TerminationLog string

	attempt     int32
	hold        bool
	settle      time.Duration
	stepPattern string
	pipefail    bool
	statusDir   string
}

// AddFlags binds the options that only the supervisor has.
func (o *Options) AddFlags(flags *flag.FlagSet) {
	flags.Func("attempt", "with --supervise, the `number` of the first attempt (default 0)", func(text string) error {
		number, err := strconv.ParseUint(text, 10, 31)
		if err != nil {
			return errors.New("must be from 0 to 2147483647")
		}
		o.attempt = int32(number)
		return nil
	})
	flags.BoolVar(&o.hold, "hold", false,
		"with --supervise, stay after the command has exited, until the server says whether it restarts")
	flags.DurationVar(&o.settle, "settle", 10*time.Second,
		"with --supervise, the least time from the end of an attempt's last process to the next start")
	flags.StringVar(&o.stepPattern, "step-pattern", "",
		"with --supervise, a `regexp` with the group step, and optionally total (default the built-in forms)")
	flags.BoolVar(&o.pipefail, "pipefail", false, "with --supervise, turn on the option pipefail in bash")
	flags.StringVar(&o.statusDir, "status-dir", "",
		"with --supervise, a private `directory` for torch_npu's status files, which is created if it is missing")
}
