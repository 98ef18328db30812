package simulator

import (
	"context"
	"errors"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/util/retry"
	"k8s.io/utils/ptr"
	scheduling "volcano.sh/apis/pkg/apis/scheduling/v1beta1"

	"github.com/ascendjob/ascendjob-apiserver/pkg/ascend"
)

const (
	// The values of the label fault-scheduling that make Ascend's plugin act.
	reschedulingForce = "force"
	reschedulingGrace = "grace"

	faultTypeDeadNode = "NodeUnhealthy"

	// Where the plugin records why it deleted pods.
	recordsName  = "job-reschedule-reason"
	recordsKey   = "recent-reschedule-records"
	recordsLimit = 10
)

// faultHistory is what the plugin remembers of a job's faults. The exported fields are its record.
type faultHistory struct {
	JobID                string
	TotalRescheduleTimes int
	// RescheduleRecords has the newest first.
	RescheduleRecords []rescheduleRecord

	// firstSeen is when a fault that is not yet acted on was first seen.
	firstSeen time.Time
	// deleted holds the pods that were last deleted, which the cache may still show.
	deleted sets.Set[types.UID]
}

type rescheduleRecord struct {
	LogFileFormatTime   string
	RescheduleTimeStamp int64
	ReasonOfTask        []podFault
}

// podFault is a pod on a dead chip or node.
type podFault struct {
	RescheduleReason string
	PodName          string
	NodeName         string
	NodeRankIndex    string

	chips []string
}

// evictionReason is an entry of the list that the plugin gives Volcano as the reason for an eviction.
type evictionReason struct {
	Node string `json:"node_name"`
	Pod  string `json:"task_name"`
	chipFault
}

// label returns a label of the PodGroup or, failing that, of its pods. The plugin reads both.
func (g *gang) label(key string) string {
	if value, ok := g.group.Labels[key]; ok || len(g.placed) == 0 {
		return value
	}
	return g.placed[0].Labels[key]
}

// reschedule deletes the pods of the jobs that have a fault and the label fault-scheduling.
func (s *scheduler) reschedule(ctx context.Context, gangs []*gang) error {
	var errs []error
	for _, g := range gangs {
		mode := g.label(ascend.LabelFaultScheduling)
		if mode != reschedulingForce && mode != reschedulingGrace {
			continue
		}
		history := &g.state.faults
		faults := s.faultsOf(g)
		if len(faults) == 0 || g.group.Status.Phase != scheduling.PodGroupRunning {
			history.firstSeen = time.Time{}
			continue
		}
		if history.firstSeen.IsZero() {
			history.firstSeen = time.Now()
		}
		if wait := sessionPeriod - time.Since(history.firstSeen); wait > 0 {
			s.cycleAfter(wait)
			continue
		}
		errs = append(errs, s.restartGang(ctx, g, mode, faults))
	}
	return errors.Join(append(errs, s.publishRecords(ctx, gangs))...)
}

func (s *scheduler) faultsOf(g *gang) []podFault {
	var faults []podFault
	for _, pod := range g.placed {
		if g.state.faults.deleted.Has(pod.UID) {
			continue
		}
		fault := podFault{
			PodName:       pod.Name,
			NodeName:      pod.node,
			NodeRankIndex: pod.Annotations[ascend.AnnotationRankIndex],
		}
		for _, name := range s.reports.namesOn(pod.node) {
			if chip := parseChipList(name); len(chip) == 1 && slices.Contains(pod.chips, chip[0]) {
				fault.RescheduleReason = faultTypeDeadChip
				fault.chips = append(fault.chips, name)
			}
		}
		if node, err := s.nodes.Get(pod.node); err != nil || !isReady(node) {
			fault.RescheduleReason = faultTypeDeadNode
		}
		if fault.RescheduleReason != "" {
			faults = append(faults, fault)
		}
	}
	return faults
}

// victims returns the pods to delete. The faulty ones come last, so that nobody can rely on the order.
func (g *gang) victims(faults []podFault) []placedPod {
	var healthy, faulty []placedPod
	for _, pod := range g.placed {
		if slices.ContainsFunc(faults, func(f podFault) bool { return f.PodName == pod.Name }) {
			faulty = append(faulty, pod)
		} else {
			healthy = append(healthy, pod)
		}
	}
	onlyFaulty := g.label(ascend.LabelPodRescheduling) == "on" || g.label(ascend.LabelProcessRecover) == "on"
	isLeader := func(p placedPod) bool { return rankOf(p.Pod) == 0 && p.Labels[ascend.LabelReplicaType] != "worker" }
	if onlyFaulty && !slices.ContainsFunc(faulty, isLeader) {
		return faulty
	}
	return append(healthy, faulty...)
}

func (s *scheduler) restartGang(ctx context.Context, g *gang, mode string, faults []podFault) error {
	reasons := []evictionReason{}
	for _, fault := range faults {
		for _, chip := range fault.chips {
			reasons = append(reasons, evictionReason{
				Node:      fault.NodeName,
				Pod:       fault.PodName,
				chipFault: deadChipFault(chip),
			})
		}
	}
	deleted := sets.New[types.UID]()
	for _, pod := range g.victims(faults) {
		var err error
		if node, _ := s.nodes.Get(pod.node); mode == reschedulingGrace && node != nil && isReady(node) {
			err = s.evict(ctx, pod.Pod, mustMarshal(reasons))
		} else {
			err = s.deletePod(ctx, pod.Pod, ptr.To[int64](0))
		}
		// A conflict means that another pod has the name now.
		if err != nil && !apierrors.IsNotFound(err) && !apierrors.IsConflict(err) {
			return err
		}
		deleted.Insert(pod.UID)
	}

	now := time.Now()
	record := rescheduleRecord{
		LogFileFormatTime:   now.Format("I0102 15:04:05"),
		RescheduleTimeStamp: now.Unix(),
		ReasonOfTask:        faults[:min(len(faults), recordsLimit)],
	}
	earlier := g.state.faults.RescheduleRecords
	g.state.faults = faultHistory{
		JobID:                cache.MetaObjectToName(g.group).String(),
		TotalRescheduleTimes: g.state.faults.TotalRescheduleTimes + 1,
		RescheduleRecords:    append([]rescheduleRecord{record}, earlier[:min(len(earlier), recordsLimit-1)]...),
		deleted:              deleted,
	}
	g.state.superPods = nil
	return nil
}

// evict does what Volcano does up to 1.12. Later releases also set DisruptionTarget.
func (s *scheduler) evict(ctx context.Context, pod *corev1.Pod, reason string) error {
	pods := s.kube.CoreV1().Pods(pod.Namespace)
	err := retry.RetryOnConflict(retry.DefaultRetry, func() error {
		current, err := pods.Get(ctx, pod.Name, metav1.GetOptions{})
		if err != nil || current.UID != pod.UID {
			return err
		}
		setCondition(&current.Status, corev1.PodReady, false, "Evict").Message = "Pod is evicted, because of " + reason
		_, err = pods.UpdateStatus(ctx, current, metav1.UpdateOptions{})
		return err
	})
	if err != nil {
		return err
	}
	return s.deletePod(ctx, pod, nil)
}

// publishRecords writes the records of the PodGroups that exist. It writes nothing until there is a record.
func (s *scheduler) publishRecords(ctx context.Context, gangs []*gang) error {
	histories := map[string]faultHistory{}
	for _, g := range gangs {
		if history := g.state.faults; history.JobID != "" {
			histories[history.JobID] = history
		}
	}
	text := mustMarshal(histories)
	if text == s.recorded || s.recorded == "" && len(histories) == 0 {
		return nil
	}
	namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: ascend.ClusterDNamespace}}
	_, err := s.kube.CoreV1().Namespaces().Create(ctx, namespace, metav1.CreateOptions{})
	if err != nil && !apierrors.IsAlreadyExists(err) {
		return err
	}
	client := s.kube.CoreV1().ConfigMaps(namespace.Name)
	records := &corev1.ConfigMap{
		ObjectMeta: metav1.ObjectMeta{Name: recordsName},
		Data:       map[string]string{recordsKey: text},
	}
	_, err = client.Update(ctx, records, metav1.UpdateOptions{})
	if apierrors.IsNotFound(err) {
		_, err = client.Create(ctx, records, metav1.CreateOptions{})
	}
	if err == nil {
		s.recorded = text
	}
	return err
}
