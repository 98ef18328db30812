// Command ranktable-agent runs in a training pod, waits for its rank table and writes hccl.json.
package main

import (
	"context"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"github.com/ascendjob/ascendjob-apiserver/pkg/agent"
	"github.com/ascendjob/ascendjob-apiserver/pkg/version"
)

func main() {
	var options agent.Options
	options.AddFlags(flag.CommandLine)
	printVersion := flag.Bool("version", false, "print the version and exit")
	flag.Parse()
	if flag.NArg() > 0 {
		fmt.Fprintf(os.Stderr, "ranktable-agent takes only flags, not %q\n", flag.Arg(0))
		os.Exit(2)
	}
	if *printVersion {
		fmt.Println("ranktable-agent version", version.String())
		return
	}

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := agent.Run(ctx, &options, os.Stdout)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}
