package cli

import (
	"errors"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"
)

// choice is a flag that takes one of a few words.
type choice[T ~string] struct {
	value   T
	options []string
}

func (c *choice[T]) String() string { return string(c.value) }
func (c *choice[T]) Type() string   { return strings.Join(c.options, "|") }

func (c *choice[T]) Set(word string) error {
	if !slices.Contains(c.options, word) {
		return errors.New("it must be " + strings.Join(c.options, " or "))
	}
	c.value = T(word)
	return nil
}

func (c *choice[T]) addTo(command *cobra.Command, name, shorthand, usage string, options ...T) {
	for _, option := range options {
		c.options = append(c.options, string(option))
	}
	command.Flags().VarP(c, name, shorthand, usage)
	completeFlag(command, name, cobra.FixedCompletions(c.options, cobra.ShellCompDirectiveNoFileComp))
}

// rankFlag is --rank, for which 0 is not the same as nothing.
type rankFlag struct {
	number int
	set    bool
}

func (*rankFlag) Type() string { return "int" }

func (r *rankFlag) String() string {
	if !r.set {
		return ""
	}
	return strconv.Itoa(r.number)
}

func (r *rankFlag) Set(text string) (err error) {
	if r.number, err = strconv.Atoi(text); err != nil || r.number < 0 {
		return errors.New("it must be a whole number from 0")
	}
	r.set = true
	return nil
}
