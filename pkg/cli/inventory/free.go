package inventory

import (
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"
)

// FreeCommand returns the command that frees the holder's NPUs. It is empty if its pods are terminating already, and
// for a static pod, which only a change of the node's files can stop.
func (h *Holder) FreeCommand() string {
	// Any text can be the name in an owner reference, and the user will paste the command into a shell.
	kind := h.Kind
	if len(validation.IsDNS1123Subdomain(h.Name)) > 0 {
		kind = ""
	}
	kubectl := "kubectl -n " + h.Namespace
	switch {
	case h.Terminating, kind == KindStaticPod:
		return ""
	case kind == KindJob && h.Finished:
		return fmt.Sprintf("kubectl acjob delete -n %s %s", h.Namespace, h.Name)
	case kind == KindJob:
		return fmt.Sprintf("kubectl acjob suspend -n %s %s", h.Namespace, h.Name)
	case kind == "Deployment", kind == "ReplicaSet", kind == "StatefulSet":
		return fmt.Sprintf("%s scale %s %s --replicas=0", kubectl, strings.ToLower(kind), h.Name)
	case kind == kindVolcanoJob:
		return kubectl + " delete vcjob " + h.Name
	case isSafeToDelete(kind):
		return fmt.Sprintf("%s delete %s %s", kubectl, strings.ToLower(kind), h.Name)
	}
	command := kubectl + " delete pod"
	for _, pod := range h.Pods {
		command += " " + pod.Name
	}
	return command
}

// isSafeToDelete is true of the kinds that are workloads within a namespace. Anything can own a pod, also a Namespace,
// and kubectl ignores -n for such a kind.
func isSafeToDelete(kind string) bool {
	isWorkload := kind == "Pod" || kind == "DaemonSet" || strings.HasSuffix(kind, "Job")
	return isWorkload && len(validation.IsDNS1035Label(strings.ToLower(kind))) == 0
}
