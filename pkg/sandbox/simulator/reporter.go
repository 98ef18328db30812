package simulator

import (
	"context"
	"encoding/json"
	"maps"
	"strings"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	corelisters "k8s.io/client-go/listers/core/v1"
	"k8s.io/client-go/tools/cache"
	"k8s.io/klog/v2"

	"github.com/ascendjob/ascendjob-apiserver/pkg/ascend"
)

// reportDelay batches the changes of a node's pods into one report. A real device plugin reports every 5 seconds.
const reportDelay = time.Second

// reporter simulates the part of the device plugin that tells the cluster which chips are free and which are dead.
type reporter struct {
	*cluster
	reports corelisters.ConfigMapNamespaceLister
	// queue holds nodes.
	queue workQueue
	// badValues holds, by node name, the last value of AnnotationChipFault that caused a warning.
	badValues sync.Map
}

func newReporter(c *cluster) *reporter {
	configMaps := c.system.Core().V1().ConfigMaps()
	r := &reporter{
		cluster: c,
		reports: configMaps.Lister().ConfigMaps(ascend.DeviceHealthNamespace),
		queue:   newWorkQueue(),
	}
	onAnyChange(c.core.Core().V1().Nodes().Informer(), r.queue.Add)
	onAnyChange(configMaps.Informer(), func(name cache.ObjectName) {
		if node, ok := strings.CutPrefix(name.Name, ascend.DeviceHealthPrefix); ok {
			r.queue.Add(cache.ObjectName{Name: node})
		}
	})
	podChanged := func(object any) {
		if tombstone, ok := object.(cache.DeletedFinalStateUnknown); ok {
			object = tombstone.Obj
		}
		if pod, ok := object.(*corev1.Pod); ok && pod.Spec.NodeName != "" {
			r.queue.AddAfter(cache.ObjectName{Name: pod.Spec.NodeName}, reportDelay)
		}
	}
	addHandler(c.core.Core().V1().Pods().Informer(), cache.ResourceEventHandlerFuncs{
		AddFunc:    podChanged,
		UpdateFunc: func(_, object any) { podChanged(object) },
		DeleteFunc: podChanged,
	})
	return r
}

func (r *reporter) run(ctx context.Context) { r.queue.process(ctx, parallelism, r.sync) }

func (r *reporter) sync(ctx context.Context, name cache.ObjectName) error {
	node, err := r.nodes.Get(name.Name)
	if err != nil {
		return nil
	}
	host, simulated := machineOf(node)
	if !simulated {
		return nil
	}
	if err := r.warnAboutBadValue(ctx, node, host); err != nil {
		return err
	}
	dead := deadChips(node)
	if err := r.ensureReport(ctx, host, dead); err != nil {
		return err
	}
	healthy := host.units(host.chips - len(dead))
	if healthy.Equal(node.Status.Allocatable[host.resource]) {
		return nil
	}
	node = node.DeepCopy()
	if node.Status.Allocatable == nil {
		node.Status.Allocatable = corev1.ResourceList{}
	}
	node.Status.Allocatable[host.resource] = healthy
	_, err = r.kube.CoreV1().Nodes().UpdateStatus(ctx, node, metav1.UpdateOptions{})
	return err
}

func (r *reporter) warnAboutBadValue(ctx context.Context, node *corev1.Node, host machine) error {
	value, annotated := node.Annotations[AnnotationChipFault]
	_, problem := host.parseChipFault(value)
	if !annotated || problem == nil {
		r.badValues.Delete(node.Name)
		return nil
	}
	if last, _ := r.badValues.Load(node.Name); last == value {
		return nil
	}
	klog.FromContext(ctx).Error(problem, "Cannot simulate a chip fault", "node", klog.KObj(node))
	err := r.recordEvent(ctx, corev1.Event{
		InvolvedObject: corev1.ObjectReference{APIVersion: "v1", Kind: "Node", Name: node.Name, UID: node.UID},
		Type:           corev1.EventTypeWarning,
		Reason:         reasonInvalidSimulation,
		Message:        problem.Error(),
		Source:         corev1.EventSource{Component: "ascendjob-sandbox"},
	})
	if err == nil {
		r.badValues.Store(node.Name, value)
	}
	return err
}

// ensureReport keeps a node's ConfigMap current. So that a user can try out a report of their own, one that
// they have changed is left alone until they delete it or annotate the node with a dead chip.
func (r *reporter) ensureReport(ctx context.Context, host machine, dead []int) error {
	var taken []int
	for _, pod := range r.podsOn(host.nodeName()) {
		if !hasEnded(pod) {
			taken = append(taken, r.assumed.placement(pod).chips...)
		}
	}
	list := host.deviceList(taken, dead)
	client := r.kube.CoreV1().ConfigMaps(ascend.DeviceHealthNamespace)
	stored, err := r.reports.Get(ascend.DeviceHealthPrefix + host.nodeName())
	if err != nil {
		_, err := client.Create(ctx, host.reportConfigMap(list, time.Now().Unix()), metav1.CreateOptions{})
		if apierrors.IsAlreadyExists(err) {
			return nil // The node is queued again when the cache has the ConfigMap.
		}
		return err
	}

	text := stored.Data[deviceInfoKey]
	if stored.Annotations[annotationChecksum] != checksum(text) && len(dead) == 0 {
		return nil
	}
	var last deviceInfoReport
	err = json.Unmarshal([]byte(text), &last)
	if err == nil && maps.Equal(last.DeviceInfo.DeviceList, list) && last.SuperPodID == host.reportedSuperPod() {
		return nil
	}
	// Ascend's Volcano plugin ignores a report whose time is not later than that of the last.
	next := host.reportConfigMap(list, max(time.Now().Unix(), last.DeviceInfo.UpdateTime+1))
	next.ResourceVersion = stored.ResourceVersion
	_, err = client.Update(ctx, next, metav1.UpdateOptions{})
	return err
}
