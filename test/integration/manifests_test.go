package integration

import (
	"encoding/csv"
	"errors"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/layout"
	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
	"github.com/ascendjob/ascendjob-apiserver/test/harness"
)

// publicManifests are job files from Huawei's MindCluster and MindIE repositories. They are under
// licences of their own, and so are kept beside this repository and not in it.
var publicManifests = harness.Path("..", "shared", "manifests")

// rejections has, for each file that cannot run, a pattern that the error must match.
var rejections = map[string]string{
	"history/job_llama-1x8-missing-volumes.yaml": `replicaSpecs\[Master\].` +
		`template.spec.containers\[0\].volumeMounts\[\d+\].name: Not found`,
	"history/mindspore-multinodes-env-number.yaml": `replicaSpecs\[\w+\].` +
		`template.spec.containers\[0\].env\[\d+\].value: .*must be a string.*"ascend"`,
	"history/ms-single-minavailable-3.yaml": `replicaSpecs\[Worker\].` +
		`template.spec.containers\[0\].env\[\d+\].value: .*must be a string.*"ascend"`,
	"history/operator-example-tensorflow-standalone.yaml": `unknown field "spec\.`,
	"mindie/server_init.yaml":                             `metadata.labels of type string`,
	// These two never reach the server. kubectl rejects the one above, and kube-apiserver rejects this one.
	"rings-config/basic-ranktable-950-a950_superpod_pytorch_deployment.yaml": `spec.template.spec.` +
		`volumes\[0\].name: Invalid`,
}

// ownNamespace finds the line that would put an object outside the test's namespace.
var ownNamespace = regexp.MustCompile(`(?m)^ {2,4}namespace: .*\n`)

func TestPublicManifests(t *testing.T) {
	t.Parallel()
	index, err := os.Open(filepath.Join(publicManifests, "index.tsv"))
	if errors.Is(err, os.ErrNotExist) {
		t.Skipf("the public manifests are not in %s", publicManifests)
	}
	require.NoError(t, err)
	reader := csv.NewReader(index)
	reader.Comma = '\t'
	reader.LazyQuotes = true
	rows, err := reader.ReadAll()
	require.NoError(t, errors.Join(err, index.Close()))
	accepted := slices.Index(rows[0], "upstream_crd_accepts")
	valid := slices.Index(rows[0], "pod_template_valid")

	for _, row := range rows[1:] {
		t.Run(row[0], func(t *testing.T) {
			ns := manual(t)
			text, err := os.ReadFile(filepath.Join(publicManifests, row[0]))
			require.NoError(t, err)
			manifest := ownNamespace.ReplaceAllString(string(text), "")
			switch {
			case row[accepted] == "n/a" && rejections[row[0]] == "":
				checkOtherWorkload(t, ns, manifest)
			case row[accepted] == "yes" && row[valid] == "yes":
				checkRunnableJob(t, ns, manifest)
			default:
				require.Contains(t, rejections, row[0])
				assert.Regexp(t, rejections[row[0]], ns.Try(manifest, "apply", "-f", "-").Stderr)
				assert.Empty(t, ns.Kubectl("get", "ascendjobs", "-o", "name"))
			}
		})
	}
}

func checkOtherWorkload(t *testing.T, ns *harness.Namespace, manifest string) {
	ns.Apply(manifest)
	harness.Eventually(t, func(ct *assert.CollectT) {
		tables, err := ns.Tables.List(t.Context(), metav1.ListOptions{})
		require.NoError(ct, err)
		require.Len(ct, tables.Items, 1)
		assert.NotEmpty(ct, tables.Items[0].Status.WaitingFor, "it lacks only its pods")
	})
}

func checkRunnableJob(t *testing.T, ns *harness.Namespace, manifest string) {
	// Node ports are shared by all namespaces, so those of a file's Services may be taken.
	apply := func() {
		output := ns.Try(manifest, "apply", "-f", "-")
		if output.Err != nil {
			require.Regexp(t, `provided port is already allocated`, output.Stderr)
		}
	}
	apply()
	jobs, err := ns.Jobs.List(t.Context(), metav1.ListOptions{})
	require.NoError(t, err)
	require.Len(t, jobs.Items, 1)
	job := &jobs.Items[0]

	gang := layout.Of(job)
	for _, role := range gang.Roles {
		pod := role.Template.Spec
		if pod.ServiceAccountName != "" && pod.ServiceAccountName != "default" {
			ns.Try("", "create", "serviceaccount", pod.ServiceAccountName) // Both roles may name it.
		}
	}
	if len(layout.DefaultSchedulers().Grouped(gang)) > 0 {
		ns.SetPhase(job, "Inqueue")
	}
	for _, pod := range ns.AwaitPods(gang.Pods()) {
		names := sets.New[string]()
		for _, variable := range pod.Spec.Containers[0].Env {
			assert.False(t, names.Has(variable.Name), "%s is set twice", variable.Name)
			names.Insert(variable.Name)
		}
	}

	settled := func(t *assert.CollectT, status v1.AscendJobStatus) {
		assert.EqualValues(t, gang.Pods(), status.CurrentPods)
		assert.Equal(t, gang.Chips() > 0, status.RankTable != nil)
	}
	before := ns.AwaitJob(job.Name, settled)
	apply()
	assert.Equal(t, before.ResourceVersion, ns.AwaitJob(job.Name, settled).ResourceVersion,
		"a second apply stores nothing")
	assert.NotContains(t, ns.Try(manifest, "diff", "-f", "-").Stdout, "AscendJob")
}
