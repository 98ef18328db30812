package kueue

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/ascendjob/ascendjob-apiserver/apis/kueueapi"
	"github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/layout"
	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
	"github.com/ascendjob/ascendjob-apiserver/pkg/ascend"
	"github.com/ascendjob/ascendjob-apiserver/pkg/controller/gate"
)

// conflictError is an admission that contradicts its job. A missing flavor is none, because the cache may lag.
type conflictError struct{ error }

// assign returns what the admission of a Workload adds to the pods of each role.
func assign(
	workload *kueueapi.Workload, gang *layout.Gang, catalog Catalog,
) (map[v1.ReplicaType]*gate.Assignment, error) {
	assignments := map[v1.ReplicaType]*gate.Assignment{}
	for _, admitted := range workload.Status.Admission.PodSetAssignments {
		i := slices.IndexFunc(gang.Roles, func(role *layout.Role) bool { return role.Label() == admitted.Name })
		if i < 0 {
			continue
		}
		role := gang.Roles[i]
		updates, err := updatesFor(workload, admitted, catalog)
		if err != nil {
			return nil, err
		}
		assignment, err := combine(role.Template, updates)
		if err != nil {
			return nil, conflictError{fmt.Errorf("the role %s cannot follow its admission: %w", role.Type, err)}
		}
		assignment.Labels[kueueapi.LabelPodSet] = admitted.Name
		assignment.Annotations[kueueapi.AnnotationWorkload] = workload.Name
		if admitted.Topology != nil {
			if policy := gang.PlacementPolicy(); policy != "" {
				return nil, conflictError{fmt.Errorf("the job's flavor has a topology, so Kueue chooses its nodes; "+
					"that cannot be used with %s, so use a flavor without topologyName", policy)}
			}
			if topologyRequest(role) == nil {
				assignment.Annotations[ascend.AnnotationKueueUnconstrainedTopology] = "true" // Kueue looks for it.
			}
			assignment.SchedulingGates = []corev1.PodSchedulingGate{{Name: kueueapi.TopologyGate}}
		}
		assignments[role.Type] = assignment
	}
	return assignments, nil
}

// updatesFor returns the additions of a pod set's flavors and admission checks. Each is named after its source.
func updatesFor(
	workload *kueueapi.Workload, admitted kueueapi.PodSetAssignment, catalog Catalog,
) (updates []kueueapi.PodSetUpdate, err error) {
	for _, name := range slices.Compact(slices.Sorted(maps.Values(admitted.Flavors))) {
		flavor, err := named(catalog.Flavors, "ResourceFlavor", name)
		if err != nil {
			return nil, err
		}
		updates = append(updates, kueueapi.PodSetUpdate{
			Name: "the flavor " + name, NodeSelector: flavor.Spec.NodeLabels, Tolerations: flavor.Spec.Tolerations,
		})
	}
	for _, check := range workload.Status.AdmissionChecks {
		for _, update := range check.PodSetUpdates {
			if update.Name == admitted.Name {
				update.Name = "the admission check " + check.Name
				updates = append(updates, update)
			}
		}
	}
	return updates, nil
}

// combine fails if two of the template and the updates give one key different values.
func combine(template *corev1.PodTemplateSpec, updates []kueueapi.PodSetUpdate) (*gate.Assignment, error) {
	all := &gate.Assignment{
		Labels:       labels.Merge(template.Labels, nil),
		Annotations:  labels.Merge(template.Annotations, nil),
		NodeSelector: labels.Merge(template.Spec.NodeSelector, nil),
		// With this label, Kueue could take each pod for a workload of its own.
		WithoutLabels: []string{ascend.LabelKueueQueue},
	}
	for _, update := range updates {
		err := cmp.Or(
			addKeys(all.Labels, update.Labels, "label"),
			addKeys(all.Annotations, update.Annotations, "annotation"),
			addKeys(all.NodeSelector, update.NodeSelector, "node selector"))
		if err != nil {
			return nil, fmt.Errorf("%s %w", update.Name, err)
		}
		all.Tolerations = append(all.Tolerations, update.Tolerations...)
	}
	// The template's keys were here only to find conflicts. A rendered pod lacks some of them on purpose.
	for key := range template.Annotations {
		delete(all.Annotations, key)
	}
	return all, nil
}

func addKeys(all, added map[string]string, what string) error {
	for _, key := range slices.Sorted(maps.Keys(added)) {
		if value, isSet := all[key]; isSet && value != added[key] {
			return fmt.Errorf("sets the %s %s to %q, but it is %q already", what, key, added[key], value)
		}
		all[key] = added[key]
	}
	return nil
}
