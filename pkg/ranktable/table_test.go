package ranktable

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/layout"
	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
	"github.com/ascendjob/ascendjob-apiserver/pkg/ascend"
	"github.com/ascendjob/ascendjob-apiserver/pkg/controller/render"
	"github.com/ascendjob/ascendjob-apiserver/pkg/ranktable/hccl"
	. "github.com/ascendjob/ascendjob-apiserver/test/fixture"
)

// gang is a job with all its pods running, pod i on node i.
type gang struct {
	spec Spec
	pods []*corev1.Pod
}

func newGang(options ...Option) *gang {
	job := layout.Of(Job(options...))
	g := &gang{spec: SpecOf(job)}
	for replica := range job.Replicas() {
		pod := render.New(job, layout.DefaultSchedulers()).Pod(replica, render.PodOptions{})
		Run(pod, len(g.pods))
		pod.Annotations[ascend.AnnotationSuperPodRank] = "0"
		pod.Annotations[ascend.AnnotationSuperPodID] = "0"
		g.pods = append(g.pods, pod)
	}
	return g
}

func (g *gang) podInfos() (pods []*PodInfo) {
	for _, pod := range g.pods {
		pods = append(pods, NewPodInfo(pod, nil))
	}
	return pods
}

func (g *gang) build() *Table { return Build(g.spec, g.podInfos()) }

// A fault is applied to the last pod of a gang.
type fault func(*gang)

func inPod(change func(*corev1.Pod)) fault { return func(g *gang) { change(g.pods[len(g.pods)-1]) } }

func annotated(key, value string) fault {
	return inPod(func(pod *corev1.Pod) { pod.Annotations[key] = value })
}

func inReport(change func(*ascend.DeviceReport)) fault {
	return inPod(func(pod *corev1.Pod) {
		report := NewPodInfo(pod, nil).report
		change(&report)
		pod.Annotations[ascend.AnnotationDevices910] = Reported(report)[ascend.AnnotationDevices910]
	})
}

func inDevice(change func(*ascend.Device)) fault {
	return inReport(func(report *ascend.DeviceReport) { change(&report.Devices[len(report.Devices)-1]) })
}

func inRoCE(change func(*ascend.Network)) fault {
	return inDevice(func(device *ascend.Device) {
		network := device.Levels[1].Networks[ascend.NetworkRoCE]
		change(&network)
		device.Levels[1].Networks[ascend.NetworkRoCE] = network
	})
}

func deviceIP(ip string) fault { return inDevice(func(d *ascend.Device) { d.IP = ip }) }
func deviceID(id string) fault { return inDevice(func(d *ascend.Device) { d.ID = id }) }

var (
	format10 = []Option{}
	format12 = []Option{Annotation(ascend.AnnotationSuperPodBlock, "6")}
	soft12   = append([]Option{Label(ascend.LabelSuperPodAffinity, "soft")}, format12...)
	mindIE12 = append([]Option{MindIE}, format12...)
	format20 = []Option{Resource(ascend.ResourceA5, 2)}
)

func TestWithheld(t *testing.T) {
	for _, c := range []struct {
		job             []Option
		fault           fault
		reason, message string
	}{
		{format10, func(g *gang) { g.pods = g.pods[:2] }, ReasonPodMissing, "does not exist"},
		{
			format10, inPod(func(p *corev1.Pod) { p.DeletionTimestamp = &metav1.Time{} }), ReasonPodTerminating,
			"being deleted",
		},
		{format10, inPod(func(p *corev1.Pod) { Exit(p, 1) }), ReasonPodFailed, "has failed"},
		{format10, inPod(func(p *corev1.Pod) { p.Spec.NodeName = "" }), ReasonPodNotScheduled, "no node"},
		{format10, inPod(func(p *corev1.Pod) { p.Status.PodIP = "" }), ReasonPodIPMissing, "no IP"},
		{
			format10, inPod(func(p *corev1.Pod) { delete(p.Annotations, ascend.AnnotationDevices910) }),
			ReasonDevicesNotReported, "on node-2",
		},
		{format10, func(g *gang) {
			duplicate := g.pods[2].DeepCopy()
			duplicate.Name += "-hot-0001"
			g.pods = append(g.pods, duplicate)
		}, ReasonPodSurplus, "j-worker-1-hot-0001"},
		{format10, annotated(ascend.AnnotationRankIndex, "-1"), ReasonRankIndexInvalid, `"-1"`},
		{format10, annotated(ascend.AnnotationRankIndex, ""), ReasonRankIndexMissing, "hccl/rankIndex"},
		{format10, annotated(ascend.AnnotationRankIndex, "1"), ReasonRankIndexDuplicate, "j-worker-0 and j-worker-1"},
		{format10, annotated(ascend.AnnotationDevices910, "{"), ReasonAnnotationInvalid, "not the JSON"},
		{format10, annotated(ascend.AnnotationDevices910, "null"), ReasonAnnotationInvalid, "0 devices"},
		{
			format10, inReport(func(r *ascend.DeviceReport) { r.Devices = slices.Repeat(r.Devices, 200) }),
			ReasonAnnotationInvalid, "400 devices",
		},
		{
			format10, inReport(func(r *ascend.DeviceReport) { r.Devices = r.Devices[:1] }), ReasonDeviceCountMismatch,
			"asked for 2 NPUs, but node-2 reports 1",
		},
		{format10, inReport(func(r *ascend.DeviceReport) { r.HostIP = "node-2" }), ReasonAnnotationInvalid, "host_ip"},
		{
			format10, inReport(func(r *ascend.DeviceReport) { r.HostIP = "192.168.0.0" }), ReasonAddressDuplicate,
			"j-master-0 and j-worker-1",
		},
		{
			format10, inReport(func(r *ascend.DeviceReport) { r.HostIP = "fd00::1" }), ReasonAddressFamilyMixed,
			"host addresses",
		},
		{format10, inReport(func(r *ascend.DeviceReport) {
			r.HostIP = ""
			r.ServerID = strings.Repeat("x", 128)
		}), ReasonServerIDInvalid, "127 bytes"},
		{
			format10, inPod(func(p *corev1.Pod) { p.Spec.NodeName = "node-0" }), ReasonDeviceDuplicate,
			"both report chip 0 on node-0",
		},
		{format10, deviceID("0"), ReasonDeviceDuplicate, "chip 0 twice"},
		{format10, deviceID("-1"), ReasonAnnotationInvalid, "device_id"},
		{format10, deviceIP("-1"), ReasonDeviceIPUnreadable, "chip 1 on node-2 reports the address -1"},
		{format10, deviceIP(""), ReasonDeviceIPUnreadable, "reports no address"},
		{format10, deviceIP(`1.2.3.4","x`), ReasonDeviceIPUnreadable, "reports the address"},
		{format10, deviceIP("fe80::1%eth0"), ReasonDeviceIPUnreadable, "reports the address"},
		{
			format10, deviceIP("10.0.0.1"), ReasonAddressDuplicate,
			"j-master-0 and j-worker-1 both report the address 10.0.0.1",
		},
		{format10, deviceIP("fd00::1"), ReasonAddressFamilyMixed, "chip addresses"},

		{format12, deviceIP("-1"), ReasonDeviceIPUnreadable, "the address -1"},
		{format12, inDevice(func(d *ascend.Device) { d.SuperDeviceID = "-2" }), ReasonSuperPodInvalid, `"-2"`},
		{
			format12, inDevice(func(d *ascend.Device) { d.SuperDeviceID = "4294967295" }), ReasonSuperPodInvalid,
			"4294967295",
		},
		{
			format12, inDevice(func(d *ascend.Device) { d.SuperDeviceID = "0" }), ReasonSuperPodInvalid,
			"both report the super_device_id 0",
		},
		{soft12, annotated(ascend.AnnotationSuperPodRank, "-1"), ReasonSuperPodInvalid, "super-pod-rank"},
		{soft12, func(g *gang) {
			annotated(ascend.AnnotationSuperPodRank, "")(g)
			annotated(ascend.AnnotationSuperPodID, "")(g)
		}, ReasonSuperPodInvalid, "super-pod-rank"},
		{mindIE12, annotated(ascend.AnnotationSuperPodID, ""), ReasonSuperPodInvalid, "super-pod-id"},

		{
			format20, inDevice(func(d *ascend.Device) { d.Levels = d.Levels[:1] }), ReasonNetworkInvalid,
			"chip 1 on node-2 has 0 addresses",
		},
		{format20, inRoCE(func(n *ascend.Network) { n.Layer = 0 }), ReasonNetworkInvalid, "layers must rise"},
		{format20, inRoCE(func(n *ascend.Network) { n.Layer = 8 }), ReasonNetworkInvalid, "at most 7"},
		{format20, inRoCE(func(n *ascend.Network) { n.InstanceID = "" }), ReasonNetworkInvalid, "net_instance_id"},
		{format20, inRoCE(func(n *ascend.Network) { n.Type = "RING" }), ReasonNetworkInvalid, "net_type"},
		{
			format20, inRoCE(func(n *ascend.Network) { n.Addresses = slices.Repeat(n.Addresses, 25) }),
			ReasonNetworkInvalid, "more than 24",
		},
		{
			format20, inRoCE(func(n *ascend.Network) { n.Addresses[0].Type = "EID" }), ReasonNetworkInvalid,
			"not of its type",
		},
		{
			format20, inRoCE(func(n *ascend.Network) { n.Addresses[0].Ports = nil }), ReasonNetworkInvalid,
			"without ports",
		},
		{
			format20, inRoCE(func(n *ascend.Network) { n.Addresses[0].PlaneID = strings.Repeat("0", 1025) }),
			ReasonNetworkInvalid, "plane_id",
		},
		{
			format20, inRoCE(func(n *ascend.Network) { n.Addresses[0].Address = "10.0.0.0" }), ReasonAddressDuplicate,
			"j-master-0 and j-worker-1",
		},
	} {
		t.Run(c.reason, func(t *testing.T) {
			g := newGang(c.job...)
			require.True(t, g.build().Completed())
			c.fault(g)
			table := g.build()
			assert.Equal(t, Initializing, string(table.JSON))
			require.Len(t, table.Status.WaitingFor, 1)
			awaited := table.Status.WaitingFor[0]
			assert.Equal(t, []string{"j-worker-1", c.reason}, []string{awaited.Pod, awaited.Reason})
			assert.Contains(t, awaited.Message, c.message)
			assert.Equal(t, []int32{0, 2, 3},
				[]int32{table.Status.Ranks, table.Status.ReadyPods, table.Status.TotalPods})
		})
	}
}

func TestCompletedWithAWarning(t *testing.T) {
	none := func(*gang) {}
	for warning, c := range map[string]struct {
		job   []Option
		fault fault
	}{
		"unequal servers":            {[]Option{Role("Master", 1, 4)}, none},
		"straddle the two areas":     {[]Option{Accelerator("module")}, deviceID("4")},
		"numbered above 15":          {format10, deviceID("16")},
		"may use the host's network": {format12, deviceIP("")},
		"over 64 bytes": {format10, inReport(func(r *ascend.DeviceReport) {
			r.HostIP = ""
			r.ServerID = strings.Repeat("x", 65)
		})},
		"at most 60 servers":   {[]Option{MindIE, Size(60, 1)}, none},
		"sets no block size":   {[]Option{Annotation("sp-block", "abc")}, none},
		"not consecutive":      {soft12, func(g *gang) { g.pods[1].Annotations[ascend.AnnotationSuperPodRank] = "1" }},
		"number them below 64": {format20, deviceID("64")},
		"over 16 ports": {
			format20, inRoCE(func(n *ascend.Network) { n.Addresses[0].Ports = slices.Repeat([]string{"0/1"}, 17) }),
		},
	} {
		g := newGang(c.job...)
		c.fault(g)
		table := g.build()
		assert.True(t, table.Completed(), "%s: %s", warning, table.Message)
		assert.Len(t, table.Status.Warnings, 1, warning)
		assert.Contains(t, fmt.Sprint(table.Status.Warnings), warning)
	}
}

func TestFormat(t *testing.T) {
	policy := func(name string) Option { return Annotation(ascend.AnnotationSchedulePolicy, name) }
	for i, c := range []struct {
		want hccl.Format
		job  []Option
	}{
		{hccl.Format10, nil},
		{hccl.Format12, []Option{Annotation("sp-block", "abc")}},
		{hccl.Format12, []Option{Accelerator("module-a3-8-super-pod")}},
		{hccl.Format12, []Option{policy("multilevel")}},
		{hccl.Format10, []Option{policy("chip8-node8"), Annotation("sp-block", "8")}},
		{hccl.Format20, []Option{policy("multilevel"), Resource(ascend.ResourceA5, 8)}},
		{hccl.Format20, append(format20, Container(func(c *corev1.Container) { c.Resources.Requests = nil }))},
	} {
		assert.Equal(t, c.want, newGang(c.job...).spec.Format, "case %d", i)
	}
}

func TestPodsWithoutNPUs(t *testing.T) {
	for _, resource := range []corev1.ResourceName{ascend.Resource910, ascend.ResourceA5} {
		g := newGang(Resource(resource, 2), Role("Master", 1, 0), Framework("mindspore", "Scheduler"))
		assert.EqualValues(t, 4, g.build().Status.Ranks)
		g.pods[0].Spec.NodeName = ""
		assert.Equal(t, ReasonPodNotScheduled, g.build().Reason)
	}

	g := newGang(Role("Master", 1, 0), Framework("mindspore", "Scheduler"))
	assert.Contains(t, string(g.build().JSON), `"server_id":"192.168.0.1"`)
	g.pods[0].Spec.NodeName = "node-2"
	assert.Contains(t, string(g.build().JSON), `"server_id":"uid-1"`, "a shared node changes every server's ID")

	assert.Equal(t, ReasonNoNPUs, newGang(Size(1, 0)).build().Reason)
}

func TestSuperPods(t *testing.T) {
	list := func(g *gang) (text string) {
		var document struct {
			SuperPods []superPod `json:"super_pod_list"`
		}
		require.NoError(t, json.Unmarshal(g.build().JSON, &document))
		for _, pod := range document.SuperPods {
			text += fmt.Sprintf("%s:%d ", pod.ID, len(pod.Servers))
		}
		return text
	}
	assert.Equal(t, "0:2 1:1 ", list(newGang(Annotation("sp-block", "5"))))
	assert.Equal(t, "0:1 1:1 2:1 ", list(newGang(Annotation("sp-block", "1"))))
	assert.Equal(t, "0:3 ", list(newGang(Annotation("sp-block", "abc"))))
	multilevel := Annotation(ascend.AnnotationSchedulePolicy, "multilevel")
	levels := Annotation(ascend.AnnotationAffinityConfig, "level1=2,level2=4")
	assert.Equal(t, "0:2 1:2 ", list(newGang(Size(3, 2), multilevel, levels)))

	for key, job := range map[string][]Option{
		ascend.AnnotationSuperPodRank: soft12,
		ascend.AnnotationSuperPodID:   mindIE12,
	} {
		g := newGang(job...)
		g.pods[0].Annotations[key] = "10"
		g.pods[1].Annotations[key] = "9"
		assert.Equal(t, "0:1 9:1 10:1 ", list(g), key)
	}
}

func TestScaleOutPlaceholder(t *testing.T) {
	const placeholder = `{"net_layer":2,"net_instance_id":"CLUSTER1","net_type":"CLOS",` +
		`"net_attr":"","rank_addr_list":[]}`
	table := string(newGang(append(format20, Label(ascend.LabelScaleOutType, "UBoE"))...).build().JSON)
	assert.Equal(t, 6, strings.Count(table, placeholder))
	assert.NotContains(t, table, `"net_layer":3`)
	assert.Equal(t, ReasonScaleOutInvalid,
		newGang(append(format20, Label(ascend.LabelScaleOutType, "ib"))...).build().Reason)
}

func TestOnlyTheFirstFewPodsAreNamed(t *testing.T) {
	g := newGang(Size(30, 1))
	g.pods = g.pods[:9]
	var names []string
	for _, awaited := range g.build().Status.WaitingFor {
		names = append(names, awaited.Pod)
	}
	assert.Equal(t, []string{"j-worker-8", "j-worker-9", "j-worker-10", "j-worker-11", "j-worker-12"}, names)
	assert.Equal(t, v1.RankTableInitializing, g.build().Status.State)
}

func TestAnnotationIsParsedOnce(t *testing.T) {
	pod := newGang().pods[0]
	first := NewPodInfo(pod, nil)
	pod.Status.Conditions = nil
	assert.Same(t, first, NewPodInfo(pod, first))
	pod.Status.PodIP = "172.16.9.9"
	second := NewPodInfo(pod, first)
	assert.Equal(t, "172.16.9.9", second.podIP)
	assert.Same(t, &first.chips[0], &second.chips[0])
}
