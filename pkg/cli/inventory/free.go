package inventory

import (
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"
)

// FreeCommand returns the command that frees the holder's NPUs. It is empty if its pods are terminating already.
func (h *Holder) FreeCommand() string {
	// Any text can be the name in an owner reference, and the user will paste the command into a shell.
	kind := h.Kind
	if len(validation.IsDNS1123Subdomain(h.Name)) > 0 {
		kind = ""
	}
	kubectl := "kubectl -n " + h.Namespace
	switch {
	case h.Terminating:
		return ""
	case kind == KindJob && h.Finished:
		return fmt.Sprintf("kubectl acjob delete -n %s %s", h.Namespace, h.Name)
	case kind == KindJob:
		return fmt.Sprintf("kubectl acjob suspend -n %s %s", h.Namespace, h.Name)
	case kind == "Deployment", kind == "ReplicaSet", kind == "StatefulSet":
		return fmt.Sprintf("%s scale %s %s --replicas=0", kubectl, strings.ToLower(kind), h.Name)
	case kind == kindVolcanoJob:
		return kubectl + " delete vcjob " + h.Name
	case len(validation.IsDNS1035Label(strings.ToLower(kind))) == 0:
		return fmt.Sprintf("%s delete %s %s", kubectl, strings.ToLower(kind), h.Name)
	}
	command := kubectl + " delete pod"
	for _, pod := range h.Pods {
		command += " " + pod.Name
	}
	return command
}
