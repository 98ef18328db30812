package simulator

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/workqueue"
	scheduling "volcano.sh/apis/pkg/apis/scheduling/v1beta1"

	"github.com/ascendjob/ascendjob-apiserver/pkg/ascend"
)

// The reasons of the Unschedulable conditions that Ascend's plugin adds to Volcano's own.
const (
	reasonEnqueueFailed    = "JobEnqueueFailed"
	reasonValidateFailed   = "JobValidateFailed"
	reasonBatchOrderFailed = "BatchOrderFailed"
)

// sessionPeriod is how often the real scheduler looks at the cluster. It misses most shorter states.
const sessionPeriod = time.Second

// lastReport is what was last reported about a PodGroup, so that it is not repeated in every cycle.
type lastReport struct {
	// spec is that of the PodGroup at the time. When the spec changes, the report is repeated.
	spec      scheduling.PodGroupSpec
	event     string
	condition string
	// since is when the cause of a condition that is not yet written was first seen.
	since time.Time
}

func (g *gang) lastReport() *lastReport {
	last := &g.state.lastReport
	if !equality.Semantic.DeepEqual(last.spec, g.group.Spec) {
		*last = lastReport{spec: g.group.Spec}
	}
	return last
}

// reportNotAdmitted says why a gang is not admitted. Volcano does so in an event, and the plugin in a condition.
func (s *scheduler) reportNotAdmitted(
	ctx context.Context, g *gang, left admissionBudget, message string, status *scheduling.PodGroupStatus,
) error {
	if short := g.missing().exceeds(left.idle); ascend.KindOf(short) == ascend.WholeNPU {
		const unit = 1000
		required := g.missing()[short] / unit
		idle := max(left.idle[short], 0) / unit
		s.setUnschedulable(g, status, reasonEnqueueFailed,
			fmt.Sprintf("require npu num is %d, but cluster npu num is %d", required, idle))
	}
	last := g.lastReport()
	if last.event == message {
		return nil
	}
	last.event = message
	return s.recordEvent(ctx, corev1.Event{
		InvolvedObject: corev1.ObjectReference{
			APIVersion: scheduling.SchemeGroupVersion.String(),
			Kind:       "PodGroup",
			Namespace:  g.group.Namespace,
			Name:       g.group.Name,
			UID:        g.group.UID,
		},
		Type:    corev1.EventTypeNormal,
		Reason:  string(scheduling.PodGroupUnschedulableType),
		Message: message,
		Source:  corev1.EventSource{Component: ascend.VolcanoScheduler},
	})
}

// setUnschedulableLater is for a cause that is usually gone before the real scheduler sees it.
func (s *scheduler) setUnschedulableLater(g *gang, status *scheduling.PodGroupStatus, reason, message string) {
	last := g.lastReport()
	if last.since.IsZero() {
		last.since = time.Now()
	}
	if wait := sessionPeriod - time.Since(last.since); wait > 0 {
		s.cycleAfter(wait)
		return
	}
	s.setUnschedulable(g, status, reason, message)
}

func (s *scheduler) setUnschedulable(g *gang, status *scheduling.PodGroupStatus, reason, message string) {
	s.setGroupCondition(g, status, scheduling.PodGroupCondition{
		Type:    scheduling.PodGroupUnschedulableType,
		Reason:  reason,
		Message: message,
	})
}

func (s *scheduler) setScheduled(g *gang, status *scheduling.PodGroupStatus) {
	last := g.lastReport()
	last.event = ""
	last.since = time.Time{}
	s.setGroupCondition(g, status, scheduling.PodGroupCondition{
		Type:   scheduling.PodGroupScheduled,
		Reason: "tasks in gang are ready to be scheduled",
	})
}

func (s *scheduler) setGroupCondition(
	g *gang, status *scheduling.PodGroupStatus, condition scheduling.PodGroupCondition,
) {
	last := g.lastReport()
	text := condition.Reason + condition.Message
	if newest := refreshCondition(status, condition, last.condition != text, time.Now()); !newest {
		s.cycleAfter(sessionPeriod)
	}
	last.condition = text
}

// refreshCondition keeps one condition for each reason, in its place, and removes none. So only their times tell
// which one holds now. Times are in whole seconds; it reports whether this condition's is the latest.
func refreshCondition(
	status *scheduling.PodGroupStatus, condition scheduling.PodGroupCondition, changed bool, now time.Time,
) (newest bool) {
	i := slices.IndexFunc(status.Conditions, func(c scheduling.PodGroupCondition) bool {
		return c.Type == condition.Type && c.Reason == condition.Reason
	})
	if i < 0 {
		i = len(status.Conditions)
		changed = true
		status.Conditions = append(status.Conditions, condition)
	}
	isNewest := func() bool {
		for j, other := range status.Conditions {
			if j != i && !other.LastTransitionTime.Before(&status.Conditions[i].LastTransitionTime) {
				return false
			}
		}
		return true
	}
	if changed || !isNewest() {
		condition.Status = corev1.ConditionTrue
		condition.LastTransitionTime = metav1.NewTime(now.Truncate(time.Second))
		status.Conditions[i] = condition
	}
	return isNewest()
}

// markGangUnschedulable sets PodScheduled=False on the waiting pods, as Volcano does. It writes each pod only once,
// because the message changes with every other job's pods, and a gang may have thousands.
func (s *scheduler) markGangUnschedulable(ctx context.Context, g *gang, cause error) error {
	unmarked := slices.DeleteFunc(slices.Clone(g.waiting), func(pod *corev1.Pod) bool {
		return slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
			return c.Type == corev1.PodScheduled
		})
	})
	errs := make([]error, len(unmarked))
	workqueue.ParallelizeUntil(ctx, parallelism, len(unmarked), func(i int) {
		errs[i] = s.markUnschedulable(ctx, unmarked[i], cause)
	})
	return errors.Join(errs...)
}
