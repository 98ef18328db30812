package validation

import (
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/layout"
	"github.com/ascendjob/ascendjob-apiserver/pkg/ascend"
)

// These settings work only on the job itself, because the controller or ClusterD reads them there.
var (
	jobOnlyLabels = []string{ascend.LabelFaultRetryTimes, ascend.LabelScaleOutType, ascend.LabelSuperPodAffinity}

	jobOnlyAnnotations = []string{ascend.AnnotationSuperPodBlock, ascend.AnnotationRecoverStrategy}
)

// pluginLabels are the labels that the plugin reads from both the job and its pods. It joins different values into one,
// which it then does not recognize.
var pluginLabels = []string{
	ascend.LabelFaultScheduling, ascend.LabelFaultRetryTimes, ascend.LabelPodRescheduling, ascend.LabelProcessRecover,
	ascend.LabelSubHealthy, ascend.LabelSuperPodAffinity, ascend.LabelTorAffinity,
}

// JobKeys returns the keys of the labels and annotations that belong on a job, and not only on its pod templates.
func JobKeys() (labels, annotations []string) {
	labels = slices.Concat(jobOnlyLabels, pluginLabels, []string{
		ascend.LabelFramework, ascend.LabelRingController, ascend.LabelDuo, ascend.LabelDistributed,
		ascend.Label310Strategy, ascend.LabelSoftShareCores, ascend.LabelSoftShareMemory, ascend.LabelSoftSharePolicy,
		ascend.LabelKueueQueue, ascend.LabelKueuePriorityClass, ascend.LabelKueueMaxSeconds,
	})
	return labels, slices.Concat(jobOnlyAnnotations, inheritedAnnotations)
}

func templateMetadataPath(role *layout.Role) *field.Path {
	return RolePath(role).Child("template", "metadata")
}

// warnOfSwappedKeys warns of a job's labels that should be annotations, and the reverse.
func (c *checker) warnOfSwappedKeys() {
	for _, key := range slices.Concat(inheritedAnnotations, []string{ascend.AnnotationRecoverStrategy}) {
		if c.gang.Labels[key] != "" && c.gang.Annotations[key] == "" {
			c.warn(labelsPath.Key(key), "is read from the annotations, not the labels; move it to %s", annotationsPath)
		}
	}
	for _, key := range slices.Concat(pluginLabels, []string{ascend.LabelScaleOutType}) {
		if c.gang.Annotations[key] != "" && c.gang.Labels[key] == "" {
			c.warn(annotationsPath.Key(key), "is read from the labels, not the annotations; move it to %s", labelsPath)
		}
	}
}

// warnOfTemplateKeys warns of a template's labels and annotations that belong on the job.
func (c *checker) warnOfTemplateKeys(view pluginView) {
	const jobOnly = "works only if the job itself has it; set it in the job's %s"
	for _, role := range view.roles {
		labels := templateMetadataPath(role).Child("labels")
		for _, key := range jobOnlyLabels {
			if role.Template.Labels[key] != "" && c.gang.Labels[key] == "" {
				c.warn(labels.Key(key), jobOnly, labelsPath)
			}
		}
		for _, key := range pluginLabels {
			if value, ok := role.Template.Labels[key]; ok && !strings.EqualFold(value, view.Labels[key]) {
				c.warn(labels.Key(key), "%.64q differs from %.64q elsewhere in the job, so Ascend's Volcano plugin "+
					"follows neither; set it only in the job's %s", value, view.Labels[key], labelsPath)
			}
		}

		annotations := templateMetadataPath(role).Child("annotations")
		for _, key := range jobOnlyAnnotations {
			if role.Template.Annotations[key] != "" && c.gang.Annotations[key] == "" {
				c.warn(annotations.Key(key), jobOnly, annotationsPath)
			}
		}
		for _, key := range inheritedAnnotations {
			if c.gang.Annotations[key] == "" && role.Template.Annotations[key] != view.Annotations[key] {
				c.warn(annotations.Key(key), "differs between the roles, and Ascend's Volcano plugin reads it from "+
					"any one pod; set it in the job's %s", annotationsPath)
			}
		}
	}
}

// warnOfPodGroupSettings warns of a queue, a priority or a gang size that does not reach the PodGroup.
// Volcano takes those from a pod only when it creates the PodGroup itself.
func (c *checker) warnOfPodGroupSettings() {
	policy := c.gang.SchedulingPolicy()
	roles := c.schedulers.Grouped(c.gang)
	if len(roles) == 0 {
		const ignored = "has no effect, because the job gets no Volcano PodGroup; %s"
		if c.gang.Queue() != ascend.DefaultQueue {
			c.warn(schedulingPath.Child("queue"), ignored, "remove it, or have Volcano schedule the job as a gang")
		}
		if policy.PriorityClass != "" && !slices.ContainsFunc(c.gang.Roles, hasPriorityClass) {
			c.warn(schedulingPath.Child("priorityClass"), ignored, "set priorityClassName in the pod templates")
		}
		return
	}

	c.warnOfPodGroupKeys(field.NewPath("metadata"), c.gang.Settings)
	for _, role := range roles {
		template := role.Template
		c.warnOfPodGroupKeys(templateMetadataPath(role),
			ascend.Settings{Labels: template.Labels, Annotations: template.Annotations})
		if hasPriorityClass(role) && policy.PriorityClass == "" {
			c.warn(podSpecPath(role).Child("priorityClassName"),
				"Volcano orders and preempts jobs by their PodGroup's priority, not their pods'; also set %s to %.64q",
				schedulingPath.Child("priorityClass"), template.Spec.PriorityClassName)
		}
		if template.Annotations[ascend.AnnotationPodGroup] != "" {
			c.warn(templateMetadataPath(role).Child("annotations").Key(ascend.AnnotationPodGroup),
				"is replaced by the name of the job's own PodGroup; remove it, and use %s", schedulingPath)
		}
	}
}

func hasPriorityClass(role *layout.Role) bool { return role.Template.Spec.PriorityClassName != "" }

func (c *checker) warnOfPodGroupKeys(metadata *field.Path, settings ascend.Settings) {
	check := func(path *field.Path, key, value string) {
		if name, effective := c.podGroupSetting(key, value); name != "" && !effective {
			c.warn(Key(path, key), "has no effect on the job's PodGroup; set %s to %.64q instead",
				schedulingPath.Child(name), value)
		}
	}
	for _, key := range slices.Sorted(maps.Keys(settings.Labels)) {
		// A label without a prefix is more likely the user's own, to select jobs by.
		if strings.Contains(key, "/") {
			check(metadata.Child("labels"), key, settings.Labels[key])
		}
	}
	for _, key := range slices.Sorted(maps.Keys(settings.Annotations)) {
		check(metadata.Child("annotations"), key, settings.Annotations[key])
	}
}

// podGroupSetting returns the field of schedulingPolicy that a key such as scheduling.volcano.sh/queue-name
// is meant to set, or "". effective is true if the PodGroup has that setting anyway.
func (c *checker) podGroupSetting(key, value string) (name string, effective bool) {
	prefix, word, hasPrefix := strings.Cut(key, "/")
	if !hasPrefix {
		word = key
	} else if !strings.HasSuffix(prefix, "volcano.sh") && prefix != "scheduling.k8s.io" {
		return "", false
	}
	policy := c.gang.SchedulingPolicy()
	switch strings.ToLower(strings.ReplaceAll(word, "-", "")) {
	case "queue", "queuename":
		return "queue", value == "" || value == c.gang.Queue()
	case "priorityclass", "priorityclassname":
		return "priorityClass", value == "" || value == policy.PriorityClass
	case "groupminmember":
		return "minAvailable", positive(value) == int64(c.gang.Quorum())
	case "groupminresources":
		return "minResources", policy.MinResources != nil
	}
	return "", false
}
