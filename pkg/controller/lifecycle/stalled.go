package lifecycle

import (
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
)

// Stalled is the decision for a job that a fault of the server holds up. It does nothing but say why.
// It does not read the job's spec.
func Stalled(job *v1.AscendJob, eventReason, message string, now time.Time) Decision {
	p := &pass{Decision: Decision{Status: *job.Status.DeepCopy()}, now: metav1.NewTime(now).Rfc3339Copy()}
	if message = printable(message); p.Status.WaitingFor != message {
		p.Status.WaitingFor = message
		p.notef(corev1.EventTypeWarning, eventReason, "%s", message)
	}
	if !p.finished() {
		p.setObstacle(Obstacle{Reason: ReasonPodFailed, Message: message})
	}
	return p.Decision
}
