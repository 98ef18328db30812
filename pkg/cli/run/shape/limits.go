package shape

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/layout"
	"github.com/ascendjob/ascendjob-apiserver/pkg/ascend"
)

// limits are the rules for the pods of one job.
type limits struct {
	hardware *ascend.Hardware
	// isNamed is false if neither the nodes nor the job say what the hardware is.
	isNamed bool
	// largest is the most NPUs that a node gives to a pod.
	largest int64
	// preferred, if set, is the most NPUs that a pod gets unless the user asks for more.
	preferred int64
	// block, if set, is the size of a logical super pod that the job asks for.
	block int64
}

// limitsOf returns the rules on one kind of node. It adds to the shape what makes the plugin apply the same rules.
func limitsOf(r Request, k *kind, shape *Shape) limits {
	asked := max(r.NPUsPerPod, r.Template.Count)
	l := limits{
		hardware:  &ascend.Hardware{Name: "these nodes"},
		largest:   cmp.Or(k.size(), asked, usualNodeSize),
		preferred: r.Template.Count,
	}
	switch request := (ascend.NPURequest{Resource: k.resource}); {
	case request.Kind() == ascend.StaticVNPU:
		l.largest = 1
	case r.OtherScheduler:
	case !isTrainingChip(k.resource):
		l.largest = min(l.largest, r.MaxInferenceChips(request))
	default:
		hardware, isNamed := nameHardware(r, k, shape)
		// Without any knowledge of the nodes, the user's word counts. The server warns of a doubtful number.
		if hardware == nil || !isNamed && k.size() == 0 && asked > 0 && !slices.Contains(hardware.Counts, asked) {
			break
		}
		l.hardware, l.isNamed = hardware, isNamed && hardware.Counts != nil
		l.preferred = cmp.Or(l.preferred, hardware.WholeNode)
		if k.size() == 0 && hardware.Counts != nil {
			l.largest = cmp.Or(nodeSizeIn(r.policy()), slices.Max(hardware.Counts))
		}
		if hardware.SuperPodNode > 0 {
			l.block = r.SuperPodBlock(request)
		}
	}
	return l
}

// nodeSizeIn returns the size of a node that a policy such as chip2-node8 names, or 0. The plugin has the same rules
// for some policies whose nodes differ.
func nodeSizeIn(policy string) (npus int64) {
	_, _ = fmt.Sscanf(policy, "chip%d-node%d", new(int), &npus) // Another form leaves it 0.
	return npus
}

// nameHardware returns the hardware by which the plugin will validate the job, or nil if the plugin does not know it.
func nameHardware(r Request, k *kind, shape *Shape) (hardware *ascend.Hardware, isNamed bool) {
	selected := r.AcceleratorType
	if selected == "" && ascend.HardwareByAccelerator(k.acceleratorType) != nil {
		selected = k.acceleratorType
		shape.NodeSelector[ascend.LabelAcceleratorType] = selected
	}
	// The plugin schedules A5 chips only under a policy.
	if k.resource == ascend.ResourceA5 && r.policy() == "" {
		shape.Annotations[ascend.AnnotationSchedulePolicy] = ascend.PolicyNode8
		if len(k.superPods) > 0 || r.Annotations[ascend.AnnotationSuperPodBlock] != "" {
			shape.Annotations[ascend.AnnotationSchedulePolicy] = ascend.PolicyA5SuperPod
		}
	}
	settings := ascend.Settings{Annotations: map[string]string{}}
	maps.Copy(settings.Annotations, r.Annotations)
	maps.Copy(settings.Annotations, shape.Annotations)
	return settings.Hardware(selected)
}

// counts returns the legal numbers of NPUs in a pod, up to most, for a job of one pod or of several.
func (l limits) counts(pods int, most int64) (counts []int64) {
	legal := l.hardware.LegalCounts(pods)
	for count := int64(1); count <= min(most, layout.MaxNPUsPerPod); count++ {
		if legal == nil || slices.Contains(legal, count) {
			counts = append(counts, count)
		}
	}
	return counts
}

// fullPod is the size of each pod in a job of several. It is 0 if the nodes are too small for such a job.
func (l limits) fullPod() int64 {
	counts := l.counts(2, min(l.preferred, l.largest))
	if len(counts) == 0 {
		counts = l.counts(2, l.largest)
	}
	return slices.Max(append(counts, 0))
}

// divide returns the size and the number of the pods. It prefers one pod, and otherwise takes full pods.
func (l limits) divide(r Request) (perPod, pods int64, err error) {
	total := cmp.Or(r.NPUs, r.NPUsPerPod, r.Template.Count, 1)
	perPod = l.fullPod()
	sole := l.counts(1, cmp.Or(perPod, l.largest))
	if r.NPUsPerPod > 0 {
		perPod = r.NPUsPerPod
		sole = []int64{perPod}
		if legal := l.counts(int(min((total-1)/perPod+1, 2)), l.largest); !slices.Contains(legal, perPod) {
			return 0, 0, fmt.Errorf("--npus-per-pod %d is not legal %s: a pod of this job may have %s NPUs",
				perPod, l.where(), list(legal))
		}
	}
	step := perPod
	if perPod > 0 && l.block > 0 && total > l.block {
		step = max(l.block/perPod, 1) * perPod
	}
	switch {
	case slices.Contains(sole, total):
		return total, 1, nil
	case step == 0 || total%step != 0:
		return 0, 0, l.illegalTotal(r, total, sole, step)
	case total/perPod > layout.MaxReplicas:
		return 0, 0, fmt.Errorf("--npus %d needs more than %d pods, which is the limit", total, layout.MaxReplicas)
	}
	return perPod, total / perPod, nil
}

func (l limits) illegalTotal(r Request, total int64, sole []int64, step int64) error {
	all := slices.Clone(sole)
	legal := list(sole)
	if step > 0 {
		all = append(all, total/step*step, (total/step+1)*step)
		legal = fmt.Sprintf("a multiple of %d", step)
		if smaller := slices.DeleteFunc(sole, func(n int64) bool { return n%step == 0 }); len(smaller) > 0 {
			legal = strings.Replace(list(smaller), " or ", ", ", 1) + " or " + legal
		}
	}
	all = slices.DeleteFunc(all, func(n int64) bool { return n <= 0 })
	slices.Sort(all)
	above, _ := slices.BinarySearch(all, total)
	nearest := all[max(above-1, 0):min(above+1, len(all))]

	where := l.where()
	switch {
	case step == l.block && step > l.fullPod():
		where = fmt.Sprintf("with the annotation %s: %d", ascend.AnnotationSuperPodBlock, l.block)
	case r.NPUsPerPod > 0:
		where = fmt.Sprintf("with --npus-per-pod %d", r.NPUsPerPod)
	}
	return fmt.Errorf("%d NPUs are not legal %s: --npus may be %s; the nearest is %s",
		total, where, legal, list(nearest))
}

func (l limits) where() string {
	if !l.isNamed && l.hardware.Counts != nil {
		return fmt.Sprintf("on %s, which Volcano assumes if no %s is known",
			l.hardware.Name, ascend.LabelAcceleratorType)
	}
	return "on " + l.hardware.Name
}

// list writes "1, 2, 4 or 8", or "1 to 8" if no number is left out.
func list(counts []int64) string {
	last := len(counts) - 1
	switch {
	case last < 0:
		return "no"
	case last == 0:
		return fmt.Sprint(counts[0])
	case last > 2 && counts[last]-counts[0] == int64(last):
		return fmt.Sprintf("%d to %d", counts[0], counts[last])
	}
	first := strings.Trim(fmt.Sprint(counts[:last]), "[]")
	return fmt.Sprintf("%s or %d", strings.ReplaceAll(first, " ", ", "), counts[last])
}
