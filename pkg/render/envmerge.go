package render

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
)

// mergeEnv adds the injected variables to the user's own.
//
// The kubelet expands $(NAME) only if NAME comes earlier in the list. So an injected variable that
// the user refers to comes first. Any other takes the place of the user's first entry of that name,
// or else comes last.
func mergeEnv(own, injected []corev1.EnvVar) []corev1.EnvVar {
	var merged []corev1.EnvVar
	add := func(variable corev1.EnvVar) {
		if !slices.ContainsFunc(merged, named(variable.Name)) {
			merged = append(merged, variable)
		}
	}
	for _, variable := range injected {
		// A value that extends the user's own may have references too, and must stay behind their targets.
		if referredTo(variable.Name, own) && !strings.Contains(variable.Value, "$(") {
			add(variable)
		}
	}
	for i, variable := range own {
		if j := slices.IndexFunc(injected, named(variable.Name)); j >= 0 {
			add(injected[j])
		} else if !hidden(variable.Name, own[i+1:]) {
			merged = append(merged, variable)
		}
	}
	for _, variable := range injected {
		add(variable)
	}
	return merged
}

// hidden reports whether a variable is set again before anything refers to it.
func hidden(name string, rest []corev1.EnvVar) bool {
	next := slices.IndexFunc(rest, named(name))
	return next >= 0 && !referredTo(name, rest[:next+1])
}

func referredTo(name string, variables []corev1.EnvVar) bool {
	return slices.ContainsFunc(variables, func(variable corev1.EnvVar) bool {
		return strings.Contains(variable.Value, "$("+name+")")
	})
}
