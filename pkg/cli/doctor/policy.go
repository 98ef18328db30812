package doctor

import (
	"fmt"
	"path"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// policy is an NPUClusterPolicy, by which NPU Operator installs components and keeps them running.
type policy struct {
	metav1.ObjectMeta `json:"metadata"`
	Spec              struct {
		// Trainer is Ascend Operator.
		Trainer struct {
			Managed bool `json:"managed"`
		} `json:"trainer"`
	} `json:"spec"`
	Status struct {
		Components []struct {
			// Name is a directory, whose last element names the component.
			Name string `json:"name"`
			// The type of State is, for example, running, deploying or unmanaged.
			State condition `json:"state"`
		} `json:"componentStatuses"`
		Conditions []condition `json:"conditions"`
	} `json:"status"`
}

func checkPolicies(s *snapshot) (findings []Finding) {
	if s.policies.err != nil {
		return unknown(s.policies.err)
	}
	for _, p := range s.policies.value {
		findings = append(findings, p.checkComponents()...)
		if !p.Spec.Trainer.Managed {
			continue
		}
		status := Warning
		if s.serverAPIService() != nil {
			status = Error
		}
		findings = append(findings, found(status,
			"the NPUClusterPolicy "+p.Name+" manages Ascend Operator, and starts it again whenever it is stopped",
			"Set spec.trainer.managed to false, there and in its Helm values. "+
				"First make sure that NPU Operator will not then delete the CRD, and the jobs' pods with it.")...)
	}
	return findings
}

func (p policy) checkComponents() []Finding {
	var running, unhealthy []string
	for _, component := range p.Status.Components {
		name := path.Base(component.Name)
		state := component.State
		switch state.Type {
		case "running":
			running = append(running, name)
		case "unmanaged":
		default:
			unhealthy = append(unhealthy, fmt.Sprintf("%s is %s (%s)", name, state.Type, state.describe()))
		}
	}
	for _, condition := range p.Status.Conditions {
		if condition.Type == "Error" && condition.Status == string(metav1.ConditionTrue) {
			unhealthy = append(unhealthy, condition.describe())
		}
	}
	advice := "Run `kubectl get npuclusterpolicy " + p.Name + " -o yaml`, and read NPU Operator's log."
	switch {
	case len(unhealthy) > 0:
		return found(Warning, "in the NPUClusterPolicy "+p.Name+", "+firstFew(unhealthy), advice)
	case len(p.Status.Components) == 0:
		return found(Unknown, "the NPUClusterPolicy "+p.Name+" has no status", advice)
	}
	return okf("the NPUClusterPolicy %s has %d components running, and no other that it manages", p.Name, len(running))
}
