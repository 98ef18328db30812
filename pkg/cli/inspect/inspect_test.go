package inspect

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/ascendjob/ascendjob-apiserver/pkg/ascend"
)

func TestAReportThatIsJSONCanStillBeGarbled(t *testing.T) {
	health := Health{
		Faults: map[string][]ascend.Fault{}, ChipsReported: sets.New[string](), Unreadable: map[string]error{},
	}
	for node, text := range map[string]string{
		"healthy": `{"DeviceInfo":{"DeviceList":{"huawei.com/npu":"npu-0"}}}`,
		"no-chip": `{"DeviceInfo":{"DeviceList":{"huawei.com/npu":"npu-0,?"}}}`,
		"null":    `null`,
		"empty":   `{}`,
	} {
		health.add(&corev1.ConfigMap{
			ObjectMeta: metav1.ObjectMeta{
				Namespace: ascend.DeviceHealthNamespace, Name: ascend.DeviceHealthPrefix + node,
			},
			Data: map[string]string{ascend.DeviceReportKey: text},
		})
	}
	assert.Equal(t, sets.New("healthy"), health.ChipsReported)
	require.Equal(t, sets.New("no-chip", "null", "empty"), sets.KeySet(health.Unreadable))
	assert.ErrorContains(t, health.Unreadable["null"], "it has no DeviceList")
}
