package ascend

import (
	"encoding/json"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func TestOnlyUnhealthyChipsAreDead(t *testing.T) {
	lists, err := json.Marshal(map[string]string{
		"huawei.com/Ascend910":                  "Ascend910-0",
		"huawei.com/Ascend910-NetworkUnhealthy": "Ascend910-1",
		"huawei.com/Ascend910-Recovering":       "Ascend910-2",
		"huawei.com/Ascend910-Unhealthy":        "Ascend910-3,Ascend910-12",
		"huawei.com/Ascend910-Fault": `[{"npu_name":"Ascend910-4","fault_level":"NotHandleFault"},
			{"npu_name":"Ascend910-3","fault_time_and_level_map":{
			"A":{"fault_time":1000,"fault_level":"SubHealthFault"},
			"B":{"fault_time":7000,"fault_level":"SeparateNPU"},"C":{"fault_time":5000,"fault_level":"RestartNPU"}}}]`,
		"huawei.com/npu-Unhealthy": "npu-5",
		"huawei.com/npu-Fault":     "garbled",
	})
	require.NoError(t, err)
	dead, err := ParseDeadChips(`{"DeviceInfo":{"DeviceList":` + string(lists) + `}}`)
	require.NoError(t, err)
	assert.Equal(t, []DeadChip{
		{"Ascend910-3", 3, time.Unix(5, 0)}, {Name: "Ascend910-12", ID: 12}, {Name: "npu-5", ID: 5},
	}, dead)
}

func TestHeldChips(t *testing.T) {
	const report = `{"devices":[{"device_id":"4"},{"device_id":"5"}]}`
	for _, c := range []struct {
		annotations map[string]string
		want        []int
	}{
		{nil, nil},
		{map[string]string{AnnotationDevices910: report}, []int{4, 5}},
		{map[string]string{AnnotationDevices910: "{"}, nil},
		{
			map[string]string{AnnotationDevices910: report, AnnotationRealDevices: "Ascend910-1,Ascend910-10"},
			[]int{1, 10},
		},
		{map[string]string{AnnotationRealDevices: "Ascend310P-1c-400-3_0"}, []int{3}},
	} {
		assert.Equal(t, c.want, HeldChips(&corev1.Pod{ObjectMeta: metav1.ObjectMeta{Annotations: c.annotations}}),
			c.annotations)
	}
}

func TestReschedulesNameTheHardwareAtFault(t *testing.T) {
	records, err := ParseReschedules(`{
		"ns/a": {"RescheduleRecords": [{"RescheduleTimeStamp": 9, "ReasonOfTask": [
			{"RescheduleReason": "pod-failed", "PodName": "peer", "NodeName": "n0"},
			{"RescheduleReason": "CardUnhealthy", "PodName": "p", "NodeName": "n1"}]}, {"RescheduleTimeStamp": 1}]},
		"ns/b": {"RescheduleRecords": [{"ReasonOfTask": [{"RescheduleReason": "pod-failed"}]}]},
		"ns/c": {}}`)
	require.NoError(t, err)
	assert.Equal(t, map[string]Reschedule{"ns/a": {"p", "n1", "CardUnhealthy", time.Unix(9, 0)}}, records)

	eviction, ok := ParseEviction(`Pod is evicted, because of [{"node_name":"n0","fault_level":"NotHandle"},
		{"node_name":"n2","fault_type":"CardUnhealthy","fault_level":"SubHealthFault"},
		{"node_name":"n1","task_name":"p","fault_type":"CardUnhealthy","fault_level":"SeparateNPU"}]`)
	assert.True(t, ok)
	assert.Equal(t, Reschedule{Pod: "p", Node: "n1", Reason: "CardUnhealthy"}, eviction)
	_, ok = ParseEviction("Pod is evicted, because of preempt")
	assert.False(t, ok)
}
