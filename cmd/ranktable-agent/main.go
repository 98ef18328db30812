// Command ranktable-agent runs in a training pod. It waits for the pod's rank table and writes hccl.json, or it
// prepares and supervises the training command.
package main

import (
	"context"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"github.com/ascendjob/ascendjob-apiserver/pkg/agent"
	"github.com/ascendjob/ascendjob-apiserver/pkg/agent/endpoint"
	"github.com/ascendjob/ascendjob-apiserver/pkg/agent/ray"
	"github.com/ascendjob/ascendjob-apiserver/pkg/agent/supervisor"
	"github.com/ascendjob/ascendjob-apiserver/pkg/agent/unpack"
	"github.com/ascendjob/ascendjob-apiserver/pkg/version"
)

func main() {
	var options agent.Options
	options.AddFlags(flag.CommandLine)
	var supervision supervisor.Options
	supervision.AddFlags(flag.CommandLine)
	var unpacking unpack.Options
	unpacking.AddFlags(flag.CommandLine)
	var rayNode ray.Options
	rayNode.AddFlags(flag.CommandLine)
	install := flag.String("install", "", "copy this binary into the `directory`, and exit")
	supervise := flag.Bool("supervise", false, "run the command that follows --, and report on it to the server")
	printVersion := flag.Bool("version", false, "print the version and exit")
	flag.Parse()

	switch {
	case unpacking.Archive != "":
		code, err := unpack.Run(unpacking, flag.Args())
		exit(code, options.RecordFailure(err).Error())
	case rayNode.Enabled:
		code, err := ray.Run(rayNode, flag.Args())
		if err != nil {
			exit(code, options.RecordFailure(err).Error())
		}
		os.Exit(code)
	case !*supervise && flag.NArg() > 0:
		exit(2, fmt.Sprintf("ranktable-agent takes only flags, not %q", flag.Arg(0)))
	case *printVersion:
		fmt.Println("ranktable-agent version", version.String())
	case *supervise && *install != "":
		exit(2, "give either --install or --supervise")
	case *supervise && flag.NArg() == 0:
		exit(2, "--supervise needs a command: ranktable-agent --supervise [FLAG]... -- COMMAND...")
	case *supervise:
		supervision.Server = options.Server
		supervision.TerminationLog = options.TerminationLog
		supervision.Command = flag.Args()
		endpoint.UnsetUsedVariables(flag.CommandLine)
		os.Exit(supervisor.Run(supervision))
	case *install != "":
		if err := agent.Install(&options, *install); err != nil {
			exit(1, err.Error())
		}
	default:
		ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
		err := agent.Run(ctx, &options, os.Stdout)
		stop()
		if err != nil {
			exit(1, err.Error())
		}
	}
}

func exit(code int, message string) {
	fmt.Fprintln(os.Stderr, message)
	os.Exit(code)
}
