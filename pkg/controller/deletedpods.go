package controller

import (
	"cmp"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"

	"github.com/ascendjob/ascendjob-apiserver/pkg/controller/lifecycle"
)

// deletedPods has the last state of each pod that is gone. After a decision has read a pod, the pod is kept
// for a while longer, because the fault of one of its chips may be reported late.
type deletedPods struct {
	mu     sync.Mutex
	unread []*corev1.Pod
	recent []*corev1.Pod
	// expiry is when recent is of no more use.
	expiry time.Time
	// terminating holds each pod that is being deleted, as it was when that began.
	terminating map[types.UID]*corev1.Pod
}

// podChanged takes in a change to one of the job's pods. now is nil for a pod that has gone.
func (d *deletedPods) podChanged(old, now *corev1.Pod) {
	d.mu.Lock()
	defer d.mu.Unlock()
	deletionBegins := old.DeletionTimestamp == nil && (now == nil || now.DeletionTimestamp != nil)
	if deletionBegins && old.Status.Phase == corev1.PodSucceeded {
		// Later, this success could not be told from an exit that the deletion has caused.
		d.unread = append(d.unread, old)
	}
	first := d.terminating[old.UID]
	switch {
	case now == nil:
		delete(d.terminating, old.UID)
		d.unread = append(d.unread, asDeleted(old, cmp.Or(first, old)))
	case now.DeletionTimestamp != nil && first == nil:
		if d.terminating == nil {
			d.terminating = map[types.UID]*corev1.Pod{}
		}
		d.terminating[old.UID] = now
	}
}

// asDeleted gives a pod's last state the time at which its deletion began. kube-apiserver moves that
// time at the kubelet's final request, and the pod would then seem to have crashed before it was deleted.
func asDeleted(last, first *corev1.Pod) *corev1.Pod {
	marked := *last
	marked.DeletionTimestamp = cmp.Or(first.DeletionTimestamp, ptr.To(metav1.Now().Rfc3339Copy()))
	marked.DeletionGracePeriodSeconds = first.DeletionGracePeriodSeconds
	return &marked
}

func (d *deletedPods) peek() (unread, recent []*corev1.Pod) {
	d.mu.Lock()
	defer d.mu.Unlock()
	return slices.Clip(d.unread), slices.Clip(d.recent)
}

// markRead moves the first few pods to the recent ones, and returns how long those are kept, or 0.
func (d *deletedPods) markRead(count int, now time.Time) time.Duration {
	d.mu.Lock()
	defer d.mu.Unlock()
	if !now.Before(d.expiry) {
		d.recent = nil
	}
	if count > 0 {
		// A pod replaces an earlier one of its name, so a job that keeps crashing costs no more than one gang.
		names := make(map[string]bool, count)
		for _, pod := range d.unread[:count] {
			names[pod.Name] = true
		}
		kept := slices.DeleteFunc(slices.Clone(d.recent), func(pod *corev1.Pod) bool { return names[pod.Name] })
		d.recent = append(kept, d.unread[:count]...)
		d.expiry = now.Add(lifecycle.CorrectionPeriod)
	}
	if d.unread = d.unread[count:]; len(d.unread) == 0 {
		d.unread = nil
	}
	return max(d.expiry.Sub(now), 0)
}
