package validation

import (
	"fmt"
	"path"
	"regexp/syntax"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/layout"
	"github.com/ascendjob/ascendjob-apiserver/pkg/ascend"
)

// SupervisorPath is the path of spec.supervisor.
var SupervisorPath = specPath.Child("supervisor")

const supervisorDirDetail = "must not be in " + ascend.SupervisorDir + ", where spec.supervisor puts its files"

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
	if delivery := c.gang.Delivery(); delivery != nil && within(path.Clean(delivery.MountPath), ascend.SupervisorDir) {
		c.reject(field.Invalid(DeliveryPath.Child("mountPath"), delivery.MountPath, supervisorDirDetail))
	}
	for _, role := range c.gang.Roles {
		c.checkSupervisorNames(role)
		if role.Container >= 0 {
			c.checkSupervisedContainer(ContainerPath(role), &role.Template.Spec.Containers[role.Container])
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

func (c *checker) checkSupervisorNames(role *layout.Role) {
	volumes := []string{ascend.SupervisorVolume}
	if c.gang.Delivery() == nil { // Otherwise checkDelivery reports this name.
		volumes = append(volumes, ascend.AgentTokenVolume)
	}
	c.checkReservedNames(role, SupervisorPath, volumes, []string{ascend.SupervisorContainer})
}

func (c *checker) checkSupervisedContainer(at *field.Path, container *corev1.Container) {
	if len(container.Command) == 0 {
		c.reject(field.Required(at.Child("command"), fmt.Sprintf(
			"%s runs this command, and cannot see the image's ENTRYPOINT", SupervisorPath)))
	} else if c.gang.Job.Spec.Supervisor.Pipefail && path.Base(container.Command[0]) == "sh" {
		c.warn(at.Child("command"), "some images have an sh without the option pipefail; use bash, so that %s applies",
			SupervisorPath.Child("pipefail"))
	}
	checkPath := func(at *field.Path, mountPath string) {
		if within(path.Join("/", mountPath), ascend.SupervisorDir) {
			c.reject(field.Invalid(at, mountPath, supervisorDirDetail))
		}
	}
	for i, mount := range container.VolumeMounts {
		checkPath(at.Child("volumeMounts").Index(i).Child("mountPath"), mount.MountPath)
	}
	for i, device := range container.VolumeDevices {
		checkPath(at.Child("volumeDevices").Index(i).Child("devicePath"), device.DevicePath)
	}
	checkPath(at.Child("terminationMessagePath"), container.TerminationMessagePath)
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
