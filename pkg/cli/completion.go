package cli

import (
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"

	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
	"github.com/ascendjob/ascendjob-apiserver/pkg/cli/inspect"
)

// completionTimeout bounds how long a cluster that is down can freeze the shell.
const completionTimeout = 5 * time.Second

func completeFlag(command *cobra.Command, flag string, complete cobra.CompletionFunc) {
	utilruntime.Must(command.RegisterFlagCompletionFunc(flag, complete))
}

func (e *environment) completeJob(command *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
	if len(args) > 0 {
		return nil, cobra.ShellCompDirectiveNoFileComp
	}
	return e.completeFromCluster(command, typed, func(ctx context.Context, c *client, offer func(string)) error {
		return inspect.Each(ctx, c.jobs.List, metav1.ListOptions{}, func(job *v1.AscendJob) { offer(job.Name) })
	})
}

func (e *environment) completeNamespace(command *cobra.Command, _ []string, typed string) ([]string, cobra.ShellCompDirective) {
	return e.completeFromCluster(command, typed, func(ctx context.Context, c *client, offer func(string)) error {
		return inspect.Each(ctx, c.kube.CoreV1().Namespaces().List, metav1.ListOptions{}, func(namespace *corev1.Namespace) { offer(namespace.Name) })
	})
}

func (e *environment) completeContext(_ *cobra.Command, _ []string, typed string) ([]string, cobra.ShellCompDirective) {
	config, err := e.flags.ToRawKubeConfigLoader().RawConfig()
	return completions(slices.Sorted(maps.Keys(config.Contexts)), typed, err)
}

func (e *environment) completeFromCluster(command *cobra.Command, typed string, list func(context.Context, *client, func(string)) error) ([]string, cobra.ShellCompDirective) {
	ctx, cancel := context.WithTimeout(command.Context(), completionTimeout)
	defer cancel()
	var names []string
	c, err := e.connect()
	if err == nil {
		err = list(ctx, c, func(name string) { names = append(names, name) })
	}
	return completions(names, typed, err)
}

func completions(names []string, typed string, err error) ([]string, cobra.ShellCompDirective) {
	if err != nil {
		cobra.CompDebugln(err.Error(), false)
	}
	return slices.DeleteFunc(names, func(name string) bool { return !strings.HasPrefix(name, typed) }), cobra.ShellCompDirectiveNoFileComp
}
