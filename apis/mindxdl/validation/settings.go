package validation

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/layout"
	"github.com/ascendjob/ascendjob-apiserver/pkg/ascend"
)

// maxCheckedStrategies bounds the warnings about one annotation, which can hold 250,000 words.
const maxCheckedStrategies = 20

// labelValues lists the known values of the labels that the controller or another Ascend component reads.
var labelValues = map[string][]string{
	ascend.LabelFaultScheduling:  {"grace", "force", "off", "external-grace", "external-force"},
	ascend.LabelPodRescheduling:  {"on", "off"},
	ascend.LabelProcessRecover:   {"on", "off", "pause"},
	ascend.LabelSubHealthy:       {"ignore", "graceExit", "forceExit", "hotSwitch"},
	ascend.LabelSuperPodAffinity: {"soft", "hard"},
	ascend.LabelTorAffinity:      {"large-model-schema", "normal-schema", "null"},
	ascend.LabelSoftSharePolicy:  {"fixed-share", "elastic", "best-effort"},
}

// checkSettings validates the job's labels and annotations.
func (c *checker) checkSettings() {
	c.checkFramework()
	labels := c.gang.Labels
	if !c.gang.ScaleOut().Valid() {
		path := labelsPath.Key(ascend.LabelScaleOutType)
		c.reject(field.NotSupported(path, labels[ascend.LabelScaleOutType], []string{"roce", "uboe"}))
	}
	if _, ok := labels[ascend.LabelScalingRule]; ok {
		for _, key := range []string{ascend.LabelScalingGroup, ascend.LabelJobID} {
			if _, ok := labels[key]; !ok {
				c.reject(field.Required(labelsPath.Key(key), "the label "+ascend.LabelScalingRule+" needs it"))
			}
		}
	}
	c.checkRetryTimes()

	for _, key := range slices.Sorted(maps.Keys(labelValues)) {
		if value, ok := labels[key]; ok && !slices.Contains(labelValues[key], value) {
			c.warn(labelsPath.Key(key), "%q means nothing; %s", value, suggest(value, labelValues[key]))
		}
	}
	if app := labels[ascend.LabelApp]; c.gang.MindIE() && !strings.Contains(app, "mindie") {
		c.warn(labelsPath.Key(ascend.LabelApp),
			"together with the label %s, it makes this a MindIE job, which gets none of %s's variables",
			ascend.LabelJobID, ascend.LabelFramework)
	}
	strategies := c.gang.Strategies()
	for _, strategy := range strategies[:min(len(strategies), maxCheckedStrategies)] {
		if !slices.Contains(ascend.RecoverStrategies, strategy) {
			c.warn(annotationsPath.Key(ascend.AnnotationRecoverStrategy),
				"%.64q is ignored; %s", strategy, suggest(strategy, ascend.RecoverStrategies))
		}
	}
	c.warnOfTopology()
	c.warnOfSwappedKeys()
}

func (c *checker) checkFramework() {
	path := labelsPath.Key(ascend.LabelFramework)
	frameworks := slices.Sorted(maps.Keys(layout.Leaders))
	switch framework := c.gang.Framework; {
	case framework == "":
		c.reject(field.Required(path, "must be "+list(frameworks)))
	case !slices.Contains(frameworks, framework):
		err := field.NotSupported(path, framework, frameworks)
		if meant, ok := nearest(framework, frameworks); ok {
			err.Detail += "; did you mean " + strconv.Quote(string(meant)) + "?"
		}
		c.reject(err)
	}
}

func (c *checker) checkRetryTimes() {
	path := labelsPath.Key(ascend.LabelFaultRetryTimes)
	value := c.gang.Labels[ascend.LabelFaultRetryTimes]
	switch _, err := c.gang.FaultRetryTimes(); {
	case err == nil:
	case c.gang.Job.Spec.RunPolicy.BackoffLimit == nil:
		c.reject(field.Invalid(path, value, "must be a whole number, such as \"3\""))
	default:
		c.warn(path, "%q is not a whole number, so Volcano will replace no failed pod", value)
	}
}

func (c *checker) warnOfTopology() {
	annotations := c.gang.Annotations
	for _, key := range []string{ascend.AnnotationSuperPodBlock, ascend.AnnotationRackBlock} {
		if value, ok := annotations[key]; ok && positive(value) == 0 {
			c.warn(annotationsPath.Key(key), "%.64q is not a number of NPUs above 0, so it sets no block size", value)
		}
	}
	if policy, ok := annotations[ascend.AnnotationSchedulePolicy]; ok && ascend.HardwareByPolicy(policy) == nil {
		var policies []string
		for _, hardware := range ascend.HardwareTable {
			policies = append(policies, hardware.Policies...)
		}
		c.warn(policyPath, "%.64q is not a known policy; %s", policy, suggest(policy, policies))
	}
	if config, ok := annotations[ascend.AnnotationAffinityConfig]; ok {
		if _, err := ascend.ParseAffinityConfig(config); err != nil {
			c.warn(annotationsPath.Key(ascend.AnnotationAffinityConfig), "%v", err)
		}
	}
}

// positive parses text as a number. It returns 0 unless the number is above 0.
func positive(text string) int64 {
	number, err := strconv.ParseInt(text, 10, 64)
	if err != nil {
		return 0
	}
	return max(number, 0)
}
