package controller

import (
	"context"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	scheduling "volcano.sh/apis/pkg/apis/scheduling/v1beta1"

	"github.com/ascendjob/ascendjob-apiserver/pkg/controller/lifecycle"
	"github.com/ascendjob/ascendjob-apiserver/pkg/controller/render"
	"github.com/ascendjob/ascendjob-apiserver/pkg/kube"
)

// filling is which of a probe's pods have been made. They are not watched: its phase says enough.
type filling struct {
	probe *scheduling.PodGroup
	made  []bool
	// denial is why the cluster has rejected one of the pods.
	denial string
}

// errorOf returns why a probe, which may be nil, could not get all its pods.
func (f *filling) errorOf(probe *scheduling.PodGroup) string {
	if probe == nil || f.probe == nil || probe.UID != f.probe.UID {
		return ""
	}
	return f.denial
}

// tendProbe takes a refusal, as by a quota, for an answer.
func (p *pass) tendProbe(ctx context.Context, step lifecycle.ProbeStep, probe *scheduling.PodGroup) (err error) {
	groups, renderer := p.Clients.Volcano.SchedulingV1beta1().PodGroups(p.job.Namespace), render.New(p.gang, p.Schedulers)
	switch step {
	case lifecycle.ProbeNone:
	case lifecycle.ProbeCreate:
		_, err = groups.Create(ctx, renderer.ProbeGroup(&p.job.Status), metav1.CreateOptions{})
	case lifecycle.ProbeFill:
		if err = p.fillProbe(ctx, renderer, probe); isDenial(err) {
			p.memory.filling.denial = err.Error()
			p.queue.Add(p.key)
		}
	case lifecycle.ProbeDelete:
		err = kube.IgnoreStale(groups.Delete(ctx, probe.Name, metav1.DeleteOptions{Preconditions: &metav1.Preconditions{UID: &probe.UID}}))
	}
	if apierrors.IsAlreadyExists(err) || isDenial(err) {
		return nil
	}
	return err
}

func (p *pass) fillProbe(ctx context.Context, renderer render.Renderer, probe *scheduling.PodGroup) error {
	state := &p.memory.filling
	if state.probe == nil || state.probe.UID != probe.UID {
		*state = filling{probe: probe, made: make([]bool, max(int(p.job.Status.Elastic.ProbedWorkers)-p.gang.Workers(), 0))}
	}
	if !slices.Contains(state.made, false) {
		return nil
	}
	return p.inParallel(len(state.made), func(i int) error {
		if state.made[i] {
			return nil
		}
		_, err := p.Clients.Kube.CoreV1().Pods(probe.Namespace).Create(ctx, renderer.Placeholder(probe, i), metav1.CreateOptions{})
		if state.made[i] = err == nil || apierrors.IsAlreadyExists(err); state.made[i] {
			return nil
		}
		return err
	})
}
