//go:build e2e

package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/ascendjob/ascendjob-apiserver/test/harness"
)

// pythonRunsJobs installs the release's wheel as docs/guides/python.md says. The script then has no checkout, no
// kubectl and no other plugin.
func pythonRunsJobs(t *testing.T, ns *harness.Namespace) {
	home := t.TempDir()
	require.NoError(t, os.CopyFS(home, os.DirFS(harness.Path("test", "e2e", "testdata", "python"))))
	run := func(binary string, args ...string) string {
		command := exec.CommandContext(t.Context(), binary, args...)
		command.Dir = home
		command.Env = []string{"HOME=" + home, "PATH=" + home, "KUBECONFIG=" + filepath.Join(ns.Dir, "kubeconfig")}
		return harness.Run(command, "").Succeeded(t)
	}
	run(os.Getenv("E2E_PYTHON"), "-m", "venv", "venv")
	run("venv/bin/pip", "install", "--no-index", "--find-links", released(), "--pre", "ascendjob")
	t.Log(run("venv/bin/python", "submit.py", ns.Name))
}
