package ascend

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
)

// AnnotationNodeDevices is a JSON object with a key for each device of a node.
const AnnotationNodeDevices = "baseDeviceInfos"

// softShareUnits is what one chip adds to a node's capacity under soft share.
const softShareUnits = 100

// Resource returns the resource under which a node offers the device. The name of a static vNPU, such as
// Ascend910-4c-100-0, ends with its own number and that of its chip.
func (c Chip) Resource() corev1.ResourceName {
	words := strings.Split(c.Name, "-")
	if i := slices.IndexFunc(words, isNumber); i >= 0 {
		words = words[:i]
	}
	return corev1.ResourceName(ResourcePrefix + strings.Join(words, "-"))
}

// ChipsBehind returns the number of devices behind a node's capacity, and whether pods share them. listed is the number
// that the node's annotation has, or 0. The count is 0 if nothing tells it.
func ChipsBehind(resource corev1.ResourceName, capacity int64, listed int) (count int64, isShared bool) {
	kind, known := KindOf(resource), int64(listed)
	switch {
	case kind == DynamicVNPU, kind == WholeNPU && known > 0 && capacity > known && capacity%known == 0:
		return known, true
	case kind == WholeNPU && known == 0 && capacity > 0 && capacity%softShareUnits == 0:
		return capacity / softShareUnits, true
	}
	return max(capacity, known), false
}

// FitsOn reports whether the plugin finds chips for a pod among a node's free ones. A pod gets as few groups as
// possible, and the same number of chips from each.
func (h *Hardware) FitsOn(free []int, count int64) bool {
	if h.Group == 0 {
		return int64(len(free)) >= count
	}
	needed := (count + h.Group - 1) / h.Group
	share := count / needed
	byGroup := map[int64]int64{}
	for _, id := range free {
		group := int64(id) / h.Group
		if byGroup[group]++; byGroup[group] == share {
			needed--
		}
	}
	return needed <= 0
}

func parseChips(names []string) ([]Chip, error) {
	chips := make([]Chip, len(names))
	for i, name := range names {
		id, ok := chipID(name)
		if !ok {
			return nil, fmt.Errorf("%.32q is not the name of a chip", name)
		}
		chips[i] = Chip{Name: name, ID: id}
	}
	return chips, nil
}

func garbledAnnotation(key string, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("the annotation %s is garbled: %w", key, err)
}

// ParseNodeDevices returns the devices in a node's annotations. Older device plugins write none.
func ParseNodeDevices(annotations map[string]string) ([]Chip, error) {
	text, ok := annotations[AnnotationNodeDevices]
	if !ok {
		return nil, nil
	}
	var devices map[string]struct{}
	if err := json.Unmarshal([]byte(text), &devices); err != nil {
		return nil, garbledAnnotation(AnnotationNodeDevices, err)
	}
	chips, err := parseChips(slices.Sorted(maps.Keys(devices)))
	return chips, garbledAnnotation(AnnotationNodeDevices, err)
}

// ParsePodDevices returns the devices of a pod that asks for a resource, or none if no annotation names them yet.
// Unlike HeldChips, it reports a garbled annotation, and also reads what the scheduler has only chosen.
func ParsePodDevices(annotations map[string]string, resource corev1.ResourceName) ([]Chip, error) {
	report, hasReport := DeviceAnnotation(annotations)
	if hasReport && !json.Valid([]byte(report)) {
		return nil, errors.New("the annotation with its devices is not JSON")
	}
	key := AnnotationRealDevices
	names := commaList(annotations[key])
	switch kind := KindOf(resource); {
	case len(names) > 0:
	case hasReport && kind == WholeNPU: // For a vNPU, the report has no physical number.
		var parsed struct {
			Devices []struct {
				ID string `json:"device_id"`
			}
		}
		if err := json.Unmarshal([]byte(report), &parsed); err != nil {
			return nil, fmt.Errorf("the annotation with its devices is garbled: %w", err)
		}
		key = "with its devices"
		for _, device := range parsed.Devices {
			names = append(names, strings.TrimPrefix(string(resource), ResourcePrefix)+"-"+device.ID)
		}
	case resource != ResourceA5: // On A5, the scheduler's choice is in logical numbers.
		key = string(resource)
		names = commaList(annotations[key])
		for i, name := range names {
			// AI cores are written as a chip's number and a template, such as 3-vir04.
			if number, _, _ := strings.Cut(name, "-"); kind == DynamicVNPU && isNumber(number) {
				names[i] = number
			}
		}
	}
	chips, err := parseChips(names)
	return chips, garbledAnnotation(key, err)
}

func isNumber(text string) bool {
	return text != "" && strings.Trim(text, "0123456789") == ""
}

// ChipReport is the state of each chip in a report of the device plugin.
type ChipReport struct {
	// Free has the devices from which Ascend's Volcano plugin chooses, for each resource that the report lists.
	Free map[corev1.ResourceName][]Chip
	Dead []DeadChip
	// These have physical numbers.
	NetworkUnhealthy, Recovering []int
	// SuperPod is negative outside a super pod.
	SuperPod int
}

// ParseChipReport is stricter than ParseDeadChips: it fails if a list has something that is not a chip.
func ParseChipReport(text string) (*ChipReport, error) {
	parsed := struct {
		DeviceInfo struct{ DeviceList map[string]string }
		SuperPodID int
	}{SuperPodID: -1}
	if err := json.Unmarshal([]byte(text), &parsed); err != nil {
		return nil, err
	}
	lists := parsed.DeviceInfo.DeviceList
	if len(lists) == 0 {
		return nil, errors.New("it has no DeviceList")
	}
	report := &ChipReport{Free: map[corev1.ResourceName][]Chip{}, Dead: deadChips(lists), SuperPod: parsed.SuperPodID}
	for _, key := range slices.Sorted(maps.Keys(lists)) {
		suffix := key[strings.LastIndex(key, "-")+1:]
		isFreeList := slices.Contains(KnownResources, corev1.ResourceName(key))
		if !isFreeList && chipLists[suffix] == "" {
			continue
		}
		chips, err := parseChips(commaList(lists[key]))
		if err != nil {
			return nil, fmt.Errorf("%.64q: %w", key, err)
		}
		if isFreeList {
			report.Free[corev1.ResourceName(key)] = chips
		}
		for _, chip := range chips {
			switch suffix {
			case "NetworkUnhealthy":
				report.NetworkUnhealthy = append(report.NetworkUnhealthy, chip.ID)
			case "Recovering":
				report.Recovering = append(report.Recovering, chip.ID)
			}
		}
	}
	return report, nil
}
