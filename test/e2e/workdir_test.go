//go:build e2e

package e2e

import (
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
	. "github.com/ascendjob/ascendjob-apiserver/test/fixture"
	"github.com/ascendjob/ascendjob-apiserver/test/harness"
)

// listFiles describes the files in its directory, and fails in its first attempt.
const listFiles = `#!/usr/bin/env python
import hashlib, os, sys
lines = []
for parent, directories, files in os.walk(b"."):
    for name in (os.path.join(parent, name)[2:] for name in directories + files):
        if not name.startswith(b"out"):
            info = os.lstat(name)
            content = open(name, "rb").read() if os.path.isfile(name) else b""
            lines.append(f"{name.hex()} {info.st_mode & 0o777:o} {info.st_uid} {hashlib.sha256(content).hexdigest()}")
attempt = os.environ["ASCENDJOB_ATTEMPT"]
open("out/" + attempt, "w").write("\n".join(sorted(lines)))
open("scratch", "w").close()
sys.exit(attempt == "0")
`

// A volume is mounted at "out" in the directory, and the user is not root.
const restrictedTemplate = `{"apiVersion": "v1", "kind": "PodTemplate", "metadata": {"name": "restricted"},
	"template": {"spec": {"terminationGracePeriodSeconds": 1,
		"volumes": [{"name": "out", "hostPath": {"path": %q}}],
		"containers": [{"name": "ascend", "image": %q,
			"volumeMounts": [{"name": "out", "mountPath": "/workdir/out"}],
			"securityContext": {
				"runAsUser": 1000, "readOnlyRootFilesystem": true, "capabilities": {"drop": ["ALL"]}}}]}}}`

func workdirArrives(t *testing.T, ns *harness.Namespace) {
	dir := t.TempDir()
	weights := make([]byte, 6<<20)
	_, _ = rand.Read(weights) // It never fails.
	var want []string
	expect := func(name string, mode fs.FileMode, content string) {
		want = append(want, fmt.Sprintf("%x %o 1000 %x", name, mode.Perm(), sha256.Sum256([]byte(content))))
	}
	write := func(name string, mode fs.FileMode, content string) {
		file := filepath.Join(dir, name)
		require.NoError(t, os.MkdirAll(filepath.Dir(file), 0o755))
		require.NoError(t, os.WriteFile(file, []byte(content), mode))
		require.NoError(t, os.Chmod(file, mode))
	}
	send := func(name string, mode fs.FileMode, content string) {
		write(name, mode, content)
		expect(name, mode, content)
	}
	send("list files.py", 0o750, listFiles)
	send(".gitignore", 0o666, "*.log\r\n")
	send("gbk-\xd1\xb5", 0o400, "a\r\nb\r\n")
	send("模型 一/weights", 0o644, string(weights))
	require.NoError(t, os.Chmod(filepath.Join(dir, "模型 一"), 0o555))
	expect("模型 一", 0o555, "")
	require.NoError(t, os.Symlink(".gitignore", filepath.Join(dir, "link")))
	expect("link", 0o777, "*.log\r\n")
	for _, name := range []string{"train.log", ".git/config", "out/local"} {
		write(name, 0o644, "")
	}

	out := sharedDirectory(t)
	ns.Apply(fmt.Sprintf(restrictedTemplate, out, trainingImage))
	ns.Plugin("run", "code", "--template=restricted", "--npus=1", "--workdir", dir, "--", "./list files.py").Exits(0)
	assert.ElementsMatch(t, want, strings.Split(read(t, out, "0"), "\n"))
	assert.Subset(t, strings.Split(read(t, out, "1"), "\n"), want, "after a restart")
	assert.NoFileExists(t, filepath.Join(out, "local"))

	spec := ns.AwaitState("code", v1.JobSucceeded).Spec.Workdir
	ns.Create(Job(Named("corrupt"), Size(0, 1), Workdir("", spec.SecretNames...), trainingShell("true")))
	ns.Create(Job(Named("missing"), Size(0, 1), Workdir("", "absent"), trainingShell("true")))
	ns.AwaitState("corrupt", v1.JobFailed)
	assert.Contains(t, ns.Kubectl("get", "pod", "corrupt-master-0", "-o=jsonpath={..terminated.message}"),
		"have the checksum "+spec.SHA256)
	harness.Eventually(t, func(ct *assert.CollectT) {
		assert.Contains(ct, ns.Plugin("why", "missing").Exits(3).Stdout.String(), `secret "absent" not found`)
	})
}
