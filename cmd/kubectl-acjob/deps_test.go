package main

import (
	"os/exec"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// Users download the plugin, and one careless import can add many megabytes to it.
func TestPluginDoesNotLinkTheServer(t *testing.T) {
	out, err := exec.CommandContext(t.Context(), "go", "list", "-deps", ".").Output()
	require.NoError(t, err)
	packages := strings.Fields(string(out))
	require.Contains(t, packages, "github.com/spf13/cobra")

	for _, forbidden := range []string{
		"github.com/ascendjob/ascendjob-apiserver/pkg/server",
		"github.com/ascendjob/ascendjob-apiserver/registry",
		"github.com/google/cel-go",
		"go.etcd.io",
		"google.golang.org/grpc",
		"k8s.io/apiserver",
	} {
		for _, name := range packages {
			assert.False(t, strings.HasPrefix(name+"/", forbidden+"/"), "the plugin links %s", name)
		}
	}
}
