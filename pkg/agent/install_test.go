package agent

import (
	"bytes"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ascendjob/ascendjob-apiserver/pkg/agent/tablefile"
)

func TestInstallCanRunTwice(t *testing.T) {
	dir := t.TempDir()
	for range 2 {
		require.NoError(t, Install(&Options{}, dir))
	}
	entries, err := os.ReadDir(dir)
	require.NoError(t, err)
	require.Len(t, entries, 1)
	info, err := entries[0].Info()
	require.NoError(t, err)
	assert.Equal(t, os.FileMode(0o555), info.Mode())

	self, err := os.Executable()
	require.NoError(t, err)
	want, err := os.ReadFile(self)
	require.NoError(t, err)
	got, err := os.ReadFile(filepath.Join(dir, tablefile.BinaryName))
	require.NoError(t, err)
	assert.True(t, bytes.Equal(want, got))
}

func TestInstallSaysWhyItFailed(t *testing.T) {
	options := &Options{TerminationLog: filepath.Join(t.TempDir(), "message")}
	require.NoError(t, os.WriteFile(options.TerminationLog, nil, 0o600))
	require.Error(t, Install(options, filepath.Join(t.TempDir(), "missing")))
	message, err := os.ReadFile(options.TerminationLog)
	require.NoError(t, err)
	assert.Regexp(t, "^installing the supervisor in .*no such file", string(message))
}
