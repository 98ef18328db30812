package main

import (
	"archive/zip"
	"bytes"
	"encoding/json"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"testing/fstest"
	"time"

	cdx "github.com/CycloneDX/cyclonedx-go"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.yaml.in/yaml/v3"
)

var repository = os.DirFS("../..")

// untar unpacks an archive with the system's tar.
func untar(t *testing.T, archive []byte) fs.FS {
	dir := t.TempDir()
	command := exec.Command("tar", "-xzf", "-", "-C", dir)
	command.Stdin = bytes.NewReader(archive)
	require.NoError(t, command.Run())
	return os.DirFS(dir)
}

func content(t *testing.T, from fs.FS, name string) string {
	text, err := fs.ReadFile(from, name)
	require.NoError(t, err)
	return string(text)
}

func TestBadArgumentsAreRefused(t *testing.T) {
	for _, test := range []struct{ version, platform, want string }{
		{"", "linux/amd64", "VERSION is not set"},
		{"1.2.3", "linux/amd64", "VERSION is '1.2.3'"},
		{"v1.2", "linux/amd64", "VERSION is 'v1.2'"},
		{"v1.02.3", "linux/amd64", "VERSION is 'v1.02.3'"},
		{"v1.2.3+site", "linux/amd64", "VERSION is 'v1.2.3+site'"},
		{"v1.2.3-rc.01", "linux/amd64", "VERSION is 'v1.2.3-rc.01'"},
		{"v1.2.3 v1.2.4", "linux/amd64", "VERSION is 'v1.2.3 v1.2.4'"},
		{"v1.2.3-" + strings.Repeat("a", 57), "linux/amd64", "at most 63 characters"},
		{"v1.2.3-rc.1", "amd64", "PLATFORMS has 'amd64'"},
		{"v1.2.3", "darwin/arm64", "a release needs images"},
	} {
		out := filepath.Join(t.TempDir(), "release")
		said, err := exec.Command("../release.sh", test.version, out, test.platform).CombinedOutput()
		assert.Error(t, err)
		assert.Contains(t, string(said), test.want)
		assert.NoDirExists(t, out)
	}
}

func TestTheChartHasTheVersionAndNothingOfTheBuilder(t *testing.T) {
	const metadata = "apiVersion: v2\nversion: 0.1.0\nappVersion: dev\n"
	source := fstest.MapFS{chartDirectory + "/Chart.yaml": {Data: []byte(metadata)}}
	first, err := packageChart(source, "v1.2.3-rc.1")
	require.NoError(t, err)
	assert.Equal(t, "apiVersion: v2\nversion: 1.2.3-rc.1\nappVersion: v1.2.3-rc.1\n",
		content(t, untar(t, first), server+"/Chart.yaml"))

	second, err := packageChart(fstest.MapFS{
		chartDirectory + "/Chart.yaml":      {Data: []byte(metadata), Mode: 0o700, ModTime: time.Now()},
		chartDirectory + "/Chart.yaml.orig": {},
	}, "v1.2.3-rc.1")
	require.NoError(t, err)
	assert.Equal(t, first, second)
}

func TestThePackageHasEveryFileOfTheChart(t *testing.T) {
	archive, err := packageChart(repository, "v1.2.3")
	require.NoError(t, err)
	packaged := untar(t, archive)
	source, err := read(repository, chartDirectory, func(string) bool { return true })
	require.NoError(t, err)
	require.NotEmpty(t, source)
	for name := range source {
		_, err := fs.Stat(packaged, server+strings.TrimPrefix(name, chartDirectory))
		assert.NoError(t, err)
	}
}

func TestTheKrewManifestDescribesTheArchives(t *testing.T) {
	all, err := packagePlugins("v1.2.3", []binary{
		{name: server, os: "linux", arch: "arm64"},
		{name: plugin, os: "linux", arch: "arm64", content: []byte("for linux")},
		{name: plugin + ".exe", os: "windows", arch: "amd64", content: []byte("for windows")},
	}, files{licenceFile: {content: []byte("terms")}})
	require.NoError(t, err)
	var manifest struct {
		Spec struct {
			Version   string
			Platforms []struct {
				URI, SHA256, Bin string
				Selector         map[string]map[string]string
			}
		}
	}
	require.NoError(t, yaml.Unmarshal(all["acjob.yaml"].content, &manifest))
	assert.Equal(t, "v1.2.3", manifest.Spec.Version)
	require.Len(t, manifest.Spec.Platforms, 2)
	for _, platform := range manifest.Spec.Platforms {
		archive := all[filepath.Base(platform.URI)].content
		assert.Equal(t, checksum(archive), platform.SHA256)
		system := platform.Selector["matchLabels"]["os"]
		var unpacked fs.FS
		if system == "windows" {
			unpacked, err = zip.NewReader(bytes.NewReader(archive), int64(len(archive)))
			require.NoError(t, err)
		} else {
			unpacked = untar(t, archive)
		}
		assert.Equal(t, "for "+system, content(t, unpacked, platform.Bin))
		assert.Equal(t, "terms", content(t, unpacked, licenceFile))
	}
}

func TestModulesGetTheirLicences(t *testing.T) {
	apache := content(t, repository, licenceFile)
	legal, err := legalFiles(fstest.MapFS{
		"LICENSE.txt": {Data: []byte(apache)}, "NOTICE": {Data: []byte("A notice")},
		"forked/COPYING": {Data: []byte("Other terms")}, "license.go": {}, "testdata/LICENSE": {}, "README": {},
	})
	require.NoError(t, err)
	assert.Equal(t, []string{"LICENSE.txt", "NOTICE", "forked/COPYING"}, legal.names())
	one, err := newModule(moduleID{"example.com/one", "v1.0.0"}, legal)
	require.NoError(t, err)
	two, err := newModule(moduleID{"example.com/two", "v2.0.0+incompatible"}, files{"LICENSE": legal["LICENSE.txt"]})
	require.NoError(t, err)
	_, err = newModule(moduleID{"example.com/closed", "v1.0.0"}, files{"LICENSE": {content: []byte("Private")}})
	assert.ErrorContains(t, err, "example.com/closed@v1.0.0 has no licence")

	text := string(notices("v1.2.3", []module{one, two}))
	for _, part := range []string{strings.TrimSpace(apache), "A notice", "Other terms", "one v1.0.0 (Apache-2.0)"} {
		assert.Equal(t, 1, strings.Count(text, part), part)
	}

	linked := binary{name: server, os: "linux", arch: "amd64", modules: []moduleID{two.moduleID}}
	encoded, err := sbom("v1.2.3", []binary{linked}, []module{one, two})
	require.NoError(t, err)
	var bom cdx.BOM
	require.NoError(t, json.Unmarshal(encoded, &bom))
	const url = "pkg:golang/example.com/two@v2.0.0%2Bincompatible"
	assert.Contains(t, *bom.Dependencies, cdx.Dependency{Ref: linked.id(), Dependencies: &[]string{url}})
	assert.Equal(t, url, (*bom.Components)[2].BOMRef)
	assert.Equal(t, licenceChoices("Apache-2.0"), (*bom.Components)[2].Licenses)
}

func TestTheLinksOfTheReadmeStayInTheRelease(t *testing.T) {
	all, err := releaseDocs(repository, options{})
	require.NoError(t, err)
	links := relativeLink.FindAllStringSubmatch(string(all["README.md"].content), -1)
	require.NotEmpty(t, links)
	for _, link := range links {
		target, _, _ := strings.Cut(link[1], "#")
		assert.Contains(t, all.names(), target)
	}
}
