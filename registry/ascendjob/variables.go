package ascendjob

import (
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/layout"
	"github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/validation"
	"github.com/ascendjob/ascendjob-apiserver/pkg/ascend"
	"github.com/ascendjob/ascendjob-apiserver/pkg/controller/render"
)

// overriddenVariables warns of each variable that the user sets to a different value than the controller does.
func (r Rules) overriddenVariables(gang *layout.Gang) []string {
	var warnings []string
	for _, role := range gang.Roles {
		injected := render.New(gang, r.Schedulers).Env(layout.Replica{Role: role}, render.PodOptions{})
		for i, own := range role.Template.Spec.Containers[role.Container].Env {
			overrides := func(variable corev1.EnvVar) bool {
				return variable.Name == own.Name && valueOf(variable) != valueOf(own)
			}
			if slices.ContainsFunc(injected, overrides) {
				warnings = append(warnings, fmt.Sprintf("%s: the controller sets %s, and its value wins",
					validation.ContainerPath(role).Child("env").Index(i), own.Name))
			}
		}
	}
	return warnings
}

func valueOf(variable corev1.EnvVar) string {
	if from := variable.ValueFrom; from != nil && from.FieldRef != nil {
		return "field " + from.FieldRef.FieldPath
	}
	return variable.Value
}

// unexpandedVariables warns of each variable that refers to an injected one from a container that
// does not get it.
func (r Rules) unexpandedVariables(gang *layout.Gang) []string {
	var warnings []string
	for _, role := range gang.Roles {
		renderer := render.New(gang, r.Schedulers)
		replica := layout.Replica{Role: role}
		injected := renderer.Env(replica, render.PodOptions{})
		pod := &role.Template.Spec
		path := validation.RolePath(role).Child("template", "spec")
		for i := range pod.InitContainers {
			at := path.Child("initContainers").Index(i)
			given := renderer.InitEnv(replica, &pod.InitContainers[i], render.PodOptions{})
			lacking := without(slices.Clone(injected), given, func(v corev1.EnvVar) string { return v.Name })
			warnings = append(warnings, unexpandedIn(at, &pod.InitContainers[i], lacking)...)
		}
		for i := range pod.Containers {
			if i != role.Container {
				at := path.Child("containers").Index(i)
				warnings = append(warnings, unexpandedIn(at, &pod.Containers[i], injected)...)
			}
		}
	}
	return warnings
}

func unexpandedIn(path *field.Path, container *corev1.Container, injected []corev1.EnvVar) []string {
	if len(container.EnvFrom) > 0 {
		return nil // A ConfigMap or a Secret may define any name.
	}
	var warnings []string
	for _, variable := range injected {
		i := slices.IndexFunc(container.Env, func(own corev1.EnvVar) bool {
			// $$ is an escaped $, and starts no reference.
			return strings.Contains(strings.ReplaceAll(own.Value, "$$", ""), "$("+variable.Name+")")
		})
		defines := func(own corev1.EnvVar) bool { return own.Name == variable.Name }
		if i >= 0 && !slices.ContainsFunc(container.Env[:i], defines) {
			warnings = append(warnings, fmt.Sprintf(
				"%s: $(%s) does not expand, because only the container %q gets that variable; "+
					"define it earlier in this list",
				path.Child("env").Index(i), variable.Name, ascend.ContainerName))
		}
	}
	return warnings
}
