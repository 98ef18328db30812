package released

import (
	"encoding/json"
	"os"
	"path"
	"testing"

	"github.com/stretchr/testify/require"
	"k8s.io/kube-openapi/pkg/validation/spec"
	"sigs.k8s.io/yaml"

	"github.com/ascendjob/ascendjob-apiserver/test/harness"
)

func readChartFile(t *testing.T, name string, into any) {
	content, err := os.ReadFile(harness.Path("artifacts", "chart", name))
	require.NoError(t, err)
	require.NoError(t, yaml.Unmarshal(content, into))
}

func TestChartValues(t *testing.T) {
	present := facts{}
	var defaults map[string]any
	readChartFile(t, "values.yaml", &defaults)
	walk("", defaults, func(path string, leaf any) {
		text, err := json.Marshal(leaf)
		require.NoError(t, err)
		present.addf("%s defaults to %s", path, text)
	})

	var schema spec.Schema
	readChartFile(t, "values.schema.json", &schema)
	present.addSchema("", schema, schema.Definitions)
	present.mustInclude(t, "chart.txt")
}

// addSchema adds the properties that a schema accepts, with their enumerated values.
func (f facts) addSchema(name string, schema spec.Schema, definitions spec.Definitions) {
	if definition, ok := definitions[path.Base(schema.Ref.String())]; ok {
		schema = definition
	}
	for _, value := range schema.Enum {
		f.addf("%s accepts %q", name, value)
	}
	for key, property := range schema.Properties {
		f.addf("%s.%s", name, key)
		f.addSchema(name+"."+key, property, definitions)
	}
	if schema.Items != nil && schema.Items.Schema != nil {
		f.addSchema(name+"[]", *schema.Items.Schema, definitions)
	}
}
