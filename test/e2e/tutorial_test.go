//go:build e2e

package e2e

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ascendjob/ascendjob-apiserver/test/harness"
)

// followTutorial runs the commands of the first-job tutorial, unchanged.
func followTutorial(t *testing.T, ns *harness.Namespace) {
	createCheckpointClaim(t, ns)
	t.Setenv("TMPDIR", t.TempDir())
	said := ns.Shell(t.TempDir(), "exec 2>&1\n"+harness.PageScript(t, "docs", "guides", "first-job.md"))
	t.Log(said.Stdout)
	require.NoError(t, said.Err)

	const crash = `RuntimeError: a crash for the tutorial`
	assert.Regexp(t, `(?s)step 20/50.*`+crash+`.*rank 1 continues after 20 steps.*step 50/50`, said.Stdout, "run")
	assert.Regexp(t, `(?s)step 50/50.*first-master-0.*`+crash, said.Stdout, "why, and the log of the first attempt")
	assert.Regexp(t, `first restarts after attempt 0: .*`+crash, said.Stdout, "the status names the error")
	assert.Contains(t, said.Stdout, "y = 3.00x")
	assert.Contains(t, said.Stdout, "replicas: 3", "32 NPUs are a Master and three Workers")
	harness.Eventually(t, func(t *assert.CollectT) {
		left := ns.Try("", "get", "ascendjobs,pods,secrets", "-o", "name")
		assert.NoError(t, left.Err)
		assert.Empty(t, left.Stdout)
	})
}
