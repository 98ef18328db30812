package validation

import (
	"fmt"
	"path"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/layout"
	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
	"github.com/ascendjob/ascendjob-apiserver/pkg/ascend"
)

// DeliveryPath is the path of spec.rankTable.
var DeliveryPath = specPath.Child("rankTable")

func (c *checker) checkDelivery() {
	delivery := c.gang.Delivery()
	if delivery == nil {
		if c.gang.Job.Spec.RankTable != nil {
			c.warn(DeliveryPath, "is ignored: a job without NPUs, or with dynamic vNPUs, has no table")
		}
		return
	}
	if *delivery.TimeoutSeconds <= 0 {
		c.reject(field.Invalid(DeliveryPath.Child("timeoutSeconds"), *delivery.TimeoutSeconds, "must be above 0"))
	}
	if c.gang.HotSwitch() && !delivery.Refresh {
		c.reject(field.Invalid(DeliveryPath.Child("refresh"), false, fmt.Sprintf(
			"must be true under the label %s=hotSwitch, or the other pods never learn of the backup",
			ascend.LabelSubHealthy)))
	}
	if !delivery.Refresh && !c.gang.HotSwitch() && c.replacesSinglePods() {
		c.warn(DeliveryPath.Child("refresh"),
			"is false, but this job replaces single pods, and the others would keep the table with the old one in it")
	}
	c.warnOfUnreportedChips()
	if minimum := c.gang.SchedulingPolicy().MinAvailable; minimum != nil && int(*minimum) < c.gang.Pods() {
		c.warn(DeliveryPath, "every pod waits for all %d, though minAvailable is %d", c.gang.Pods(), *minimum)
	}

	if !c.checkMountPath(DeliveryPath.Child("mountPath"), delivery.MountPath) {
		return
	}
	for _, role := range c.gang.Roles {
		c.checkAgentConflicts(role, path.Clean(delivery.MountPath))
	}
}

// checkMountPath reports whether a volume can be mounted at a path, and rejects the path otherwise.
func (c *checker) checkMountPath(at *field.Path, mountPath string) bool {
	directory := path.Clean(mountPath)
	if !path.IsAbs(directory) || isSystemPath(directory) || strings.ContainsAny(directory, ":\x00") {
		c.reject(field.Invalid(at, mountPath,
			"must be an absolute path without a colon, and not / or one that the container runtime mounts"))
		return false
	}
	return true
}

// warnOfUnreportedChips covers the 310 and the 310P, whose pods the device plugin mostly does not annotate.
func (c *checker) warnOfUnreportedChips() {
	for _, role := range c.gang.Roles {
		npus := ascend.PodNPUs(&role.Template.Spec)
		onDuo := c.gang.Labels[ascend.LabelDuo] == "true" ||
			role.Template.Spec.NodeSelector[ascend.LabelInferCardType] == ascend.InferCardDuo
		if role.Replicas == 0 || !npus.InferenceChip() || onDuo && npus.Resource != ascend.Resource310 {
			continue
		}
		remedy := "Ascend's Volcano plugin does so from 7.0 on"
		if npus.Kind() != ascend.WholeNPU || !c.schedulers.IsVolcano(c.gang, role) {
			remedy = fmt.Sprintf("select such nodes by the label %s=%s, or remove %s",
				ascend.LabelInferCardType, ascend.InferCardDuo, DeliveryPath)
		}
		c.warn(DeliveryPath, "the pods may wait in vain: the device plugin annotates a pod with its %s chips "+
			"only on a node whose cards are all Atlas 300I Duo; %s", npus.Resource, remedy)
		return
	}
}

// warnOfNPUsInOtherContainers names the NPUs that the rank table counts and the variables do not.
func (c *checker) warnOfNPUsInOtherContainers() {
	for _, role := range c.gang.Roles {
		for i := range role.Template.Spec.Containers {
			if i != role.Container && ascend.ContainerNPUs(&role.Template.Spec.Containers[i]).Count > 0 {
				c.warn(podSpecPath(role).Child("containers").Index(i).Child("resources"),
					"these NPUs are in the rank table, but only the container %s gets the variables and %s, "+
						"and RANK and WORLD_SIZE count only its NPUs; ask for them there if they are for training",
					ascend.ContainerName, DeliveryPath)
			}
		}
	}
}

// checkReservedNames rejects the names of the volumes and containers that a field of the job adds to its pods.
func (c *checker) checkReservedNames(role *layout.Role, addedBy *field.Path, volumes, containers []string) {
	reserved := func(path *field.Path, name string, reservedNames []string) {
		if slices.Contains(reservedNames, name) {
			detail := fmt.Sprintf("is a name that %s adds to the pod; choose another", addedBy)
			c.reject(field.Invalid(path.Child("name"), name, detail))
		}
	}
	for i, volume := range role.Template.Spec.Volumes {
		reserved(podSpecPath(role).Child("volumes").Index(i), volume.Name, volumes)
	}
	for path, container := range allContainers(role) {
		reserved(path, container.Name, containers)
	}
}

func (c *checker) checkAgentConflicts(role *layout.Role, directory string) {
	pod := &role.Template.Spec
	c.checkReservedNames(role, DeliveryPath, []string{ascend.AgentTableVolume, ascend.AgentTokenVolume},
		[]string{ascend.AgentContainer, ascend.RefreshContainer})
	if role.Container < 0 {
		return
	}
	clash := func(at *field.Path, volume, mountPath string) {
		if within(path.Join("/", mountPath), directory) {
			c.reject(field.Invalid(at, mountPath, fmt.Sprintf(
				"the volume %.64q is where %s puts the table; remove the mount, or choose another path",
				volume, DeliveryPath.Child("mountPath"))))
		}
	}
	for i, mount := range pod.Containers[role.Container].VolumeMounts {
		clash(ContainerPath(role).Child("volumeMounts").Index(i).Child("mountPath"), mount.Name, mount.MountPath)
	}
	for i, device := range pod.Containers[role.Container].VolumeDevices {
		clash(ContainerPath(role).Child("volumeDevices").Index(i).Child("devicePath"), device.Name, device.DevicePath)
	}
}

func (c *checker) replacesSinglePods() bool {
	if c.gang.Pods() <= 1 || c.gang.RestartsAsGang() {
		return false
	}
	byExitCode := func(role *layout.Role) bool { return role.RestartPolicy == v1.RestartPolicyExitCode }
	return slices.ContainsFunc(c.gang.Roles, byExitCode) || c.gang.Job.Spec.FailurePolicy != nil ||
		c.gang.PodRescheduling() || len(c.gang.Strategies()) > 0
}

func isSystemPath(directory string) bool {
	mounted := []string{
		"/dev/termination-log", "/etc/hosts", "/etc/hostname", "/etc/resolv.conf",
		"/var/run/secrets/kubernetes.io/serviceaccount",
	}
	overlaps := func(file string) bool { return within(file, directory) || within(directory, file) }
	return directory == "/" || within(directory, "/proc") || within(directory, "/sys") ||
		slices.ContainsFunc(mounted, overlaps)
}

// within reports whether file is in directory, or is directory itself.
func within(file, directory string) bool {
	rest, ok := strings.CutPrefix(file, directory)
	return ok && (rest == "" || rest[0] == '/')
}
