package validation

import (
	"fmt"
	"path"
	"regexp"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/layout"
	"github.com/ascendjob/ascendjob-apiserver/pkg/ascend"
)

var workdirPath = specPath.Child("workdir")

// maxWorkdirSecrets bounds what each node downloads, and what each pod holds in memory.
const maxWorkdirSecrets = 16

var sha256Pattern = regexp.MustCompile(`^[0-9a-f]{64}$`)

func (c *checker) checkWorkdir() {
	workdir := c.gang.Workdir()
	if workdir == nil {
		return
	}
	c.reject(validateSecretNames(workdirPath.Child("secretNames"), workdir.SecretNames)...)
	if !sha256Pattern.MatchString(workdir.SHA256) {
		c.reject(field.Invalid(workdirPath.Child("sha256"), workdir.SHA256,
			"must be 64 hexadecimal digits in lower case, as sha256sum prints them"))
	}

	mountPath := workdirPath.Child("mountPath")
	if !c.checkMountPath(mountPath, workdir.MountPath) {
		return
	}
	directory := path.Clean(workdir.MountPath)
	c.checkOutsideAgentDir(mountPath, workdir.MountPath)
	if delivery := c.gang.Delivery(); delivery != nil {
		if table := path.Clean(delivery.MountPath); within(table, directory) || within(directory, table) {
			c.reject(field.Invalid(mountPath, workdir.MountPath,
				fmt.Sprintf("must not overlap %s, which is %.64q", DeliveryPath.Child("mountPath"), table)))
		}
	}
	for _, role := range c.gang.Roles {
		c.checkReservedNames(role, workdirPath, []string{ascend.WorkdirVolume, ascend.WorkdirArchiveVolume}, nil)
		if role.Container >= 0 {
			c.checkMountsInWorkdir(role, directory)
		}
	}
}

func validateSecretNames(at *field.Path, names []string) (errs field.ErrorList) {
	switch {
	case len(names) == 0:
		return field.ErrorList{field.Required(at, "`kubectl acjob run --workdir` stores the code, and sets this field")}
	case len(names) > maxWorkdirSecrets:
		return field.ErrorList{field.TooMany(at, len(names), maxWorkdirSecrets)}
	}
	for i, name := range names {
		if problems := validation.IsDNS1123Subdomain(name); len(problems) > 0 {
			errs = append(errs, field.Invalid(at.Index(i), name, problems[0]))
		}
	}
	return errs
}

// checkMountsInWorkdir allows a volume inside the directory, which is how a program finds data by a relative path.
func (c *checker) checkMountsInWorkdir(role *layout.Role, directory string) {
	for i, mount := range role.Template.Spec.Containers[role.Container].VolumeMounts {
		at := ContainerPath(role).Child("volumeMounts").Index(i).Child("mountPath")
		mountPath := path.Join("/", mount.MountPath)
		inside, isInside := strings.CutPrefix(mountPath, directory+"/")
		switch {
		case mountPath == directory:
			c.reject(field.Invalid(at, mount.MountPath, fmt.Sprintf(
				"the volume %.64q is where %s puts the code; choose another path for one of them",
				mount.Name, workdirPath.Child("mountPath"))))
		case isInside && strings.Contains(inside, "/"):
			c.warn(at, "the container runtime creates %.64q for root, so no other user can unpack %s into it",
				path.Dir(mountPath), workdirPath)
		}
	}
}
