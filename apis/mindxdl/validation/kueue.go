package validation

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/layout"
	"github.com/ascendjob/ascendjob-apiserver/pkg/ascend"
)

var kueueQueuePath = labelsPath.Key(ascend.LabelKueueQueue)

// topologyLevels each ask Kueue to choose the nodes of a role's pods.
var topologyLevels = []string{
	ascend.AnnotationKueueRequiredTopology,
	ascend.AnnotationKueuePreferredTopology,
	ascend.AnnotationKueueUnconstrainedTopology,
}

func (c *checker) checkKueue() {
	if c.gang.KueueQueue() == "" {
		c.warnOfQueueInTemplates()
		return
	}
	if !c.schedulers.Kueue {
		c.warn(kueueQueuePath, "%s", layout.KueueIsOffWarning)
		return
	}
	for _, key := range []string{ascend.LabelKueueQueue, ascend.LabelKueuePriorityClass} {
		name := c.gang.Labels[key]
		if problems := validation.IsDNS1123Subdomain(name); name != "" && len(problems) > 0 {
			c.reject(field.Invalid(labelsPath.Key(key), name, problems[0]))
		}
	}
	if value, isSet := c.gang.Labels[ascend.LabelKueueMaxSeconds]; isSet && c.gang.KueueMaxSeconds() == nil {
		c.reject(field.Invalid(labelsPath.Key(ascend.LabelKueueMaxSeconds), value, "must be a whole number above 0"))
	}

	const withKueue = "cannot be used with Kueue (the label " + ascend.LabelKueueQueue + "): "
	if c.gang.Job.Spec.Elastic != nil {
		c.reject(field.Forbidden(elasticPath, withKueue+"the job would look for room outside its quota; "+
			"use `kubectl acjob scale`, which asks Kueue again"))
	}
	if c.gang.HotSwitch() {
		c.reject(field.Forbidden(labelsPath.Key(ascend.LabelSubHealthy),
			"hotSwitch "+withKueue+"a backup pod would take NPUs outside the job's quota"))
	}
	for _, role := range c.gang.Roles {
		c.checkTopologyRequest(role)
	}
}

func (c *checker) warnOfQueueInTemplates() {
	for _, role := range c.gang.Roles {
		if c.schedulers.Kueue && role.Template.Labels[ascend.LabelKueueQueue] != "" {
			c.warn(templateMetadataPath(role).Child("labels").Key(ascend.LabelKueueQueue),
				"does not queue the job; put this label in the job's own metadata")
		}
	}
}

func (c *checker) checkTopologyRequest(role *layout.Role) {
	annotations := role.Template.Annotations
	var level string
	for _, key := range slices.Sorted(maps.Keys(annotations)) {
		path := Key(templateMetadataPath(role).Child("annotations"), key)
		isLevel := slices.Contains(topologyLevels, key)
		switch policy := c.gang.PlacementPolicy(); {
		case !strings.HasPrefix(key, ascend.KueueTopologyPrefix):
		case policy != "":
			c.reject(field.Forbidden(path, fmt.Sprintf("cannot be used with %s: "+
				"Kueue and Ascend's Volcano plugin would both choose the nodes; remove one of the two", policy)))
		case !isLevel && key != ascend.AnnotationKueuePodSetGroup:
			c.reject(field.Forbidden(path, "is not supported for an AscendJob"))
		case isLevel && level != "":
			c.reject(field.Forbidden(path, "cannot be used with "+level))
		case key == ascend.AnnotationKueueUnconstrainedTopology && annotations[key] != "true":
			c.reject(field.NotSupported(path, annotations[key], []string{"true"}))
		case len(validation.IsValidLabelValue(annotations[key])) > 0 && !isLevel,
			len(validation.IsQualifiedName(annotations[key])) > 0 && isLevel:
			c.reject(field.Invalid(path, annotations[key], "must be a node's label key, or a group's name"))
		case isLevel:
			level = key
		}
	}
}

// changedKueueQueue returns the label's path if a job changes its LocalQueue. Without this rule, a running job could
// leave its quota by dropping the label.
func changedKueueQueue(gang, old *layout.Gang, schedulers layout.Schedulers) []*field.Path {
	if !schedulers.Kueue || gang.KueueQueue() == old.KueueQueue() || old.Job.Status.CompletionTime != nil {
		return nil
	}
	return []*field.Path{kueueQueuePath}
}
