package validation

import (
	"fmt"
	"path"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/layout"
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
		c.refuse(field.Invalid(DeliveryPath.Child("timeoutSeconds"), *delivery.TimeoutSeconds, "must be above 0"))
	}
	if c.gang.HotSwitch() && !delivery.Refresh {
		c.refuse(field.Invalid(DeliveryPath.Child("refresh"), false,
			fmt.Sprintf("must be true under the label %s=hotSwitch, or the other pods never learn of the backup", ascend.LabelSubHealthy)))
	}
	if least := c.gang.SchedulingPolicy().MinAvailable; least != nil && int(*least) < c.gang.Pods() {
		c.warn(DeliveryPath, "every pod waits for all %d, though minAvailable is %d", c.gang.Pods(), *least)
	}

	folder := path.Clean(delivery.MountPath)
	if !path.IsAbs(folder) || folder == "/" || strings.ContainsAny(folder, ":\x00") {
		c.refuse(field.Invalid(DeliveryPath.Child("mountPath"), delivery.MountPath, "must be an absolute path other than /, without a colon"))
		return
	}
	for _, role := range c.gang.Roles {
		c.checkRoomForAgent(role, folder)
	}
}

func (c *checker) checkRoomForAgent(role *layout.Role, folder string) {
	pod, podPath := &role.Template.Spec, podSpecPath(role)
	reserved := func(path *field.Path, name string, ours ...string) {
		if slices.Contains(ours, name) {
			c.refuse(field.Invalid(path.Child("name"), name, fmt.Sprintf("is a name that %s adds to the pod; choose another", DeliveryPath)))
		}
	}
	for i, volume := range pod.Volumes {
		reserved(podPath.Child("volumes").Index(i), volume.Name, ascend.AgentTableVolume, ascend.AgentTokenVolume)
	}
	for path, container := range allContainers(role) {
		reserved(path, container.Name, ascend.AgentContainer, ascend.RefreshContainer)
	}
	if role.Container < 0 {
		return
	}
	for i, mount := range pod.Containers[role.Container].VolumeMounts {
		if at := path.Join("/", mount.MountPath); at == folder || strings.HasPrefix(at, folder+"/") {
			c.refuse(field.Invalid(ContainerPath(role).Child("volumeMounts").Index(i).Child("mountPath"), mount.MountPath,
				fmt.Sprintf("the volume %.64q is where %s puts the table; remove the mount, or choose another path", mount.Name, DeliveryPath.Child("mountPath"))))
		}
	}
}
