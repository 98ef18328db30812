package controller

import (
	"cmp"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/ascendjob/ascendjob-apiserver/pkg/controller/lifecycle"
)

// The delays before a gang that has released its quota is created again.
const firstQuotaDelay, longestQuotaDelay = 500 * time.Millisecond, 30 * time.Second

// quotaBackOff keeps a gang that cannot be completed from being created and deleted in a tight loop.
// Its jitter keeps two such gangs from meeting again. Only the job's worker uses it.
type quotaBackOff struct {
	// exceeded names the quotas that have refused a pod.
	exceeded []string
	delay    time.Duration
	retryAt  time.Time
}

func (b *quotaBackOff) noteRefusal(refusal lifecycle.Obstacle) {
	if name := refusal.ExceededQuota(); name != "" && !slices.Contains(b.exceeded, name) {
		b.exceeded = append(b.exceeded, name)
	}
}

func (b *quotaBackOff) step() {
	b.delay = min(max(2*b.delay, firstQuotaDelay), longestQuotaDelay)
	b.retryAt = time.Now().Add(wait.Jitter(b.delay, 1))
}

func (b *quotaBackOff) remaining() time.Duration { return max(time.Until(b.retryAt), 0) }

// quotaChanged serves the namespace's jobs that wait, since the room that they lack may have come free.
func (c *Controller) quotaChanged(old, now *corev1.ResourceQuota) {
	namespace := cmp.Or(now, old).Namespace
	for _, job := range c.Caches.Jobs.InNamespace(namespace) {
		if (lifecycle.Obstacle{Message: job.Status.WaitingFor}).ExceededQuota() == "" {
			continue
		}
		if memory := c.recall(keyOf(job)); memory != nil {
			memory.refusal.hurry()
		}
		c.progressed(keyOf(job))
	}
}
