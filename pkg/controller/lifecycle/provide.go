package lifecycle

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/ascendjob/ascendjob-apiserver/pkg/ascend"
)

// provide gets the job what it lacks, in order: admission, its Service, its pods. It stops at the
// first that is not there, and says why.
func (p *pass) provide() {
	obstacle, admitted := p.admit()
	pause, ready := p.awaitedOfRestart(), false
	if !admitted && p.census.placed == 0 || pause != "" {
		p.Status.AttemptStartTime = nil // It is back in the queue and holds nothing, or it waits for us.
	}
	if admitted && pause == "" {
		if obstacle = p.quotaObstacle(); obstacle != (Obstacle{}) {
			p.yieldQuota(obstacle)
		} else {
			p.start()
			obstacle, ready = p.provideService()
		}
	}
	if ready {
		obstacle = p.providePods()
	}

	news := p.setObstacle(obstacle)
	if !admitted && news {
		p.Status.LastReconcileTime = &p.now
	}
	if news && !slices.Contains([]string{"", awaitingAdmission, awaitingFreshPlacement}, obstacle.Message) {
		p.notef(corev1.EventTypeWarning, obstacle.Reason, "%s", obstacle.Message)
	}
	p.Status.WaitingFor = printable(p.waitingFor(pause, obstacle))
}

// refused returns the cluster's last refusal, if it was of the given kind.
func (p *pass) refused(reason string) Obstacle {
	if p.Refusal.Reason == reason {
		return p.Refusal
	}
	return Obstacle{}
}

// start stamps the job as started, which freezes its spec before any pod is made from it.
func (p *pass) start() {
	p.Status.AttemptStartTime = cmp.Or(p.Status.AttemptStartTime, &p.now)
	if p.Status.StartTime != nil {
		return
	}
	p.Status.StartTime = &p.now
	p.enforceDeadline()
	p.notef(corev1.EventTypeNormal, "JobStarted", "the job is admitted, and its pods are being made")

	if name := p.job.Spec.SchedulerName; name != "" && p.Schedulers.Gang && len(p.Schedulers.Grouped(p.Gang)) == 0 {
		p.notef(corev1.EventTypeWarning, "SettedJobSchedulerName", "the scheduler %q is not Volcano, so the pods are not scheduled as a gang", name)
	}
	for _, role := range p.Gang.Roles {
		pod := &role.Template.Spec
		if pod.RestartPolicy != "" {
			p.notef(corev1.EventTypeWarning, "SettedPodTemplateRestartPolicy", "the restartPolicy of the role %s replaces that of its template", role.Type)
		}
		if pod.SchedulerName != "" && p.Schedulers.Gang && !p.Schedulers.IsVolcano(p.Gang, role) {
			p.notef(corev1.EventTypeWarning, "SettedPodTemplateSchedulerName", "the scheduler %q is not Volcano, so the role %s is not part of the gang", pod.SchedulerName, role.Type)
		}
	}
}

func (p *pass) provideService() (obstacle Obstacle, ready bool) {
	switch {
	case p.Gang.Leader() == nil:
		return Obstacle{}, true
	case p.Service != nil:
		p.Status.LeaderIP = p.Service.Spec.ClusterIP
		return Obstacle{}, true
	case len(p.Pods) == 0:
		p.Status.LeaderIP = "" // No pod knows the old address, which may be taken by now.
	}
	p.CreateService = true
	return p.refused(ReasonServiceFailed), false
}

// missingPods lists the pods to create, in rank order.
func (p *pass) missingPods() (wanted []PodToCreate) {
	for _, seat := range p.census.seats {
		switch {
		case seat.lacksPod() && seat.leaving == nil:
			wanted = append(wanted, PodToCreate{Replica: seat.Replica})
		case seat.pod != nil && !seat.done && seat.backup == nil && seat.pod.Annotations[ascend.AnnotationRequest] == ascend.RequestCreate:
			wanted = append(wanted, PodToCreate{Replica: seat.Replica, Source: seat.pod.Name, BackupName: backupName(seat)})
		}
	}
	return wanted
}

func (p *pass) providePods() Obstacle {
	wanted := p.missingPods()
	if len(wanted) == 0 {
		return Obstacle{}
	}
	if err := p.Scaling.permit(p.Gang.Labels[ascend.LabelScalingGroup]); err != nil {
		return Obstacle{Reason: ReasonPodFailed, Message: "scaling rule " + p.Gang.Labels[ascend.LabelScalingRule] + ": " + err.Error()}
	}
	p.CreatePods = wanted
	if p.Refusal.ExceededQuota() != "" && p.census.seated == 0 {
		p.Status.AttemptStartTime = nil // Waiting for quota is like waiting in a queue.
	}
	return p.refused(ReasonPodFailed)
}
