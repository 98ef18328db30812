package released

import (
	"encoding/json"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/kube-openapi/pkg/spec3"

	"github.com/ascendjob/ascendjob-apiserver/test/harness"
)

const groupVersion = "mindxdl.gitee.com/v1"

func readOpenAPI(t *testing.T, cluster *harness.Cluster, into any) {
	body, err := cluster.Server(t).Get(t.Context(), "/openapi/v3/apis/"+groupVersion)
	require.NoError(t, err)
	require.NoError(t, json.Unmarshal([]byte(body), into))
}

func testRoutes(t *testing.T, cluster *harness.Cluster) {
	present := facts{}
	server := cluster.Server(t)
	discovery, err := server.Discovery().ServerResourcesForGroupVersion(groupVersion)
	require.NoError(t, err)
	for _, resource := range discovery.APIResources {
		present.addf("%s has kind %s, namespaced %t", resource.Name, resource.Kind, resource.Namespaced)
		for label, values := range map[string][]string{
			"verb": resource.Verbs, "short name": resource.ShortNames, "category": resource.Categories,
		} {
			for _, value := range values {
				present.addf("%s has %s %s", resource.Name, label, value)
			}
		}
	}

	var document struct{ Paths map[string]map[string]any }
	readOpenAPI(t, cluster, &document)
	for path, methods := range document.Paths {
		delete(methods, "parameters")
		for method := range methods {
			present.addf("%s %s", path, strings.ToUpper(method))
		}
	}
	present.mustInclude(t, "routes.txt")

	for _, path := range []string{"/healthz", "/livez", "/readyz", "/readyz/rank-tables", "/version", "/openapi/v2"} {
		_, err := server.Get(t.Context(), path)
		assert.NoError(t, err, path)
	}
}

// testFields pins the names of fields in JSON. The comparison of the Go API does not see those.
func testFields(t *testing.T, cluster *harness.Cluster) {
	present := facts{}
	var document spec3.OpenAPI
	readOpenAPI(t, cluster, &document)
	for name, schema := range document.Components.Schemas {
		if strings.Contains(name, "mindxdl") {
			present.addSchema(name[strings.LastIndex(name, ".")+1:], *schema, nil)
		}
	}
	present.mustInclude(t, "fields.txt")
}

// metricLine matches the types and series of the project's metrics, and its work queues. The queues of the libraries
// have capitals or underscores in their names.
var metricLine = regexp.MustCompile(`(?m)^(# TYPE ascendjob_.*|ascendjob_\S+|workqueue_depth\{name="[a-z]+"\})`)

func testMetrics(t *testing.T, cluster *harness.Cluster) {
	server := cluster.Server(t)
	// Some series appear only after the server's first periodic check.
	harness.Eventually(t, func(ct *assert.CollectT) {
		body, err := server.Get(t.Context(), "/metrics")
		require.NoError(ct, err)
		present := facts{}
		for _, line := range metricLine.FindAllString(body, -1) {
			present.addf("%s", line)
		}
		present.mustInclude(ct, "metrics.txt")
	})
}
