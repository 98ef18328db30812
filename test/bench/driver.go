package main

import (
	"context"
	"encoding/json"
	"fmt"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"
	"k8s.io/utils/ptr"

	"github.com/ascendjob/ascendjob-apiserver/pkg/ascend"
	"github.com/ascendjob/ascendjob-apiserver/test/fixture"
)

// These play Volcano, the kubelets and the device plugin. They share the cores with what is measured,
// so they send as few requests as possible, and decode no responses.

// node is a numbered machine that gives all its chips to one pod.
type node struct{ number, chips int }

// nodesPerSuperPod divides every size of job that is a power of two.
const nodesPerSuperPod = 32

func (n node) address(network int) string {
	return fmt.Sprintf("172.%d.%d.%d", network, n.number/256, n.number%256)
}

// annotations are the device plugin's. A node of 16 chips is in a super pod.
func (n node) annotations(pod types.UID) map[string]string {
	return n.annotationsOfChips(pod, 0, n.chips)
}

// annotationsOfChips is for a pod that gets only some of the node's chips.
func (n node) annotationsOfChips(pod types.UID, first, count int) map[string]string {
	report := ascend.DeviceReport{ServerID: string(pod), HostIP: n.address(17), SuperPodID: -1}
	var names []string
	for chip := first; chip < first+count; chip++ {
		device := ascend.Device{ID: strconv.Itoa(chip), IP: n.chipAddress(chip), SuperDeviceID: "-1"}
		if n.chips == superPodChips {
			report.SuperPodID = int64(n.number / nodesPerSuperPod)
			device.SuperDeviceID = strconv.Itoa(n.number%nodesPerSuperPod<<22 + chip)
		}
		report.Devices = append(report.Devices, device)
		names = append(names, "Ascend910-"+device.ID)
	}
	annotations := fixture.Reported(report)
	list := strings.Join(names, ",")
	annotations[ascend.AnnotationRealDevices] = list
	annotations[string(ascend.Resource910)] = list
	return annotations
}

func (n node) chipAddress(chip int) string {
	return fmt.Sprintf("10.%d.%d.%d", n.number/256, n.number%256, chip+1)
}

func (ns *testNamespace) admit(ctx context.Context, group string) error {
	return ns.volcano.SchedulingV1beta1().RESTClient().Patch(types.MergePatchType).Namespace(ns.namespace).
		Resource("podgroups").Name(group).Body([]byte(`{"status":{"phase":"Inqueue"}}`)).Do(ctx).Error()
}

func (ns *testNamespace) podRequest(verb, pod string) *rest.Request {
	return ns.kube.CoreV1().RESTClient().Verb(verb).Namespace(ns.namespace).Resource("pods").Name(pod)
}

func (ns *testNamespace) patchPod(ctx context.Context, pod string, patch map[string]any, subresource ...string) error {
	body, err := json.Marshal(patch)
	if err != nil {
		return err
	}
	request := ns.podRequest("PATCH", pod).SubResource(subresource...).Body(body)
	return request.SetHeader("Content-Type", string(types.MergePatchType)).Do(ctx).Error()
}

// runPod binds a pod, with its annotations if it is given any, and reports that it runs.
func (ns *testNamespace) runPod(ctx context.Context, pod string, on node, annotations map[string]string) error {
	binding := &corev1.Binding{
		ObjectMeta: metav1.ObjectMeta{Name: pod, Annotations: annotations},
		Target:     corev1.ObjectReference{Kind: "Node", Name: "node-" + strconv.Itoa(on.number)},
	}
	if err := ns.podRequest("POST", pod).SubResource("binding").Body(binding).Do(ctx).Error(); err != nil {
		return err
	}
	var running corev1.Pod
	fixture.Start(&running, on.address(16))
	running.Status.HostIP = on.address(17)
	running.Status.ContainerStatuses = []corev1.ContainerStatus{{
		Name:  ascend.ContainerName,
		Ready: true,
		State: corev1.ContainerState{Running: &corev1.ContainerStateRunning{StartedAt: metav1.Now()}},
	}}
	return ns.patchPod(ctx, pod, map[string]any{"status": running.Status}, "status")
}

// runPods runs pods on the nodes from 0 on, in the order of their ranks.
func (ns *testNamespace) runPods(ctx context.Context, pods []string, chips int) error {
	return inParallel(ctx, len(pods), driverConcurrency, func(ctx context.Context, i int) error {
		on := node{i, chips}
		return ns.runPod(ctx, pods[i], on, on.annotations(ns.uidOf(pods[i])))
	})
}

func (ns *testNamespace) annotate(ctx context.Context, pod string, on node) error {
	metadata := map[string]any{"annotations": on.annotations(ns.uidOf(pod))}
	return ns.patchPod(ctx, pod, map[string]any{"metadata": metadata})
}

func (ns *testNamespace) crash(ctx context.Context, pod string) error {
	var failed corev1.Pod
	fixture.Exit(&failed, 1)
	return ns.patchPod(ctx, pod, map[string]any{"status": failed.Status}, "status")
}

// remove deletes a pod with no grace period, as its kubelet does once the containers have stopped.
func (ns *testNamespace) remove(ctx context.Context, pod string, uid types.UID) error {
	options := &metav1.DeleteOptions{
		GracePeriodSeconds: ptr.To[int64](0),
		Preconditions:      metav1.NewUIDPreconditions(string(uid)),
	}
	return ns.podRequest("DELETE", pod).Body(options).Do(ctx).Error()
}
