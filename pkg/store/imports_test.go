package store

import (
	"os/exec"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// The linter sees only direct imports. This test also covers the indirect ones.
func TestOnlyTheBackEndDependsOnEtcd(t *testing.T) {
	list := exec.CommandContext(t.Context(), "go", "list", "-deps",
		".", "./backup", "./guard", "./migrate", "./move", "./state")
	dependencies, err := list.Output()
	require.NoError(t, err)
	for _, forbidden := range []string{"go.etcd.io/", "k8s.io/apiserver/", "/pkg/store/etcd"} {
		assert.NotContains(t, string(dependencies), forbidden)
	}
}
