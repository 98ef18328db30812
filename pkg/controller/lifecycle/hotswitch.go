package lifecycle

import (
	"fmt"
	"hash/crc32"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/ascendjob/ascendjob-apiserver/pkg/ascend"
)

// In ClusterD's hot switch, a backup pod starts beside a pod on unhealthy hardware, and then takes its place. ClusterD
// asks for each step with an annotation on the pod.

// needsBackup reports whether ClusterD has asked for a backup of a replica's pod.
func needsBackup(replica *replicaPods) bool {
	return replica.pod != nil && !replica.done && replica.backup == nil &&
		replica.pod.Annotations[ascend.AnnotationRequest] == ascend.RequestCreate
}

// backupName follows from the source pod's UID, so that a repeated request cannot create two backups.
func backupName(replica *replicaPods) string {
	suffix := fmt.Sprintf("%s%04d", ascend.BackupInfix, crc32.ChecksumIEEE([]byte(replica.pod.UID))%10000)
	if name := replica.pod.Name + suffix; len(name) <= validation.DNS1123SubdomainMaxLength {
		return name
	}
	return replica.Name() + suffix
}

// hotSwitchDeletions deletes the pods that ClusterD asks for, and the backups that have no work left to take over.
func hotSwitchDeletions(snap *snapshot) (deletions []PodToDelete) {
	for _, pod := range snap.Pods {
		if pod.Annotations[ascend.AnnotationRequest] == ascend.RequestDelete && !IsForceDeleted(pod) {
			deletions = append(deletions, PodToDelete{Pod: pod, Force: true})
		}
	}
	for i := range snap.pods.replicas {
		if replica := &snap.pods.replicas[i]; replica.done && replica.backup != nil {
			deletions = append(deletions, PodToDelete{Pod: replica.backup})
		}
	}
	return deletions
}

// hotSwitchAnnotations tells ClusterD that a backup exists, and removes the annotations of a switch that has ended.
func hotSwitchAnnotations(snap *snapshot) (changes []PodToAnnotate) {
	for i := range snap.pods.replicas {
		replica := &snap.pods.replicas[i]
		pod := replica.pod
		if pod == nil || replica.done {
			continue
		}
		var change map[string]*string
		switch request := pod.Annotations[ascend.AnnotationRequest]; {
		case request == ascend.RequestCreate && replica.backup != nil:
			change = map[string]*string{
				ascend.AnnotationRequest:    nil,
				ascend.AnnotationBackupName: &replica.backup.Name,
			}
		case replica.terminating != nil || replica.backup != nil || request != "":
			// The switch is in progress.
		case ascend.IsBackup(pod):
			change = map[string]*string{ascend.AnnotationPodType: nil, ascend.AnnotationBackupSource: nil}
		case pod.Annotations[ascend.AnnotationBackupName] != "":
			change = map[string]*string{ascend.AnnotationInHotSwitch: nil, ascend.AnnotationBackupName: nil}
		}
		if change != nil {
			changes = append(changes, PodToAnnotate{Pod: pod, Annotations: change})
		}
	}
	return changes
}
