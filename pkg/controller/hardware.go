package controller

import (
	"context"
	"maps"
	"reflect"
	"slices"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/utils/ptr"

	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
	"github.com/ascendjob/ascendjob-apiserver/pkg/ascend"
	"github.com/ascendjob/ascendjob-apiserver/pkg/controller/lifecycle"
)

// nodeFaultsTimeout bounds how long a restart waits for this detail of its record.
const nodeFaultsTimeout = 2 * time.Second

// nodeIndex has the chips that the device plugins report, for each node that has any. Its only writer is the handler of
// their ConfigMaps, which replaces the whole map.
type nodeIndex[Chip any] struct {
	byNode atomic.Pointer[map[string][]Chip]
}

func (n *nodeIndex[Chip]) get() map[string][]Chip { return ptr.Deref(n.byNode.Load(), nil) }

// set reports whether the node's chips have changed.
func (n *nodeIndex[Chip]) set(node string, chips []Chip) bool {
	if reflect.DeepEqual(chips, n.get()[node]) {
		return false
	}
	next := map[string][]Chip{}
	maps.Copy(next, n.get())
	next[node] = chips
	if len(chips) == 0 {
		delete(next, node)
	}
	n.byNode.Store(&next)
	return true
}

// withFirstSeen gives each idle chip the time at which it was first known as idle.
func withFirstSeen(chips []ascend.Chip, known []lifecycle.IdleChip, now time.Time) (idle []lifecycle.IdleChip) {
	for _, chip := range chips {
		next := lifecycle.IdleChip{Chip: chip, FirstSeen: now}
		if i := slices.IndexFunc(known, func(k lifecycle.IdleChip) bool { return k.Chip == chip }); i >= 0 {
			next = known[i]
		}
		idle = append(idle, next)
	}
	return idle
}

// hasDeviceReports reports whether a device plugin keeps a report for the node of any of the pods.
func (c *Controller) hasDeviceReports(pods []*corev1.Pod) bool {
	return slices.ContainsFunc(pods, func(pod *corev1.Pod) bool {
		name := ascend.DeviceHealthPrefix + pod.Spec.NodeName
		return c.Caches.DeviceReports.Get(ascend.DeviceHealthNamespace, name) != nil
	})
}

// addNodeFaults adds to a cause what the device plugin and NodeD report about its node. They forget a fault once it
// has cleared, so it cannot be looked up later.
func (c *Controller) addNodeFaults(ctx context.Context, cause *v1.Cause) {
	ctx, cancel := context.WithTimeout(ctx, nodeFaultsTimeout)
	defer cancel()
	for _, report := range []types.NamespacedName{
		{Namespace: ascend.DeviceHealthNamespace, Name: ascend.DeviceHealthPrefix + cause.Node},
		{Namespace: ascend.NodeHealthNamespace, Name: ascend.NodeHealthPrefix + cause.Node},
	} {
		if cause.Node == "" || c.Caches.ConfigMaps.Get(report.Namespace, report.Name) == nil {
			continue
		}
		var faults []ascend.Fault
		configMaps := c.Clients.Kube.CoreV1().ConfigMaps(report.Namespace)
		configMap, err := configMaps.Get(ctx, report.Name, metav1.GetOptions{})
		if err == nil {
			faults, err = ascend.ParseHealth(configMap)
		}
		if err != nil {
			utilruntime.HandleErrorWithContext(ctx, err, "Failed to read a node's faults", "configMap", report)
		}
		lifecycle.AddFaults(cause, faults)
	}
}
