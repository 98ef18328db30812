package simulator

import (
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ascendjob/ascendjob-apiserver/pkg/ascend"
)

func TestChipFaultValues(t *testing.T) {
	model := ModelNamed("a2")
	for value, want := range map[string][]int{"3": {3}, "0": {0}, "7, 3,3": {3, 7}} {
		chips, err := model.parseChipFault(value)
		require.NoError(t, err, value)
		assert.Equal(t, want, chips, value)
	}
	for _, value := range []string{"", "8", "-1", "3,", "3;5", "Ascend910-3", "99999999999999999999"} {
		chips, err := model.parseChipFault(value)
		assert.ErrorContains(t, err, "it must list chips from 0 to 7", value)
		assert.Empty(t, chips, value)
	}
}

func TestEveryModelPublishesWhatThePluginNeeds(t *testing.T) {
	for _, test := range []struct {
		model, accelerator, freeKey, firstFree, dead string
		superPod                                     int
	}{
		{"generic", "huawei-Ascend910", "huawei.com/Ascend910", "Ascend910-1", "Ascend910-3", -1},
		{"a3", "huawei-Ascend910", "huawei.com/Ascend910", "Ascend910-1", "Ascend910-3", 2},
		{"module-910b-16", "huawei-Ascend910", "huawei.com/Ascend910", "Ascend910-1", "Ascend910-3", -1},
		{"a5", "huawei-npu", "huawei.com/npu", "npu-1", "npu-3", 2},
		{"310p", "huawei-Ascend310P", "huawei.com/Ascend310P", "Ascend310P-1", "Ascend310P-3", -1},
		{"static-vnpu", "huawei-Ascend910", "huawei.com/Ascend910-4c", "Ascend910-4c-116-1", "Ascend910-3", -1},
	} {
		t.Run(test.model, func(t *testing.T) {
			host := machine{Model: ModelNamed(test.model), number: 5, superPod: 2}
			node := host.node()
			assert.Equal(t, test.accelerator, node.Labels["accelerator"])
			var devices map[string]struct{ SuperDeviceID uint32 }
			require.NoError(t, json.Unmarshal([]byte(node.Annotations["baseDeviceInfos"]), &devices))
			assert.Len(t, devices, host.chips)
			assert.EqualValues(t, 5<<16|1, devices[test.firstFree].SuperDeviceID)

			configMap := host.reportConfigMap(host.deviceList([]int{0}, []int{3}), 1700000000)
			assert.Equal(t, "true", configMap.Labels["mx-consumer-cim"])
			var report struct {
				DeviceInfo json.RawMessage
				SuperPodID int
				CheckCode  string
			}
			require.NoError(t, json.Unmarshal([]byte(configMap.Data["DeviceInfoCfg"]), &report))
			assert.Equal(t, test.superPod, report.SuperPodID)
			assert.Equal(t, checksum(string(report.DeviceInfo)), report.CheckCode)
			assert.Regexp(t, `^\{"DeviceList":\{.*\},"UpdateTime":1700000000\}$`, string(report.DeviceInfo))
			assert.Contains(t, string(report.DeviceInfo), `"`+test.freeKey+`":"`+test.firstFree+`,`)

			faults, err := ascend.ParseHealth(configMap)
			require.NoError(t, err)
			require.Len(t, faults, 1)
			assert.Equal(t, test.dead+" on node-5: CardUnhealthy, SeparateNPU, code 40F84E00", faults[0].String())
		})
	}
}
