package ascendjob

import (
	"encoding/json"
	"math/rand/v2"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"sigs.k8s.io/yaml"

	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
	"github.com/ascendjob/ascendjob-apiserver/pkg/ascend"
	"github.com/ascendjob/ascendjob-apiserver/test/fixture"
)

// awkwardValues are JSON values at and past the edges of each Go type.
var awkwardValues = map[string][]string{
	"Time": {
		`"9999-12-31T23:59:59-01:00"`, `"0000-01-01T00:00:00+01:00"`, `"9999-12-31T23:59:59Z"`,
		`"0000-01-01T00:00:00Z"`, `"0001-01-01T00:00:00.5Z"`, `null`,
	},
	"Quantity": {
		`"1e-10000000"`, `1e10000000`, `"1000E"`, `"9E"`, `"8Ei"`, `"1e-64"`, `"-1"`, `"0"`, `0.5`, `1024`, `" 3 "`,
		`9223372036854775807`, `null`,
	},
	"FieldsV1": {
		`{"a":1e999}`, `{"a":"\ud800"}`, `{"a":"\/"}`, "{\"a\":\"\xff\"}", `5`, `[]`, `{"f:a":{}}`, `null`,
		fixture.Nested(9992),
		`{"` + strings.Repeat("<", 200) + `":{}}`,
	},
	"IntOrString": {`0`, `-1`, `"x"`, `null`},
	"int32":       {`0`, `1`, `-1`, `3`, `20000`, `2147483647`, `-2147483648`},
	"int64":       {`0`, `1`, `-1`, `9223372036854775807`, `-9223372036854775808`},
	"bool":        {`true`, `false`},
	"string": {
		`""`, `"ascend"`, `"0"`, `"-1"`, `"3"`, `"16"`, `"9223372036854775807"`, `"on"`, `"soft"`, `"hotSwitch"`,
		`"multilevel"`, `"level1=2,level2=4"`, `"level1=-2"`, `"retry,recover,elastic-training"`, `"Always"`,
		`"ExitCode"`, `"Pod"`, `"Restart"`, `"/a"`, `"$(RANK)"`, `"训练\u001b[2J"`, `"\u007f"`, `"\u0085---\n"`,
		`"(?P<step>$(RANK)$$)"`, `"(?P<step>(a{1000}){1000})"`, `"/.ascendjob"`,
	},
}

// mapKeys are the keys that mean something in a job's maps.
var mapKeys = map[string][]string{
	"ReplicaType": {"Master", "Worker"},
	"ResourceName": {
		"cpu", "memory", string(ascend.Resource910), string(ascend.ResourceA5), string(ascend.ResourceNPUCore),
	},
	"string": {
		ascend.LabelSuperPodAffinity, ascend.LabelFaultRetryTimes, ascend.LabelPodRescheduling, ascend.LabelSubHealthy,
		ascend.LabelAcceleratorType, ascend.AnnotationSuperPodBlock, ascend.AnnotationRackBlock,
		ascend.AnnotationSchedulePolicy, ascend.AnnotationAffinityConfig, ascend.AnnotationRecoverStrategy,
		ascend.AnnotationRankIndex, v1.AnnotationRestart, strings.Repeat("<", 200),
	},
}

// jobGenerator gives awkward values to random fields of the example jobs.
type jobGenerator struct {
	examples [][]byte
	// fields has the paths of all fields by their type, once for pod templates and once for the rest. That way a rare
	// type is chosen as often as a common one.
	fields map[fieldGroup][][]string
	groups []fieldGroup
}

type fieldGroup struct {
	goType     string
	inTemplate bool
}

// firstItem stands for the first item of a list in a path.
const firstItem = "[0]"

func newJobGenerator(t testing.TB) *jobGenerator {
	g := &jobGenerator{fields: map[fieldGroup][][]string{}}
	files, err := filepath.Glob("../../artifacts/examples/*.yaml")
	require.NoError(t, err)
	for _, file := range files {
		text, err := os.ReadFile(file)
		require.NoError(t, err)
		for document := range strings.SplitSeq(string(text), "\n---\n") {
			if strings.Contains(document, "\nkind: AscendJob\n") {
				example, err := yaml.YAMLToJSON([]byte(document))
				require.NoError(t, err)
				g.examples = append(g.examples, example)
			}
		}
	}
	g.collect(reflect.TypeFor[metav1.ObjectMeta](), []string{"metadata"})
	g.collect(reflect.TypeFor[v1.AscendJobSpec](), []string{"spec"})
	return g
}

func (g *jobGenerator) collect(of reflect.Type, path []string) {
	path = slices.Clip(path)
	name := of.Kind().String()
	if awkwardValues[of.Name()] != nil {
		name = of.Name()
	}
	switch {
	case awkwardValues[name] != nil:
		group := fieldGroup{goType: name, inTemplate: slices.Contains(path, "template")}
		if g.fields[group] == nil {
			g.groups = append(g.groups, group)
		}
		g.fields[group] = append(g.fields[group], path)
	case of.Kind() == reflect.Pointer:
		g.collect(of.Elem(), path)
	case of.Kind() == reflect.Slice:
		g.collect(of.Elem(), append(path, firstItem))
	case of.Kind() == reflect.Map:
		for _, key := range mapKeys[of.Key().Name()] {
			g.collect(of.Elem(), append(path, key))
		}
	case of.Kind() == reflect.Struct:
		for member := range of.Fields() {
			if key, _, _ := strings.Cut(member.Tag.Get("json"), ","); key == "" {
				g.collect(member.Type, path)
			} else {
				g.collect(member.Type, append(path, key))
			}
		}
	}
}

func (g *jobGenerator) job(random *rand.Rand) []byte {
	var job any
	utilruntime.Must(json.Unmarshal(pick(random, g.examples), &job))
	var values []string
	for range 1 + random.IntN(3) {
		group := pick(random, g.groups)
		// The value goes in as text, because the encoder would refuse or repair some.
		placeholder := "placeholder-" + strconv.Itoa(len(values))
		values = append(values, strconv.Quote(placeholder), pick(random, awkwardValues[group.goType]))
		job = set(job, pick(random, g.fields[group]), placeholder)
	}
	document, err := json.Marshal(job)
	utilruntime.Must(err)
	return []byte(strings.NewReplacer(values...).Replace(string(document)))
}

func set(parent any, path []string, value any) any {
	if len(path) == 0 {
		return value
	}
	if path[0] == firstItem {
		list, _ := parent.([]any)
		if len(list) == 0 {
			list = []any{nil}
		}
		list[0] = set(list[0], path[1:], value)
		return list
	}
	object, ok := parent.(map[string]any)
	if !ok {
		object = map[string]any{}
	}
	object[path[0]] = set(object[path[0]], path[1:], value)
	return object
}

func pick[T any](random *rand.Rand, choices []T) T { return choices[random.IntN(len(choices))] }
