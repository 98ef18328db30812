package ascend

import (
	"regexp"
	"strings"

	corev1 "k8s.io/api/core/v1"
)

// The pod annotations through which ClusterD has a running pod replaced by a backup.
const (
	AnnotationInHotSwitch  = "inHotSwitchFlow"
	AnnotationRequest      = "needOperatorOpe"
	AnnotationPodType      = "podType"
	AnnotationBackupSource = "backupSourcePodName"
	AnnotationBackupName   = "backupNewPodName"

	// RequestCreate and RequestDelete are the values of AnnotationRequest.
	RequestCreate = "create"
	RequestDelete = "delete"
	// PodTypeBackup is the value of AnnotationPodType while both a backup and its source exist.
	PodTypeBackup = "backup"
)

// BackupInfix and four digits follow a pod's name in the name of its backup.
const BackupInfix = "-hot-"

var backupSuffixes = regexp.MustCompile(`(` + BackupInfix + `\d{4})+$`)

// ReplicaName returns the name of the replica that a pod runs as. That is the pod's own name, unless it was created as
// a backup.
func ReplicaName(podName string) string {
	if !strings.Contains(podName, BackupInfix) {
		return podName // This fast path is taken for nearly every pod, in every sync.
	}
	return backupSuffixes.ReplaceAllString(podName, "")
}

// IsBackup reports whether a pod is a backup that has not yet replaced its source.
func IsBackup(pod *corev1.Pod) bool { return pod.Annotations[AnnotationPodType] == PodTypeBackup }
