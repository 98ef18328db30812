package render

import (
	"cmp"
	"path"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"

	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
	"github.com/ascendjob/ascendjob-apiserver/pkg/ascend"
)

const archiveMount = ascend.SupervisorDir + "/workdir"

// addWorkdir makes the agent unpack the job's code before the training container's command. That happens in the
// training container, because only there is the image's user known, who must own the files.
func addWorkdir(pod *corev1.PodSpec, training *corev1.Container, workdir *v1.Workdir) {
	dir := path.Clean(workdir.MountPath)
	message := cmp.Or(training.TerminationMessagePath, corev1.TerminationMessagePathDefault)
	flags := []string{
		"--unpack=" + archiveMount,
		"--unpack-sha256=" + workdir.SHA256,
		"--unpack-to=" + dir,
		"--unpack-done=" + path.Join(agentMount, "unpacked"),
		"--termination-log=" + path.Join("/", message),
	}
	// The archive must not overwrite the data of a volume that is mounted inside the directory.
	for _, mount := range training.VolumeMounts {
		if inside, ok := strings.CutPrefix(path.Join("/", mount.MountPath), dir+"/"); ok {
			flags = append(flags, "--unpack-skip="+inside)
		}
	}
	wrapCommand(training, flags)

	training.WorkingDir = dir
	training.VolumeMounts = append(training.VolumeMounts,
		corev1.VolumeMount{Name: ascend.WorkdirVolume, MountPath: dir},
		corev1.VolumeMount{Name: ascend.WorkdirArchiveVolume, MountPath: archiveMount, ReadOnly: true},
	)
	pod.Volumes = append(pod.Volumes, emptyDir(ascend.WorkdirVolume), archiveVolume(workdir.SecretNames))
}

// archiveVolume has the parts as the files 0, 1 and so on.
func archiveVolume(secretNames []string) corev1.Volume {
	projected := &corev1.ProjectedVolumeSource{}
	for i, name := range secretNames {
		secret := &corev1.SecretProjection{Items: []corev1.KeyToPath{{Key: ascend.WorkdirKey, Path: strconv.Itoa(i)}}}
		secret.Name = name
		projected.Sources = append(projected.Sources, corev1.VolumeProjection{Secret: secret})
	}
	return corev1.Volume{Name: ascend.WorkdirArchiveVolume, VolumeSource: corev1.VolumeSource{Projected: projected}}
}
