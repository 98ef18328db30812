package validation

import (
	"fmt"
	"path"
	"regexp/syntax"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/layout"
)

// SupervisorPath is the path of spec.supervisor.
var SupervisorPath = specPath.Child("supervisor")

const (
	maxSilenceSeconds = 7 * 24 * 3600
	// shortSilenceSeconds is less than many healthy jobs need for one step.
	shortSilenceSeconds = 60
	maxStepPatternBytes = 1024
	// maxStepPatternSize bounds the compiled pattern, which counted repeats can make far larger than its text. The
	// supervisor's memory and its work for each line grow with that size.
	maxStepPatternSize = 2000
)

func (c *checker) checkSupervisor() {
	supervisor := c.gang.Job.Spec.Supervisor
	if supervisor == nil {
		return
	}
	c.checkSilenceLimit(SupervisorPath.Child("hangSeconds"), supervisor.HangSeconds)
	c.checkSilenceLimit(SupervisorPath.Child("startSeconds"), supervisor.StartSeconds)
	if supervisor.StepPattern != "" {
		c.reject(validateStepPattern(SupervisorPath.Child("stepPattern"), supervisor.StepPattern)...)
	}
	for _, role := range c.gang.Roles {
		if supervisor.Pipefail && role.Container >= 0 && c.gang.RunsOwnCommand(role) {
			c.warnOfPlainShell(role)
		}
	}
}

func (c *checker) checkSilenceLimit(path *field.Path, seconds *int32) {
	switch {
	case seconds == nil:
	case *seconds < 1 || *seconds > maxSilenceSeconds:
		c.reject(field.Invalid(path, *seconds, fmt.Sprintf("must be from 1 to %d, which is a week", maxSilenceSeconds)))
	case *seconds < shortSilenceSeconds:
		c.warn(path, "%d is less than %d seconds, so a healthy job can count as hung", *seconds, shortSilenceSeconds)
	}
}

func validateStepPattern(path *field.Path, pattern string) field.ErrorList {
	invalid := func(detail string) field.ErrorList { return field.ErrorList{field.Invalid(path, pattern, detail)} }
	if len(pattern) > maxStepPatternBytes {
		return field.ErrorList{field.TooLong(path, "", maxStepPatternBytes)}
	}
	if strings.ContainsRune(pattern, 0) {
		return invalid(`must not have a NUL byte; write \x00 instead`)
	}
	parsed, err := syntax.Parse(pattern, syntax.Perl)
	if err != nil {
		return invalid("must be a regular expression in RE2 syntax: " + err.Error())
	}
	if !slices.Contains(parsed.CapNames(), "step") {
		return invalid(`must have a group named step, such as (?P<step>\d+)`)
	}
	if expandedSize(parsed) > maxStepPatternSize {
		return invalid("is too large once its repeats are expanded; use + or * in place of large counts")
	}
	return nil
}

// expandedSize estimates the instructions of a compiled pattern, without the cost of compiling it.
func expandedSize(node *syntax.Regexp) int {
	size := 1
	if node.Op == syntax.OpLiteral {
		size = len(node.Rune)
	}
	for _, part := range node.Sub {
		size += expandedSize(part)
	}
	if node.Op == syntax.OpRepeat {
		size *= max(node.Min, node.Max, 1)
	}
	return size
}

func (c *checker) warnOfPlainShell(role *layout.Role) {
	command := role.Template.Spec.Containers[role.Container].Command
	if len(command) > 0 && path.Base(command[0]) == "sh" {
		c.warn(ContainerPath(role).Child("command"),
			"some images have an sh without the option pipefail; use bash, so that %s applies",
			SupervisorPath.Child("pipefail"))
	}
}

// changedSupervisor returns the changes to what is in the pods' commands. Only the server reads the two limits.
func changedSupervisor(gang, old *layout.Gang) (changed differences) {
	now, before := gang.Job.Spec.Supervisor, old.Job.Spec.Supervisor
	changed.compare(SupervisorPath, now != nil, before != nil)
	if now != nil && before != nil {
		changed.compare(SupervisorPath.Child("stepPattern"), now.StepPattern, before.StepPattern)
		changed.compare(SupervisorPath.Child("pipefail"), now.Pipefail, before.Pipefail)
	}
	return changed
}
