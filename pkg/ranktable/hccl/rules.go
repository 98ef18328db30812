package hccl

import (
	"fmt"
	"strings"
)

// Rule is one thing that HCCL's parsers demand.
//
// In both texts, {value} and {otherValue} are the violation's values. The text for pods can also use
// {pod}, {node} and {chip}, and {otherPod}, {otherNode} and {otherChip}. The text for files follows
// the path of the field, and can use {otherPath}.
type Rule struct {
	// Reason is why a table that breaks the rule is withheld. It is empty if only some hardware or
	// editions of CANN enforce the rule, which makes a violation a warning.
	Reason            string
	ForPods, ForFiles string
}

// Position names a part of a table. Indexes that do not apply to the part are 0.
type Position struct {
	Part Part
	// Server, Chip, Level and Address each count within the one before.
	Server, Chip, Level, Address int
	SuperPod                     int
}

// Part is a kind of field, list or entry in a table.
type Part int

// The parts that the rules can name.
const (
	PartRankList Part = iota
	PartServerID
	PartHostIP
	PartDeviceList
	PartDevice
	PartDeviceID
	PartLocalID
	PartDeviceIP
	PartSuperDeviceID
	PartSuperPod
	PartSuperPodID
	PartLevelList
	PartLevel
	PartAddressList
	PartAddress
	PartPorts
)

// Of returns another part of the same server, chip, level or address.
func (p Position) Of(other Part) Position {
	p.Part = other
	return p
}

// Violation is a place that breaks a rule. Other is the place that it conflicts with, if any.
type Violation struct {
	Rule              *Rule
	At, Other         Position
	value, otherValue any
}

// Reporter receives violations.
type Reporter func(Violation)

// Expand fills in one of the rule's texts. names holds further pairs of placeholder and replacement.
func (v Violation) Expand(text string, names ...string) string {
	names = append(names, "{value}", printable(v.value), "{otherValue}", printable(v.otherValue))
	return strings.NewReplacer(names...).Replace(text)
}

// printable quotes and shortens a string, which comes from a pod or a file.
func printable(value any) string {
	if text, ok := value.(string); ok {
		return fmt.Sprintf("%.64q", text)
	}
	return fmt.Sprint(value)
}

// mustBeUnique is the text for files of every rule against duplicates.
const mustBeUnique = "must be unique, but is the same as {otherPath}"
