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
	state   *groupState
	placed  []placedPod
	held    resources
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

// missing is the part of minResources that the gang's pods do not hold yet.
func (g *gang) missing() resources {
	missing := resourcesOf(ptr.Deref(g.group.Spec.MinResources, nil))
	for name := range missing {
		missing[name] = max(missing[name]-g.held[name], 0)
	}
	return missing
}

// admissionBudget is what is left for new gangs, in the cluster and in each queue.
type admissionBudget struct {
	idle resources
	used map[string]resources
}

func (b admissionBudget) charge(g *gang, held, reserved resources) {
	queue := g.group.Spec.Queue
	if b.used[queue] == nil {
		b.used[queue] = resources{}
	}
	b.used[queue].add(held, 1)
	b.used[queue].add(reserved, 1)
	b.idle.add(reserved, -1)
}

// denialMessage returns Volcano's message for a gang that it does not admit, or "".
func (b admissionBudget) denialMessage(g *gang, queue *scheduling.Queue) string {
	if g.missing().exceeds(b.idle) != "" {
		return "resource in cluster is overused"
	}
	capability := resourcesOf(queue.Spec.Capability)
	wanted := g.missing()
	wanted.add(b.used[queue.Name], 1)
	maps.DeleteFunc(wanted, func(name corev1.ResourceName, _ int64) bool {
		_, capped := capability[name]
		return !capped
	})
	if wanted.exceeds(capability) != "" {
		return "queue resource quota insufficient"
	}
	return ""
}

func (s *scheduler) scheduleGangs(ctx context.Context, gangs []*gang, hosts hostList) error {
	left := admissionBudget{idle: resources{}, used: map[string]resources{}}
	for _, host := range hosts {
		left.idle.add(host.free, 1)
	}
	for _, g := range gangs {
		if g.group.Status.Phase == scheduling.PodGroupInqueue {
			left.charge(g, g.held, g.missing())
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
		case left.denialMessage(g, queue) != "":
			next.Status.Phase = scheduling.PodGroupPending
			errs = append(errs, s.reportNotAdmitted(ctx, g, left, left.denialMessage(g, queue), &next.Status))
		default:
			next.Status.Phase = scheduling.PodGroupInqueue
			left.charge(g, nil, g.missing())
		}
		if !equality.Semantic.DeepEqual(next.Status, g.group.Status) {
			_, err := s.volcano.SchedulingV1beta1().PodGroups(next.Namespace).Update(ctx, next, metav1.UpdateOptions{})
			if err != nil {
				g.state.lastReport.condition = "" // So that the next cycle writes it again.
			}
			errs = append(errs, err)
		}
	}
	return errors.Join(errs...)
}

// allocate binds a gang's waiting pods, if the gang then has minMember pods. Otherwise it binds none.
func (s *scheduler) allocate(ctx context.Context, g *gang, hosts hostList, status *scheduling.PodGroupStatus) error {
	minMember := int(g.group.Spec.MinMember)
	pods := len(g.placed) + len(g.waiting)
	var outcome allocation
	if pods >= minMember {
		slices.SortStableFunc(g.waiting, func(a, b *corev1.Pod) int { return cmp.Compare(rankOf(a), rankOf(b)) })
		outcome = s.placeGang(g, hosts)
	}

	if short := minMember - len(g.placed) - len(outcome.found); short > 0 {
		release(outcome.found)
		if status.Phase == scheduling.PodGroupRunning {
			status.Phase = scheduling.PodGroupPending
		}
		if outcome.fitError == nil {
			message := fmt.Sprintf("NotEnoughPod: the pods of job is not enough, req: %d, actual: %d", minMember, pods)
			s.setUnschedulableLater(g, status, reasonValidateFailed, message)
			return nil
		}
		message := fmt.Sprintf("%d/%d tasks in gang unschedulable: %v", short, pods, outcome.fitError)
		if outcome.reason != "" {
			message = outcome.fitError.Error() // The plugin's conditions have only its own message.
		}
		s.setUnschedulable(g, status, cmp.Or(outcome.reason, scheduling.NotEnoughResourcesReason), message)
		return s.markGangUnschedulable(ctx, g, outcome.fitError)
	}
	if len(g.placed)+len(outcome.found) > 0 {
		status.Phase = scheduling.PodGroupRunning
		s.setScheduled(g, status)
	}
	if outcome.superPods != nil {
		g.state.superPods = outcome.superPods
	}
	s.lastNodes.record(g.group, outcome.found)
	return s.bind(ctx, outcome.found)
}

// allocation is the nodes that were found for a gang's waiting pods.
type allocation struct {
	found []assignment
	// fitError says why the first pod that does not fit was not placed.
	fitError error
	// reason, if set, is the plugin's own reason for fitError.
	reason string
	// superPods is set if the gang's super pods were chosen without the cache.
	superPods superPodCache
}

// add records the result of hostList.place.
func (a *allocation) add(found assignment, err error) {
	if err != nil {
		a.fitError = cmp.Or(a.fitError, err)
		return
	}
	a.found = append(a.found, found)
}

func (s *scheduler) placeGang(g *gang, hosts hostList) allocation {
	if size := g.podsPerSuperPod(); size > 0 {
		return placeSuperPods(g, size, hosts)
	}
	// The plugin prefers the node on which a rank last ran, so those ranks are placed first.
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
