package main

import (
	"io"
	"log"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/registry"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/layout"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"github.com/google/go-containerregistry/pkg/v1/types"
	"github.com/google/go-containerregistry/pkg/v1/validate"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

var quiet = log.New(io.Discard, "", 0)

func TestEachArchitectureIsPushedAndSaved(t *testing.T) {
	server := httptest.NewServer(registry.New(registry.Logger(quiet)))
	defer server.Close()
	dir := t.TempDir()
	t.Setenv("DOCKER_CONFIG", dir)
	binary := filepath.Join(dir, "agent")
	require.NoError(t, os.WriteFile(binary, []byte("binary"), 0o600))
	reference := strings.TrimPrefix(server.URL, "http://") + "/team/agent:1"
	binaries := []string{"amd64=" + binary, "arm64=" + binary}
	require.NoError(t, publish(reference, binaries, options{push: true, link: "program"}, quiet))
	require.NoError(t, publish(reference, binaries, options{out: dir, link: "program"}, quiet))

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

func TestTheOCIArchiveHasAllArchitectures(t *testing.T) {
	dir := t.TempDir()
	binary := filepath.Join(dir, "agent")
	require.NoError(t, os.WriteFile(binary, []byte("binary"), 0o600))
	binaries := []string{"amd64=" + binary, "arm64=" + binary}
	require.NoError(t, publish("example.com/agent:1", binaries, options{oci: true, out: dir, link: "program"}, quiet))
	require.NoError(t, exec.Command("tar", "-xf", filepath.Join(dir, "agent.oci.tar"), "-C", dir).Run())

	root, err := layout.ImageIndexFromPath(dir)
	require.NoError(t, err)
	require.NoError(t, validate.Index(root))
	tags, err := root.IndexManifest()
	require.NoError(t, err)
	require.Len(t, tags.Manifests, 1)
	assert.Equal(t, "example.com/agent:1", tags.Manifests[0].Annotations["io.containerd.image.name"])
	index, err := root.ImageIndex(tags.Manifests[0].Digest)
	require.NoError(t, err)
	images, err := index.IndexManifest()
	require.NoError(t, err)
	var platforms []string
	for _, image := range images.Manifests {
		assert.Equal(t, types.OCIManifestSchema1, image.MediaType)
		platforms = append(platforms, image.Platform.String())
	}
	assert.Equal(t, []string{"linux/amd64", "linux/arm64"}, platforms)
}
