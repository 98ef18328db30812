package neighbours

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/ascendjob/ascendjob-apiserver/pkg/ascend"
	. "github.com/ascendjob/ascendjob-apiserver/test/fixture"
)

func (s *site) summary(t require.TestingT) map[string]string {
	configMap, err := s.Kube.CoreV1().ConfigMaps(s.Name).Get(s.t.Context(), "job-summary-j", metav1.GetOptions{})
	require.NoError(t, err)
	return configMap.Data
}

// awaitSummary waits until ClusterD's summary shows the job as running, with the ranks of the server's table.
func (s *site) awaitSummary() {
	s.t.Helper()
	eventually(s.t, func(t *assert.CollectT) {
		summary := s.summary(t)
		assert.Equal(t, "running", summary["job_status"])
		assert.Equal(t, "pytorch", summary["framework"])
		var theirs table
		require.NoError(t, json.Unmarshal([]byte(summary["hccl.json"]), &theirs))
		assert.Equal(t, s.table(t).ranks(), theirs.ranks())
	})
}

func testSummary(_ *testing.T, s *site) {
	pods := s.run(1, defaultPolicy)
	s.awaitSummary()

	// ClusterD looks at a job about once a second, and builds its table anew only if its status has changed.
	// Simulated pods can start faster than that, so the new ones are held back until it has looked.
	s.reserve(true, s.nodes...)
	s.crash(pods[1])
	eventually(s.t, func(t *assert.CollectT) { assert.NotEqual(t, "running", s.summary(t)["job_status"]) })
	// The Worker must move, or the old summary would look like a new one.
	for _, node := range s.nodes {
		s.reserve(node.Name == pods[1].Spec.NodeName, node)
	}
	s.awaitRunning(2, pods)
	s.awaitSummary()
}

// ClusterD reads a job's size once. The user is told so, and the remedy that they are given must work.
func testSummaryAfterResize(t *testing.T, s *site) {
	pods := s.run(1, Annotation(ascend.AnnotationRecoverStrategy, "recover"))
	s.awaitSummary()

	scaled := s.Try("", "scale", "acjob", "j", "--replicas=2")
	require.NoError(t, scaled.Err, scaled.Stderr)
	assert.Regexp(t, "(?i)restart ClusterD", scaled.Stderr)
	s.awaitRunning(3, pods)
	eventually(t, func(t *assert.CollectT) {
		isSizeStale := func(e corev1.Event) bool { return e.Reason == "ClusterDSizeStale" }
		assert.True(t, slices.ContainsFunc(s.Events(t), isSizeStale))
	})

	s.real.clusterD.stop()
	s.real.clusterD.start(t)
	s.awaitSummary()
}

func testHotSwitch(t *testing.T, s *site) {
	former := s.run(1,
		Label(ascend.LabelSubHealthy, "hotSwitch"),
		Label(ascend.LabelPodRescheduling, "on"),
		faultScheduling("force"))
	s.awaitSummary()
	source := former[1]
	trainer := registerTrainer(t, variable(&source, "MINDX_TASK_ID"))

	s.reportSubHealthyChip(source.Spec.NodeName)
	trainer.awaitAction("hot switch")
	trainer.awaitAction("new pod running")
	assert.Equal(t, source.UID, s.AwaitPod(source.Name, nil).UID, "the source runs until the training has paused")
	trainer.reportPaused()
	trainer.awaitAction("change_strategy")
	trainer.reportResumed()

	job, pods := s.awaitRunning(2, []corev1.Pod{source})
	assert.Zero(t, job.Status.Restarts)
	assert.Equal(t, former[0].UID, pods[0].UID, "the Master runs on")
	assert.Contains(t, pods[1].Name, source.Name+ascend.BackupInfix)
	assert.NotEqual(t, source.Spec.NodeName, pods[1].Spec.NodeName)
	s.AwaitPod(pods[1].Name, func(t *assert.CollectT, pod *corev1.Pod) {
		assert.NotContains(t, pod.Annotations, ascend.AnnotationInHotSwitch,
			"ClusterD removes it when the switch has succeeded")
		assert.NotContains(t, pod.Annotations, ascend.AnnotationPodType)
	})
	s.awaitSummary()
}

// reportSubHealthyChip changes a node's report by hand. The simulated device plugin then leaves it alone.
func (s *site) reportSubHealthyChip(node string) {
	s.t.Helper()
	reports := s.Kube.CoreV1().ConfigMaps(ascend.DeviceHealthNamespace)
	eventually(s.t, func(t *assert.CollectT) {
		configMap, err := reports.Get(s.t.Context(), ascend.DeviceHealthPrefix+node, metav1.GetOptions{})
		require.NoError(t, err)
		var report struct {
			DeviceInfo struct {
				DeviceList map[string]string
				UpdateTime int64
			}
			SuperPodID, ServerIndex int
			CheckCode               string
		}
		require.NoError(t, json.Unmarshal([]byte(configMap.Data["DeviceInfoCfg"]), &report))
		const level, code = "SubHealthFault", "81078603"
		report.DeviceInfo.UpdateTime++
		report.DeviceInfo.DeviceList["huawei.com/Ascend910-Fault"] = string(mustMarshal(t, []map[string]any{{
			"fault_type":              "CardUnhealthy",
			"npu_name":                "Ascend910-3",
			"large_model_fault_level": level,
			"fault_level":             level,
			"fault_handling":          level,
			"fault_code":              code,
			"fault_time_and_level_map": map[string]any{
				code: map[string]any{"fault_time": report.DeviceInfo.UpdateTime * 1000, "fault_level": level},
			},
		}}))
		report.CheckCode = fmt.Sprintf("%x", sha256.Sum256(mustMarshal(t, report.DeviceInfo)))
		configMap.Data["DeviceInfoCfg"] = string(mustMarshal(t, report))
		_, err = reports.Update(s.t.Context(), configMap, metav1.UpdateOptions{})
		require.NoError(t, err)
	})
}

func mustMarshal(t require.TestingT, value any) []byte {
	encoded, err := json.Marshal(value)
	require.NoError(t, err)
	return encoded
}
