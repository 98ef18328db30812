//go:build unix

package unpack

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"flag"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// TestMain lets the test binary play the agent, because Run replaces its process.
func TestMain(m *testing.M) {
	if os.Getenv("PLAY_AGENT") == "" {
		os.Exit(m.Run())
	}
	var options Options
	options.AddFlags(flag.CommandLine)
	flag.Parse()
	syscall.Umask(0o077)
	code, err := Run(options, flag.Args())
	fmt.Println(err)
	os.Exit(code)
}

type entry struct {
	tar.Header
	content string
}

func file(name string, mode int64, content string) entry {
	return entry{tar.Header{Typeflag: tar.TypeReg, Name: name, Mode: mode, Size: int64(len(content))}, content}
}

func directory(name string, mode int64) entry {
	return entry{Header: tar.Header{Typeflag: tar.TypeDir, Name: name, Mode: mode}}
}

func link(kind byte, name, target string) entry {
	return entry{Header: tar.Header{Typeflag: kind, Name: name, Linkname: target}}
}

// pod has the directories of a training container.
type pod struct {
	*testing.T
	Options
}

func newPod(t *testing.T, entries ...entry) *pod {
	var archive bytes.Buffer
	compressor := gzip.NewWriter(&archive)
	writer := tar.NewWriter(compressor)
	for _, entry := range entries {
		require.NoError(t, writer.WriteHeader(&entry.Header))
		_, err := writer.Write([]byte(entry.content))
		require.NoError(t, err)
	}
	_ = writer.Close() // An entry may claim more content than it has.
	require.NoError(t, compressor.Close())

	p := &pod{t, Options{
		Archive:  t.TempDir(),
		checksum: fmt.Sprintf("%x", sha256.Sum256(archive.Bytes())),
		dir:      filepath.Join(t.TempDir(), "workdir"),
		doneFile: filepath.Join(t.TempDir(), "done"),
	}}
	require.NoError(t, os.Mkdir(p.dir, 0o755))
	// With more than ten parts, their order differs from that of their names.
	for i, part := range slices.Collect(slices.Chunk(archive.Bytes(), archive.Len()/12)) {
		require.NoError(t, os.WriteFile(filepath.Join(p.Archive, strconv.Itoa(i)), part, 0o644))
	}
	return p
}

// run starts the container, and returns its output and exit code.
func (p *pod) run(command ...string) (string, int) {
	flags := []string{
		"--unpack=" + p.Archive, "--unpack-sha256=" + p.checksum, "--unpack-to=" + p.dir, "--unpack-done=" + p.doneFile,
		"--unpack-skip=volume", "--",
	}
	self, err := os.Executable()
	require.NoError(p, err)
	agent := exec.CommandContext(p.Context(), self, append(flags, command...)...)
	agent.Dir = p.dir
	agent.Env = append(os.Environ(), "PLAY_AGENT=1", "PATH=bin:"+os.Getenv("PATH"))
	out, _ := agent.CombinedOutput()
	return string(out), agent.ProcessState.ExitCode()
}

func (p *pod) succeed(command ...string) string {
	out, code := p.run(command...)
	require.Zero(p, code, out)
	return out
}

func TestFilesArriveUnchanged(t *testing.T) {
	const name = "只读/a \xff.txt"
	start := time.Now().Add(-time.Minute)
	p := newPod(t,
		entry{Header: tar.Header{Typeflag: tar.TypeXGlobalHeader, PAXRecords: map[string]string{"comment": "a"}}},
		directory("./", 0o500), directory("只读/", 0o555), file(name, 0o444, "a\r\n"), directory("empty", 0o777),
		file("no/parent", 0o4775, ""), link(tar.TypeSymlink, "soft", name), link(tar.TypeLink, "hard", name),
	)
	assert.Equal(t, "a\r\na\r\na\r\n", p.succeed("cat", name, "soft", "hard"))
	for name, want := range map[string]fs.FileMode{
		"只读": fs.ModeDir | 0o555, name: 0o444, "empty": fs.ModeDir | 0o777, "no/parent": 0o775,
	} {
		info, err := os.Lstat(filepath.Join(p.dir, name))
		require.NoError(t, err)
		assert.Equal(t, want, info.Mode(), name)
		assert.True(t, info.ModTime().After(start), name)
	}

	// The container was killed before it could record that it had finished.
	p.succeed("sh", "-ec", `chmod u+w hard; : >hard; chmod u-w hard; rm "$0"`, p.doneFile)
	assert.Equal(t, "a\r\n", p.succeed("cat", name))
	p.succeed("chmod", "u+w", ".", "只读")
}

func TestRestartKeepsWhatTheCommandWrote(t *testing.T) {
	p := newPod(t, file("log", 0o644, "0"))
	p.succeed("sh", "-c", "printf 1 >>log")
	assert.Equal(t, "01", p.succeed("cat", "log"))
}

func TestVolumeIsLeftAlone(t *testing.T) {
	p := newPod(t, directory("volume/", 0o700), file("volume/model", 0o644, "old"), file("volumes", 0o644, "!"))
	require.NoError(t, os.Mkdir(filepath.Join(p.dir, "volume"), 0o755))
	require.NoError(t, os.WriteFile(filepath.Join(p.dir, "volume", "model"), []byte("trained"), 0o644))
	assert.Equal(t, "trained!", p.succeed("cat", "volume/model", "volumes"))
}

func TestCommand(t *testing.T) {
	const script = "#!/bin/sh\nprintf '[%s]' \"$@\"; exit 7"
	p := newPod(t, file("train.sh", 0o755, script), file("bin/tool", 0o755, script), file("plain", 0o644, script))
	for command, want := range map[string]string{
		"./train.sh": "7 [a b][--][$(X)][]",
		"tool":       "7 [a b][--][$(X)][]",
		"train.sh":   "127 cannot run \"train.sh\": executable file not found in $PATH\n",
		"./missing":  "127 cannot run \"./missing\": stat ./missing: no such file or directory\n",
		"./plain":    "126 cannot run \"./plain\": permission denied\n",
	} {
		out, code := p.run(command, "a b", "--", "$(X)", "")
		assert.Equal(t, want, fmt.Sprint(code, " ", out))
	}
}

func TestWrongChecksum(t *testing.T) {
	p := newPod(t, file("a", 0o644, ""))
	require.NoError(t, os.Remove(filepath.Join(p.Archive, "3")))
	out, code := p.run("true")
	assert.Equal(t, 1, code)
	assert.Contains(t, out, "but spec.workdir.sha256 is "+p.checksum)
	assert.NoFileExists(t, filepath.Join(p.dir, "a"))
}

func TestNothingUnpacksOutside(t *testing.T) {
	outside := t.TempDir()
	victim := filepath.Join(outside, "victim")
	require.NoError(t, os.WriteFile(victim, []byte("mine"), 0o600))
	before, err := os.Stat(outside)
	require.NoError(t, err)
	out := link(tar.TypeSymlink, "out", outside)
	here := link(tar.TypeSymlink, "here", ".")
	for name, entries := range map[string][]entry{
		"parent":          {file("../victim", 0o644, "x")},
		"absolute":        {file(victim, 0o644, "x")},
		"through a link":  {out, file("out/victim", 0o644, "x")},
		"through a chain": {here, link(tar.TypeSymlink, "b", "here/.."), file("b/victim", 0o644, "x")},
		"hard link":       {link(tar.TypeLink, "a", victim)},
		"mode":            {directory("out", 0o707), out},
		"device":          {{Header: tar.Header{Typeflag: tar.TypeChar, Name: "a"}}},
	} {
		p := newPod(t, entries...)
		assert.ErrorContains(t, unpackOnce(p.Options), "the entry ", name)
		assert.NoFileExists(t, p.doneFile, name)
		assert.NoFileExists(t, filepath.Join(p.dir, "..", "victim"), name)
	}
	replaced := newPod(t, link(tar.TypeSymlink, "a", victim), file("a", 0o644, "x"))
	assert.Equal(t, "xmine", replaced.succeed("cat", "a", victim))
	after, err := os.Stat(outside)
	require.NoError(t, err)
	assert.Equal(t, before.Mode(), after.Mode())
}

func TestSizesAreBounded(t *testing.T) {
	huge := entry{Header: tar.Header{Typeflag: tar.TypeReg, Name: "b", Size: MaxBytes}}
	assert.ErrorContains(t, unpackOnce(newPod(t, file("a", 0o644, "1"), huge).Options), "more than 256 MiB")
	many := slices.Repeat([]entry{directory(".", 0o755)}, MaxEntries+1)
	assert.ErrorContains(t, unpackOnce(newPod(t, many...).Options), "more than 50000 entries")
}
