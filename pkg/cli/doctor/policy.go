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
			// Name is a folder, whose last part names the component.
			Name string `json:"name"`
			// State's type is such as running, deploying or unmanaged.
			State condition `json:"state"`
		} `json:"componentStatuses"`
		Conditions []condition `json:"conditions"`
	} `json:"status"`
}

func checkPolicies(s *survey) (findings []Finding) {
	if s.policies.err != nil {
		return unknown(s.policies.err)
	}
	for _, p := range s.policies.value {
		findings = append(findings, p.checkComponents()...)
		if !p.Spec.Trainer.Managed {
			continue
		}
		status := Warning
		if s.registration() != nil {
			status = Error
		}
		findings = append(findings, found(status, "the NPUClusterPolicy "+p.Name+" manages Ascend Operator, and brings it back whenever it is stopped",
			"Set spec.trainer.managed to false, there and in its Helm values. See first that NPU Operator will not then delete the CRD, and the jobs' pods with it.")...)
	}
	return findings
}

func (p policy) checkComponents() []Finding {
	var running, troubled []string
	for _, component := range p.Status.Components {
		switch name, state := path.Base(component.Name), component.State; state.Type {
		case "running":
			running = append(running, name)
		case "unmanaged":
		default:
			troubled = append(troubled, fmt.Sprintf("%s is %s (%s)", name, state.Type, state.words()))
		}
	}
	for _, condition := range p.Status.Conditions {
		if condition.Type == "Error" && condition.Status == string(metav1.ConditionTrue) {
			troubled = append(troubled, condition.words())
		}
	}
	advice := "Run `kubectl get npuclusterpolicy " + p.Name + " -o yaml`, and read NPU Operator's log."
	switch {
	case len(troubled) > 0:
		return found(Warning, "in the NPUClusterPolicy "+p.Name+", "+some(troubled), advice)
	case len(p.Status.Components) == 0:
		return found(Unknown, "the NPUClusterPolicy "+p.Name+" has no status", advice)
	}
	return okf("the NPUClusterPolicy %s has %d components running, and no other that it manages", p.Name, len(running))
}
