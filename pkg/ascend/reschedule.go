package ascend

import (
	"encoding/json"
	"slices"
	"strings"
	"time"
)

// Where Ascend's Volcano plugin records why it deleted each job's pods.
const (
	RescheduleRecordNamespace = "mindx-dl"
	RescheduleRecordName      = "job-reschedule-reason"
	RescheduleRecordKey       = "recent-reschedule-records"
)

// The plugin's reasons that do not mean a fault of a chip.
const (
	RescheduleNodeUnhealthy = "NodeUnhealthy"
	ReschedulePodFailed     = "pod-failed"
)

// Reschedule names the pod because of which Ascend's Volcano plugin deleted a job's pods.
type Reschedule struct {
	// Pod may be empty if the whole node is at fault.
	Pod, Node string
	// Reason is the plugin's own word, such as CardUnhealthy.
	Reason string
	// Time is by the scheduler's clock.
	Time time.Time
}

// ParseReschedules reads the plugin's record. It returns the latest entry of each job, by the
// namespace and name of its PodGroup.
func ParseReschedules(text string) (map[string]Reschedule, error) {
	var jobs map[string]struct {
		RescheduleRecords []struct {
			RescheduleTimeStamp int64
			ReasonOfTask        []struct{ RescheduleReason, PodName, NodeName string }
		}
	}
	if err := json.Unmarshal([]byte(text), &jobs); err != nil {
		return nil, err
	}
	latest := map[string]Reschedule{}
	for group, job := range jobs {
		if len(job.RescheduleRecords) == 0 {
			continue
		}
		record := job.RescheduleRecords[0]
		for _, task := range record.ReasonOfTask {
			// Pods that failed are listed beside the one whose hardware made them fail.
			if task.RescheduleReason != ReschedulePodFailed {
				at := time.Unix(record.RescheduleTimeStamp, 0)
				latest[group] = Reschedule{
					Pod:    task.PodName,
					Node:   task.NodeName,
					Reason: task.RescheduleReason,
					Time:   at,
				}
				break
			}
		}
	}
	return latest, nil
}

// ParseEviction reads the message with which the plugin evicts every pod of a job under
// "fault-scheduling: grace". It reports false for Volcano's other evictions. Time is left unset.
func ParseEviction(message string) (Reschedule, bool) {
	_, list, _ := strings.Cut(message, "because of ")
	var faults []struct {
		Node  string `json:"node_name"`
		Pod   string `json:"task_name"`
		Type  string `json:"fault_type"`
		Level string `json:"fault_level"`
	}
	if json.Unmarshal([]byte(list), &faults) != nil {
		return Reschedule{}, false
	}
	for _, fault := range faults {
		// The list also has whatever else is wrong with the job's nodes.
		if fault.Type == RescheduleNodeUnhealthy ||
			fault.Type != "" && !slices.Contains(survivableLevels, fault.Level) {
			return Reschedule{Pod: fault.Pod, Node: fault.Node, Reason: fault.Type}, true
		}
	}
	return Reschedule{}, false
}

// Where Ascend's Volcano plugin counts the retries that each job has left.
const (
	RetryRecordNamespace = "volcano-system"
	RetryRecordName      = "vcjob-fault-npu-cm"
	RetryRecordKey       = "remain-retry-times"
)
