// Command kubectl-acjob is `kubectl acjob`.
package main

import (
	"context"
	"log/slog"
	"os"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/spf13/cobra"
	"k8s.io/cli-runtime/pkg/genericiooptions"
	_ "k8s.io/client-go/plugin/pkg/client/auth" // Supports the same authentication as kubectl.
	"k8s.io/klog/v2"

	"github.com/ascendjob/ascendjob-apiserver/pkg/cli"
	"github.com/ascendjob/ascendjob-apiserver/pkg/cli/client"
	"github.com/ascendjob/ascendjob-apiserver/pkg/cli/exit"
	"github.com/ascendjob/ascendjob-apiserver/pkg/kube"
	"github.com/ascendjob/ascendjob-apiserver/pkg/version"
)

func main() { os.Exit(run()) }

func run() int {
	// The commands report errors themselves. client-go's log would repeat them, and break the progress line.
	klog.SetSlogLogger(slog.New(slog.DiscardHandler))
	kube.DisableStreamingLists()
	factory := client.NewFactory(genericiooptions.IOStreams{In: os.Stdin, Out: os.Stdout, ErrOut: os.Stderr})
	command := cli.NewCommand(factory)
	command.Version = version.String()
	// kubectl completes a plugin's arguments by running kubectl_complete-acjob, which is a link to this binary.
	if strings.HasPrefix(filepath.Base(os.Args[0]), "kubectl_complete-") {
		command.SetArgs(append([]string{cobra.ShellCompRequestCmd}, os.Args[1:]...))
	}

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	// A second signal kills the process, in case it was blocked reading the terminal at the first.
	context.AfterFunc(ctx, stop)
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	// A parent cannot use a signal to stop the plugin, because after a terminal's Ctrl-C that would be the second one.
	// The input also ends if the parent is killed.
	command.PersistentPreRun = func(*cobra.Command, []string) {
		if factory.Subprocess {
			go func() {
				_, _ = os.Stdin.Read(make([]byte, 1))
				cancel()
			}()
		}
	}
	err := command.ExecuteContext(ctx)
	if ctx.Err() != nil {
		return exit.Interrupted
	}
	if err != nil && !exit.IsAnswer(err) {
		factory.ReportError(err)
	}
	return exit.Code(err)
}
