package validation

import (
	"fmt"

	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/layout"
)

var namePath = field.NewPath("metadata", "name")

// checkName validates the job's name against the rules for the names and labels that are derived from it.
func (c *checker) checkName() {
	name := c.gang.Job.Name
	leader := c.gang.Leader()
	switch {
	case name == "":
	case leader == nil:
		if len(name) > validation.LabelValueMaxLength {
			c.reject(field.TooLong(namePath, name, validation.LabelValueMaxLength))
		}
	case len(validation.IsDNS1035Label(layout.Replica{Role: leader}.Name())) > 0:
		suffix := layout.Replica{Role: leader}.Name()[len(name):]
		c.reject(field.Invalid(namePath, name, fmt.Sprintf(
			"must start with a letter and have at most %d lower-case letters, digits and hyphens, "+
				"because <name>%s names a Service", validation.DNS1035LabelMaxLength-len(suffix), suffix)))
	}
}

// warnOfHostnames warns if Workers share a hostname. Frameworks use hostnames to tell nodes apart.
func (c *checker) warnOfHostnames() {
	worker := c.gang.Worker()
	// A pod on the host network has its node's hostname.
	if worker == nil || worker.Replicas < 2 || worker.Template.Spec.HostNetwork {
		return
	}
	if hostname := worker.Template.Spec.Hostname; hostname != "" {
		c.warn(podSpecPath(worker).Child("hostname"),
			"all Workers get the same hostname, %.64q; remove it, and each pod gets its own name", hostname)
		return
	}
	last := layout.Replica{Role: worker, Index: worker.Replicas - 1}.Name()
	if excess := len(last) - validation.DNS1123LabelMaxLength; excess > 0 {
		// The message has the count, so that each later scale-up is warned of too.
		c.warn(namePath, "some of the %d Workers share a hostname, because the kubelet cuts a hostname at %d "+
			"characters; use a name of at most %d characters",
			worker.Replicas, validation.DNS1123LabelMaxLength, len(c.gang.Job.Name)-excess)
	}
}
