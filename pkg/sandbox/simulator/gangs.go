package simulator

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"
	scheduling "volcano.sh/apis/pkg/apis/scheduling/v1beta1"

	"github.com/ascendjob/ascendjob-apiserver/pkg/ascend"
)

// gang is a PodGroup in one cycle of the scheduler.
type gang struct {
	group   *scheduling.PodGroup
	placed  int
	held    amounts
	waiting []*corev1.Pod
}

// addPlaced does nothing for a nil gang.
func (g *gang) addPlaced(pod *corev1.Pod) {
	if g == nil {
		return
	}
	g.placed++
	if !hasEnded(pod) {
		g.held.add(requestsOf(pod), 1)
	}
}

func (g *gang) admitted() bool {
	return g.group.Status.Phase != "" && g.group.Status.Phase != scheduling.PodGroupPending
}

// lacks is the part of minResources that the gang's pods do not hold yet.
func (g *gang) lacks() amounts {
	lacks := amountsOf(ptr.Deref(g.group.Spec.MinResources, nil))
	for name := range lacks {
		lacks[name] = max(lacks[name]-g.held[name], 0)
	}
	return lacks
}

// budget is what is left to promise, in the cluster and in each queue.
type budget struct {
	idle amounts
	used map[string]amounts
}

func (b budget) charge(g *gang, held, promised amounts) {
	queue := g.group.Spec.Queue
	if b.used[queue] == nil {
		b.used[queue] = amounts{}
	}
	b.used[queue].add(held, 1)
	b.used[queue].add(promised, 1)
	b.idle.add(promised, -1)
}

// objection is Volcano's reason not to admit a gang, in its words, or "".
func (b budget) objection(g *gang, queue *scheduling.Queue) string {
	if g.lacks().exceeds(b.idle) != "" {
		return "resource in cluster is overused"
	}
	capability, wanted := amountsOf(queue.Spec.Capability), g.lacks()
	wanted.add(b.used[queue.Name], 1)
	maps.DeleteFunc(wanted, func(name corev1.ResourceName, _ int64) bool { _, capped := capability[name]; return !capped })
	if wanted.exceeds(capability) != "" {
		return "queue resource quota insufficient"
	}
	return ""
}

func (s *scheduler) scheduleGangs(ctx context.Context, gangs []*gang, hosts fleet) error {
	left := budget{idle: amounts{}, used: map[string]amounts{}}
	for _, host := range hosts {
		left.idle.add(host.free, 1)
	}
	for _, g := range gangs {
		if g.group.Status.Phase == scheduling.PodGroupInqueue {
			left.charge(g, g.held, g.lacks())
		} else {
			left.charge(g, g.held, nil)
		}
	}

	var errs []error
	complaints := map[types.UID]string{}
	for _, g := range gangs {
		next := g.group.DeepCopy()
		queue, err := s.queues.Get(g.group.Spec.Queue)
		switch {
		case err != nil:
			continue // Volcano does not see a PodGroup without a queue.
		case g.admitted():
			errs = append(errs, s.allocate(ctx, g, hosts, &next.Status))
		case queue.Status.State != "" && queue.Status.State != scheduling.QueueStateOpen:
			next.Status.Phase = scheduling.PodGroupPending
		case left.objection(g, queue) != "":
			next.Status.Phase, complaints[next.UID] = scheduling.PodGroupPending, left.objection(g, queue)
			errs = append(errs, s.complain(ctx, next, complaints[next.UID]))
		default:
			next.Status.Phase = scheduling.PodGroupInqueue
			left.charge(g, nil, g.lacks())
		}
		if !equality.Semantic.DeepEqual(next.Status, g.group.Status) {
			_, err := s.volcano.SchedulingV1beta1().PodGroups(next.Namespace).Update(ctx, next, metav1.UpdateOptions{})
			errs = append(errs, err)
		}
	}
	s.complaints = complaints
	return errors.Join(errs...)
}

// allocate binds a gang's waiting pods, if that gives it its minimum, and none otherwise.
func (s *scheduler) allocate(ctx context.Context, g *gang, hosts fleet, status *scheduling.PodGroupStatus) error {
	least, job := int(g.group.Spec.MinMember), ascend.Settings{Labels: g.group.Labels, Annotations: g.group.Annotations}
	var found []assignment
	var misfit error
	if g.placed+len(g.waiting) >= least {
		slices.SortStableFunc(g.waiting, byRank)
		for _, pod := range g.waiting {
			if next, err := hosts.place(pod, job.SoftShare()); err == nil {
				found = append(found, next)
			} else {
				misfit = cmp.Or(misfit, err)
			}
		}
	}

	if short := least - g.placed - len(found); short > 0 {
		for _, assignment := range found {
			assignment.giveBack()
		}
		if status.Phase == scheduling.PodGroupRunning {
			status.Phase = scheduling.PodGroupPending
		}
		if misfit != nil {
			setGangCondition(status, scheduling.PodGroupUnschedulableType, scheduling.NotEnoughResourcesReason,
				fmt.Sprintf("%d/%d tasks in gang unschedulable: %v", short, g.placed+len(g.waiting), misfit))
		}
		return nil
	}
	if g.placed+len(found) > 0 {
		status.Phase = scheduling.PodGroupRunning
		setGangCondition(status, scheduling.PodGroupScheduled, "tasks in gang are ready to be scheduled", "")
	}
	return s.bind(ctx, found, job)
}

func byRank(a, b *corev1.Pod) int {
	x, y := a.Annotations[ascend.AnnotationRankIndex], b.Annotations[ascend.AnnotationRankIndex]
	return cmp.Or(cmp.Compare(len(x), len(y)), cmp.Compare(x, y))
}

func setGangCondition(status *scheduling.PodGroupStatus, kind scheduling.PodGroupConditionType, reason, message string) {
	if len(status.Conditions) != 1 || status.Conditions[0].Type != kind || status.Conditions[0].Message != message {
		status.Conditions = []scheduling.PodGroupCondition{{
			Type: kind, Status: corev1.ConditionTrue, Reason: reason, Message: message, LastTransitionTime: metav1.Now(),
		}}
	}
}

// complain says why a gang is not admitted as Volcano does: in an event, and nowhere else.
func (s *scheduler) complain(ctx context.Context, group *scheduling.PodGroup, message string) error {
	if s.complaints[group.UID] == message {
		return nil
	}
	return s.recordEvent(ctx, corev1.Event{
		InvolvedObject: corev1.ObjectReference{
			APIVersion: scheduling.SchemeGroupVersion.String(), Kind: "PodGroup", Namespace: group.Namespace, Name: group.Name, UID: group.UID,
		},
		Type: corev1.EventTypeNormal, Reason: string(scheduling.PodGroupUnschedulableType), Message: message,
		Source: corev1.EventSource{Component: ascend.VolcanoScheduler},
	})
}
