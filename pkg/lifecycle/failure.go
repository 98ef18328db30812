package lifecycle

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
	"github.com/ascendjob/ascendjob-apiserver/pkg/ascend"
)

// firstSignalCode is the lowest exit code that means a process was killed rather than gave up.
const firstSignalCode = 128

// retryRecordPatience is how long a job with a failed pod waits for Volcano's record of its
// retries. A running Volcano writes it every second or so.
const retryRecordPatience = 20 * time.Second

// failure is a pod that has failed, and how.
type failure struct {
	pod *corev1.Pod
	// container is the one whose exit explains it, if any does.
	container string
	exit      *corev1.ContainerStateTerminated
}

// handleFailures judges each failed pod afresh. It reports whether the job is restarting.
func (p *pass) handleFailures() bool {
	var ours, others []failure
	for _, seat := range p.census.seats {
		if seat.pod == nil || seat.pod.Status.Phase != corev1.PodFailed {
			continue
		}
		if f := explain(seat.pod); seat.Role.RestartPolicy == v1.RestartPolicyExitCode && f.retryable() {
			ours = append(ours, f)
		} else {
			others = append(others, f)
		}
	}

	switch {
	case len(others) > 0:
		p.leaveToVolcano(earliest(others))
	case len(ours) > 0:
		cause := earliest(ours)
		p.noteExit(cause)
		p.enter(v1.JobRestarting, reasonRestartingByUs, cause.String())
	default:
		return false
	}
	if !p.finished() {
		for _, f := range ours {
			p.DeletePods = append(p.DeletePods, PodToDelete{Pod: f.pod})
		}
	}
	return true
}

// leaveToVolcano fails the job, unless Ascend's Volcano plugin is going to delete the failed pods.
func (p *pass) leaveToVolcano(cause failure) {
	p.noteExit(cause)
	times, _ := p.Gang.FaultRetryTimes()
	switch left := p.Volcano.RetriesLeft; {
	case times <= 0 || len(p.Schedulers.Grouped(p.Gang)) == 0:
		p.enter(v1.JobFailed, reasonFailed, cause.String())
	case left != nil && *left > 0:
		p.enter(v1.JobRestarting, reasonRestartingByVolcano, fmt.Sprintf("%s; Volcano is to delete it, with %d retries left", cause, *left))
	case left != nil:
		p.enter(v1.JobFailed, reasonFailed, cause.String()+"; Volcano has no retries left")
	default:
		message := cause.String() + "; Volcano has no record of the job's retries"
		p.enter(v1.JobRestarting, reasonRestartingByVolcano, message)
		if p.due(p.condition(v1.JobRestarting).LastUpdateTime.Add(retryRecordPatience)) {
			p.enter(v1.JobFailed, reasonFailed, message)
		}
	}
}

// noteExit tells of the exit that interrupts a job, but not of those that follow from it.
func (p *pass) noteExit(cause failure) {
	if cause.exit != nil && p.Status.State != v1.JobRestarting {
		p.notef(corev1.EventTypeNormal, "ExitedWithCode", "pod %s exited with code %d", cause.pod.Name, cause.exit.ExitCode)
	}
}

func explain(pod *corev1.Pod) failure {
	f := failure{pod: pod}
	for _, status := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
		// A sidecar is killed when its pod ends, and is no cause.
		if exit := status.State.Terminated; exit != nil && exit.ExitCode != 0 && status.Name != ascend.RefreshContainer && (f.exit == nil || status.Name == ascend.ContainerName) {
			f.container, f.exit = status.Name, exit
		}
	}
	return f
}

// retryable is true if the container "ascend" was killed, or never got to exit.
func (f failure) retryable() bool {
	for _, status := range f.pod.Status.ContainerStatuses {
		if exit := status.State.Terminated; status.Name == ascend.ContainerName && exit != nil {
			return exit.ExitCode >= firstSignalCode
		}
	}
	return true
}

// earliest picks the likeliest cause of the others. A pod without an exit, such as an evicted
// one, counts as first: its peers fail only after it is gone.
func earliest(failures []failure) failure {
	at := func(f failure) time.Time {
		if f.exit == nil {
			return time.Time{}
		}
		return f.exit.FinishedAt.Time
	}
	return slices.MinFunc(failures, func(a, b failure) int { return at(a).Compare(at(b)) })
}

func (f failure) String() string {
	text := "pod " + f.pod.Name + " failed"
	if node := f.pod.Spec.NodeName; node != "" {
		text += " on " + node
	}
	detail := cmp.Or(f.pod.Status.Message, f.pod.Status.Reason)
	if f.exit != nil {
		text += fmt.Sprintf(": container %s exited with code %d", f.container, f.exit.ExitCode)
		if reason := f.exit.Reason; reason != "" && reason != "Error" {
			text += " (" + reason + ")"
		}
		detail = cmp.Or(detail, f.exit.Message)
	}
	if detail != "" {
		text += fmt.Sprintf(": %.400s", detail)
	}
	return text
}
