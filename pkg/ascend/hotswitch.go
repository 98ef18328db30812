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
	// PodTypeBackup is the value of AnnotationPodType while a backup stands beside its source.
	PodTypeBackup = "backup"
)

// BackupInfix and four digits follow a pod's name in the name of its backup.
const BackupInfix = "-hot-"

var backupSuffixes = regexp.MustCompile(`(` + BackupInfix + `\d{4})+$`)

// ReplicaName is the name of the pod whose place a pod fills: its own, unless it began as a backup.
func ReplicaName(podName string) string {
	if !strings.Contains(podName, BackupInfix) {
		return podName // As nearly every pod's, in every pass.
	}
	return backupSuffixes.ReplaceAllString(podName, "")
}

// IsBackup reports whether a pod is a backup that has not yet taken its source's place.
func IsBackup(pod *corev1.Pod) bool { return pod.Annotations[AnnotationPodType] == PodTypeBackup }
