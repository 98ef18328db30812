package simulator

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/workqueue"

	"github.com/ascendjob/ascendjob-apiserver/pkg/ascend"
)

const (
	// MaxNodes is as many as the simulated addresses allow.
	MaxNodes = 16384

	labelModel  = "sandbox.mindxdl.gitee.com/hardware"
	labelNumber = "sandbox.mindxdl.gitee.com/number"

	nodesPerSuperPod = 48

	// noKubelet is no host's name, so a request for logs fails at once and never leaves the machine.
	noKubelet = "(simulated)"
)

// machine is a simulated node.
type machine struct {
	*Model
	number int
}

// machineOf reports false for a node that is not one of ours.
func machineOf(node *corev1.Node) (machine, bool) {
	number, err := strconv.Atoi(node.Labels[labelNumber])
	model := ModelNamed(node.Labels[labelModel])
	return machine{model, number}, err == nil && model != nil
}

func (m machine) nodeName() string { return "node-" + strconv.Itoa(m.number) }
func (m machine) superPod() int    { return m.number / nodesPerSuperPod }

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
		m.resource:                      *resource.NewQuantity(int64(m.chips*max(m.unitsPerChip, 1)), resource.DecimalSI),
	}
	node := &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: m.nodeName(), Labels: map[string]string{
			corev1.LabelHostname: m.nodeName(), corev1.LabelOSStable: "linux", labelModel: m.name, labelNumber: strconv.Itoa(m.number),
		}},
		Status: corev1.NodeStatus{
			Capacity: capacity, Allocatable: capacity, Conditions: []corev1.NodeCondition{readiness(true)},
			Addresses: []corev1.NodeAddress{{Type: corev1.NodeInternalIP, Address: m.hostIP()}, {Type: corev1.NodeInternalDNS, Address: noKubelet}},
			NodeInfo:  corev1.NodeSystemInfo{KubeletVersion: "simulated"},
		},
	}
	if m.acceleratorType != "" {
		node.Labels[ascend.LabelAcceleratorType] = m.acceleratorType
	}
	return node
}

func readiness(ready bool) corev1.NodeCondition {
	condition := corev1.NodeCondition{Type: corev1.NodeReady, Status: corev1.ConditionTrue, Reason: "Simulated", LastTransitionTime: metav1.Now()}
	if !ready {
		condition.Status, condition.Reason = corev1.ConditionFalse, "SimulatedFault"
	}
	return condition
}

func isReady(node *corev1.Node) bool {
	return slices.ContainsFunc(node.Status.Conditions, func(c corev1.NodeCondition) bool {
		return c.Type == corev1.NodeReady && c.Status == corev1.ConditionTrue
	})
}

// registerNodes makes the nodes that are asked for, and removes those that an earlier start made
// and that are not.
func (w *world) registerNodes(ctx context.Context, config Config) error {
	nodes := w.kube.CoreV1().Nodes()
	var machines []machine
	for _, model := range config.Models {
		for range config.NodesPerModel {
			machines = append(machines, machine{model, len(machines)})
		}
	}
	existing, err := nodes.List(ctx, metav1.ListOptions{LabelSelector: labelModel})
	if err != nil {
		return err
	}
	for _, node := range existing.Items {
		if m, _ := machineOf(&node); m.number < 0 || m.number >= len(machines) || machines[m.number] != m {
			if err := nodes.Delete(ctx, node.Name, metav1.DeleteOptions{}); err != nil {
				return err
			}
		}
	}

	errs := make([]error, len(machines))
	workqueue.ParallelizeUntil(ctx, parallelism, len(machines), func(i int) {
		node, err := nodes.Create(ctx, machines[i].node(), metav1.CreateOptions{})
		if err == nil {
			errs[i] = w.reportHealth(ctx, node)
		} else if !apierrors.IsAlreadyExists(err) {
			errs[i] = err
		}
	})
	return errors.Join(errs...)
}

// reportHealth makes a node's condition and taint follow its annotation. The cluster taints every
// new node, and the controller that would take the taint off does not run.
func (w *world) reportHealth(ctx context.Context, node *corev1.Node) (err error) {
	_, faulty := node.Annotations[AnnotationFault]
	taints := slices.DeleteFunc(slices.Clone(node.Spec.Taints), func(t corev1.Taint) bool { return t.Key == corev1.TaintNodeNotReady })
	if faulty {
		taints = append(taints, corev1.Taint{Key: corev1.TaintNodeNotReady, Effect: corev1.TaintEffectNoSchedule})
	}
	node = node.DeepCopy()
	if !equality.Semantic.DeepEqual(taints, node.Spec.Taints) {
		node.Spec.Taints = taints
		if node, err = w.kube.CoreV1().Nodes().Update(ctx, node, metav1.UpdateOptions{}); err != nil {
			return err
		}
	}
	if isReady(node) == faulty {
		node.Status.Conditions = []corev1.NodeCondition{readiness(!faulty)}
		_, err = w.kube.CoreV1().Nodes().UpdateStatus(ctx, node, metav1.UpdateOptions{})
	}
	return err
}
