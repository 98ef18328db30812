package main

import (
	"io"
	"log"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/registry"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestEachArchitectureIsPushedAndSaved(t *testing.T) {
	server := httptest.NewServer(registry.New(registry.Logger(log.New(io.Discard, "", 0))))
	defer server.Close()
	dir := t.TempDir()
	t.Setenv("DOCKER_CONFIG", dir)
	binary := filepath.Join(dir, "agent")
	require.NoError(t, os.WriteFile(binary, []byte("binary"), 0o600))
	reference := strings.TrimPrefix(server.URL, "http://") + "/team/agent:1"
	binaries := []string{"amd64=" + binary, "arm64=" + binary}
	require.NoError(t, publish(reference, binaries, nil, true, ""))
	require.NoError(t, publish(reference, binaries, nil, false, dir))

	tag, err := name.NewTag(reference)
	require.NoError(t, err)
	for _, arch := range []string{"amd64", "arm64"} {
		pushed, err := remote.Image(tag, remote.WithPlatform(v1.Platform{OS: "linux", Architecture: arch}))
		require.NoError(t, err)
		saved, err := tarball.ImageFromPath(filepath.Join(dir, "agent-"+arch+".tar"), nil)
		require.NoError(t, err)
		for _, image := range []v1.Image{pushed, saved} {
			config, err := image.ConfigFile()
			require.NoError(t, err)
			assert.Equal(t, arch, config.Architecture)
			assert.Equal(t, "65532:65532", config.Config.User)
			assert.Equal(t, "/agent", config.Config.Entrypoint[0])
		}
	}
}
