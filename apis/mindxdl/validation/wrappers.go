package validation

import (
	"fmt"
	"path"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/layout"
	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
	"github.com/ascendjob/ascendjob-apiserver/pkg/ascend"
)

// WrapperPath returns the path of a field that makes the agent run the job's command. It is nil if there is none.
func WrapperPath(gang *layout.Gang) *field.Path {
	switch spec := &gang.Job.Spec; {
	case !gang.WrapsCommand():
		return nil
	case spec.Supervisor != nil:
		return SupervisorPath
	case spec.Launcher == v1.LauncherRay:
		return specPath.Child("launcher")
	}
	return workdirPath
}

// checkWrappedCommand checks what the agent needs in order to run the command of each container "ascend".
func (c *checker) checkWrappedCommand() {
	wrapper := WrapperPath(c.gang)
	if wrapper == nil {
		return
	}
	if delivery := c.gang.Delivery(); delivery != nil {
		c.checkOutsideAgentDir(DeliveryPath.Child("mountPath"), delivery.MountPath)
	}
	volumes := []string{ascend.SupervisorVolume}
	// With spec.rankTable, checkDelivery reports this name.
	if c.gang.Job.Spec.Supervisor != nil && c.gang.Delivery() == nil {
		volumes = append(volumes, ascend.AgentTokenVolume)
	}
	for _, role := range c.gang.Roles {
		c.checkReservedNames(role, wrapper, volumes, []string{ascend.SupervisorContainer})
		if role.Container < 0 {
			continue
		}
		at := ContainerPath(role)
		container := &role.Template.Spec.Containers[role.Container]
		if len(container.Command) == 0 && c.gang.RunsOwnCommand(role) {
			c.reject(field.Required(at.Child("command"), fmt.Sprintf(
				"%s runs this command, and cannot see the image's ENTRYPOINT", wrapper)))
		}
		c.checkContainerPaths(at, container)
	}
}

func (c *checker) checkContainerPaths(at *field.Path, container *corev1.Container) {
	for i, mount := range container.VolumeMounts {
		c.checkOutsideAgentDir(at.Child("volumeMounts").Index(i).Child("mountPath"), mount.MountPath)
	}
	for i, device := range container.VolumeDevices {
		c.checkOutsideAgentDir(at.Child("volumeDevices").Index(i).Child("devicePath"), device.DevicePath)
	}
	c.checkOutsideAgentDir(at.Child("terminationMessagePath"), container.TerminationMessagePath)
}

// checkOutsideAgentDir rejects a path in the container "ascend" that would hide the agent's files, or lie among them.
func (c *checker) checkOutsideAgentDir(at *field.Path, file string) {
	if within(path.Join("/", file), ascend.SupervisorDir) {
		c.reject(field.Invalid(at, file, fmt.Sprintf(
			"must not be in %s, where %s puts its files", ascend.SupervisorDir, WrapperPath(c.gang))))
	}
}
