package simulator

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/ascendjob/ascendjob-apiserver/pkg/ascend"
)

const (
	deviceInfoKey = "DeviceInfoCfg"
	// labelConsumer is the label by which ClusterD and Ascend's Volcano plugin find the reports.
	labelConsumer = "mx-consumer-cim"
	// annotationChecksum tells a report that the simulator wrote from one that a user has changed.
	annotationChecksum = "sandbox.mindxdl.gitee.com/checksum"

	faultTypeDeadChip  = "CardUnhealthy"
	faultLevelDeadChip = "SeparateNPU"
	// faultCodeDeadChip is Huawei's code for a chip that is no longer found.
	faultCodeDeadChip = "40F84E00"
)

// deviceInfoReport is the device plugin's report on one node.
type deviceInfoReport struct {
	DeviceInfo  deviceInfo
	SuperPodID  int
	ServerIndex int
	// CheckCode is the checksum of DeviceInfo. ClusterD ignores a report in which it is wrong.
	CheckCode string
}

// deviceInfo has its fields in the order in which ClusterD computes the checksum.
type deviceInfo struct {
	DeviceList map[string]string
	UpdateTime int64
}

// chipFault describes a bad chip.
type chipFault struct {
	Type            string `json:"fault_type"`
	Chip            string `json:"npu_name"`
	LargeModelLevel string `json:"large_model_fault_level"`
	Level           string `json:"fault_level"`
	Handling        string `json:"fault_handling"`
	Code            string `json:"fault_code"`
}

func deadChipFault(chip string) chipFault {
	return chipFault{
		Type:            faultTypeDeadChip,
		Chip:            chip,
		LargeModelLevel: faultLevelDeadChip,
		Level:           faultLevelDeadChip,
		Handling:        faultLevelDeadChip,
		Code:            faultCodeDeadChip,
	}
}

// parseChipFault reads the value of AnnotationChipFault. It returns the chips in order, each once.
func (m *Model) parseChipFault(value string) ([]int, error) {
	var chips []int
	for word := range strings.SplitSeq(value, ",") {
		chip, err := strconv.Atoi(strings.TrimSpace(word))
		if err != nil || chip < 0 || chip >= m.chips {
			const format = "the annotation %s is %.64q and is ignored; " +
				`it must list chips from 0 to %d, as in "3" or "3,5"`
			return nil, fmt.Errorf(format, AnnotationChipFault, value, m.chips-1)
		}
		chips = append(chips, chip)
	}
	slices.Sort(chips)
	return slices.Compact(chips), nil
}

// deadChips returns the chips that a simulated node's annotation lists. The reporter warns about a bad value.
func deadChips(node *corev1.Node) []int {
	value, annotated := node.Annotations[AnnotationChipFault]
	if !annotated {
		return nil
	}
	host, simulated := machineOf(node)
	if !simulated {
		return nil
	}
	chips, _ := host.parseChipFault(value)
	return chips
}

// listKey is the key of a list in a report, such as huawei.com/Ascend910-Unhealthy.
func (m *Model) listKey(suffix string) string { return ascend.ResourcePrefix + m.family() + suffix }

func (m *Model) deviceList(taken, dead []int) map[string]string {
	var free []int
	var unhealthy []string
	faults := []chipFault{}
	for chip := range m.chips {
		if slices.Contains(dead, chip) {
			unhealthy = append(unhealthy, m.chipName(chip))
			faults = append(faults, deadChipFault(m.chipName(chip)))
		} else if !slices.Contains(taken, chip) {
			free = append(free, chip)
		}
	}
	list := map[string]string{
		m.listKey(""):                  "",
		m.listKey("-Unhealthy"):        strings.Join(unhealthy, ","),
		m.listKey("-NetworkUnhealthy"): "",
		m.listKey("-Recovering"):       "",
		m.listKey("-Fault"):            mustMarshal(faults),
	}
	if m.isStaticVNPU() {
		list[string(m.resource)] = m.chipList(free)
	} else {
		list[m.listKey("")] = m.chipList(free)
	}
	return list
}

func (m machine) reportConfigMap(deviceList map[string]string, updateTime int64) *corev1.ConfigMap {
	info := deviceInfo{DeviceList: deviceList, UpdateTime: updateTime}
	report := mustMarshal(deviceInfoReport{
		DeviceInfo:  info,
		SuperPodID:  m.reportedSuperPod(),
		ServerIndex: m.number,
		CheckCode:   checksum(mustMarshal(info)),
	})
	return &corev1.ConfigMap{
		ObjectMeta: metav1.ObjectMeta{
			Namespace:   ascend.DeviceHealthNamespace,
			Name:        ascend.DeviceHealthPrefix + m.nodeName(),
			Labels:      map[string]string{labelConsumer: "true"},
			Annotations: map[string]string{annotationChecksum: checksum(report)},
		},
		Data: map[string]string{deviceInfoKey: report},
	}
}

func checksum(text string) string {
	sum := sha256.Sum256([]byte(text))
	return hex.EncodeToString(sum[:])
}
