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
	prioritylisters "k8s.io/client-go/listers/scheduling/v1"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/util/workqueue"
	"k8s.io/klog/v2"
	scheduling "volcano.sh/apis/pkg/apis/scheduling/v1beta1"
	schedulinglisters "volcano.sh/apis/pkg/client/listers/scheduling/v1beta1"

	"github.com/ascendjob/ascendjob-apiserver/pkg/ascend"
)

// cycleDelay batches changes into one cycle. Volcano's own period is a second.
const cycleDelay = 20 * time.Millisecond

// CrashWarning is logged for a PodGroup that would crash Ascend's Volcano plugin.
const CrashWarning = "A real Volcano would crash: an owner reference of a PodGroup does not set controller"

// scheduler simulates Volcano and the default scheduler. Each cycle looks at the whole cluster.
type scheduler struct {
	*cluster
	groups schedulinglisters.PodGroupLister
	queues schedulinglisters.QueueLister
	cycles workQueue

	priorityClasses prioritylisters.PriorityClassLister
	// reports holds the device plugin's ConfigMaps.
	reports *reportedChips

	// The rest is what the real scheduler keeps in memory from one cycle to the next.
	groupStates map[cache.ObjectName]*groupState
	lastNodes   lastNodes
	// recorded is what was last written to the ConfigMap of reschedule records.
	recorded string
}

// groupState is what the scheduler keeps about a PodGroup. As in Ascend's plugin, it is keyed by
// the PodGroup's name, and is dropped only by a cycle that does not see the PodGroup.
type groupState struct {
	lastReport lastReport
	superPods  superPodCache
	faults     faultHistory
}

func newScheduler(c *cluster) *scheduler {
	gangs := c.batch.Scheduling().V1beta1()
	s := &scheduler{
		cluster: c,
		groups:  gangs.PodGroups().Lister(),
		queues:  gangs.Queues().Lister(),
		cycles:  newWorkQueue(),
	}
	s.lastNodes = lastNodes{}
	s.priorityClasses = c.core.Scheduling().V1().PriorityClasses().Lister()
	s.reports = watchReportedChips(c, func() { s.cycleAfter(cycleDelay) })
	addHandler(gangs.PodGroups().Informer(), cache.ResourceEventHandlerFuncs{
		AddFunc:    checkOwners,
		UpdateFunc: func(_, group any) { checkOwners(group) },
	})
	for _, informer := range []cache.SharedIndexInformer{
		c.core.Core().V1().Pods().Informer(),
		c.core.Core().V1().Nodes().Informer(),
		gangs.PodGroups().Informer(),
		gangs.Queues().Informer(),
	} {
		onAnyChange(informer, func(cache.ObjectName) { s.cycleAfter(cycleDelay) })
	}
	return s
}

// checkOwners logs a PodGroup that would crash the real scheduler. The sandbox keeps running.
func checkOwners(object any) {
	group := object.(*scheduling.PodGroup)
	for _, owner := range group.OwnerReferences {
		if owner.Controller == nil {
			klog.ErrorS(nil, CrashWarning, "podGroup", klog.KObj(group), "owner", owner.Name)
		}
	}
}

func (s *scheduler) cycleAfter(delay time.Duration) {
	s.cycles.AddAfter(cache.ObjectName{Name: "cycle"}, delay)
}

func (s *scheduler) run(ctx context.Context) {
	s.cycles.process(ctx, 1, func(ctx context.Context, _ cache.ObjectName) error { return s.cycle(ctx) })
}

func (s *scheduler) cycle(ctx context.Context) error {
	// Listers read from memory, and do not fail.
	nodes, _ := s.nodes.List(labels.Everything())
	pods, _ := s.pods.List(labels.Everything())
	groups, _ := s.groups.List(labels.Everything())
	slices.SortFunc(pods, byAge)
	s.sortGroups(groups)

	hosts := newHostList(nodes)
	byName := make(map[string]*host, len(hosts))
	for _, host := range hosts {
		byName[host.node.Name] = host
		host.taken = append(host.taken, s.reports.deadOn(host.node.Name)...)
	}
	gangs := make([]*gang, len(groups))
	byGroup := make(map[cache.ObjectName]*gang, len(groups))
	groupStates := make(map[cache.ObjectName]*groupState, len(groups))
	for i, group := range groups {
		name := cache.MetaObjectToName(group)
		groupStates[name] = cmp.Or(s.groupStates[name], &groupState{})
		gangs[i] = &gang{group: group, state: groupStates[name], held: resources{}}
		byGroup[name] = gangs[i]
	}
	s.groupStates = groupStates
	s.lastNodes.expire(groups, time.Now())

	var singlePods []*corev1.Pod
	for _, pod := range pods {
		groupName := pod.Annotations[ascend.AnnotationPodGroup]
		gang := byGroup[cache.NewObjectName(pod.Namespace, groupName)]
		place := s.assumed.placement(pod)
		switch {
		case place.node != "":
			if host := byName[place.node]; host != nil && !hasEnded(pod) {
				assignment{host: host, chips: place.chips, requests: requestsOf(pod)}.reserve()
			}
			gang.addPlaced(pod, place)
		case !isSchedulable(pod):
		case groupName == "" || pod.Spec.SchedulerName == corev1.DefaultSchedulerName:
			singlePods = append(singlePods, pod)
		case gang != nil:
			gang.waiting = append(gang.waiting, pod)
		}
	}
	return errors.Join(
		s.reschedule(ctx, gangs),
		s.scheduleGangs(ctx, gangs, hosts),
		s.scheduleSinglePods(ctx, singlePods, hosts),
	)
}

func byAge[T metav1.Object](a, b T) int {
	return cmp.Or(a.GetCreationTimestamp().Compare(b.GetCreationTimestamp().Time),
		cmp.Compare(a.GetName(), b.GetName()))
}

func isSchedulable(pod *corev1.Pod) bool {
	name := pod.Spec.SchedulerName
	return (name == ascend.VolcanoScheduler || name == corev1.DefaultSchedulerName) &&
		pod.DeletionTimestamp == nil && len(pod.Spec.SchedulingGates) == 0 && !hasEnded(pod)
}

func (s *scheduler) scheduleSinglePods(ctx context.Context, pods []*corev1.Pod, hosts hostList) error {
	var found []assignment
	var errs []error
	for _, pod := range pods {
		if next, err := hosts.place(pod, ascend.Settings{Labels: pod.Labels}.SoftShare()); err == nil {
			found = append(found, next)
		} else {
			errs = append(errs, s.markUnschedulable(ctx, pod, err))
		}
	}
	return errors.Join(append(errs, s.bind(ctx, found))...)
}

func (s *scheduler) markUnschedulable(ctx context.Context, pod *corev1.Pod, cause error) error {
	next := pod.DeepCopy()
	setCondition(&next.Status, corev1.PodScheduled, false, corev1.PodReasonUnschedulable).Message = cause.Error()
	if equality.Semantic.DeepEqual(pod.Status, next.Status) {
		return nil
	}
	_, err := s.kube.CoreV1().Pods(pod.Namespace).UpdateStatus(ctx, next, metav1.UpdateOptions{})
	return err
}

func (s *scheduler) bind(ctx context.Context, assignments []assignment) error {
	errs := make([]error, len(assignments))
	workqueue.ParallelizeUntil(ctx, parallelism, len(assignments), func(i int) {
		a := assignments[i]
		s.assumed.record(a.pod, placement{node: a.host.node.Name, chips: a.chips})
		err := s.kube.CoreV1().Pods(a.pod.Namespace).Bind(ctx, &corev1.Binding{
			ObjectMeta: metav1.ObjectMeta{Name: a.pod.Name, UID: a.pod.UID, Annotations: a.annotations()},
			Target:     corev1.ObjectReference{Kind: "Node", Name: a.host.node.Name},
		}, metav1.CreateOptions{})
		if err != nil {
			s.assumed.forget(a.pod)
		}
		if !apierrors.IsForbidden(err) { // Binding is forbidden in a namespace that is being deleted.
			errs[i] = err
		}
	})
	return errors.Join(errs...)
}

// annotations returns what Ascend's Volcano plugin writes on a pod as it binds it.
func (a assignment) annotations() map[string]string {
	if len(a.chips) == 0 || a.pod.Spec.SchedulerName != ascend.VolcanoScheduler {
		return nil
	}
	machine := a.host.machine
	return map[string]string{
		string(machine.resource):      machine.chipList(a.chips),
		ascend.AnnotationSuperPodID:   strconv.Itoa(machine.superPod),
		ascend.AnnotationSuperPodRank: a.superPodRank,
	}
}
