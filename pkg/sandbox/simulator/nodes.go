package simulator

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/workqueue"

	"github.com/ascendjob/ascendjob-apiserver/pkg/ascend"
)

const (
	// MaxNodes is the limit that the simulated addresses allow.
	MaxNodes = 16384

	// LabelHardware on a node is the name of its model.
	LabelHardware = ascend.LabelSimulatedHardware
	// LabelSuperPod on a node is the number of its physical super pod.
	LabelSuperPod = "sandbox.mindxdl.gitee.com/super-pod"
	labelNumber   = "sandbox.mindxdl.gitee.com/number"

	// What the device plugin writes on its node.
	annotationBaseDevices = "baseDeviceInfos"

	// noKubelet is not a valid host name, so a request for logs fails at once and never leaves the machine.
	noKubelet = "(simulated)"
)

// machine is a simulated node.
type machine struct {
	*Model
	number int
	// superPod is set for every model, so that any can try a job with sp-block under the simulated scheduler.
	superPod int
}

// machineOf reports false for a node that is not simulated.
func machineOf(node *corev1.Node) (machine, bool) {
	number, err := strconv.Atoi(node.Labels[labelNumber])
	model := ModelNamed(node.Labels[LabelHardware])
	superPod, _ := strconv.Atoi(node.Labels[LabelSuperPod]) // It is 0 if a user has removed the label.
	return machine{Model: model, number: number, superPod: superPod}, err == nil && model != nil
}

func (m machine) nodeName() string { return "node-" + strconv.Itoa(m.number) }

// reportedSuperPod is the super pod that the node reports to Ascend's Volcano plugin.
func (m machine) reportedSuperPod() int {
	if !m.inSuperPod {
		return -1
	}
	return m.superPod
}

// Addresses are private ones that nothing listens on.
func (m machine) hostIP() string { return fmt.Sprintf("172.16.%d.%d", m.number/128, m.number%128+1) }

func (m machine) chipIP(chip int) string {
	return fmt.Sprintf("100.%d.%d.%d", 64+m.number/256, m.number%256, chip+1)
}

func (m machine) podIP(slot int) string {
	return fmt.Sprintf("10.%d.%d.%d", 128+m.number/256, m.number%256, slot+2)
}

func (m machine) node() *corev1.Node {
	capacity := corev1.ResourceList{
		corev1.ResourceCPU:              resource.MustParse("320"),
		corev1.ResourceMemory:           resource.MustParse("2Ti"),
		corev1.ResourceEphemeralStorage: resource.MustParse("4Ti"),
		corev1.ResourcePods:             resource.MustParse("110"),
		m.resource:                      m.units(m.chips),
	}
	node := &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{
			Name: m.nodeName(),
			Labels: map[string]string{
				corev1.LabelHostname:    m.nodeName(),
				corev1.LabelOSStable:    "linux",
				LabelHardware:           m.name,
				LabelSuperPod:           strconv.Itoa(m.superPod),
				labelNumber:             strconv.Itoa(m.number),
				ascend.LabelAccelerator: "huawei-" + m.family(),
			},
			Annotations: map[string]string{
				annotationBaseDevices:         m.baseDevices(),
				ascend.AnnotationNodeSuperPod: strconv.Itoa(m.reportedSuperPod()),
			},
		},
		Status: corev1.NodeStatus{
			Capacity:    capacity,
			Allocatable: capacity,
			Conditions:  []corev1.NodeCondition{readiness(true)},
			Addresses: []corev1.NodeAddress{
				{Type: corev1.NodeInternalIP, Address: m.hostIP()},
				{Type: corev1.NodeInternalDNS, Address: noKubelet},
			},
			NodeInfo: corev1.NodeSystemInfo{KubeletVersion: "simulated"},
		},
	}
	if m.acceleratorType != "" {
		node.Labels[ascend.LabelAcceleratorType] = m.acceleratorType
	}
	return node
}

func readiness(ready bool) corev1.NodeCondition {
	condition := corev1.NodeCondition{
		Type:               corev1.NodeReady,
		Status:             corev1.ConditionTrue,
		Reason:             "Simulated",
		LastTransitionTime: metav1.Now(),
	}
	if !ready {
		condition.Status = corev1.ConditionFalse
		condition.Reason = "SimulatedFault"
	}
	return condition
}

func isReady(node *corev1.Node) bool {
	return slices.ContainsFunc(node.Status.Conditions, func(c corev1.NodeCondition) bool {
		return c.Type == corev1.NodeReady && c.Status == corev1.ConditionTrue
	})
}

// registerNodes creates the configured nodes, and deletes the other nodes of an earlier start.
func (c *cluster) registerNodes(ctx context.Context, config Config) error {
	nodes := c.kube.CoreV1().Nodes()
	var machines []machine
	for _, model := range config.Models {
		for range config.NodesPerModel {
			number := len(machines)
			machines = append(machines, machine{Model: model, number: number, superPod: number / config.SuperPodSize})
		}
	}
	existing, err := nodes.List(ctx, metav1.ListOptions{LabelSelector: LabelHardware})
	if err != nil {
		return err
	}
	for _, node := range existing.Items {
		m, _ := machineOf(&node)
		if m.number < 0 || m.number >= len(machines) || machines[m.number].Model != m.Model {
			if err := c.removeNode(ctx, node.Name); err != nil {
				return err
			}
		}
	}

	errs := make([]error, len(machines))
	workqueue.ParallelizeUntil(ctx, parallelism, len(machines), func(i int) {
		errs[i] = c.registerNode(ctx, machines[i])
	})
	return errors.Join(errs...)
}

func (c *cluster) registerNode(ctx context.Context, m machine) error {
	nodes := c.kube.CoreV1().Nodes()
	wanted := m.node()
	node, err := nodes.Create(ctx, wanted, metav1.CreateOptions{})
	if apierrors.IsAlreadyExists(err) {
		// An earlier start may have had other super pods, or an older release that published less.
		metadata := metav1.ObjectMeta{Labels: wanted.Labels, Annotations: wanted.Annotations}
		patch := mustMarshal(metav1.PartialObjectMetadata{ObjectMeta: metadata})
		_, err = nodes.Patch(ctx, wanted.Name, types.MergePatchType, []byte(patch), metav1.PatchOptions{})
		return err
	}
	if err != nil {
		return err
	}
	report := m.reportConfigMap(m.deviceList(nil, nil), time.Now().Unix())
	_, err = c.kube.CoreV1().ConfigMaps(report.Namespace).Create(ctx, report, metav1.CreateOptions{})
	if err != nil && !apierrors.IsAlreadyExists(err) {
		return err
	}
	return c.reportHealth(ctx, node)
}

func (c *cluster) removeNode(ctx context.Context, name string) error {
	reports := c.kube.CoreV1().ConfigMaps(ascend.DeviceHealthNamespace)
	err := reports.Delete(ctx, ascend.DeviceHealthPrefix+name, metav1.DeleteOptions{})
	if err != nil && !apierrors.IsNotFound(err) {
		return err
	}
	return c.kube.CoreV1().Nodes().Delete(ctx, name, metav1.DeleteOptions{})
}

// reportHealth makes a node's condition and taint follow its annotation. The cluster taints every
// new node, and the controller that would remove the taint does not run.
func (c *cluster) reportHealth(ctx context.Context, node *corev1.Node) (err error) {
	_, faulty := node.Annotations[AnnotationFault]
	taints := slices.DeleteFunc(slices.Clone(node.Spec.Taints), func(t corev1.Taint) bool {
		return t.Key == corev1.TaintNodeNotReady
	})
	if faulty {
		taints = append(taints, corev1.Taint{Key: corev1.TaintNodeNotReady, Effect: corev1.TaintEffectNoSchedule})
	}
	node = node.DeepCopy()
	if !equality.Semantic.DeepEqual(taints, node.Spec.Taints) {
		node.Spec.Taints = taints
		if node, err = c.kube.CoreV1().Nodes().Update(ctx, node, metav1.UpdateOptions{}); err != nil {
			return err
		}
	}
	if isReady(node) == faulty {
		node.Status.Conditions = []corev1.NodeCondition{readiness(!faulty)}
		_, err = c.kube.CoreV1().Nodes().UpdateStatus(ctx, node, metav1.UpdateOptions{})
	}
	return err
}
