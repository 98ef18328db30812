package ranktable

import (
	"fmt"
	"strings"
)

// HCCL's rules are stated once, in the files rules*.go, on a neutral list of servers. Build
// fills that list from pods, and Check fills it from a file. Each then reports a violation in its own
// terms: by pod and node, or by line and JSON path.

// rule is one thing that HCCL's parsers demand.
//
// In both texts, {value} and {otherValue} are the violation's values. The text for pods can also use
// {pod}, {node} and {chip}, and {otherPod}, {otherNode} and {otherChip}. The text for files follows
// the path of the field, and can use {otherPath}.
type rule struct {
	// reason is why a table that breaks the rule is withheld. It is empty if only some hardware or
	// editions of CANN enforce the rule, which makes a violation a warning.
	reason            string
	forPods, forFiles string
}

// position names a part of a table. Indexes that do not apply to the part are 0.
type position struct {
	part part
	// server, chip, level and address each count within the one before.
	server, chip, level, address int
	superPod                     int
}

type part int

const (
	partRankList part = iota
	partServerID
	partHostIP
	partDeviceList
	partDevice
	partDeviceID
	partLocalID
	partDeviceIP
	partSuperDeviceID
	partSuperPod
	partSuperPodID
	partLevelList
	partLevel
	partAddressList
	partAddress
	partPorts
)

// of returns another part of the same server, chip, level or address.
func (p position) of(other part) position {
	p.part = other
	return p
}

// violation is a place that breaks a rule. other is the place that it conflicts with, if any.
type violation struct {
	rule              *rule
	at, other         position
	value, otherValue any
}

// reporter receives violations.
type reporter func(violation)

// expand fills in one of the rule's texts. names holds further pairs of placeholder and replacement.
func (v violation) expand(text string, names ...string) string {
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
