package ascend

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// Settings gives meaning to the labels and annotations of a workload.
type Settings struct {
	Labels, Annotations map[string]string
}

// MindIE reports whether the workload is an inference job of MindIE.
func (s Settings) MindIE() bool { return s.hasLabels(LabelJobID, LabelApp) }

// SoftShare reports whether the workload's NPU requests are percentages of one chip.
func (s Settings) SoftShare() bool {
	return s.hasLabels(LabelSoftShareCores, LabelSoftShareMemory, LabelSoftSharePolicy)
}

// SoftSuperPods reports whether the scheduler, not the block size, groups pods into super pods.
func (s Settings) SoftSuperPods() bool { return s.Labels[LabelSuperPodAffinity] == "soft" }

// PodRescheduling reports whether Volcano replaces single pods after a fault.
func (s Settings) PodRescheduling() bool { return s.Labels[LabelPodRescheduling] == "on" }

// HotSwitch reports whether a pod on degraded hardware is replaced while it still runs.
func (s Settings) HotSwitch() bool { return s.Labels[LabelSubHealthy] == "hotSwitch" }

// FaultRetryTimes is how often Volcano may replace failed pods. It is 0 if the label is absent.
func (s Settings) FaultRetryTimes() (int32, error) {
	value := s.Labels[LabelFaultRetryTimes]
	if value == "" {
		return 0, nil
	}
	times, err := strconv.ParseInt(value, 10, 32)
	if err != nil {
		return 0, err
	}
	return int32(times), nil
}

func (s Settings) hasLabels(keys ...string) bool {
	for _, key := range keys {
		if _, ok := s.Labels[key]; !ok {
			return false
		}
	}
	return true
}

// ScaleOut is the network between the super pods of an A5 job. Empty leaves the choice to the devices.
type ScaleOut string

const (
	ScaleOutRoCE ScaleOut = "ROCE"
	ScaleOutUBoE ScaleOut = "UBOE"
)

// ScaleOut returns the network that the workload asks for, which may be neither of the known two.
func (s Settings) ScaleOut() ScaleOut {
	return ScaleOut(strings.ToUpper(strings.TrimSpace(s.Labels[LabelScaleOutType])))
}

// Valid reports whether the value is empty or a known network.
func (o ScaleOut) Valid() bool { return o == "" || o == ScaleOutRoCE || o == ScaleOutUBoE }

// RecoverStrategy is a way for MindIO to recover a training process.
type RecoverStrategy string

const (
	StrategyRetry           RecoverStrategy = "retry"
	StrategyRecover         RecoverStrategy = "recover"
	StrategyRecoverInPlace  RecoverStrategy = "recover-in-place"
	StrategyDump            RecoverStrategy = "dump"
	StrategyExit            RecoverStrategy = "exit"
	StrategyElasticTraining RecoverStrategy = "elastic-training"
)

// RecoverStrategies lists the strategies that mean something.
var RecoverStrategies = []RecoverStrategy{
	StrategyRetry, StrategyRecover, StrategyRecoverInPlace, StrategyDump, StrategyExit, StrategyElasticTraining,
}

// Strategies returns the words of the workload's list, known or not. They are not trimmed,
// because ClusterD reads the same list and does not trim them either.
func (s Settings) Strategies() []RecoverStrategy {
	list := s.Annotations[AnnotationRecoverStrategy]
	if list == "" {
		return nil
	}
	var strategies []RecoverStrategy
	for word := range strings.SplitSeq(list, ",") {
		strategies = append(strategies, RecoverStrategy(word))
	}
	return strategies
}

// ElasticTraining reports whether the job may train on fewer pods than it asks for.
func (s Settings) ElasticTraining() bool {
	return slices.Contains(s.Strategies(), StrategyElasticTraining)
}

// SuperPodBlock is the size of a logical super pod in NPUs, or 0 if the workload sets none.
// pod is the request of its first role that has NPUs.
func (s Settings) SuperPodBlock(pod NPURequest) int64 {
	if block, err := strconv.ParseInt(s.Annotations[AnnotationSuperPodBlock], 10, 64); err == nil && block != 0 {
		return max(block, 0)
	}
	if s.Annotations[AnnotationSchedulePolicy] != PolicyMultilevel || pod.Resource != Resource910 {
		return 0
	}
	levels, err := ParseAffinityConfig(s.Annotations[AnnotationAffinityConfig])
	if err != nil {
		return 0
	}
	return max(levels["level1"], 0) * pod.Count
}

// LogicalSuperPod numbers the super pod of the pod at a position, when each pod has npus NPUs.
func LogicalSuperPod(position int, block, npus int64) int {
	if block <= 0 || npus <= 0 {
		return 0
	}
	return int(int64(position) / max(1, block/npus))
}

// ParseAffinityConfig reads "level1=4,level2=8" as the number of pods at each level of the network.
func ParseAffinityConfig(config string) (map[string]int64, error) {
	levels := map[string]int64{}
	for pair := range strings.SplitSeq(config, ",") {
		name, value, _ := strings.Cut(pair, "=")
		pods, err := strconv.ParseInt(value, 10, 32)
		if err != nil {
			return nil, fmt.Errorf("%.64q is not of the form level1=4", pair)
		}
		levels[name] = pods
	}
	return levels, nil
}
