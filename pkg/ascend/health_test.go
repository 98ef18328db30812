package ascend

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func configMap(namespace, name, key, value string) *corev1.ConfigMap {
	return &corev1.ConfigMap{
		ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name},
		Data:       map[string]string{key: value},
	}
}

func TestParseHealth(t *testing.T) {
	chips := func(lists string) *corev1.ConfigMap {
		return configMap("kube-system", "mindx-dl-deviceinfo-n-1", "DeviceInfoCfg",
			`{"DeviceInfo":{"DeviceList":{`+lists+`},"UpdateTime":1},"CheckCode":"c"}`)
	}
	node := func(info string) *corev1.ConfigMap {
		return configMap("mindx-dl", "mindx-dl-nodeinfo-n-1", "NodeInfo", `{"NodeInfo":`+info+`}`)
	}
	for name, test := range map[string]struct {
		in   *corev1.ConfigMap
		want []string
	}{
		"healthy chips": {
			chips(`"huawei.com/Ascend910":"Ascend910-0","huawei.com/Ascend910-Fault":"[]",` +
				`"huawei.com/Ascend910-Unhealthy":""`),
			nil,
		},
		"a described chip is not listed again": {
			chips(`"huawei.com/Ascend910-Unhealthy":"Ascend910-3,Ascend910-4",` +
				`"huawei.com/Ascend910-NetworkUnhealthy":"Ascend910-3","huawei.com/Ascend910-Fault":` +
				`"[{\"fault_type\":\"CardUnhealthy\",\"npu_name\":\"Ascend910-3\",` +
				`\"fault_level\":\"SeparateNPU\",\"fault_code\":\"A1,B2\"}]"`),
			[]string{
				"Ascend910-3 on n-1: CardUnhealthy, SeparateNPU, code A1 B2",
				"Ascend910-3 on n-1: CardNetworkUnhealthy", "Ascend910-4 on n-1: CardUnhealthy",
			},
		},
		"A5":           {chips(`"huawei.com/npu-Recovering":"npu-2"`), []string{"npu-2 on n-1: Recovering"}},
		"healthy node": {node(`{"FaultDevList":null,"NodeStatus":"Healthy"}`), nil},
		"faulty node": {
			node(`{"FaultDevList":[{"DeviceType":"PSU","DeviceId":1,"FaultCode":["03000009"],` +
				`"FaultLevel":"SeparateFault"}],"NodeStatus":"UnHealthy"}`),
			[]string{"node n-1: UnHealthy", "PSU 1 on n-1: SeparateFault, code 03000009"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			faults, err := ParseHealth(test.in)
			require.NoError(t, err)
			var got []string
			for _, fault := range faults {
				got = append(got, fault.String())
			}
			assert.Equal(t, test.want, got)
		})
	}

	_, err := ParseHealth(chips(`"huawei.com/Ascend910-Fault":"oops"`))
	assert.ErrorContains(t, err,
		`kube-system/mindx-dl-deviceinfo-n-1 is not a health report: "huawei.com/Ascend910-Fault"`)
	assert.Empty(t, HealthNode(configMap("team-a", "mindx-dl-deviceinfo-n-1", "", "")),
		"anyone can write in their own namespace")
}

func TestSwitchFaults(t *testing.T) {
	const event = `"{\"EventType\":1,\"AssembledFaultCode\":\"[0x00f103b0,155907,na,na]\",\"SwitchChipId\":2}"`
	parse := func(switches string) ([]Fault, error) {
		report := configMap("kube-system", "mindx-dl-deviceinfo-n-1", "SwitchInfoCfg", switches)
		report.Data["DeviceInfoCfg"] = `{"DeviceInfo":{"DeviceList":{"huawei.com/Ascend910-Unhealthy":"Ascend910-4"}}}`
		return ParseHealth(report)
	}
	chip := Fault{Node: "n-1", Device: "Ascend910-4", Kind: "CardUnhealthy"}

	for switches, want := range map[string]string{
		`{"FaultCode":[],"FaultLevel":"","NodeStatus":"Healthy"}`: "",
		`{"FaultCode":null,"FaultLevel":"","NodeStatus":""}`:      "",
		`{"FaultCode":[` + event + `,` + event + `],"FaultLevel":"Separate","NodeStatus":"UnHealthy"}`: "" +
			"switch on n-1: UnHealthy, Separate, code [0x00f103b0,155907,na,na]",
		`{"FaultCode":["00f1fef5"],"FaultLevel":"SubHealthFault","NodeStatus":"SubHealthy"}`: "" +
			"switch on n-1: SubHealthy, SubHealthFault, code 00f1fef5",
		`{"NodeStatus":"PreSeparate"}`: "switch on n-1: PreSeparate",
	} {
		faults, err := parse(switches)
		require.NoError(t, err)
		if want == "" {
			assert.Equal(t, []Fault{chip}, faults, switches)
			continue
		}
		require.Len(t, faults, 2, switches)
		assert.Equal(t, want, faults[1].String())
		assert.False(t, faults[1].Negligible(), switches)
	}

	faults, err := parse("oops")
	assert.ErrorContains(t, err, "the key SwitchInfoCfg")
	assert.Equal(t, []Fault{chip}, faults, "an unreadable key hides no other")
}

func TestIdleChipIsShownButHarmless(t *testing.T) {
	fault := Fault{Node: "n-1", Device: "Ascend910-3", Level: "NotHandleFault", Codes: []string{"80B18009"}}
	assert.True(t, fault.Negligible())

	fault.Codes = append(fault.Codes, "200001002")
	assert.False(t, fault.Negligible())
	assert.True(t, fault.Harmless())
	assert.Contains(t, fault.String(), "200001002, the chip is idle")
}
