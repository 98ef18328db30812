package controller

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"
	scheduling "volcano.sh/apis/pkg/apis/scheduling/v1beta1"

	"github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/layout"
	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
	"github.com/ascendjob/ascendjob-apiserver/pkg/controller/lifecycle"
	"github.com/ascendjob/ascendjob-apiserver/pkg/controller/render"
	"github.com/ascendjob/ascendjob-apiserver/pkg/kube"
	"github.com/ascendjob/ascendjob-apiserver/pkg/kube/informers"
)

// resourceClient is the part of a typed client that makes and deletes a job's objects.
type resourceClient[T kube.Object] interface {
	Get(context.Context, string, metav1.GetOptions) (T, error)
	Create(context.Context, T, metav1.CreateOptions) (T, error)
	Delete(context.Context, string, metav1.DeleteOptions) error
}

// pass carries out one decision.
type pass struct {
	*Controller
	key jobKey
	// job has the decision's status.
	job    *v1.AscendJob
	gang   *layout.Gang
	memory *memory
	// created counts the objects that the pass has created.
	created atomic.Int32
}

func (p *pass) carryOut(ctx context.Context, observed lifecycle.Observed, decision lifecycle.Decision) error {
	ns := p.job.Namespace
	p.createAll(ctx, decision)

	errs := []error{
		p.inParallel(len(decision.AnnotatePods), func(i int) error { return p.annotate(ctx, decision.AnnotatePods[i]) }),
		p.deletePods(ctx, decision.DeletePods),
		p.tendProbe(ctx, decision.Probe, observed.Volcano.Probe),
	}
	if decision.ResizePodGroup {
		errs = append(errs, kube.IgnoreStale(p.resizePodGroup(ctx, observed.Volcano.PodGroup, decision.PodGroupMembers)))
	}
	if decision.DeleteService {
		errs = append(errs, remove(ctx, p.Clients.Kube.CoreV1().Services(ns), &p.memory.service, observed.Service, nil))
	}
	if decision.DeletePodGroup {
		errs = append(errs, remove(ctx, p.Clients.Volcano.SchedulingV1beta1().PodGroups(ns), &p.memory.podGroup, observed.Volcano.PodGroup, nil))
	}
	if decision.DeleteJob {
		// The version guards against a TTL that has just been raised.
		errs = append(errs, kube.IgnoreStale(p.Clients.Jobs.MindxdlV1().AscendJobs(ns).Delete(ctx, p.job.Name, metav1.DeleteOptions{
			Preconditions:     &metav1.Preconditions{UID: &p.job.UID, ResourceVersion: &p.job.ResourceVersion},
			PropagationPolicy: ptr.To(metav1.DeletePropagationBackground),
		})))
	}
	return errors.Join(errs...)
}

// creates reports whether a decision asks for any new object.
func creates(decision lifecycle.Decision) bool {
	return decision.CreatePodGroup || decision.CreateService || len(decision.CreatePods) > 0
}

// startsPromptly is true of a job that creates objects and is in no back-off. Only such a job is worth making way for.
func startsPromptly(decision lifecycle.Decision, memory *memory) bool {
	refusal, _ := memory.refusal.get()
	backsOff := refusal != (lifecycle.Obstacle{}) || memory.quota.delay > 0 || memory.churn.delay > 0
	return creates(decision) && !backsOff && !decision.BacksOff
}

// createAll makes what the decision asks for. A refusal is no error of the pass: the next one
// shows it in the status, and it is tried again after a growing delay.
func (p *pass) createAll(ctx context.Context, decision lifecycle.Decision) {
	backOff := &p.memory.quota
	if decision.YieldsQuota {
		backOff.step()
	} else if decision.Status.ReadyPods >= int32(p.gang.Quorum()) {
		*backOff = quotaBackOff{}
	}
	if !creates(decision) {
		if backOff.remaining() == 0 {
			p.memory.refusal.clear()
		}
		return
	}
	reason := reasonIfRefused(decision)
	churn := &p.memory.churn
	churn.follow(&p.job.Status, time.Now())
	churnWait := churn.remaining(time.Now())
	if churnWait > 0 && p.memory.refusal.show(lifecycle.Obstacle{Reason: reason, Message: churn.String()}) {
		p.queue.Add(p.key)
	}
	_, wait := p.memory.refusal.get()
	if wait = max(wait, backOff.remaining(), churnWait); wait > 0 {
		p.queue.AddAfter(p.key, wait)
		return
	}

	err := p.createNext(ctx, decision)
	const serviceAndPodGroup = 2
	churn.noteCreated(int(p.created.Load()), p.gang.Pods()+serviceAndPodGroup, time.Now())
	if err != nil {
		refusal := lifecycle.Obstacle{Reason: reason, Message: err.Error(), Lasting: isDenial(err)}
		p.memory.refusal.record(refusal)
		backOff.noteRefusal(refusal)
	} else {
		p.memory.refusal.clear()
	}
	p.queue.Add(p.key)
}

func reasonIfRefused(decision lifecycle.Decision) string {
	switch {
	case decision.CreatePodGroup:
		return lifecycle.ReasonPodGroupFailed
	case decision.CreateService:
		return lifecycle.ReasonServiceFailed
	}
	return lifecycle.ReasonPodFailed
}

// createNext creates the first kind of object that the job lacks.
func (p *pass) createNext(ctx context.Context, decision lifecycle.Decision) error {
	ns, renderer := p.job.Namespace, render.New(p.gang, p.Schedulers)
	switch {
	case decision.CreatePodGroup:
		group := render.New(decision.PodGroupMembers, p.Schedulers).PodGroup()
		return p.count(create(ctx, p.Clients.Volcano.SchedulingV1beta1().PodGroups(ns), &p.memory.podGroup, group, nil))
	case decision.CreateService:
		service := renderer.Service(p.job.Status.LeaderIP)
		return p.count(create(ctx, p.Clients.Kube.CoreV1().Services(ns), &p.memory.service, service, nil))
	}
	return p.createPods(ctx, renderer, decision.CreatePods)
}

// count takes the result of a create, counts it if it is a success, and returns it.
func (p *pass) count(err error) error {
	if err == nil {
		p.created.Add(1)
	}
	return err
}

// isDenial is true if the cluster has rejected an object, so that the same request would fail again.
func isDenial(err error) bool {
	return apierrors.IsForbidden(err) || apierrors.IsInvalid(err) || apierrors.IsBadRequest(err)
}

func (p *pass) createPods(ctx context.Context, renderer render.Renderer, wanted []lifecycle.PodToCreate) error {
	status := &p.job.Status
	facts := render.PodOptions{Version: status.Attempt, GangGeneration: status.GangGeneration, LeaderIP: status.LeaderIP, ClusterDIP: p.clusterDIP(), Agent: p.Agent()}
	return p.inParallel(len(wanted), func(i int) error {
		if job := p.Caches.Jobs.Get(p.key.Namespace, p.key.Name); job == nil || job.UID != p.job.UID || job.DeletionTimestamp != nil {
			return nil
		}
		pod := renderer.Pod(wanted[i].Replica, facts)
		if wanted[i].Source != "" {
			render.MarkAsBackup(pod, wanted[i].BackupName, wanted[i].Source)
		}
		return p.count(create(ctx, p.Clients.Kube.CoreV1().Pods(pod.Namespace), &p.memory.pods, pod, informers.TrimPod))
	})
}

func (p *pass) deletePods(ctx context.Context, doomed []lifecycle.PodToDelete) error {
	return p.inParallel(len(doomed), func(i int) error {
		var grace *int64
		if doomed[i].Force {
			grace = ptr.To[int64](0)
		}
		return remove(ctx, p.Clients.Kube.CoreV1().Pods(p.job.Namespace), &p.memory.pods, doomed[i].Pod, grace)
	})
}

// resizePodGroup leaves alone what ClusterD and webhooks have changed.
func (p *pass) resizePodGroup(ctx context.Context, group *scheduling.PodGroup, members *layout.Gang) error {
	wanted := render.New(members, p.Schedulers).PodGroup().Spec
	type operation struct {
		Op    string `json:"op"`
		Path  string `json:"path"`
		Value any    `json:"value"`
	}
	patch, err := json.Marshal([]operation{
		{"add", "/metadata/resourceVersion", group.ResourceVersion},
		{"add", "/spec/minMember", wanted.MinMember}, {"add", "/spec/minTaskMember", wanted.MinTaskMember}, {"add", "/spec/minResources", wanted.MinResources},
	})
	if err == nil {
		_, err = p.Clients.Volcano.SchedulingV1beta1().PodGroups(group.Namespace).Patch(ctx, group.Name, types.JSONPatchType, patch, metav1.PatchOptions{})
	}
	return err
}

// annotate patches a pod only as the decision saw it.
func (p *pass) annotate(ctx context.Context, change lifecycle.PodToAnnotate) error {
	return kube.IgnoreStale(annotatePod(ctx, p.Clients, change.Pod, change.Annotations))
}

func annotatePod(ctx context.Context, clients kube.Clients, pod *corev1.Pod, annotations map[string]*string) error {
	var patch struct {
		Metadata struct {
			ResourceVersion string             `json:"resourceVersion"`
			Annotations     map[string]*string `json:"annotations"`
		} `json:"metadata"`
	}
	patch.Metadata.ResourceVersion, patch.Metadata.Annotations = pod.ResourceVersion, annotations
	data, err := json.Marshal(patch)
	if err == nil {
		_, err = clients.Kube.CoreV1().Pods(pod.Namespace).Patch(ctx, pod.Name, types.MergePatchType, data, metav1.PatchOptions{})
	}
	return err
}

// inParallel does n requests, or as many as fit in one turn, and then has the job served again.
func (p *pass) inParallel(n int, do func(i int) error) error {
	finished, err := p.lanes.run(p.key, n, turnLength, do)
	if !finished && err == nil {
		p.queue.Add(p.key)
	}
	return err
}

// create makes an object and expects it in its cache. trim may be nil.
func create[T kube.Object](ctx context.Context, client resourceClient[T], expected *expectations[T], object T, trim func(T) T) error {
	made, err := client.Create(ctx, object, metav1.CreateOptions{})
	// A Service that comes back to its old address is refused for that before it is for its name.
	if apierrors.IsAlreadyExists(err) || apierrors.IsInvalid(err) {
		// It may be ours, from a request whose answer was lost.
		if existing, getErr := client.Get(ctx, object.GetName(), metav1.GetOptions{}); getErr == nil {
			if owner := metav1.GetControllerOfNoCopy(existing); owner == nil || owner.UID != metav1.GetControllerOfNoCopy(object).UID {
				return fmt.Errorf("%w, and belongs to something other than this job", err)
			}
			if existing.GetDeletionTimestamp() != nil {
				return err // An earlier one of ours, which has yet to go.
			}
			made, err = existing, nil
		}
	}
	if err != nil {
		return err
	}
	if trim != nil {
		made = trim(made)
	}
	expected.expect(made)
	return nil
}

// remove deletes an object, and never another that has taken its name. It asks only once, unless
// to shorten the grace period.
func remove[T kube.Object](ctx context.Context, client resourceClient[T], expected *expectations[T], object T, grace *int64) error {
	uid := object.GetUID()
	if grace == nil && expected.wasDeleted(uid) {
		return nil
	}
	err := kube.IgnoreStale(client.Delete(ctx, object.GetName(), metav1.DeleteOptions{Preconditions: &metav1.Preconditions{UID: &uid}, GracePeriodSeconds: grace}))
	if err == nil {
		expected.markDeleted(uid)
	}
	return err
}
