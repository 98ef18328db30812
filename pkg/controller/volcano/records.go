package volcano

import (
	"encoding/json"
	"sync"

	corev1 "k8s.io/api/core/v1"

	"github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/layout"
	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
	"github.com/ascendjob/ascendjob-apiserver/pkg/ascend"
)

// pluginRecords has what Ascend's Volcano plugin writes about jobs to its two ConfigMaps. Each is parsed once for each
// change. The keys are those of recordKey.
type pluginRecords struct {
	mu          sync.RWMutex
	retries     map[string]struct{ Times int }
	reschedules map[string]ascend.Reschedule
}

func recordKey(job *v1.AscendJob) string { return job.Namespace + "/" + layout.PodGroupName(job) }

func (r *pluginRecords) retriesLeft(job *v1.AscendJob) *int {
	r.mu.RLock()
	defer r.mu.RUnlock()
	if count, ok := r.retries[recordKey(job)]; ok {
		return &count.Times
	}
	return nil
}

func (r *pluginRecords) reschedule(job *v1.AscendJob) *ascend.Reschedule {
	r.mu.RLock()
	defer r.mu.RUnlock()
	if record, ok := r.reschedules[recordKey(job)]; ok {
		return &record
	}
	return nil
}

// LoadRetries reads the plugin's count of each job's retries. The ConfigMap is nil if it has been deleted. After an
// error, the earlier counts stay.
func (c *Client) LoadRetries(configMap *corev1.ConfigMap) error {
	var retries map[string]struct{ Times int }
	if configMap != nil && configMap.Data[ascend.RetryRecordKey] != "" {
		if err := json.Unmarshal([]byte(configMap.Data[ascend.RetryRecordKey]), &retries); err != nil {
			return err
		}
	}
	c.records.mu.Lock()
	defer c.records.mu.Unlock()
	c.records.retries = retries
	return nil
}

// LoadReschedules reads the plugin's reasons for deleting the pods of jobs. After an error, the earlier reasons stay.
func (c *Client) LoadReschedules(configMap *corev1.ConfigMap) error {
	reschedules, err := ascend.ParseReschedules(configMap.Data[ascend.RescheduleRecordKey])
	if err != nil {
		return err
	}
	c.records.mu.Lock()
	defer c.records.mu.Unlock()
	c.records.reschedules = reschedules
	return nil
}
