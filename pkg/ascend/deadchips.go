package ascend

import (
	"encoding/json"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
)

// DeviceReportKey is the key of the device plugin's report in its ConfigMap.
const DeviceReportKey = "DeviceInfoCfg"

// DeadChip is a chip that the device plugin lists as Unhealthy. Milder faults, such as a link that
// is down or a chip that is only to be isolated once it is free, do not put a chip in that list.
type DeadChip struct {
	// Name is the device plugin's name for the chip, such as Ascend910-3.
	Name string
	// ID is the chip's physical number on its node.
	ID int
	// Since is when the chip failed, by its node's clock. It is zero if the report does not say.
	Since time.Time
}

// survivableLevels are the levels of fault under which a chip that is in use keeps working.
var survivableLevels = []string{"NotHandleFault", "SubHealthFault", "PreSeparateNPU"}

// ParseDeadChips returns the dead chips in a report of the device plugin. Ascend's Volcano plugin
// goes by the same list.
func ParseDeadChips(text string) ([]DeadChip, error) {
	lists, err := deviceLists([]byte(text))
	if err != nil {
		return nil, err
	}
	return deadChips(lists), nil
}

func deadChips(lists map[string]string) (dead []DeadChip) {
	for _, key := range slices.Sorted(maps.Keys(lists)) {
		resource, ok := strings.CutSuffix(key, "-Unhealthy")
		if !ok {
			continue
		}
		times := faultTimes(lists[resource+"-Fault"])
		for _, name := range commaList(lists[key]) {
			if id, ok := chipID(name); ok {
				dead = append(dead, DeadChip{Name: name, ID: id, Since: times[name]})
			}
		}
	}
	return dead
}

// faultTimes returns when each chip had its first fatal fault. Older device plugins give no times.
func faultTimes(text string) map[string]time.Time {
	var entries []struct {
		Chip   string `json:"npu_name"`
		ByCode map[string]struct {
			Milliseconds int64  `json:"fault_time"`
			Level        string `json:"fault_level"`
		} `json:"fault_time_and_level_map"`
	}
	_ = json.Unmarshal([]byte(text), &entries) // A chip is dead even if its details cannot be read.
	times := map[string]time.Time{}
	for _, entry := range entries {
		for code, fault := range entry.ByCode {
			// The time of an idle chip is in seconds. A site can give that fault a level that is not survivable.
			if code == codeIdleChip || fault.Milliseconds <= 0 || slices.Contains(survivableLevels, fault.Level) {
				continue
			}
			at := time.UnixMilli(fault.Milliseconds)
			if first, known := times[entry.Chip]; !known || at.Before(first) {
				times[entry.Chip] = at
			}
		}
	}
	return times
}

// Chip is a chip on a node.
type Chip struct {
	// Name is the device plugin's name for the chip, such as Ascend910-3.
	Name string
	// ID is the chip's physical number on its node.
	ID int
}

// ParseIdleChips returns the chips that a report of the device plugin lists as held, but not used.
func ParseIdleChips(text string) ([]Chip, error) {
	if !strings.Contains(text, codeIdleChip) {
		return nil, nil // Every node reports every few seconds, and almost no report has the code.
	}
	faults, err := chipFaults("", []byte(text))
	var idle []Chip
	for _, fault := range faults {
		if id, ok := chipID(fault.Device); ok && fault.Idle() {
			idle = append(idle, Chip{Name: fault.Device, ID: id})
		}
	}
	return idle, err
}

// chipID reads the physical number in a name such as Ascend910-3. The name of a virtual NPU, such as
// Ascend310P-1c-400-3_0, has it in the same place. A share of a 310P, such as Ascend310P-3-0, has it first.
func chipID(name string) (int, bool) {
	words := strings.Split(name, "-")
	if len(words) == 3 && isNumber(words[1]) {
		words = words[:2]
	}
	digits, _, _ := strings.Cut(words[len(words)-1], "_")
	id, err := strconv.Atoi(digits)
	return id, err == nil
}

// HeldChips returns the physical numbers of a pod's chips. It is empty until they are annotated.
func HeldChips(pod *corev1.Pod) []int {
	names := commaList(pod.Annotations[AnnotationRealDevices])
	if text, ok := DeviceAnnotation(pod.Annotations); ok && len(names) == 0 {
		var report DeviceReport
		_ = json.Unmarshal([]byte(text), &report) // The rank table reports a garbled annotation.
		for _, device := range report.Devices {
			names = append(names, device.ID)
		}
	}
	var ids []int
	for _, name := range names {
		if id, ok := chipID(name); ok {
			ids = append(ids, id)
		}
	}
	return ids
}
