package controller

import (
	"context"
	"encoding/json"
	"errors"
	"slices"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	scheduling "volcano.sh/apis/pkg/apis/scheduling/v1beta1"

	"github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/layout"
	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
	"github.com/ascendjob/ascendjob-apiserver/pkg/ascend"
	"github.com/ascendjob/ascendjob-apiserver/pkg/controller/lifecycle"
	"github.com/ascendjob/ascendjob-apiserver/pkg/controller/render"
	"github.com/ascendjob/ascendjob-apiserver/pkg/kube"
	"github.com/ascendjob/ascendjob-apiserver/pkg/kube/informers"
)

// observe gathers what is known of a job. It asks the cluster only for a scaling rule that has
// changed, or when a cache has stalled.
func (c *Controller) observe(ctx context.Context, job *v1.AscendJob, memory *memory) (lifecycle.Observed, error) {
	gang, ns := layout.Current(job), job.Namespace
	observed := lifecycle.Observed{Gang: gang, Schedulers: c.Schedulers}
	observed.Refusal, _ = memory.refusal.get()

	pods, podsErr := memory.pods.complete(ctx, c.Caches.Pods.Group(ns, job.Name), getter(c.Clients.Kube.CoreV1().Pods(ns)))
	services, serviceErr := memory.service.complete(ctx, present(c.Caches.Services.Get(ns, render.ServiceName(gang))),
		getter(c.Clients.Kube.CoreV1().Services(ns)))
	groups, groupErr := memory.podGroup.complete(ctx, present(c.Caches.PodGroups.Get(ns, layout.PodGroupName(job))),
		getter(c.Clients.Volcano.SchedulingV1beta1().PodGroups(ns)))
	snapshot, tableErr := c.Tables.Latest(ctx, keyOf(job))
	if err := errors.Join(podsErr, serviceErr, groupErr, tableErr); err != nil {
		return observed, err
	}

	observed.Pods = controlledBy(job, pods)
	observed.Departed, observed.RecentlyDeleted = memory.departures.peek()
	observed.DeadChips = load(&c.hardware.deadChips)
	observed.DevicesReport = job.Spec.FailurePolicy != nil && c.devicesReport(observed.Pods)
	observed.Quotas = lifecycle.Quotas{All: c.Caches.Quotas.InNamespace(ns), Exceeded: memory.quota.exceeded}
	observed.Service = last(controlledBy(job, services))
	observed.Volcano = c.observeVolcano(job, last(controlledBy(job, groups)))
	observed.Volcano.ProbeError = memory.filling.errorOf(observed.Volcano.Probe)
	if snapshot != nil && snapshot.Describes(job, job.Status.GangGeneration) {
		observed.Table = snapshot.Table
	}
	var err error
	observed.Scaling, err = c.observeScaling(ctx, job, &memory.rule)
	observed.Now = time.Now()
	observed.ActiveSince = c.uptime.beat(observed.Now)
	if memory.lastStall.After(observed.ActiveSince) {
		observed.ActiveSince = memory.lastStall // For this job, that was an outage. It must not cause a timeout.
	}
	return observed, err
}

func (c *Controller) observeVolcano(job *v1.AscendJob, group *scheduling.PodGroup) lifecycle.Volcano {
	volcano := lifecycle.Volcano{Installed: c.Caches.PodGroups.Served(), PodGroup: group, RetriesLeft: c.retries.left(job)}
	volcano.Reschedule = c.hardware.rescheduleOf(job)
	if probe := c.Caches.PodGroups.Get(job.Namespace, render.ProbeName(job)); probe != nil && kube.JobProbing(probe) != nil {
		volcano.Probe = probe
	}
	if group != nil {
		volcano.Queue = c.Caches.Queues.Get("", group.Spec.Queue)
		volcano.Events = c.Caches.PodGroupEvents.Group(group.Namespace, group.Name)
	}
	return volcano
}

// fetchedRule is a scaling rule, as of one version of its ConfigMap.
type fetchedRule struct {
	name, version string
	rule          lifecycle.ScalingRule
	err           error
}

func (c *Controller) observeScaling(ctx context.Context, job *v1.AscendJob, fetched *fetchedRule) (*lifecycle.Scaling, error) {
	name, ok := job.Labels[ascend.LabelScalingRule]
	if !ok {
		return nil, nil
	}
	missing := &lifecycle.Scaling{Err: errors.New("its ConfigMap does not exist")}
	known := c.Caches.ConfigMaps.Get(job.Namespace, name)
	if known == nil {
		return missing, nil
	}
	if fetched.name != name || fetched.version != known.ResourceVersion {
		configMap, err := c.Clients.Kube.CoreV1().ConfigMaps(job.Namespace).Get(ctx, name, metav1.GetOptions{})
		if apierrors.IsNotFound(err) {
			return missing, nil
		} else if err != nil {
			return nil, err
		}
		*fetched = fetchedRule{name: name, version: known.ResourceVersion}
		fetched.rule, fetched.err = lifecycle.ParseScalingRule(configMap.Data[lifecycle.ScalingRuleKey])
	}

	scaling := &lifecycle.Scaling{Rule: fetched.rule, Err: fetched.err, Running: map[string]int{}}
	for _, group := range c.Caches.PodGroups.Group(job.Namespace, job.Labels[ascend.LabelJobID]) {
		if group.Labels[ascend.LabelScalingRule] == name && group.Status.Phase == scheduling.PodGroupRunning {
			scaling.Running[group.Labels[ascend.LabelScalingGroup]]++
		}
	}
	return scaling, nil
}

// retryRecord is the Ascend plugin's count of each job's retries, parsed once for each change.
type retryRecord struct {
	byPodGroup atomic.Pointer[map[string]struct{ Times int }]
}

// load takes the plugin's ConfigMap, or nil. One that cannot be read changes nothing.
func (r *retryRecord) load(configMap *corev1.ConfigMap) {
	var counts map[string]struct{ Times int }
	if configMap != nil && configMap.Data[informers.RetryRecordKey] != "" {
		if err := json.Unmarshal([]byte(configMap.Data[informers.RetryRecordKey]), &counts); err != nil {
			utilruntime.HandleErrorWithContext(context.Background(), err, "Volcano's record of retries cannot be read")
			return
		}
	}
	r.byPodGroup.Store(&counts)
}

func (r *retryRecord) left(job *v1.AscendJob) *int {
	if count, ok := load(&r.byPodGroup)[pluginKey(job)]; ok {
		return &count.Times
	}
	return nil
}

// pluginKey is the name of a job in the records of Ascend's Volcano plugin.
func pluginKey(job *v1.AscendJob) string { return job.Namespace + "/" + layout.PodGroupName(job) }

func getter[T kube.Object](client resourceClient[T]) func(context.Context, string) (T, error) {
	return func(ctx context.Context, name string) (T, error) { return client.Get(ctx, name, metav1.GetOptions{}) }
}

func controlledBy[T kube.Object](job *v1.AscendJob, objects []T) []T {
	return slices.DeleteFunc(objects, func(object T) bool { return !metav1.IsControlledBy(object, job) })
}

// present makes a list of an object that may be nil.
func present[T kube.Object](object T) []T {
	var none T
	if object == none {
		return nil
	}
	return []T{object}
}

// last returns nil for an empty list.
func last[T kube.Object](objects []T) (object T) {
	if len(objects) > 0 {
		object = objects[len(objects)-1]
	}
	return object
}
