//go:build !race

package lifecycle

import (
	"maps"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/layout"
	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
	"github.com/ascendjob/ascendjob-apiserver/pkg/ascend"
	"github.com/ascendjob/ascendjob-apiserver/test/fixture"
)

const modelStartTimeout = 40

// clusterFaults is what is wrong with the model's cluster, apart from its pods.
type clusterFaults struct {
	// podQuota is 0 for none.
	podQuota    int
	webhookDown bool
	// slowKubelets leave pods Pending on their nodes.
	slowKubelets bool
}

// injectFault changes one of the clusterFaults, or starts a hot switch or kills a chip of a running pod.
func (m *model) injectFault(running []*corev1.Pod) {
	switch event := m.random.IntN(8); {
	case event == 0:
		m.clusterFaults = clusterFaults{}
	case event == 1:
		m.podQuota = 1 + m.random.IntN(4)
	case event == 2:
		m.webhookDown = !m.webhookDown
	case event == 3:
		m.slowKubelets = !m.slowKubelets
	case len(running) == 0:
	case event < 6:
		m.annotate(running[m.random.IntN(len(running))], map[string]*string{
			ascend.AnnotationRequest: new(ascend.RequestCreate),
		})
	default:
		m.killChip(running[m.random.IntN(len(running))], running[m.random.IntN(len(running))])
	}
}

// killChip may take a peer down with the chip's pod. That is not the peer's crash.
func (m *model) killChip(pod, peer *corev1.Pod) {
	m.deadChips[pod.Spec.NodeName] = []ascend.DeadChip{{Name: "Ascend910-0"}}
	m.disturbed[ascend.Version(pod)] = true
	if m.random.IntN(2) == 0 && layout.Of(m.job).RestartsAsGang() && !m.hasBackup(pod) {
		m.change(peer, func(peer *corev1.Pod) { fixture.ExitAt(peer, 1, m.now) })
	}
}

// releaseChip is for a pod that ends without a failure. Its dead chip then excuses no peer's crash.
func (m *model) releaseChip(pod *corev1.Pod) {
	if len(m.deadChips.heldBy(pod)) > 0 {
		m.crashed[ascend.Version(pod)] = true
	}
}

func (m *model) hasBackup(pod *corev1.Pod) bool {
	return pod.Annotations[ascend.AnnotationRequest] != "" || pod.Annotations[ascend.AnnotationBackupName] != ""
}

func (m *model) annotate(pod *corev1.Pod, changes map[string]*string) {
	m.change(pod, func(pod *corev1.Pod) {
		pod.Annotations = maps.Clone(pod.Annotations)
		for key, value := range changes {
			delete(pod.Annotations, key)
			if value != nil {
				pod.Annotations[key] = *value
			}
		}
	})
}

// playClusterD ends a hot switch, whether or not the backup runs yet.
func (m *model) playClusterD() {
	for _, pod := range m.sorted() {
		backup := m.pods[pod.Annotations[ascend.AnnotationBackupName]]
		if backup != nil && backup.DeletionTimestamp == nil && pod.Status.Phase == corev1.PodRunning &&
			m.random.IntN(2) == 0 {
			m.seen["a hot switch"]++
			m.releaseChip(pod)
			m.delete(pod, true)
		}
	}
}

// createError is the cluster's answer to one more pod.
func (m *model) createError() CreateError {
	switch {
	case m.webhookDown:
		return NewCreateError(ascend.ReasonPodFailed, "failed calling webhook")
	case m.podQuota > 0 && len(m.pods) >= m.podQuota:
		return permanent(NewCreateError(ascend.ReasonPodFailed, "exceeded quota: q, requested: pods=1"))
	}
	return CreateError{}
}

// quotas has a scope, so that the controller learns of the limit by running into it.
func (m *model) quotas() Quotas {
	if m.podQuota == 0 {
		return Quotas{}
	}
	all := quotaOf(corev1.ResourcePods, int64(len(m.pods)), int64(m.podQuota))
	all[0].Spec.Scopes = []corev1.ResourceQuotaScope{corev1.ResourceQuotaScopeNotTerminating}
	return Quotas{All: all, Exceeded: m.exceeded}
}

// checkCause compares a new attempt's record with what really happened.
func (m *model) checkCause(before v1.AscendJobStatus, d Decision) {
	gang := layout.Current(m.job)
	if d.ReleasesQuota {
		m.seen["a released quota"]++
		m.require(d.Status.Restarts == before.Restarts || len(m.crashed) > 0 || len(m.disturbed) > 0,
			"releasing a quota is counted")
	}
	if int(d.Status.ReadyPods) == gang.Pods() && d.Status.State == v1.JobRunning && d.Status.Attempt == before.Attempt {
		m.ranWhole = d.Status.AttemptStartTime
	}
	if !d.NewCause {
		return
	}
	switch last := d.Status.Attempts[len(d.Status.Attempts)-1]; last.Cause.Type {
	case v1.CauseStartTimeout:
		m.seen["a start timeout"]++
		m.crashed[last.Number] = true // It counts as one.
		served := min(m.now.Sub(m.activeSince), m.now.Sub(last.StartTime.Time))
		m.require(served >= modelStartTimeout*time.Second, "the server's outage is charged to the job")
		m.require(!gang.RestartsAsGang() || last.StartTime != m.ranWhole && !last.StartTime.Equal(m.ranWhole),
			"an attempt that had started is late")
	case v1.CauseDeviceFault:
		m.seen["a device fault"]++
		m.require(m.deadChips[last.Cause.Node] != nil, "a healthy node is blamed")
	case v1.CausePodDeleted:
		m.require(!gang.RestartsAsGang() || m.disturbed[last.Number] || m.crashed[last.Number],
			"a hot switch or the controller's own deletion ends an attempt")
	}
}

// checkStable checks a job after runUntilStable.
func (m *model) checkStable() {
	if m.job.Status.CompletionTime != nil {
		return
	}
	onDeadChip := slices.ContainsFunc(m.sorted(), func(pod *corev1.Pod) bool {
		return len(m.deadChips.heldBy(pod)) > 0
	})
	m.require(!onDeadChip || m.job.Spec.FailurePolicy == nil, "a pod runs on a dead chip")
	m.require(!onDeadChip || strings.Contains(m.job.Status.WaitingFor, "dead"), "the status hides a dead chip")
}
