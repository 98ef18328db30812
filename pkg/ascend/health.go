package ascend

import (
	"cmp"
	"encoding/json"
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

// String holds the reporter's words as they are, so it may not be safe for a terminal.
func (f Fault) String() string {
	text := "node " + f.Node
	if f.Device != "" {
		text = f.Device + " on " + f.Node
	}
	details := []string{f.Kind, f.Level}
	if len(f.Codes) > 0 {
		details = append(details, "code "+strings.Join(f.Codes, " "))
	}
	return text + ": " + cmp.Or(strings.Join(slices.DeleteFunc(details, func(d string) bool { return d == "" }), ", "), "faulty")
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

// ParseHealth returns the faults in a ConfigMap of the device plugin or of NodeD.
func ParseHealth(configMap *corev1.ConfigMap) ([]Fault, error) {
	key, parse := "DeviceInfoCfg", chipFaults
	if configMap.Namespace == NodeHealthNamespace {
		key, parse = "NodeInfo", nodeFaults
	}
	faults, err := parse(HealthNode(configMap), []byte(configMap.Data[key]))
	if err != nil {
		return nil, fmt.Errorf("the key %s of the ConfigMap %s/%s is not a health report: %w", key, configMap.Namespace, configMap.Name, err)
	}
	return faults, nil
}

// chipLists gives the kind of fault for each suffix that makes a resource's name a list of bad chips.
var chipLists = map[string]string{"Unhealthy": "CardUnhealthy", "NetworkUnhealthy": "CardNetworkUnhealthy", "Recovering": "Recovering"}

func chipFaults(node string, text []byte) ([]Fault, error) {
	var report struct {
		DeviceInfo struct{ DeviceList map[string]string }
	}
	if err := json.Unmarshal(text, &report); err != nil {
		return nil, err
	}
	var described, listed []Fault
	lists := report.DeviceInfo.DeviceList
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
				described = append(described, Fault{Node: node, Device: entry.Chip, Kind: entry.Type, Level: entry.Level, Codes: commaList(entry.Codes)})
			}
		case chipLists[suffix] != "":
			for _, chip := range commaList(lists[key]) {
				listed = append(listed, Fault{Node: node, Device: chip, Kind: chipLists[suffix]})
			}
		}
	}
	// A bad chip is usually in a list as well as described, and the description says more.
	listed = slices.DeleteFunc(listed, func(l Fault) bool {
		return slices.ContainsFunc(described, func(d Fault) bool { return d.Device == l.Device && d.Kind == l.Kind && !d.Harmless() })
	})
	return append(described, listed...), nil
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
		faults = append(faults, Fault{Node: node, Device: fmt.Sprintf("%s %d", part.DeviceType, part.DeviceID), Level: part.FaultLevel, Codes: part.FaultCode})
	}
	return faults, nil
}

func commaList(text string) []string {
	return slices.Collect(strings.FieldsFuncSeq(text, func(r rune) bool { return r == ',' || r == ' ' }))
}
