package ranktable

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/ascendjob/ascendjob-apiserver/pkg/ascend"
	"github.com/ascendjob/ascendjob-apiserver/pkg/ranktable/check"
	. "github.com/ascendjob/ascendjob-apiserver/test/fixture"
)

func TestTheCauseComesBeforePodsThatWaitForARankIndex(t *testing.T) {
	for reason, fault := range map[string]fault{
		ReasonDevicesNotReported: inPod(func(p *corev1.Pod) { delete(p.Annotations, ascend.AnnotationDevices910) }),
		ReasonPodNotScheduled:    inPod(func(p *corev1.Pod) { p.Spec.NodeName = "" }),
		ReasonPodMissing:         func(g *gang) { g.pods = g.pods[:len(g.pods)-1] },
		ReasonDeviceIPUnreadable: deviceIP("-1"),
		ReasonDeviceDuplicate:    deviceID("0"),
	} {
		for _, names := range []string{"numbered", "random"} {
			t.Run(reason+"/"+names, func(t *testing.T) {
				g := newGang(Size(6, 2))
				if names == "random" {
					g.spec.Groups = []Group{NewGroup("", len(g.pods), &g.pods[0].Spec)}
				}
				for _, pod := range g.pods {
					delete(pod.Annotations, ascend.AnnotationRankIndex)
				}
				require.Len(t, g.build().Unranked, 7)

				fault(g)
				table := g.build()
				assert.Equal(t, reason, table.Reason)
				require.Len(t, table.Status.WaitingFor, maxFindings)
				assert.Equal(t, reason, table.Status.WaitingFor[0].Reason)
				assert.Equal(t, ReasonRankIndexMissing, table.Status.WaitingFor[1].Reason)
				assert.Empty(t, table.Unranked)
			})
		}
	}
}

func TestTheOddPodIsBlamedEvenIfItComesFirst(t *testing.T) {
	twoAddresses := inRoCE(func(n *ascend.Network) { n.Addresses = append(n.Addresses, n.Addresses[0]) })
	for name, c := range map[string]struct {
		job   []Option
		fault fault
	}{
		"host address":        {format10, inReport(func(r *ascend.DeviceReport) { r.HostIP = "fd00::1" })},
		"chip address":        {format10, inReport(func(r *ascend.DeviceReport) { r.Devices[0].IP = "fd00::1" })},
		"number of addresses": {format20, twoAddresses},
	} {
		g := newGang(c.job...)
		c.fault(&gang{pods: g.pods[:1]})
		awaited := g.build().Status.WaitingFor
		require.Len(t, awaited, 1, name)
		assert.Equal(t, "j-master-0", awaited[0].Pod, name)
	}
}

func TestNPUsOutsideTheTrainingContainer(t *testing.T) {
	sidecar := Pod(func(pod *corev1.PodSpec) {
		pod.Containers = append(pod.Containers, corev1.Container{Name: "other", Resources: NPUs(ascend.Resource910, 2)})
	})
	for name, c := range map[string]struct {
		job   []Option
		ranks int32
	}{
		"all outside":            {[]Option{Size(2, 0), sidecar}, 6},
		"the leader's outside":   {[]Option{Role("Master", 1, 0), sidecar}, 10},
		"partly outside of each": {[]Option{sidecar}, 12},
	} {
		t.Run(name, func(t *testing.T) {
			g := newGang(c.job...)
			table := g.build()
			require.True(t, table.Completed(), table.Message)
			assert.Equal(t, c.ranks, table.Status.Ranks)
			requireRanksInOrder(t, table)
			assert.Regexp(t, `"server_id":"192.168.0.0".*"server_id":"192.168.0.1".*"server_id":"192.168.0.2"`,
				string(table.JSON))

			g.pods[2].Annotations[ascend.AnnotationRankIndex] = g.pods[1].Annotations[ascend.AnnotationRankIndex]
			assert.Equal(t, ReasonRankIndexDuplicate, g.build().Reason, "Workers may still not share an index")
		})
	}
}

// onOneChip moves all pods to chip 0 of one node, where they report an address.
func onOneChip(g *gang, devices int, address string, serverID func(pod int) string) {
	for i, pod := range g.pods {
		report := ascend.DeviceReport{ServerID: serverID(i), HostIP: "192.168.0.0", SuperPodID: -1}
		for range devices {
			report.Devices = append(report.Devices, ascend.Device{ID: "0", IP: address})
		}
		pod.UID = types.UID(fmt.Sprint("uid-", i))
		pod.Spec.NodeName = "node-0"
		pod.Annotations[ascend.AnnotationDevices910] = Reported(report)[ascend.AnnotationDevices910]
	}
}

func TestPartsOfAChip(t *testing.T) {
	const vNPU = "huawei.com/Ascend910-4c"
	uid := func(pod int) string { return fmt.Sprint("uid-", pod) }
	hostIP := func(int) string { return "192.168.0.0" }
	for name, c := range map[string]struct {
		job              Option
		devices          int
		address, warning string
		serverID         func(int) string
	}{
		"static vNPUs":           {Resource(vNPU, 1), 1, "127.0.0.1", "virtual NPUs", uid},
		"two in each pod":        {Resource(vNPU, 2), 2, "127.0.0.1", "virtual NPUs", uid},
		"an older device plugin": {Resource(vNPU, 1), 1, "127.0.0.1", "virtual NPUs", hostIP},
		"soft share":             {SoftShare(30), 1, "10.0.0.1", "share chip 0 on node-0", uid},
	} {
		t.Run(name, func(t *testing.T) {
			g := newGang(c.job)
			onOneChip(g, c.devices, c.address, c.serverID)
			table := g.build()
			require.True(t, table.Completed(), table.Message)
			assert.Equal(t, 3*c.devices, strings.Count(string(table.JSON), `"device_ip":"`+c.address+`"`))
			assert.Contains(t, string(table.JSON), `"server_id":"uid-2"`)
			require.Len(t, table.Status.Warnings, 1)
			assert.Contains(t, table.Status.Warnings[0], c.warning)
		})
	}

	g := newGang(SoftShare(30))
	onOneChip(g, 1, "10.0.0.1", uid)
	g.pods[2].Spec.NodeName = "node-2"
	assert.Equal(t, ReasonAddressDuplicate, g.build().Reason, "a real address on two nodes")
}

func TestVirtualNPUsOnSeveralNodes(t *testing.T) {
	// A virtual machine can offer its virtual NPU under the name of a whole one.
	for _, resource := range []corev1.ResourceName{
		"huawei.com/Ascend910-4c", "huawei.com/Ascend310P-2c", ascend.Resource910,
	} {
		g := newGang(Resource(resource, 1))
		for i := range g.pods {
			deviceIP("127.0.0.1")(&gang{pods: g.pods[:i+1]})
		}
		table := g.build()
		require.True(t, table.Completed(), "%s: %s", resource, table.Message)
		assert.True(t, check.File(table.JSON).Valid, resource)
	}
}
