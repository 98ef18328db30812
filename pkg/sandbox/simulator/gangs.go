package simulator

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	scheduling "volcano.sh/apis/pkg/apis/scheduling/v1beta1"

	"github.com/ascendjob/ascendjob-apiserver/pkg/ascend"
)

// gang is a PodGroup in one cycle of the scheduler.
type gang struct {
	group   *scheduling.PodGroup
	memory  *groupMemory
	placed  []placedPod
	held    amounts
	waiting []*corev1.Pod
}

// placedPod is a pod that has a node.
type placedPod struct {
	*corev1.Pod
	placement
}

func (g *gang) settings() ascend.Settings {
	return ascend.Settings{Labels: g.group.Labels, Annotations: g.group.Annotations}
}

// addPlaced does nothing for a nil gang.
func (g *gang) addPlaced(pod *corev1.Pod, place placement) {
	if g == nil {
		return
	}
	g.placed = append(g.placed, placedPod{Pod: pod, placement: place})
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
			next.Status.Phase = scheduling.PodGroupPending
			errs = append(errs, s.refuseAdmission(ctx, g, left, left.objection(g, queue), &next.Status))
		default:
			next.Status.Phase = scheduling.PodGroupInqueue
			left.charge(g, nil, g.lacks())
		}
		if !equality.Semantic.DeepEqual(next.Status, g.group.Status) {
			_, err := s.volcano.SchedulingV1beta1().PodGroups(next.Namespace).Update(ctx, next, metav1.UpdateOptions{})
			if err != nil {
				g.memory.complaint.condition = "" // So that the next cycle writes it again.
			}
			errs = append(errs, err)
		}
	}
	return errors.Join(errs...)
}

// allocate binds a gang's waiting pods, if that gives it its minimum, and none otherwise.
func (s *scheduler) allocate(ctx context.Context, g *gang, hosts fleet, status *scheduling.PodGroupStatus) error {
	least := int(g.group.Spec.MinMember)
	pods := len(g.placed) + len(g.waiting)
	var outcome allocation
	if pods >= least {
		slices.SortStableFunc(g.waiting, func(a, b *corev1.Pod) int { return cmp.Compare(rankOf(a), rankOf(b)) })
		outcome = s.placeGang(g, hosts)
	}

	if short := least - len(g.placed) - len(outcome.found); short > 0 {
		giveBack(outcome.found)
		if status.Phase == scheduling.PodGroupRunning {
			status.Phase = scheduling.PodGroupPending
		}
		if outcome.misfit == nil {
			message := fmt.Sprintf("NotEnoughPod: the pods of job is not enough, req: %d, actual: %d", least, pods)
			s.setUnschedulableLater(g, status, reasonValidateFailed, message)
			return nil
		}
		message := fmt.Sprintf("%d/%d tasks in gang unschedulable: %v", short, pods, outcome.misfit)
		if outcome.reason != "" {
			message = outcome.misfit.Error() // The plugin's conditions have only its own words.
		}
		s.setUnschedulable(g, status, cmp.Or(outcome.reason, scheduling.NotEnoughResourcesReason), message)
		return s.markGangUnschedulable(ctx, g, outcome.misfit)
	}
	if len(g.placed)+len(outcome.found) > 0 {
		status.Phase = scheduling.PodGroupRunning
		s.setScheduled(g, status)
	}
	if outcome.superPods != nil {
		g.memory.superPods = outcome.superPods
	}
	s.lastNodes.record(g.group, outcome.found)
	return s.bind(ctx, outcome.found)
}

// allocation is the room that was found for a gang's waiting pods.
type allocation struct {
	found []assignment
	// misfit says why the first pod without room has none.
	misfit error
	// reason, if set, is the plugin's own reason for the misfit.
	reason string
	// superPods is set if the gang's super pods were chosen afresh.
	superPods superPodCache
}

// add notes the result of fleet.place.
func (a *allocation) add(found assignment, err error) {
	if err != nil {
		a.misfit = cmp.Or(a.misfit, err)
		return
	}
	a.found = append(a.found, found)
}

func (s *scheduler) placeGang(g *gang, hosts fleet) allocation {
	if size := g.podsPerSuperPod(); size > 0 {
		return placeSuperPods(g, size, hosts)
	}
	// A rank's last node outscores every other, and such ranks go first.
	softShare := g.settings().SoftShare()
	var outcome allocation
	var others []*corev1.Pod
	for _, pod := range g.waiting {
		if found, err := hosts.named(s.lastNodes.of(g.group, pod)).place(pod, softShare); err == nil {
			outcome.found = append(outcome.found, found)
		} else {
			others = append(others, pod)
		}
	}
	for _, pod := range others {
		outcome.add(hosts.place(pod, softShare))
	}
	return outcome
}

// rankOf is 0 for a pod that has no rank.
func rankOf(pod *corev1.Pod) int {
	rank, _ := strconv.Atoi(pod.Annotations[ascend.AnnotationRankIndex])
	return max(rank, 0)
}

func hasNPUs(pod *corev1.Pod) bool { return ascend.PodNPUs(&pod.Spec).Count > 0 }
