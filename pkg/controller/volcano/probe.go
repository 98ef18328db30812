package volcano

import (
	"context"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/layout"
	"github.com/ascendjob/ascendjob-apiserver/pkg/controller/render"
	"github.com/ascendjob/ascendjob-apiserver/pkg/kube"
)

// probePods says which pods of a capacity probe have been created. They are not watched: the probe's phase is enough.
type probePods struct {
	// uid is that of the probe.
	uid     types.UID
	created []bool
	// denial is why the cluster has rejected one of the pods.
	denial string
}

// Parallel calls do for 0 to n-1. It may stop early.
type Parallel func(n int, do func(i int) error) error

// CreateProbe creates the capacity probe that a job's status asks for. A probe that is denied simply times out.
func (c *Client) CreateProbe(ctx context.Context, gang *layout.Gang) error {
	probe := render.New(gang, c.schedulers).ProbeGroup(&gang.Job.Status)
	_, err := c.podGroups(probe.Namespace).Create(ctx, probe, metav1.CreateOptions{})
	if apierrors.IsAlreadyExists(err) || kube.IsDenial(err) {
		return nil
	}
	return err
}

// FillProbe creates the pods of a probe. If the cluster denies one, for example because of a quota, the next State has
// that as its ProbeError.
func (c *Client) FillProbe(
	ctx context.Context, gang *layout.Gang, observed State, known *JobState, run Parallel,
) error {
	probe := observed.Probe
	pods := &known.probe
	if pods.uid != probe.UID {
		missing := int(gang.Job.Status.Elastic.ProbedWorkers) - gang.Workers()
		*pods = probePods{uid: probe.UID, created: make([]bool, max(missing, 0))}
	}
	if !slices.Contains(pods.created, false) {
		return nil
	}
	renderer := render.New(gang, c.schedulers)
	client := c.clients.Kube.CoreV1().Pods(probe.Namespace)
	err := run(len(pods.created), func(i int) error {
		if pods.created[i] {
			return nil
		}
		_, err := client.Create(ctx, renderer.Placeholder(probe, i), metav1.CreateOptions{})
		if err != nil && !apierrors.IsAlreadyExists(err) {
			return err
		}
		pods.created[i] = true
		return nil
	})
	if kube.IsDenial(err) {
		pods.denial = err.Error()
	}
	return err
}

// DeleteProbe deletes the probe that was observed. Its pods go with it.
func (c *Client) DeleteProbe(ctx context.Context, observed State) error {
	probe := observed.Probe
	options := metav1.DeleteOptions{Preconditions: &metav1.Preconditions{UID: &probe.UID}}
	if err := c.podGroups(probe.Namespace).Delete(ctx, probe.Name, options); !kube.IsDenial(err) {
		return kube.IgnoreStale(err)
	}
	return nil
}
