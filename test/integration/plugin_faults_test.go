package integration

import (
	"context"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
	"github.com/ascendjob/ascendjob-apiserver/pkg/ascend"
	"github.com/ascendjob/ascendjob-apiserver/test/fixture"
)

func TestWhyShowsSwitchFaultsAndIdleChips(t *testing.T) {
	const (
		chips = `{"DeviceInfo":{"DeviceList":{"huawei.com/Ascend910-Fault":"[` +
			`{\"npu_name\":\"Ascend910-0\",\"fault_level\":\"NotHandleFault\",\"fault_code\":\"200001002\"},` +
			`{\"npu_name\":\"Ascend910-1\",\"fault_level\":\"NotHandleFault\",\"fault_code\":\"80B18009\"}]"}}}`
		switches = `{"FaultCode":["{\"AssembledFaultCode\":\"[0x00f103b0,155907,na,na]\"}"],` +
			`"FaultLevel":"Separate","NodeStatus":"UnHealthy"}`
	)
	n := manual(t)
	kubelet := startKubelet(t, n)
	n.Admit(fixture.Job())
	for i, pod := range n.AwaitPods(3) {
		kubelet.run(pod.Name, i)
	}
	configMaps := n.Kube.CoreV1().ConfigMaps(ascend.DeviceHealthNamespace)
	report, err := configMaps.Create(t.Context(), &corev1.ConfigMap{
		ObjectMeta: metav1.ObjectMeta{Name: ascend.DeviceHealthPrefix + kubelet.node},
		Data:       map[string]string{"DeviceInfoCfg": chips, "SwitchInfoCfg": switches},
	}, metav1.CreateOptions{})
	require.NoError(t, err)
	t.Cleanup(func() {
		assert.NoError(t, configMaps.Delete(context.Background(), report.Name, metav1.DeleteOptions{}))
	})
	n.Exit("j-worker-1", 7)
	n.AwaitState("j", v1.JobFailed)

	text := n.Plugin("why", "j", "--tail=0").Exits(exitNo).Stdout.String()
	assert.Contains(t, text, "Ascend910-0 on "+kubelet.node+": NotHandleFault, code 200001002, the chip is idle")
	assert.Contains(t, text, "switch on "+kubelet.node+": UnHealthy, Separate, code [0x00f103b0,155907,na,na]")
	assert.NotContains(t, text, "80B18009")
}
