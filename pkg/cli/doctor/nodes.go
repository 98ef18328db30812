package doctor

import (
	"cmp"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/ascendjob/ascendjob-apiserver/pkg/ascend"
	"github.com/ascendjob/ascendjob-apiserver/pkg/cli/inspect"
)

// nodeCheck adapts a check that needs only the nodes.
func nodeCheck(check func([]*corev1.Node) []Finding) func(*snapshot) []Finding {
	return func(s *snapshot) []Finding {
		if s.nodes.err != nil {
			return unknown(s.nodes.err)
		}
		return check(s.nodes.value)
	}
}

func checkControlPlane(nodes []*corev1.Node) []Finding {
	count := 0
	for _, node := range nodes {
		_, current := node.Labels["node-role.kubernetes.io/control-plane"]
		if _, former := node.Labels["node-role.kubernetes.io/master"]; current || former {
			count++
		}
	}
	switch {
	case count == 0:
		return found(Note, "no node is labelled as part of the control plane",
			"No action is needed if a provider runs it.")
	case count%2 == 0:
		return found(Warning, fmt.Sprintf("there are %d control-plane nodes, an even number", count),
			fmt.Sprintf("If etcd runs on them, add one: %d members survive no more failures than %d.", count, count-1))
	}
	return okf("control-plane nodes: %d", count)
}

func checkNodeConditions(nodes []*corev1.Node) (findings []Finding) {
	if len(nodes) == 0 {
		return found(Error, "the cluster has no nodes", "Add nodes to it.")
	}
	var unready, full []string
	for _, node := range nodes {
		if !inspect.NodeHas(node, corev1.NodeReady) {
			unready = append(unready, node.Name)
		}
		if inspect.NodeHas(node, corev1.NodeDiskPressure) {
			full = append(full, node.Name)
		}
	}
	if len(unready) > 0 {
		findings = found(Warning, "not ready: "+firstFew(unready),
			"Run `kubectl describe node "+unready[0]+"`, and read its kubelet's log.")
	}
	if len(full) > 0 {
		findings = append(findings, found(Warning, "under disk pressure: "+firstFew(full),
			"Free space there: the kubelet evicts pods and removes images until you do.")...)
	}
	if findings != nil {
		return findings
	}
	return okf("%d of %d are ready, and none is under disk pressure", len(nodes), len(nodes))
}

// platformAttributes are what all nodes should have in common.
var platformAttributes = []struct {
	plural, advice string
	of             func(*corev1.NodeSystemInfo) string
}{
	{
		plural: "operating systems",
		advice: "Drivers are built for one system and kernel. Keep each job to one kind with a node selector.",
		of:     func(info *corev1.NodeSystemInfo) string { return cmp.Or(info.OSImage, info.OperatingSystem) },
	},
	{
		plural: "architectures",
		advice: "Use multi-architecture images, or select nodes by " + corev1.LabelArchStable + ".",
		of:     func(info *corev1.NodeSystemInfo) string { return info.Architecture },
	},
	{
		plural: "kubelet versions",
		advice: "Finish the upgrade of the nodes.",
		of:     func(info *corev1.NodeSystemInfo) string { return info.KubeletVersion },
	},
}

func checkPlatforms(nodes []*corev1.Node) (findings []Finding) {
	for _, attribute := range platformAttributes {
		kinds := groups{}
		for _, node := range nodes {
			if kind := attribute.of(&node.Status.NodeInfo); kind != "" {
				kinds[kind] = append(kinds[kind], node.Name)
			}
		}
		if len(kinds) > 1 {
			findings = append(findings, found(Warning, "the nodes mix "+attribute.plural+": "+kinds.String(),
				attribute.advice)...)
		}
	}
	if findings != nil || len(nodes) == 0 {
		return findings
	}
	return okf("no two nodes report a different operating system, architecture or kubelet")
}

func hasNPUs(node *corev1.Node) bool {
	for name, quantity := range node.Status.Capacity {
		if ascend.KindOf(name) != ascend.NotNPU && quantity.Sign() > 0 {
			return true
		}
	}
	return false
}

// unhealthyChips is how many of a node's chips the device plugin has told the kubelet are unhealthy.
func unhealthyChips(node *corev1.Node) (chips int64) {
	for name, capacity := range node.Status.Capacity {
		if allocatable := node.Status.Allocatable[name]; ascend.KindOf(name) == ascend.WholeNPU {
			chips += capacity.Value() - allocatable.Value()
		}
	}
	return chips
}

func checkChips(s *snapshot) (findings []Finding) {
	if err := cmp.Or(s.health.err, s.nodes.err); err != nil {
		return unknown(err)
	}
	health := s.health.value
	var faults, idle, unreported []string
	for _, node := range s.nodes.value {
		serious := slices.DeleteFunc(slices.Clone(health.Faults[node.Name]), ascend.Fault.Harmless)
		for _, fault := range serious {
			faults = append(faults, fault.String())
		}
		for _, fault := range health.Faults[node.Name] {
			if fault.Harmless() && fault.Idle() {
				idle = append(idle, fault.String())
			}
		}
		if unhealthy := unhealthyChips(node); unhealthy > 0 && len(serious) == 0 {
			faults = append(faults, fmt.Sprintf("node %s withholds %d of its chips", node.Name, unhealthy))
		}
		if err := health.Unreadable[node.Name]; err != nil {
			unreported = append(unreported, err.Error())
		} else if hasNPUs(node) && !health.ChipsReported.Has(node.Name) {
			unreported = append(unreported, node.Name)
		}
	}
	if len(faults) > 0 {
		findings = found(Warning, "faults are reported: "+firstFew(faults),
			"Run `npu-smi info` on those nodes and look up the codes. Cordon a node until it is repaired.")
	}
	if len(idle) > 0 {
		findings = append(findings, found(Warning, "chips are held but not used: "+firstFew(idle),
			"Read the logs of the jobs on those nodes, and restart a job that hangs. The chips need no repair.")...)
	}
	if len(unreported) > 0 {
		findings = append(findings, found(Unknown, "no health report can be read for: "+firstFew(unreported),
			"Read the device plugin's log there. "+
				"It writes the ConfigMap "+ascend.DeviceHealthNamespace+"/"+ascend.DeviceHealthPrefix+"NODE.")...)
	}
	switch {
	case findings != nil:
		return findings
	case !slices.ContainsFunc(s.nodes.value, hasNPUs):
		return found(Warning, "no node offers NPUs",
			"Install the driver and the device plugin on the nodes that have them.")
	}
	return okf("no chip or node reports a fault")
}
