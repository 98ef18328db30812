package integration

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ascendjob/ascendjob-apiserver/test/harness"
)

func TestTheREADMEsFirstCommand(t *testing.T) {
	ns := simulated(t)
	comment := regexp.MustCompile(` +#.*`)
	commands := comment.ReplaceAllString(harness.PageScript(t, "README.md"), "")
	assert.Equal(t, commands, comment.ReplaceAllString(harness.PageScript(t, "README.zh-CN.md"), ""))

	dir := t.TempDir()
	require.NoError(t, os.WriteFile(filepath.Join(dir, "train.py"), []byte("print('hello')\n"), 0o600))
	first, _, _ := strings.Cut(commands, "\n")
	// A simulated pod never ends by itself.
	submitted := ns.Shell(dir, strings.Replace(first, " -- ", " --detach -- ", 1))
	require.NoError(t, submitted.Err, submitted.Stderr)
	assert.NotContains(t, submitted.Stderr, "Warning")
	ns.AwaitReady("llama", 4)
}
