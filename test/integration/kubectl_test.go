package integration

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/kube-openapi/pkg/spec3"
	"sigs.k8s.io/yaml"

	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
	"github.com/ascendjob/ascendjob-apiserver/pkg/kube/names"
	. "github.com/ascendjob/ascendjob-apiserver/test/fixture"
	"github.com/ascendjob/ascendjob-apiserver/test/harness"
)

func asYAML(t *testing.T, job *v1.AscendJob) string {
	text, err := yaml.Marshal(struct {
		*v1.AscendJob
		Status *struct{} `json:"status,omitempty"`
	}{AscendJob: job})
	require.NoError(t, err)
	return string(text)
}

// rows splits what `kubectl get` prints into words.
func rows(output string) [][]string {
	var words [][]string
	for line := range strings.Lines(output) {
		words = append(words, strings.Fields(line))
	}
	return words
}

func TestFromManifestToTableWithKubectl(t *testing.T) {
	ns := simulated(t)
	applied := ns.Try("", "apply", "-f", harness.Path("artifacts", "examples", "pytorch.yaml"))
	require.NoError(t, applied.Err, applied.Stderr)
	assert.Empty(t, applied.Stderr, "an ordinary job gets no warning")
	ns.Kubectl("wait", "--for=condition=Completed", "ranktable/demo", "--timeout=2m")
	ns.AwaitReady("demo", 2)

	jobs := rows(ns.Kubectl("get", "ascendjobs"))
	assert.Equal(t, strings.Fields("NAME STATE READY NPUS TABLE RESTARTS AGE UNCOUNTED PROGRESS ETA"), jobs[0])
	assert.Equal(t, []string{"demo", "Running", "2/2", "16", "completed", "0"}, jobs[1][:6])
	wide := rows(ns.Kubectl("get", "acjob", "-o", "wide"))
	assert.Equal(t, strings.Fields("AGE QUEUE WAITING FOR UNCOUNTED PROGRESS ETA FAILURE"), wide[0][6:])
	assert.Equal(t, strings.Fields("default <none> 0 <none> <none> <none>"), wide[1][7:])
	assert.Equal(t, []string{"demo", "completed", "1.0", "16", "2/2"},
		rows(ns.Kubectl("get", "ascendjob", "demo", "--subresource=ranktable"))[1][:5])

	var table v1.RankTable
	printed := ns.Kubectl("get", "ascendjob", "demo", "--subresource=ranktable", "-o", "yaml")
	require.NoError(t, yaml.UnmarshalStrict([]byte(printed), &table))
	assert.Equal(t, "RankTable", table.Kind)
	file := ns.Kubectl("get", "--raw", "/apis/mindxdl.gitee.com/v1/namespaces/"+ns.Name+"/ascendjobs/demo/hccl")
	assert.JSONEq(t, string(table.HCCL.Raw), file)
	assert.True(t, strings.HasPrefix(file, `{"status":"completed","server_list":[{"device":[{"device_id":"0",`), file)
	assert.Equal(t, 16, strings.Count(file, "rank_id"))

	assert.NotContains(t, ns.Kubectl("get", "configmaps", "-o", "name"), "demo")
	crds := ns.Kubectl("get", "crds", "-o", "name")
	if ns.UsesEnvelopes() {
		crds = strings.Replace(crds, names.EnvelopeCRD, "", 1)
	}
	assert.NotContains(t, crds, v1.GroupName)
}

func TestEveryFieldIsExplained(t *testing.T) {
	ns := manual(t)
	assert.Contains(t, ns.Kubectl("explain", "acjob.spec.runPolicy.cleanPodPolicy"), "which pods are deleted")
	assert.Contains(t, ns.Kubectl("explain", "--output=plaintext-openapiv2", "ranktable.status.waitingFor"),
		"hold the table back")

	var document spec3.OpenAPI
	published := ns.Kubectl("get", "--raw", "/openapi/v3/apis/"+v1.SchemeGroupVersion.String())
	require.NoError(t, json.Unmarshal([]byte(published), &document))
	fields := 0
	for name, schema := range document.Components.Schemas {
		for field, property := range schema.Properties {
			if strings.HasPrefix(name, "com.gitee.mindxdl.") {
				assert.NotEmpty(t, property.Description, "%s.%s", name, field)
				fields++
			}
		}
	}
	assert.Greater(t, fields, 60)
}

func TestClientSideApply(t *testing.T) {
	ns := manual(t)
	manifest := asYAML(t, Job(Env("KEPT", "1"), Env("DROPPED", "1")))
	ns.Apply(manifest)
	before := ns.AwaitJob("j", func(t *assert.CollectT, status v1.AscendJobStatus) {
		assert.NotNil(t, status.RankTable)
		assert.NotEmpty(t, status.WaitingFor)
	})

	ns.Apply(manifest)
	assert.NoError(t, ns.Try(manifest, "diff", "-f", "-").Err)
	assert.Equal(t, before.ResourceVersion, ns.AwaitWaitingFor("j", "Volcano").ResourceVersion,
		"a second apply stores nothing")

	changed := ns.Try(asYAML(t, Job(Env("KEPT", "2"))), "apply", "-f", "-")
	assert.NoError(t, changed.Err)
	assert.Empty(t, changed.Stderr)
	assert.Equal(t, "KEPT=2 ", ns.Kubectl("get", "acjob", "j", "-o",
		"jsonpath={range .spec.replicaSpecs.Worker.template.spec.containers[0].env[*]}{.name}={.value} {end}"))
}

func TestUnknownFieldsAndWrongTypes(t *testing.T) {
	ns := manual(t)
	misplaced := strings.Replace(asYAML(t, Job()), "\nspec:\n", "\nspec:\n  backoffLimit: 3\n", 1)
	assert.Contains(t, ns.Try(misplaced, "create", "-f", "-").Stderr, `unknown field "spec.backoffLimit"`)
	assert.Empty(t, ns.Kubectl("get", "acjob", "-o", "name"))
	lenient := ns.Try(misplaced, "create", "--validate=warn", "-f", "-")
	assert.NoError(t, lenient.Err)
	assert.Contains(t, lenient.Stderr, `Warning: unknown field "spec.backoffLimit"`)

	numeric := strings.ReplaceAll(asYAML(t, Job(Named("numeric"), Env("EPOCHS", "three"))), "three", "3")
	refused := ns.Try(numeric, "create", "-f", "-")
	require.Error(t, refused.Err)
	for _, role := range []string{"Master", "Worker"} {
		assert.Contains(t, refused.Stderr, "spec.replicaSpecs["+role+"].template.spec.containers[0].env[0].value")
	}
	assert.Contains(t, refused.Stderr, `must be a string; put it in quotes (in "ascend", "EPOCHS")`)
}
