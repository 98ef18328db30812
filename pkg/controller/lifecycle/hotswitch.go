package lifecycle

import (
	"fmt"
	"hash/crc32"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/ascendjob/ascendjob-apiserver/pkg/ascend"
)

// switchPods plays our part in ClusterD's hot switch, in which a backup is started beside a pod on
// ailing hardware and takes its seat. The backups themselves are asked for by providePods.
func (p *pass) switchPods() {
	for _, pod := range p.Pods {
		if pod.Annotations[ascend.AnnotationRequest] == ascend.RequestDelete && !isForced(pod) {
			p.DeletePods = append(p.DeletePods, PodToDelete{Pod: pod, Force: true})
		}
	}
	for _, seat := range p.census.seats {
		if seat.done && seat.backup != nil {
			p.DeletePods = append(p.DeletePods, PodToDelete{Pod: seat.backup}) // No work is left for it to take over.
		}
		pod := seat.pod
		if pod == nil || seat.done {
			continue
		}
		annotate := func(changes map[string]*string) {
			p.AnnotatePods = append(p.AnnotatePods, PodToAnnotate{Pod: pod, Annotations: changes})
		}
		switch request := pod.Annotations[ascend.AnnotationRequest]; {
		case request == ascend.RequestCreate && seat.backup != nil:
			annotate(map[string]*string{ascend.AnnotationRequest: nil, ascend.AnnotationBackupName: &seat.backup.Name})
		case seat.leaving != nil || seat.backup != nil || request != "":
			// The switch is under way.
		case ascend.IsBackup(pod):
			annotate(map[string]*string{ascend.AnnotationPodType: nil, ascend.AnnotationBackupSource: nil})
		case pod.Annotations[ascend.AnnotationBackupName] != "":
			annotate(map[string]*string{ascend.AnnotationInHotSwitch: nil, ascend.AnnotationBackupName: nil})
		}
	}
}

// backupName follows from the source's UID, so that asking twice cannot make two backups.
func backupName(seat occupancy) string {
	suffix := fmt.Sprintf("%s%04d", ascend.BackupInfix, crc32.ChecksumIEEE([]byte(seat.pod.UID))%10000)
	if name := seat.pod.Name + suffix; len(name) <= validation.DNS1123SubdomainMaxLength {
		return name
	}
	return seat.Name() + suffix
}
