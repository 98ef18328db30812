//go:build resilience

package clusterstore

import (
	"os/exec"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/ascendjob/ascendjob-apiserver/pkg/kube/names"
	"github.com/ascendjob/ascendjob-apiserver/test/harness"
)

func TestBadStorageFlagsAreRefusedByName(t *testing.T) {
	run := func(binary string, args ...string) string {
		return harness.Run(exec.CommandContext(t.Context(), harness.Path("bin", binary), args...), "").Failed(t)
	}
	for _, command := range []string{"--bind-address=127.0.0.1", "backup", "restore", "accept-store"} {
		assert.Regexp(t, `--storage is \\?"crd`, run(names.Server, command, "--storage=crd"))
		assert.Contains(t, run(names.Server, command, harness.OnCluster, "--data-dir", t.TempDir()),
			"either --storage or --data-dir")
		assert.Contains(t, run(names.Server, command, harness.OnCluster, "--etcd-servers=https://127.0.0.1:0"),
			"either --storage or --etcd-servers")
	}
	assert.Contains(t, run(names.Server, harness.OnCluster, "--encryption-provider-config=keys.yaml"),
		"either --storage or --encryption-provider-config")
	assert.Contains(t, run("ascendjob-sandbox", "--dir", t.TempDir(), "--storage=crd"), `--storage is "crd"`)
}
