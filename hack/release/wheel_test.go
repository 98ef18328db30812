package main

import (
	"archive/zip"
	"bytes"
	"crypto/sha256"
	"encoding/base64"
	"encoding/csv"
	"io/fs"
	"net/mail"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestVersionsFollowPEP440(t *testing.T) {
	for version, want := range map[string]string{
		"v1.2.3":           "1.2.3",
		"v1.2.3-rc.1":      "1.2.3rc1",
		"v1.2.3-RC10":      "1.2.3rc10",
		"v1.2.3-alpha.0":   "1.2.3a0",
		"v1.2.3-beta.2":    "1.2.3b2",
		"v0.0.1-e2e":       "0.0.1.dev0+e2e",
		"v1.2.3-rc.1.site": "1.2.3.dev0+rc.1.site",
		"v1.2.3-A--007.0a": "1.2.3.dev0+a.7.0a",
		"v1.2.3--":         "1.2.3.dev0",
	} {
		assert.Equal(t, want, pythonVersion(version))
	}
}

// test/e2e installs a wheel with pip.
func TestAWheelHasThePackageAndItsPlugin(t *testing.T) {
	build := func() files {
		all, err := packageWheels(repository, "v1.2.3-rc.1", []binary{
			{name: server, os: "linux", arch: "arm64"},
			{name: plugin, os: "darwin", arch: "arm64", content: []byte("for darwin")},
			{name: plugin, os: "linux", arch: "arm64", content: []byte("for linux")},
			{name: plugin + ".exe", os: "windows", arch: "amd64", content: []byte("for windows")},
		}, files{licenceFile: {content: []byte("terms")}})
		require.NoError(t, err)
		return all
	}
	all := build()
	assert.Equal(t, all, build())
	const name = "ascendjob-1.2.3rc1"
	require.Equal(t, []string{
		name + "-py3-none-macosx_12_0_arm64.whl",
		name + "-py3-none-manylinux2014_aarch64.manylinux_2_17_aarch64.musllinux_1_1_aarch64.whl",
		name + "-py3-none-win_amd64.whl",
	}, all.names())

	archive := all[all.names()[1]].content
	wheel, err := zip.NewReader(bytes.NewReader(archive), int64(len(archive)))
	require.NoError(t, err)
	assert.Equal(t, "for linux", content(t, wheel, "ascendjob/bin/kubectl-acjob"))
	binary, err := fs.Stat(wheel, "ascendjob/bin/kubectl-acjob")
	require.NoError(t, err)
	assert.Equal(t, fs.FileMode(0o755), binary.Mode())
	assert.Empty(t, content(t, wheel, "ascendjob/py.typed"))
	assert.Contains(t, content(t, wheel, "ascendjob/_version.py"), `"1.2.3rc1"`)

	const info = name + ".dist-info/"
	assert.Equal(t, "terms", content(t, wheel, info+"licenses/LICENSE"))
	assert.Contains(t, content(t, wheel, info+"WHEEL"), "Tag: py3-none-manylinux2014_aarch64\n")
	metadata, err := mail.ReadMessage(strings.NewReader(content(t, wheel, info+"METADATA")))
	require.NoError(t, err)
	assert.Equal(t, "1.2.3rc1", metadata.Header.Get("Version"))
	assert.Equal(t, ">=3.8", metadata.Header.Get("Requires-Python"))

	record, err := csv.NewReader(strings.NewReader(content(t, wheel, info+"RECORD"))).ReadAll()
	require.NoError(t, err)
	require.Len(t, record, len(wheel.File))
	for _, row := range record[:len(record)-1] {
		text := content(t, wheel, row[0])
		sum := sha256.Sum256([]byte(text))
		assert.Equal(t, []string{"sha256=" + base64.RawURLEncoding.EncodeToString(sum[:]), strconv.Itoa(len(text))},
			row[1:])
	}
}
