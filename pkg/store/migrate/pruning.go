package migrate

import (
	"context"
	"maps"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/validation/field"

	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
	"github.com/ascendjob/ascendjob-apiserver/pkg/kube/names"
)

// crdSchema is as much of a CRD's schema as decides which fields the cluster prunes.
type crdSchema struct {
	Properties   map[string]*crdSchema `json:"properties"`
	Values       *crdSchema            `json:"additionalProperties"`
	Items        *crdSchema            `json:"items"`
	KeepsUnknown bool                  `json:"x-kubernetes-preserve-unknown-fields"`
}

func (m *migration) readSchema(ctx context.Context) (*crdSchema, error) {
	object, err := m.Dynamic.Resource(names.CRDs).Get(ctx, names.CRD, metav1.GetOptions{})
	if err != nil {
		return nil, err
	}
	var crd struct {
		Spec struct {
			Versions []struct {
				Schema struct {
					Root *crdSchema `json:"openAPIV3Schema"`
				} `json:"schema"`
			} `json:"versions"`
		} `json:"spec"`
	}
	if err := runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, &crd); err != nil {
		return nil, err
	}
	return crd.Spec.Versions[m.crd.Version].Schema.Root, nil
}

// prunedFromRoles names the fields of a job's roles that the CRD would prune.
func (s *crdSchema) prunedFromRoles(job *v1.AscendJob) []string {
	spec, _ := runtime.DefaultUnstructuredConverter.ToUnstructured(&job.Spec) // It has come from JSON.
	return s.of("spec").of("replicaSpecs").pruned(field.NewPath("spec", "replicaSpecs"), spec["replicaSpecs"])
}

// of returns the schema of a field, or nil if there is none.
func (s *crdSchema) of(name string) *crdSchema {
	switch {
	case s == nil:
		return nil
	case s.Properties[name] != nil:
		return s.Properties[name]
	}
	return s.Values
}

func (s *crdSchema) pruned(path *field.Path, value any) (paths []string) {
	if s == nil {
		return nil
	}
	switch value := value.(type) {
	case []any:
		for i, item := range value {
			paths = append(paths, s.Items.pruned(path.Index(i), item)...)
		}
	case map[string]any:
		for _, name := range slices.Sorted(maps.Keys(value)) {
			if s.of(name) == nil && !s.KeepsUnknown && value[name] != nil {
				paths = append(paths, path.Child(name).String())
			}
			paths = append(paths, s.of(name).pruned(path.Child(name), value[name])...)
		}
	}
	return paths
}
