// Package flags has the flag types and argument checks that the commands of `kubectl acjob` share. It is not for use
// outside this module.
package flags

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
)

// Choice is a flag that takes one of a few words.
type Choice[T ~string] struct {
	Value   T
	options []string
}

func (c *Choice[T]) String() string { return string(c.Value) }

// Type implements pflag.Value.
func (c *Choice[T]) Type() string { return strings.Join(c.options, "|") }

// Set implements pflag.Value.
func (c *Choice[T]) Set(word string) error {
	if !slices.Contains(c.options, word) {
		return errors.New("it must be " + strings.Join(c.options, " or "))
	}
	c.Value = T(word)
	return nil
}

// AddTo adds the flag to a command, with shell completion for its options.
func (c *Choice[T]) AddTo(command *cobra.Command, name, shorthand, usage string, options ...T) {
	for _, option := range options {
		c.options = append(c.options, string(option))
	}
	command.Flags().VarP(c, name, shorthand, usage)
	Complete(command, name, cobra.FixedCompletions(c.options, cobra.ShellCompDirectiveNoFileComp))
}

// Index is a flag such as --rank or --attempt. It tells 0 from a flag that is not set.
type Index struct {
	Number int
	IsSet  bool
}

// Type implements pflag.Value.
func (*Index) Type() string { return "int" }

func (i *Index) String() string {
	if !i.IsSet {
		return ""
	}
	return strconv.Itoa(i.Number)
}

// Set implements pflag.Value.
func (i *Index) Set(text string) error {
	number, err := strconv.ParseInt(text, 10, 32)
	if err != nil || number < 0 {
		return errors.New("it must be a whole number from 0")
	}
	*i = Index{Number: int(number), IsSet: true}
	return nil
}

// Complete registers the shell completion of a flag. It panics if the command has no such flag.
func Complete(command *cobra.Command, flag string, complete cobra.CompletionFunc) {
	utilruntime.Must(command.RegisterFlagCompletionFunc(flag, complete))
}

// OneArgument requires exactly one argument. Its error says what the argument is.
func OneArgument(what string) cobra.PositionalArgs {
	return func(command *cobra.Command, args []string) error {
		if len(args) != 1 {
			return fmt.Errorf("give %s, and no other argument; see `%s --help`", what, command.CommandPath())
		}
		return nil
	}
}
