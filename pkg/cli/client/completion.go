package client

import (
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/ascendjob/ascendjob-apiserver/pkg/cli/inspect"
)

// completionTimeout limits how long a cluster that is down can block the shell.
const completionTimeout = 5 * time.Second

// CompleteJob completes a first argument that is the name of a job.
func (f *Factory) CompleteJob(cmd *cobra.Command, args []string, prefix string) ([]string, cobra.ShellCompDirective) {
	if len(args) > 0 {
		return nil, cobra.ShellCompDirectiveNoFileComp
	}
	names, err := f.listNames(cmd.Context(), func(c *Client) listFunc { return asListFunc(c.Jobs.List) })
	return completions(names, prefix, err)
}

func (f *Factory) completeNamespace(
	cmd *cobra.Command, _ []string, prefix string,
) ([]string, cobra.ShellCompDirective) {
	names, err := f.listNames(cmd.Context(), func(c *Client) listFunc { return asListFunc(c.Core.Namespaces().List) })
	return completions(names, prefix, err)
}

func (f *Factory) completeContext(_ *cobra.Command, _ []string, prefix string) ([]string, cobra.ShellCompDirective) {
	config, err := f.configFlags.ToRawKubeConfigLoader().RawConfig()
	return completions(slices.Sorted(maps.Keys(config.Contexts)), prefix, err)
}

type listFunc = func(context.Context, metav1.ListOptions) (runtime.Object, error)

func asListFunc[List runtime.Object](list func(context.Context, metav1.ListOptions) (List, error)) listFunc {
	return func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
		return list(ctx, options)
	}
}

func (f *Factory) listNames(ctx context.Context, resource func(*Client) listFunc) (names []string, err error) {
	c, err := f.Connect()
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, completionTimeout)
	defer cancel()
	err = inspect.Each(ctx, resource(c), metav1.ListOptions{}, func(item object) {
		names = append(names, item.GetName())
	})
	return names, err
}

func completions(names []string, prefix string, err error) ([]string, cobra.ShellCompDirective) {
	if err != nil {
		cobra.CompDebugln(err.Error(), false)
	}
	matches := slices.DeleteFunc(names, func(name string) bool { return !strings.HasPrefix(name, prefix) })
	return matches, cobra.ShellCompDirectiveNoFileComp
}
