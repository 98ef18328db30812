package controller

import (
	"context"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"

	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
	"github.com/ascendjob/ascendjob-apiserver/pkg/ascend"
	"github.com/ascendjob/ascendjob-apiserver/pkg/controller/lifecycle"
)

// faultPatience bounds what a restart waits for a detail of its record.
const faultPatience = 2 * time.Second

// addFaults notes what the device plugin and NodeD report of a cause's node. They forget a fault
// once it has cleared, so it cannot be looked up later.
func (c *Controller) addFaults(ctx context.Context, cause *v1.Cause) {
	ctx, cancel := context.WithTimeout(ctx, faultPatience)
	defer cancel()
	for _, report := range []jobKey{
		{Namespace: ascend.DeviceHealthNamespace, Name: ascend.DeviceHealthPrefix + cause.Node},
		{Namespace: ascend.NodeHealthNamespace, Name: ascend.NodeHealthPrefix + cause.Node},
	} {
		if cause.Node == "" || c.Caches.ConfigMaps.Get(report.Namespace, report.Name) == nil {
			continue
		}
		var faults []ascend.Fault
		configMap, err := c.Clients.Kube.CoreV1().ConfigMaps(report.Namespace).Get(ctx, report.Name, metav1.GetOptions{})
		if err == nil {
			faults, err = ascend.ParseHealth(configMap)
		}
		if err != nil {
			utilruntime.HandleErrorWithContext(ctx, err, "A node's faults cannot be read", "configMap", report)
		}
		lifecycle.AddFaults(cause, faults)
	}
}
