package integration

import (
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
	"github.com/ascendjob/ascendjob-apiserver/test/harness"
)

// codeOfTwoParts returns a directory whose archive needs two Secrets.
func codeOfTwoParts(t *testing.T) string {
	dir := t.TempDir()
	content := make([]byte, 1<<20)
	_, _ = rand.Read(content) // It never fails.
	require.NoError(t, os.WriteFile(filepath.Join(dir, "train.bin"), content, 0o644))
	return dir
}

func runWithCode(n *harness.Namespace, name, dir string, flags ...string) *harness.Plugin {
	args := append([]string{"run", name, "--image=i", "--npus=1", "--workdir", dir, "--detach", "-o=json"}, flags...)
	return n.Plugin(append(args, "--", "./train.bin")...)
}

// codeSecrets returns the index, and then the parts.
func codeSecrets(ct require.TestingT, t *testing.T, n *harness.Namespace) []corev1.Secret {
	options := metav1.ListOptions{FieldSelector: "type=mindxdl.gitee.com/workdir"}
	list, err := n.Kube.CoreV1().Secrets(n.Name).List(t.Context(), options)
	require.NoError(ct, err)
	return list.Items
}

func awaitNoCode(t *testing.T, n *harness.Namespace) {
	harness.Eventually(t, func(ct *assert.CollectT) { assert.Zero(ct, len(codeSecrets(ct, t, n))) })
}

func TestWorkdirIsStoredOnceAndGoesWithTheLastJob(t *testing.T) {
	n := simulated(t)
	dir := codeOfTwoParts(t)
	var sweep []*harness.Plugin
	for _, name := range []string{"a", "b", "c", "d"} {
		sweep = append(sweep, runWithCode(n, name, dir))
	}
	for _, run := range sweep {
		run.Exits(0)
	}
	spec := harness.Result[v1.AscendJob](sweep[0]).Spec.Workdir
	stored := codeSecrets(t, t, n)
	require.Equal(t, 3, len(stored))
	assert.Len(t, stored[0].OwnerReferences, 4)
	assert.Equal(t, []string{stored[1].Name, stored[2].Name}, spec.SecretNames)
	archive := append(stored[1].Data["part"], stored[2].Data["part"]...)
	assert.Equal(t, spec.SHA256, fmt.Sprintf("%x", sha256.Sum256(archive)))

	n.Plugin("run", "copy", "--from=a", "--detach").Exits(0)
	n.Kubectl("delete", "acjob", "a", "b", "c", "d")
	harness.Eventually(t, func(ct *assert.CollectT) {
		now := codeSecrets(ct, t, n)
		require.Equal(ct, 3, len(now))
		require.Len(ct, now[0].OwnerReferences, 1)
		assert.Equal(ct, "copy", now[0].OwnerReferences[0].Name)
		assert.Equal(ct, stored[1].ObjectMeta, now[1].ObjectMeta, "a part is never written again")
	})

	// The garbage collector is deleting the code while this job needs it.
	n.Kubectl("delete", "acjob", "copy", "--wait=false")
	runWithCode(n, "again", dir).Exits(0)
	n.AwaitCollector(nil)
	assert.Equal(t, 3, len(codeSecrets(t, t, n)))

	n.Kubectl("delete", "acjob", "again")
	awaitNoCode(t, n)
}

func TestWorkdirThatCannotBeStoredLeavesNothing(t *testing.T) {
	n := simulated(t)
	dir := codeOfTwoParts(t)
	assertRejected := func(run *harness.Plugin, want string) {
		assert.Regexp(t, `^[^\n]*`+want+`[^\n]*\n$`, run.Exits(2).Stderr.String())
		assert.Empty(t, n.Kubectl("get", "acjob", "-o=name"))
		awaitNoCode(t, n)
	}

	n.Kubectl("create", "role", "jobs", "--verb=*", "--resource=ascendjobs")
	n.Kubectl("create", "rolebinding", "jobs", "--role=jobs", "--user=tenant")
	harness.Eventually(t, func(ct *assert.CollectT) {
		assert.NoError(ct, n.Try("", "get", "acjob", "--as=tenant").Err)
	})
	assertRejected(runWithCode(n, "j", dir, "--as=tenant"), "no permission to get, create, patch secrets")

	n.Kubectl("create", "quota", "small", "--hard=secrets=2")
	n.Kubectl("wait", "quota/small", "--for=jsonpath={.status.hard.secrets}=2", "--timeout="+harness.Timeout.String())
	assertRejected(runWithCode(n, "j", dir), "exceeded quota: small")
}
