package inventory_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/ascendjob/ascendjob-apiserver/pkg/ascend"
	"github.com/ascendjob/ascendjob-apiserver/pkg/cli/inventory"
	it "github.com/ascendjob/ascendjob-apiserver/pkg/cli/inventory/inventorytest"
)

type (
	objects = []runtime.Object
	texts   = map[string]string
)

// states writes a word for each chip, such as "3:dead+p". A question mark follows what is assumed.
func states(node *inventory.Node) string {
	var words []string
	for _, chip := range node.Chips {
		word := fmt.Sprintf("%d:%s", chip.ID, chip.State)
		for _, holder := range chip.Holders {
			word += "+" + holder.Name
		}
		if chip.Assumed {
			word += "?"
		}
		words = append(words, word)
	}
	return strings.Join(words, " ")
}

func amount(name corev1.ResourceName, count int64) corev1.ResourceList {
	return corev1.ResourceList{name: *resource.NewQuantity(count, resource.DecimalSI)}
}

func nodeWith(name corev1.ResourceName, capacity, allocatable int64, devices ...string) *corev1.Node {
	node := it.Node("n", 0)
	node.Status.Capacity = amount(name, capacity)
	node.Status.Allocatable = amount(name, allocatable)
	if len(devices) > 0 {
		node.Annotations[ascend.AnnotationNodeDevices] = `{"` + strings.Join(devices, `":{"IP":""},"`) + `":{}}`
	}
	return node
}

func podWith(name string, resource corev1.ResourceName, count int64, annotations texts) *corev1.Pod {
	pod := it.BarePod("ns", name, "n")
	pod.Annotations = annotations
	pod.Spec.Containers[0].Resources = corev1.ResourceRequirements{Limits: amount(resource, count)}
	return pod
}

func TestChips(t *testing.T) {
	const (
		r910, r310P, a5, cores = ascend.Resource910, ascend.Resource310P, ascend.ResourceA5, ascend.ResourceNPUCore
		vNPU, actual           = r910 + "-4c", ascend.AnnotationRealDevices
	)
	three := it.Node("n", 3)
	ended := it.BarePod("ns", "ended", "n", 0)
	ended.Status.Phase = corev1.PodFailed
	early := podWith("p", r910, 1, nil)
	early.Spec.InitContainers = podWith("", r910, 2, nil).Spec.Containers

	for name, test := range map[string]struct {
		objects objects
		want    string
	}{
		"what the device plugin gave wins over what the scheduler chose": {
			objects{three, podWith("p", r910, 1, texts{actual: "Ascend910-2", string(r910): "Ascend910-0"})},
			"0:free 1:free 2:held+p",
		},
		"the scheduler's choice alone": {
			objects{three, podWith("p", r910, 1, texts{string(r910): "Ascend910-1"})}, "0:free 1:held+p 2:free",
		},
		"A5 has logical numbers in the scheduler's choice": {
			objects{nodeWith(a5, 2, 2, "npu-8", "npu-9"), podWith("p", a5, 1, texts{
				string(a5): "npu-1", ascend.AnnotationDevicesA5: `{"devices":[{"device_id":"9"}]}`,
			})},
			"8:free 9:held+p",
		},
		"a pod without annotations has a chip that is not listed as free": {
			objects{
				three, podWith("p", r910, 1, nil), it.ReportWith("n", texts{string(r910): it.ChipNames(0, 2)}),
			},
			"0:free 1:held+p? 2:free",
		},
		"an init container":    {objects{three, early}, "0:held+p? 1:held+p? 2:free"},
		"a pod that has ended": {objects{three, ended}, "0:free 1:free 2:free"},
		"an annotation without a request": {
			objects{three, podWith("p", corev1.ResourceCPU, 1, texts{actual: "garbage"})}, "0:free 1:free 2:free",
		},
		"two pods name one chip": {
			objects{three, it.BarePod("ns", "p", "n", 1), it.BarePod("ns", "q", "n", 1)}, "0:held+q? 1:held+p 2:free",
		},
		"dead and held": {
			objects{nodeWith(r910, 3, 1), it.Report("n", 0, 1), it.BarePod("ns", "p", "n", 1)},
			"0:dead 1:dead+p 2:free",
		},
		"the kubelet knows more than the report": {objects{nodeWith(r910, 2, 1)}, "0:free 1:withheld?"},
		"not offered, and resetting": {
			objects{three, it.ReportWith("n", texts{
				string(r910): it.ChipNames(1, 2), string(r910) + "-Recovering": it.ChipNames(1),
			})},
			"0:withheld 1:withheld 2:free",
		},
		"the device plugin is down": {objects{nodeWith(r910, 0, 0, "Ascend910-0")}, "0:withheld?"},
		"numbers from an old device plugin": {
			objects{
				it.Node("n", 2), it.ReportWith("n", texts{string(r910): it.ChipNames(4)}),
				it.BarePod("ns", "p", "n", 6),
			},
			"4:free 6:held+p",
		},
		"soft share": {
			objects{
				nodeWith(r910, 200, 200, "Ascend910-0", "Ascend910-1"),
				podWith("p", r910, 30, texts{actual: "Ascend910-1"}),
				podWith("q", r910, 50, texts{string(r910): "Ascend910-1"}),
			},
			"0:free 1:held+p+q",
		},
		"shares of a 310P": {
			objects{
				nodeWith(r310P, 4, 4, "Ascend310P-4-0", "Ascend310P-4-1", "Ascend310P-5-0", "Ascend310P-5-1"),
				podWith("p", r310P, 1, texts{actual: "Ascend310P-5-0"}),
			},
			"4:free 5:held+p",
		},
		"static vNPUs": {
			objects{
				nodeWith(vNPU, 3, 2, "Ascend910-4c-100-0", "Ascend910-4c-101-0", "Ascend910-4c-116-1"),
				it.Report("n", 1), podWith("p", vNPU, 1, texts{string(vNPU): "Ascend910-4c-101-0"}),
			},
			"0:free 0:held+p 1:dead",
		},
		"AI cores": {
			objects{
				nodeWith(cores, 24, 24, "Ascend310P-0", "Ascend310P-1", "Ascend310P-2"),
				podWith("p", cores, 4, texts{string(cores): "1-vir04"}),
				podWith("q", cores, 1, texts{actual: "Ascend310P-1c-400-2_0"}),
			},
			"0:free 1:held+p 2:held+q",
		},
	} {
		t.Run(name, func(t *testing.T) {
			node := it.Cluster(test.objects...).Node("n")
			assert.Empty(t, node.Unknown)
			assert.Equal(t, test.want, states(node))
		})
	}
}

func TestGarbledInputSpoilsOnlyItsNode(t *testing.T) {
	annotated := func(key, value string) objects {
		node := it.Node("n", 2)
		node.Annotations[key] = value
		return objects{node}
	}
	pod := func(key, value string) objects {
		node := nodeWith(ascend.Resource910, 2, 2, "Ascend910-0", "Ascend910-1")
		return objects{node, podWith("p", ascend.Resource910, 1, texts{key: value})}
	}
	report := func(text string) objects {
		configMap := it.Report("n")
		configMap.Data[ascend.DeviceReportKey] = text
		return objects{it.Node("n", 2), configMap}
	}
	nodeD := it.Report("n")
	nodeD.Namespace = ascend.NodeHealthNamespace
	nodeD.Name = ascend.NodeHealthPrefix + "n"

	for cause, garbled := range map[string]objects{
		"superPodID":              annotated(ascend.AnnotationNodeSuperPod, "one"),
		"baseDeviceInfos":         annotated(ascend.AnnotationNodeDevices, "{"),
		`"oops" is not the name`:  pod(ascend.AnnotationRealDevices, "oops"),
		"the chip 9":              pod(ascend.AnnotationRealDevices, it.ChipNames(9)),
		"annotations name 2":      pod(ascend.AnnotationRealDevices, it.ChipNames(0, 1)),
		"is not JSON":             pod(ascend.AnnotationDevices910, `{"devices":`),
		"its devices is garbled":  pod(ascend.AnnotationDevices910, `{"devices":3}`),
		"is not a health report":  report("\x00"),
		"no DeviceList":           report("{}"),
		`"three" is not the name`: report(`{"DeviceInfo":{"DeviceList":{"huawei.com/Ascend910-Unhealthy":"three"}}}`),
		"NodeInfo":                {it.Node("n", 2), nodeD},
	} {
		t.Run(cause, func(t *testing.T) {
			c := it.Cluster(append(garbled, it.Node("other", 2), it.BarePod("ns", "q", "other", 1))...)
			require.Len(t, c.Node("n").Unknown, 1)
			assert.Contains(t, c.Node("n").Unknown[0], cause)
			assert.Contains(t, states(c.Node("n")), "1:unknown")
			assert.NotContains(t, states(c.Node("n")), "free")
			assert.Equal(t, "0:free 1:held+q", states(c.Node("other")))
			assert.Empty(t, c.Gaps)
		})
	}
}

func TestWhatWasNotReadIsNotFree(t *testing.T) {
	for _, part := range []inventory.Part{inventory.Pods, inventory.Health} {
		c := it.ClusterWithGaps([]inventory.Part{part}, it.Node("n", 2), it.BarePod("ns", "p", "n", 0))
		assert.Equal(t, "0:held+p 1:unknown", states(c.Node("n")), part)
	}
	builder := inventory.NewBuilder(inventory.ChipParts...)
	builder.Add(it.Node("n", 1))
	builder.Add(it.Node("cpu", 0))
	c := builder.Build(it.Now, inventory.Scope{})
	assert.Equal(t, "0:unknown", states(c.Node("n")))
	assert.Equal(t, []string{"the device plugin has written no health report"}, c.Node("n").Unknown)
	assert.Empty(t, c.Node("cpu").Unknown)
}
