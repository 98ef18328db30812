// Package client connects the commands of `kubectl acjob` to the cluster, and reads and watches a job and its pods.
// It is not for use outside this module.
package client

import (
	"cmp"
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"k8s.io/cli-runtime/pkg/genericclioptions"
	"k8s.io/cli-runtime/pkg/genericiooptions"
	"k8s.io/client-go/rest"

	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
	"github.com/ascendjob/ascendjob-apiserver/pkg/cli/flags"
	"github.com/ascendjob/ascendjob-apiserver/pkg/cli/output"
)

// Factory has the standard streams and kubectl's connection flags. Every command is built from it.
type Factory struct {
	genericiooptions.IOStreams
	// Subprocess is set if a program runs the plugin, and reads its messages.
	Subprocess  bool
	configFlags *genericclioptions.ConfigFlags
}

// NewFactory returns a Factory. It connects only when a command runs.
func NewFactory(streams genericiooptions.IOStreams) *Factory {
	return &Factory{IOStreams: streams, configFlags: genericclioptions.NewConfigFlags(true)}
}

// AddFlags adds kubectl's connection flags and --subprocess to the root command.
func (f *Factory) AddFlags(root *cobra.Command) {
	f.configFlags.AddFlags(root.PersistentFlags())
	root.PersistentFlags().BoolVar(&f.Subprocess, "subprocess", false,
		"For programs: print errors and warnings as lines of JSON, and stop when the standard input ends.")
	flags.Complete(root, "namespace", f.completeNamespace)
	flags.Complete(root, "context", f.completeContext)
}

// RESTConfig returns the configuration that the flags and the kubeconfig select.
func (f *Factory) RESTConfig() (*rest.Config, error) {
	config, err := f.configFlags.ToRESTConfig()
	if err != nil {
		return nil, err
	}
	// Each command limits its own concurrency. At the default of 5 requests a second, the logs of a large job would
	// take an hour.
	config.QPS = -1
	config.WarningHandler = f.warningHandler()
	return config, nil
}

// Noticef writes a line that is not part of the result to the standard error.
func (f *Factory) Noticef(format string, args ...any) {
	// If this write fails, there is nowhere left to report that.
	_, _ = fmt.Fprintln(f.ErrOut, output.Printable(fmt.Sprintf(format, args...)))
}

// Warnf reports something doubtful in the same way as a warning of the server.
func (f *Factory) Warnf(format string, args ...any) {
	const miscellaneous = 299
	f.warningHandler().HandleWarningHeader(miscellaneous, "", output.Printable(fmt.Sprintf(format, args...)))
}

// HasExplicitNamespace reports whether the user has given --namespace.
func (f *Factory) HasExplicitNamespace() bool { return *f.configFlags.Namespace != "" }

// ContextName returns the kubeconfig's context, or "" if there is none, or if a flag selects another cluster.
func (f *Factory) ContextName() string {
	config, err := f.configFlags.ToRawKubeConfigLoader().RawConfig()
	if err != nil || *f.configFlags.APIServer != "" || *f.configFlags.ClusterName != "" {
		return ""
	}
	return cmp.Or(*f.configFlags.Context, config.CurrentContext)
}

// CommandLine returns a command for the user to type, with the flags that select the same cluster and namespace.
func (f *Factory) CommandLine(command string) string {
	for _, flag := range []struct{ name, value string }{
		{"-n", *f.configFlags.Namespace},
		{"--context", *f.configFlags.Context},
		{"--kubeconfig", *f.configFlags.KubeConfig},
	} {
		if needsQuotes.MatchString(flag.value) {
			flag.value = "'" + strings.ReplaceAll(flag.value, "'", `'\''`) + "'"
		}
		if flag.value != "" {
			command += " " + flag.name + " " + flag.value
		}
	}
	return command
}

var needsQuotes = regexp.MustCompile(`[^\w@:./-]`)

// NameCommand completes a command whose only argument is the name of a job.
func (f *Factory) NameCommand(command *cobra.Command, run func(context.Context, *Client, string) error) *cobra.Command {
	command.Args = flags.OneArgument("the name of a job")
	command.ValidArgsFunction = f.CompleteJob
	command.RunE = func(command *cobra.Command, args []string) error {
		c, err := f.Connect()
		if err != nil {
			return err
		}
		return run(command.Context(), c, TrimKind(args[0]))
	}
	return command
}

// JobCommand is like NameCommand, but reads the job before it calls run.
func (f *Factory) JobCommand(
	command *cobra.Command, run func(context.Context, *Client, *v1.AscendJob) error,
) *cobra.Command {
	return f.NameCommand(command, func(ctx context.Context, c *Client, name string) error {
		job, err := c.GetJob(ctx, name)
		if err != nil {
			return err
		}
		return run(ctx, c, job)
	})
}

// TrimKind accepts KIND/NAME, as `kubectl get -o name` prints it and as people type it for kubectl.
func TrimKind(argument string) string {
	kind, name, qualified := strings.Cut(argument, "/")
	kind = strings.TrimSuffix(strings.ToLower(kind), "."+v1.GroupName)
	if qualified && slices.Contains([]string{"acjob", "ascendjob", "ascendjobs"}, kind) {
		return name
	}
	return argument
}
