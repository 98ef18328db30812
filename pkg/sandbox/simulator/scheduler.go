package simulator

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strconv"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/util/workqueue"
	schedulinglisters "volcano.sh/apis/pkg/client/listers/scheduling/v1beta1"

	"github.com/ascendjob/ascendjob-apiserver/pkg/ascend"
)

// cycleDelay gathers changes into one cycle. Volcano's own period is a second.
const cycleDelay = 20 * time.Millisecond

// scheduler plays Volcano and the default scheduler. Each cycle looks at the whole cluster.
type scheduler struct {
	*world
	groups schedulinglisters.PodGroupLister
	queues schedulinglisters.QueueLister
	cycles loop
	// complaints holds the last event of each waiting PodGroup, so as not to repeat it.
	complaints map[types.UID]string
}

func newScheduler(w *world) *scheduler {
	gangs := w.batch.Scheduling().V1beta1()
	s := &scheduler{world: w, groups: gangs.PodGroups().Lister(), queues: gangs.Queues().Lister(), cycles: newLoop()}
	for _, informer := range []cache.SharedIndexInformer{
		w.core.Core().V1().Pods().Informer(), w.core.Core().V1().Nodes().Informer(), gangs.PodGroups().Informer(), gangs.Queues().Informer(),
	} {
		onAnyChange(informer, func(cache.ObjectName) { s.cycles.AddAfter(cache.ObjectName{Name: "cycle"}, cycleDelay) })
	}
	return s
}

func (s *scheduler) run(ctx context.Context) {
	s.cycles.serve(ctx, 1, func(ctx context.Context, _ cache.ObjectName) error { return s.cycle(ctx) })
}

func (s *scheduler) cycle(ctx context.Context) error {
	// Listers read from memory, and do not fail.
	nodes, _ := s.nodes.List(labels.Everything())
	pods, _ := s.pods.List(labels.Everything())
	groups, _ := s.groups.List(labels.Everything())
	slices.SortFunc(pods, byAge)
	slices.SortFunc(groups, byAge)

	hosts := newFleet(nodes)
	byName := make(map[string]*host, len(hosts))
	for _, host := range hosts {
		byName[host.node.Name] = host
	}
	gangs := make([]*gang, len(groups))
	byGroup := make(map[cache.ObjectName]*gang, len(groups))
	for i, group := range groups {
		gangs[i] = &gang{group: group, held: amounts{}}
		byGroup[cache.MetaObjectToName(group)] = gangs[i]
	}

	var loners []*corev1.Pod
	for _, pod := range pods {
		groupName := pod.Annotations[ascend.AnnotationPodGroup]
		gang, place := byGroup[cache.NewObjectName(pod.Namespace, groupName)], s.ledger.placement(pod)
		switch {
		case place.node != "":
			if host := byName[place.node]; host != nil && !hasEnded(pod) {
				assignment{host: host, chips: place.chips, requests: requestsOf(pod)}.take()
			}
			gang.addPlaced(pod)
		case !isOursToPlace(pod):
		case groupName == "" || pod.Spec.SchedulerName == corev1.DefaultSchedulerName:
			loners = append(loners, pod)
		case gang != nil:
			gang.waiting = append(gang.waiting, pod)
		}
	}
	return errors.Join(s.scheduleGangs(ctx, gangs, hosts), s.scheduleLoners(ctx, loners, hosts))
}

func byAge[T metav1.Object](a, b T) int {
	return cmp.Or(a.GetCreationTimestamp().Compare(b.GetCreationTimestamp().Time), cmp.Compare(a.GetName(), b.GetName()))
}

func isOursToPlace(pod *corev1.Pod) bool {
	name := pod.Spec.SchedulerName
	return (name == ascend.VolcanoScheduler || name == corev1.DefaultSchedulerName) &&
		pod.DeletionTimestamp == nil && len(pod.Spec.SchedulingGates) == 0 && !hasEnded(pod)
}

func (s *scheduler) scheduleLoners(ctx context.Context, pods []*corev1.Pod, hosts fleet) error {
	var found []assignment
	var errs []error
	for _, pod := range pods {
		if next, err := hosts.place(pod, ascend.Settings{Labels: pod.Labels}.SoftShare()); err == nil {
			found = append(found, next)
		} else {
			errs = append(errs, s.markUnschedulable(ctx, pod, err))
		}
	}
	return errors.Join(append(errs, s.bind(ctx, found, ascend.Settings{}))...)
}

func (s *scheduler) markUnschedulable(ctx context.Context, pod *corev1.Pod, why error) error {
	next := pod.DeepCopy()
	setCondition(&next.Status, corev1.PodScheduled, false, corev1.PodReasonUnschedulable).Message = why.Error()
	if equality.Semantic.DeepEqual(pod.Status, next.Status) {
		return nil
	}
	_, err := s.kube.CoreV1().Pods(pod.Namespace).UpdateStatus(ctx, next, metav1.UpdateOptions{})
	return err
}

func (s *scheduler) bind(ctx context.Context, assignments []assignment, job ascend.Settings) error {
	errs := make([]error, len(assignments))
	workqueue.ParallelizeUntil(ctx, parallelism, len(assignments), func(i int) {
		a := assignments[i]
		s.ledger.record(a.pod, placement{node: a.host.node.Name, chips: a.chips})
		err := s.kube.CoreV1().Pods(a.pod.Namespace).Bind(ctx, &corev1.Binding{
			ObjectMeta: metav1.ObjectMeta{Name: a.pod.Name, UID: a.pod.UID, Annotations: a.annotations(job)},
			Target:     corev1.ObjectReference{Kind: "Node", Name: a.host.node.Name},
		}, metav1.CreateOptions{})
		if err != nil {
			s.ledger.forget(a.pod)
		}
		if !apierrors.IsForbidden(err) { // As it is in a namespace that is being deleted.
			errs[i] = err
		}
	})
	return errors.Join(errs...)
}

// annotations returns what Ascend's Volcano plugin writes on a pod as it binds it.
func (a assignment) annotations(job ascend.Settings) map[string]string {
	if len(a.chips) == 0 || a.pod.Spec.SchedulerName != ascend.VolcanoScheduler {
		return nil
	}
	machine, request := a.host.machine, ascend.PodNPUs(&a.pod.Spec)
	rank, _ := strconv.Atoi(a.pod.Annotations[ascend.AnnotationRankIndex])
	return map[string]string{
		string(machine.resource):      machine.chipList(a.chips),
		ascend.AnnotationSuperPodID:   strconv.Itoa(machine.superPod),
		ascend.AnnotationSuperPodRank: strconv.Itoa(ascend.LogicalSuperPod(rank, job.SuperPodBlock(request), request.Count)),
	}
}
