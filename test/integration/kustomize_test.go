package integration

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/ascendjob/ascendjob-apiserver/test/harness"
)

// The component also must not cost a Deployment its schema.
const patchADeployment = `
mkdir mixed
cat > mixed/deployment.yaml <<'END'
{apiVersion: apps/v1, kind: Deployment, metadata: {name: web},
 spec: {template: {spec: {containers: [{name: web, image: example.com/web:1}]}}}}
END
cat > mixed/kustomization.yaml <<'END'
resources: [../my-job, deployment.yaml]
patches:
- patch: |
    {apiVersion: apps/v1, kind: Deployment, metadata: {name: web},
     spec: {template: {spec: {containers: [{name: web, workingDir: /patched}]}}}}
- patch: |
    {apiVersion: mindxdl.gitee.com/v1, kind: AscendJob, metadata: {name: demo},
     spec: {replicaSpecs: {Master: {template: {spec: {containers: [{name: ascend, workingDir: /overlay}]}}}}}}
END
kubectl kustomize mixed`

func TestKustomizeGuide(t *testing.T) {
	ns := simulated(t)
	dir := t.TempDir()
	require.NoError(t, os.Symlink(harness.Path("artifacts"), filepath.Join(dir, "artifacts")))
	applied := ns.Shell(dir, harness.PageScript(t, "docs", "guides", "kustomize.md"))
	require.NoError(t, applied.Err, applied.Stderr)

	job, err := ns.Jobs.Get(t.Context(), "demo", metav1.GetOptions{})
	require.NoError(t, err)
	require.Len(t, job.Spec.ReplicaSpecs, 2)
	for role, replica := range job.Spec.ReplicaSpecs {
		container := replica.Template.Spec.Containers[0]
		assert.NotEmpty(t, container.Resources.Limits, role)
		assert.Contains(t, container.Env, corev1.EnvVar{Name: "LOG_LEVEL", Value: "debug"}, role)
		require.Len(t, container.EnvFrom, 1, role)
		ns.Kubectl("get", "configmap", container.EnvFrom[0].ConfigMapRef.Name)
	}

	built := ns.Shell(dir, patchADeployment)
	require.NoError(t, built.Err, built.Stderr)
	assert.Regexp(t, `image: example.com/web:1\s+name: web\s+workingDir: /patched`, built.Stdout)
	assert.Regexp(t, `(?s)Master:.*Ascend910.*workingDir: /overlay.*Worker:`, built.Stdout)
}
