// Package supervision is the server's end of the supervisors' connections. It keeps each pod's last report in memory,
// and passes on what the controller has decided. It decides nothing itself. It is not for use outside this module.
package supervision

import (
	"sync"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
	"github.com/ascendjob/ascendjob-apiserver/pkg/agent/heartbeat"
	"github.com/ascendjob/ascendjob-apiserver/pkg/controller/lifecycle"
	"github.com/ascendjob/ascendjob-apiserver/pkg/kube"
)

// Wake asks for a sync of a job. If it is not urgent, the sync can be batched with others.
type Wake func(job types.NamespacedName, urgent bool)

// Hub holds the supervised jobs. It has them only while this replica leads.
type Hub struct {
	wake Wake

	mu      sync.RWMutex
	leading bool
	jobs    map[types.NamespacedName]*job
}

// NewHub returns a Hub that does not lead yet.
func NewHub(wake Wake) *Hub { return &Hub{wake: wake, jobs: map[types.NamespacedName]*job{}} }

// Lead accepts supervisors until the returned function is called. That function disconnects them all.
func (h *Hub) Lead() (stop func()) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.leading = true
	return func() {
		h.mu.Lock()
		defer h.mu.Unlock()
		h.leading = false
		for _, job := range h.jobs {
			job.close()
		}
		clear(h.jobs)
	}
}

func (h *Hub) isLeading() bool {
	h.mu.RLock()
	defer h.mu.RUnlock()
	return h.leading
}

// find returns nil until the job's first directive is published.
func (h *Hub) find(key types.NamespacedName, uid types.UID) *job {
	h.mu.RLock()
	defer h.mu.RUnlock()
	if job := h.jobs[key]; job != nil && job.uid == uid {
		return job
	}
	return nil
}

// jobOf returns the job that controls a pod, or nil.
func (h *Hub) jobOf(pod *corev1.Pod) *job {
	owner := kube.JobOwning(pod)
	if owner == nil {
		return nil
	}
	return h.find(types.NamespacedName{Namespace: pod.Namespace, Name: owner.Name}, owner.UID)
}

// Reports returns the last reports of a job's pods.
func (h *Hub) Reports(of *v1.AscendJob) lifecycle.Reports {
	if job := h.find(keyOf(of), of.UID); job != nil {
		return job.reports()
	}
	return nil
}

// Publish sends a directive to the supervisors of a job's current gang. The job's status must be stored.
func (h *Hub) Publish(stored *v1.AscendJob, pods int, directive heartbeat.Directive) {
	key := keyOf(stored)
	job := h.find(key, stored.UID)
	next := orders{Directive: directive, generation: stored.Status.GangGeneration, pods: pods}
	if job != nil {
		job.publish(next)
		return
	}
	h.ForgetJob(key) // An earlier job may have had the name.
	h.mu.Lock()
	defer h.mu.Unlock()
	h.jobs[key] = newJob(stored.UID, next, func(urgent bool) { h.wake(key, urgent) })
}

// ForgetJob disconnects the supervisors of a job that is gone.
func (h *Hub) ForgetJob(key types.NamespacedName) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if job := h.jobs[key]; job != nil {
		job.close()
		delete(h.jobs, key)
	}
}

// ForgetPod disconnects the supervisor of a pod that is gone.
func (h *Hub) ForgetPod(pod *corev1.Pod) {
	if job := h.jobOf(pod); job != nil {
		job.forget(pod.UID)
	}
}

func keyOf(job *v1.AscendJob) types.NamespacedName {
	return types.NamespacedName{Namespace: job.Namespace, Name: job.Name}
}
