// Command kubectl-acjob is `kubectl acjob`.
package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/spf13/cobra"
	"k8s.io/cli-runtime/pkg/genericiooptions"
	_ "k8s.io/client-go/plugin/pkg/client/auth" // The same ways to log in as kubectl.
	"k8s.io/klog/v2"

	"github.com/ascendjob/ascendjob-apiserver/pkg/cli"
)

const (
	exitYes         = 0
	exitNo          = 1
	exitError       = 2
	exitUndecided   = 3
	exitInterrupted = 130
)

func main() { os.Exit(run()) }

func run() int {
	// The commands say what goes wrong. client-go's log would repeat it, across the line of progress.
	klog.SetSlogLogger(slog.New(slog.DiscardHandler))
	command := cli.NewCommand(genericiooptions.IOStreams{In: os.Stdin, Out: os.Stdout, ErrOut: os.Stderr})
	// kubectl completes a plugin's arguments by running kubectl_complete-acjob, which is a link to us.
	if strings.HasPrefix(filepath.Base(os.Args[0]), "kubectl_complete-") {
		command.SetArgs(append([]string{cobra.ShellCompRequestCmd}, os.Args[1:]...))
	}

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	// A second signal kills us, in case the first finds us reading the terminal.
	context.AfterFunc(ctx, stop)
	switch err := command.ExecuteContext(ctx); {
	case ctx.Err() != nil:
		return exitInterrupted
	case err == nil:
		return exitYes
	case errors.Is(err, cli.ErrNo):
		return exitNo
	case errors.Is(err, cli.ErrUndecided):
		return exitUndecided
	default:
		fmt.Fprintln(os.Stderr, "error:", cli.Printable(err.Error()))
		return exitError
	}
}
