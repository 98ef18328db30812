package kueue

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/klog/v2"

	"github.com/ascendjob/ascendjob-apiserver/apis/kueueapi"
	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
	"github.com/ascendjob/ascendjob-apiserver/pkg/controller/gate"
	"github.com/ascendjob/ascendjob-apiserver/pkg/controller/render"
	"github.com/ascendjob/ascendjob-apiserver/pkg/kube"
	"github.com/ascendjob/ascendjob-apiserver/pkg/kube/expectations"
	"github.com/ascendjob/ascendjob-apiserver/pkg/kube/informers"
	"github.com/ascendjob/ascendjob-apiserver/pkg/kube/names"
)

// Client observes and writes the Workloads of jobs.
type Client struct {
	Clients kube.Clients
	Caches  *informers.Caches
	Agent   func() render.Agent
}

// JobState is what a Client remembers about one job. The zero value is ready to use.
type JobState struct {
	// Workload has the writes that the cache has not seen yet.
	Workload    expectations.Tracker[*kueueapi.Workload]
	createError string
}

// Concerns reports whether a job has a Workload. Such a job needs Kueue's gate even if it has lost its label.
func (c *Client) Concerns(job *v1.AscendJob, known *JobState) bool {
	return len(c.Caches.Kueue.Workloads.Group(job.Namespace, job.Name)) > 0 || known.Workload.Pending()
}

// Observe returns the state of a job's Workload. It asks the cluster only if the cache has stalled, or if the Workload
// of a job with pods is being deleted.
func (c *Client) Observe(
	ctx context.Context, job *v1.AscendJob, pods []*corev1.Pod, next gate.Gate, known *JobState,
) (State, error) {
	caches := c.Caches.Kueue
	if err := caches.Unavailable(); err != nil {
		return State{Next: next, Unavailable: err}, nil
	}
	cached := caches.Workloads.Get(job.Namespace, WorkloadName(job))
	workload, err := known.Workload.Single(ctx, c.Clients.Kueue.Workloads(job.Namespace), cached, job)
	if err == nil && workload != nil && workload.DeletionTimestamp != nil && gate.HasPods(&job.Status, pods) {
		workload, err = c.unlessUninstalled(ctx, workload)
	}
	return State{
		Next:        next,
		Workload:    workload,
		CreateError: known.createError,
		Catalog: Catalog{
			Flavors:                 caches.Flavors.List(),
			WorkloadPriorityClasses: caches.WorkloadPriorityClasses.List(),
			PriorityClasses:         caches.PriorityClasses.List(),
		},
	}, err
}

// unlessUninstalled lets a deleted Workload go, and returns nil, if its CRD is being deleted. An uninstall of Kueue
// deletes every Workload, and that must not stop every job.
func (c *Client) unlessUninstalled(ctx context.Context, workload *kueueapi.Workload) (*kueueapi.Workload, error) {
	name := kueueapi.Workloads.GroupResource().String()
	crd, err := c.Clients.Metadata.Resource(names.CRDs).Get(ctx, name, metav1.GetOptions{})
	switch {
	case apierrors.IsNotFound(err):
		return nil, nil
	case err != nil:
		return nil, err
	case crd.DeletionTimestamp == nil:
		return workload, nil
	}
	return nil, c.write(ctx, workload, Step{Action: RemoveFinalizer})
}

// Apply makes the write that State.Plan has asked for.
func (c *Client) Apply(ctx context.Context, job Job, observed State, step Step, known *JobState) error {
	workloads := c.Clients.Kueue.Workloads(job.Gang.Job.Namespace)
	log := klog.FromContext(ctx)
	switch step.Action {
	case Create:
		workload := newWorkload(job.Gang, job.Schedulers, c.Agent(), step.Priority)
		known.createError = ""
		if err := known.Workload.Create(ctx, workloads, workload); err != nil {
			known.createError = err.Error()
			return fmt.Errorf("creating the Workload: %w", err)
		}
		log.Info("Created Workload", "workload", klog.KObj(workload), "queue", workload.Spec.QueueName)
		return nil
	case Delete:
		sent, err := known.Workload.Delete(ctx, workloads, observed.Workload, nil)
		if sent {
			log.Info("Deleted Workload", "workload", klog.KObj(observed.Workload))
		}
		return err
	}
	return c.write(ctx, observed.Workload, step)
}

// ReleaseAbandoned frees the quota of the deleted jobs that have had a name, once their pods are gone. current is the
// job that has the name now, or nil.
func (c *Client) ReleaseAbandoned(ctx context.Context, name types.NamespacedName, current *v1.AscendJob) error {
	var errs []error
	for _, workload := range c.Caches.Kueue.Workloads.Group(name.Namespace, name.Name) {
		owner := kube.JobOwning(workload)
		if owner == nil || current != nil && current.UID == owner.UID {
			continue
		}
		pods := slices.DeleteFunc(c.Caches.Pods.Group(name.Namespace, name.Name), func(pod *corev1.Pod) bool {
			return kube.JobOwning(pod) == nil || kube.JobOwning(pod).UID != owner.UID
		})
		if step := planForDeleted(workload, pods); step.Action != "" {
			errs = append(errs, c.write(ctx, workload, step))
		}
	}
	return errors.Join(errs...)
}

// write patches a Workload only in the version that the step was planned for.
func (c *Client) write(ctx context.Context, workload *kueueapi.Workload, step Step) error {
	type object = map[string]any
	metadata := object{"resourceVersion": workload.ResourceVersion}
	patch := object{"metadata": metadata}
	var subresources []string
	switch step.Action {
	case RemoveFinalizer:
		isOurs := func(finalizer string) bool { return finalizer == kueueapi.Finalizer }
		metadata["finalizers"] = slices.DeleteFunc(slices.Clone(workload.Finalizers), isOurs)
	case SetPriority:
		patch["spec"] = object{"priority": step.Priority.Value, "priorityClassRef": step.Priority.Class}
	default:
		status := object{"conditions": step.Status.Conditions}
		if step.Action == Release {
			status["admission"] = nil
			status["accumulatedPastExecutionTimeSeconds"] = step.Status.PastSeconds
		}
		patch["status"] = status
		subresources = []string{"status"}
	}
	data, err := json.Marshal(patch)
	if err != nil {
		return err
	}
	workloads := c.Clients.Kueue.Workloads(workload.Namespace)
	_, err = workloads.Patch(ctx, workload.Name, types.MergePatchType, data, metav1.PatchOptions{}, subresources...)
	if err == nil {
		klog.FromContext(ctx).Info("Updated Workload", "workload", klog.KObj(workload), "action", step.Action)
	}
	return kube.IgnoreStale(err)
}
