package ascend

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
)

// The device plugin and NodeD each keep a ConfigMap for every node, named by a prefix and the node.
const (
	DeviceHealthNamespace = "kube-system"
	DeviceHealthPrefix    = "mindx-dl-deviceinfo-"
	NodeHealthNamespace   = "mindx-dl"
	NodeHealthPrefix      = "mindx-dl-nodeinfo-"
)

// DeviceSwitch is the Device of a fault of the switch chips that connect a node's NPUs.
const DeviceSwitch = "switch"

// codeIdleChip is reported for a chip that a job has held for five minutes without using it.
const codeIdleChip = "200001002"

// Fault is something wrong with a node, or with a part of it.
type Fault struct {
	Node string `json:"node"`
	// Device is a chip, such as Ascend910-3, or another part. It is empty for the node as a whole.
	Device string `json:"device,omitempty"`
	// Kind is the reporter's word for the state, such as CardNetworkUnhealthy.
	Kind string `json:"kind,omitempty"`
	// Level is the reporter's word for what must be done, such as SeparateNPU.
	Level string   `json:"level,omitempty"`
	Codes []string `json:"codes,omitempty"`
}

// Harmless is true of a fault that MindCluster notes but does nothing about.
func (f Fault) Harmless() bool { return strings.HasPrefix(f.Level, "NotHandle") }

// Idle is true if the device plugin says that the job on the chip has stopped using it. That is a
// sign of a hung job, not of a broken chip.
func (f Fault) Idle() bool { return slices.Contains(f.Codes, codeIdleChip) }

// ClosesNode is true of a fault for which Ascend's Volcano plugin puts no new pod on the node.
func (f Fault) ClosesNode() bool {
	return (f.Device == "" || f.Device == DeviceSwitch) && (f.Kind == "UnHealthy" || f.Kind == "PreSeparate")
}

// Negligible is true of a fault that tells a user nothing about their job or its hardware.
func (f Fault) Negligible() bool { return f.Harmless() && !f.Idle() }

// String holds the reporter's words as they are, so it may not be safe for a terminal.
func (f Fault) String() string {
	text := "node " + f.Node
	if f.Device != "" {
		text = f.Device + " on " + f.Node
	}
	return text + ": " + f.Details()
}

// Details is String without the place.
func (f Fault) Details() string {
	details := []string{f.Kind, f.Level}
	if len(f.Codes) > 0 {
		details = append(details, "code "+strings.Join(f.Codes, " "))
	}
	if f.Idle() {
		details = append(details, "the chip is idle under a job that may be hung")
	}
	details = slices.DeleteFunc(details, func(detail string) bool { return detail == "" })
	return cmp.Or(strings.Join(details, ", "), "faulty")
}

// HealthNode returns the node on which a ConfigMap reports. It is empty for any other ConfigMap.
func HealthNode(configMap *corev1.ConfigMap) string {
	prefix := DeviceHealthPrefix
	if configMap.Namespace == NodeHealthNamespace {
		prefix = NodeHealthPrefix
	} else if configMap.Namespace != DeviceHealthNamespace {
		return ""
	}
	if node, ok := strings.CutPrefix(configMap.Name, prefix); ok {
		return node
	}
	return ""
}

// ParseHealth returns the faults in a ConfigMap of the device plugin or of NodeD. If one of the
// ConfigMap's keys cannot be read, it returns the faults of the others together with the error.
func ParseHealth(configMap *corev1.ConfigMap) ([]Fault, error) {
	if configMap.Namespace == NodeHealthNamespace {
		return parseKey(configMap, "NodeInfo", nodeFaults)
	}
	chips, chipErr := parseKey(configMap, DeviceReportKey, chipFaults)
	switches, switchErr := parseKey(configMap, "SwitchInfoCfg", switchFaults)
	return append(chips, switches...), errors.Join(chipErr, switchErr)
}

func parseKey(configMap *corev1.ConfigMap, key string, parse func(string, []byte) ([]Fault, error)) ([]Fault, error) {
	faults, err := parse(HealthNode(configMap), []byte(configMap.Data[key]))
	if err != nil {
		return nil, fmt.Errorf("the key %s of the ConfigMap %s/%s is not a health report: %w",
			key, configMap.Namespace, configMap.Name, err)
	}
	return faults, nil
}

// chipLists gives the kind of fault for each suffix that makes a resource's name a list of bad chips.
var chipLists = map[string]string{
	"Unhealthy":        "CardUnhealthy",
	"NetworkUnhealthy": "CardNetworkUnhealthy",
	"Recovering":       "Recovering",
}

// deviceLists returns the lists of chips and faults in a report of the device plugin.
func deviceLists(text []byte) (map[string]string, error) {
	var report struct {
		DeviceInfo struct{ DeviceList map[string]string }
	}
	err := json.Unmarshal(text, &report)
	return report.DeviceInfo.DeviceList, err
}

func chipFaults(node string, text []byte) ([]Fault, error) {
	lists, err := deviceLists(text)
	if err != nil {
		return nil, err
	}
	var described, listed []Fault
	for _, key := range slices.Sorted(maps.Keys(lists)) {
		switch suffix := key[strings.LastIndex(key, "-")+1:]; {
		case suffix == "Fault" && lists[key] != "":
			var entries []struct {
				Type  string `json:"fault_type"`
				Chip  string `json:"npu_name"`
				Level string `json:"fault_level"`
				Codes string `json:"fault_code"`
			}
			if err := json.Unmarshal([]byte(lists[key]), &entries); err != nil {
				return nil, fmt.Errorf("%.64q: %w", key, err)
			}
			for _, entry := range entries {
				described = append(described, Fault{
					Node:   node,
					Device: entry.Chip,
					Kind:   entry.Type,
					Level:  entry.Level,
					Codes:  commaList(entry.Codes),
				})
			}
		case chipLists[suffix] != "":
			for _, chip := range commaList(lists[key]) {
				listed = append(listed, Fault{Node: node, Device: chip, Kind: chipLists[suffix]})
			}
		}
	}
	// A bad chip is usually in a list as well as described, and the description says more.
	listed = slices.DeleteFunc(listed, func(l Fault) bool {
		return slices.ContainsFunc(described, func(d Fault) bool {
			return d.Device == l.Device && d.Kind == l.Kind && !d.Harmless()
		})
	})
	return append(described, listed...), nil
}

// switchFaults returns at most one fault, because the report has one level for all its codes.
func switchFaults(node string, text []byte) ([]Fault, error) {
	if len(text) == 0 {
		return nil, nil // Only A3 and A5 nodes have this report.
	}
	var report struct {
		FaultCode  []string
		FaultLevel string
		NodeStatus string
	}
	if err := json.Unmarshal(text, &report); err != nil {
		return nil, err
	}
	fault := Fault{Node: node, Device: DeviceSwitch, Level: report.FaultLevel}
	if report.NodeStatus != "Healthy" {
		fault.Kind = report.NodeStatus
	}
	for _, entry := range report.FaultCode {
		if code := switchCode(entry); !slices.Contains(fault.Codes, code) {
			fault.Codes = append(fault.Codes, code)
		}
	}
	if fault.Kind == "" && len(fault.Codes) == 0 {
		return nil, nil
	}
	return []Fault{fault}, nil
}

// switchCode takes the code out of an entry, which the device plugin writes as JSON inside a string.
// An entry of any other form is its own code.
func switchCode(entry string) string {
	var event struct{ AssembledFaultCode string }
	if err := json.Unmarshal([]byte(entry), &event); err != nil {
		return entry
	}
	return cmp.Or(event.AssembledFaultCode, entry)
}

func nodeFaults(node string, text []byte) (faults []Fault, err error) {
	var report struct {
		NodeInfo struct {
			NodeStatus   string
			FaultDevList []struct {
				DeviceType string
				DeviceID   int64 `json:"DeviceId"`
				FaultCode  []string
				FaultLevel string
			}
		}
	}
	if err := json.Unmarshal(text, &report); err != nil {
		return nil, err
	}
	if status := report.NodeInfo.NodeStatus; status != "" && status != "Healthy" {
		faults = append(faults, Fault{Node: node, Kind: status})
	}
	for _, part := range report.NodeInfo.FaultDevList {
		faults = append(faults, Fault{
			Node:   node,
			Device: fmt.Sprintf("%s %d", part.DeviceType, part.DeviceID),
			Level:  part.FaultLevel,
			Codes:  part.FaultCode,
		})
	}
	return faults, nil
}

func commaList(text string) []string {
	return slices.Collect(strings.FieldsFuncSeq(text, func(r rune) bool { return r == ',' || r == ' ' }))
}
