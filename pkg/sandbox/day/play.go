package day

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
	"github.com/ascendjob/ascendjob-apiserver/pkg/controller/lifecycle"
	"github.com/ascendjob/ascendjob-apiserver/pkg/sandbox/simulator"
)

// event returns when the cluster has come to rest. So the next one finds the same free nodes in every run.
type event struct {
	at    ago
	story *story
	play  func(context.Context) error
}

func (d *Day) play(ctx context.Context) error {
	if err := d.startServing(ctx); err != nil {
		return fmt.Errorf("starting the Deployment %s: %w", servingName, err)
	}
	for _, e := range d.events() {
		if err := e.play(ctx); err != nil {
			return fmt.Errorf("playing job %s/%s: %w", e.story.team, e.story.name, err)
		}
	}
	return d.patchNode(ctx, cordonedNode, []byte(`{"spec": {"unschedulable": true}}`))
}

// events returns the events of all stories, earliest first.
func (d *Day) events() (events []event) {
	for _, s := range stories {
		add := func(at ago, play func(context.Context) error) { events = append(events, event{at, s, play}) }
		add(s.start, func(ctx context.Context) error { return d.submit(ctx, s) })
		for attempt, i := range s.incidents() {
			add(i.at, func(ctx context.Context) error { return d.endAttempt(ctx, s, attempt) })
		}
		if s.succeeded != 0 {
			add(s.succeeded, func(ctx context.Context) error { return d.succeed(ctx, s) })
		}
	}
	slices.SortStableFunc(events, func(a, b event) int { return cmp.Compare(b.at, a.at) })
	return events
}

func (d *Day) startServing(ctx context.Context) error {
	deployments := d.Kube.AppsV1().Deployments(servingTeam)
	if _, err := deployments.Create(ctx, servingDeployment(), create); err != nil {
		return err
	}
	return await(ctx, func(ctx context.Context) error {
		deployment, err := deployments.Get(ctx, servingName, get)
		if err == nil && deployment.Status.ReadyReplicas < servingPods {
			return fmt.Errorf("only %d pods are ready", deployment.Status.ReadyReplicas)
		}
		return err
	})
}

func (d *Day) submit(ctx context.Context, s *story) error {
	if _, err := d.Jobs.MindxdlV1().AscendJobs(s.team).Create(ctx, s.job(), create); err != nil {
		return err
	}
	if !s.waits {
		return d.awaitRunning(ctx, s, 0)
	}
	return d.awaitStatus(ctx, s, "the scheduler's answer", func(status *v1.AscendJobStatus) bool {
		return status.WaitingReason != "" && status.WaitingReason != v1.WaitingAdmission
	})
}

func (d *Day) awaitRunning(ctx context.Context, s *story, attempt int) error {
	return d.awaitStatus(ctx, s, "all pods to run", func(status *v1.AscendJobStatus) bool {
		return status.State == v1.JobRunning && int(status.Attempt) == attempt && int64(status.ReadyPods) == s.pods
	})
}

func (d *Day) awaitEnd(ctx context.Context, s *story) error {
	return d.awaitStatus(ctx, s, "the end", func(status *v1.AscendJobStatus) bool {
		return status.CompletionTime != nil && status.HeldNPUs == s.heldNPUs()
	})
}

func (d *Day) succeed(ctx context.Context, s *story) error {
	for rank := range s.pods {
		if err := d.exit(ctx, s, incident{rank: rank}); err != nil {
			return err
		}
	}
	return d.awaitEnd(ctx, s)
}

func (d *Day) endAttempt(ctx context.Context, s *story, attempt int) error {
	if err := d.cause(ctx, s, attempt); err != nil {
		return err
	}
	if attempt == len(s.restarts) {
		return d.awaitEnd(ctx, s)
	}
	return d.awaitRunning(ctx, s, attempt+1)
}

// cause does what a user of the sandbox would do to end an attempt.
func (d *Day) cause(ctx context.Context, s *story, attempt int) error {
	i := s.incidents()[attempt]
	pod, err := d.Kube.CoreV1().Pods(s.team).Get(ctx, s.pod(i.rank), get)
	if err != nil {
		return err
	}
	switch i.cause {
	case v1.CauseHung:
		return d.reportOn(ctx, s)
	case v1.CauseDeviceFault:
		return d.patchNode(ctx, pod.Spec.NodeName, annotate(map[string]string{simulator.AnnotationChipFault: deadChip}))
	case v1.CauseNodeLost:
		return d.loseNode(ctx, s, attempt, pod.Spec.NodeName)
	case v1.CauseRequested:
		return d.requestRestart(ctx, s)
	}
	return d.exit(ctx, s, i)
}

func (d *Day) exit(ctx context.Context, s *story, i incident) error {
	annotations := map[string]string{simulator.AnnotationExitCode: strconv.Itoa(i.exitCode)}
	if i.lastWords != "" {
		annotations[simulator.AnnotationExitMessage] = simulatedMark + i.lastWords
	}
	_, err := d.Kube.CoreV1().Pods(s.team).Patch(ctx, s.pod(i.rank), types.MergePatchType, annotate(annotations), merge)
	return err
}

func (d *Day) requestRestart(ctx context.Context, s *story) error {
	jobs := d.Jobs.MindxdlV1().AscendJobs(s.team)
	job, err := jobs.Get(ctx, s.name, get)
	if err != nil {
		return err
	}
	patch := annotate(map[string]string{v1.AnnotationRestart: lifecycle.RestartRequest(job)})
	_, err = jobs.Patch(ctx, s.name, types.MergePatchType, patch, merge)
	return err
}

// loseNode then removes the node's pod by force, as an administrator must.
func (d *Day) loseNode(ctx context.Context, s *story, attempt int, node string) error {
	lost := annotate(map[string]string{simulator.AnnotationFault: simulator.FaultLost})
	if err := d.patchNode(ctx, node, lost); err != nil {
		return err
	}
	err := d.awaitStatus(ctx, s, "the lost node's pod", func(status *v1.AscendJobStatus) bool {
		return int(status.Attempt) > attempt
	})
	if err != nil {
		return err
	}
	force := metav1.DeleteOptions{GracePeriodSeconds: new(int64(0))}
	return d.Kube.CoreV1().Pods(s.team).Delete(ctx, s.pod(s.restarts[attempt].rank), force)
}

func (d *Day) patchNode(ctx context.Context, name string, patch []byte) error {
	_, err := d.Kube.CoreV1().Nodes().Patch(ctx, name, types.MergePatchType, patch, merge)
	return err
}

func annotate(annotations map[string]string) []byte {
	patch, _ := json.Marshal(map[string]any{"metadata": map[string]any{"annotations": annotations}}) // Only strings.
	return patch
}
