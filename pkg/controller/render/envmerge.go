package render

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
)

// mergeEnv adds the injected variables to the user's own.
//
// The kubelet expands $(NAME) only if NAME comes earlier in the list. So an injected variable that
// the user refers to comes first. Any other takes the place of the user's first entry of that name,
// or else comes last.
func mergeEnv(own, injected []corev1.EnvVar) []corev1.EnvVar {
	var merged []corev1.EnvVar
	added := sets.New[string]()
	add := func(variable corev1.EnvVar) {
		if !added.Has(variable.Name) {
			added.Insert(variable.Name)
			merged = append(merged, variable)
		}
	}
	for _, variable := range injected {
		// A value that extends the user's own may have references too, and must stay behind their targets.
		if referredTo(variable.Name, own) && !strings.Contains(variable.Value, "$(") {
			add(variable)
		}
	}
	hidden := hiddenVariables(own)
	for i, variable := range own {
		if j := slices.IndexFunc(injected, named(variable.Name)); j >= 0 {
			add(injected[j])
		} else if !hidden[i] {
			merged = append(merged, variable)
		}
	}
	for _, variable := range injected {
		add(variable)
	}
	return merged
}

// hiddenVariables reports for each variable whether it is set again before anything refers to it.
func hiddenVariables(variables []corev1.EnvVar) []bool {
	hidden := make([]bool, len(variables))
	setAgain := sets.New[string]()
	for i, variable := range slices.Backward(variables) {
		hidden[i] = setAgain.Has(variable.Name)
		setAgain.Insert(variable.Name)
		_, references, _ := strings.Cut(variable.Value, "$(")
		for text := range strings.SplitSeq(references, "$(") {
			if name, _, closed := strings.Cut(text, ")"); closed {
				setAgain.Delete(name)
			}
		}
	}
	return hidden
}

func referredTo(name string, variables []corev1.EnvVar) bool {
	return slices.ContainsFunc(variables, func(variable corev1.EnvVar) bool {
		return strings.Contains(variable.Value, "$("+name+")")
	})
}
