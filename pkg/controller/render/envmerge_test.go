package render

import (
	"regexp"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
	"github.com/ascendjob/ascendjob-apiserver/pkg/ascend"
	. "github.com/ascendjob/ascendjob-apiserver/test/fixture"
)

var reference = regexp.MustCompile(`\$\((\w+)\)`)

// expandEnv resolves a pod's variables in order, as the kubelet does. A field stands for its own value.
func expandEnv(pod *corev1.Pod) map[string]string {
	values := map[string]string{}
	for _, variable := range pod.Spec.Containers[0].Env {
		if variable.ValueFrom != nil {
			values[variable.Name] = variable.ValueFrom.FieldRef.FieldPath
			continue
		}
		values[variable.Name] = reference.ReplaceAllStringFunc(variable.Value, func(text string) string {
			if value, ok := values[reference.FindStringSubmatch(text)[1]]; ok {
				return value
			}
			return text
		})
	}
	return values
}

func TestEveryInjectedVariableExpands(t *testing.T) {
	for name, kind := range map[string]Option{
		"pytorch":    Annotation(ascend.AnnotationRecoverStrategy, "recover"),
		"mindspore":  Framework("mindspore", "Scheduler"),
		"tensorflow": Framework("tensorflow", "Chief"),
		"MindIE":     MindIE,
		"rankTable":  Delivered(v1.RankTableDelivery{}),
	} {
		t.Run(name, func(t *testing.T) {
			for i, plain := range pods(kind) {
				injected := expandEnv(plain)
				require.NotEmpty(t, injected)
				options := []Option{kind}
				for variable := range injected {
					options = append(options, Env("MY_"+variable, "<$("+variable+")>"))
				}
				pod := pods(options...)[i]
				assert.Len(t, pod.Spec.Containers[0].Env, 2*len(injected), "one entry for each name")
				got := expandEnv(pod)
				for variable, value := range injected {
					assert.Equal(t, value, got[variable])
					assert.Equal(t, "<"+value+">", got["MY_"+variable])
				}
			}
		})
	}
}

func TestUserVariablesExpand(t *testing.T) {
	got := expandEnv(pods(
		Label(ascend.LabelSubHealthy, "hotSwitch"),
		Env("SCHEME", "tcp"),
		Env("URL", "$(SCHEME)://$(MASTER_ADDR):$(MASTER_PORT)"),
		Env("MASTER_PORT", "1"),
		Env("MODE", "retry"),
		Env("HIGH_AVAILABILITY", "$(MODE)"),
		Env("NOTE", "$(HIGH_AVAILABILITY) $(UNKNOWN)"),
	)[1])
	assert.Equal(t, "tcp://10.96.0.7:2222", got["URL"])
	assert.Equal(t, "2222", got["MASTER_PORT"])
	assert.Equal(t, "retry,recover", got["HIGH_AVAILABILITY"])
	assert.Equal(t, "retry,recover $(UNKNOWN)", got["NOTE"])
}
