//go:build unix

package workdir

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"crypto/rand"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ascendjob/ascendjob-apiserver/pkg/agent/unpack"
)

// files maps names to contents. A name that ends in "/" is a directory, and a content that starts with "-> " a link.
type files map[string]string

func (f files) createIn(t testing.TB, dir string) string {
	for name, content := range f {
		file := filepath.Join(dir, name)
		require.NoError(t, os.MkdirAll(filepath.Dir(file), 0o755))
		if target, isLink := strings.CutPrefix(content, "-> "); isLink {
			require.NoError(t, os.Symlink(target, file))
		} else if strings.HasSuffix(name, "/") {
			require.NoError(t, os.MkdirAll(file, 0o755))
		} else {
			require.NoError(t, os.WriteFile(file, []byte(content), 0o644))
		}
	}
	return dir
}

func (f files) create(t testing.TB) string { return f.createIn(t, t.TempDir()) }

func mustPack(t testing.TB, dir string) *Archive {
	archive, err := Pack(dir)
	require.NoError(t, err)
	return archive
}

func packError(t *testing.T, dir string) string {
	_, err := Pack(dir)
	require.Error(t, err)
	assert.NotContains(t, err.Error(), "\n")
	return err.Error()
}

func readArchive(t *testing.T, archive *Archive) (files, map[string]int64) {
	stream, err := gzip.NewReader(bytes.NewReader(slices.Concat(archive.parts()...)))
	require.NoError(t, err)
	found := files{}
	modes := map[string]int64{}
	for reader := tar.NewReader(stream); ; {
		header, err := reader.Next()
		if errors.Is(err, io.EOF) {
			return found, modes
		}
		require.NoError(t, err)
		content, err := io.ReadAll(reader)
		require.NoError(t, err)
		found[header.Name] = string(content)
		if header.Typeflag == tar.TypeSymlink {
			found[header.Name] = "-> " + header.Linkname
		}
		modes[header.Name] = header.Mode
	}
}

func randomText(size int) string {
	data := make([]byte, size)
	_, _ = rand.Read(data) // It never fails.
	return string(data)
}

func TestPackKeepsNamesContentsAndModes(t *testing.T) {
	want := files{
		"训练 脚本/": "", "训练 脚本/模型.py": "a\r\nb\r\n", "gbk-\xd1\xb5\xc1\xb7": "\xff\x00",
		"line\nbreak": "", `back\slash`: "1", " space ": "2", "e\u0301": "NFD", "\u00e9": "NFC",
		strings.Repeat("长", 85): "long",
		"empty/":                "", "run.sh": "#!/bin/sh", "link": "-> 训练 脚本/../run.sh",
		"训练 脚本/up": "-> ..", "later": "-> out/model.pt", "loop": "-> loop", ".gitattributes": "",
	}
	dir := want.create(t)
	require.NoError(t, os.Chmod(filepath.Join(dir, "run.sh"), 0o751|fs.ModeSetuid))
	require.NoError(t, os.Chmod(filepath.Join(dir, "empty"), 0o550))
	archive := mustPack(t, dir)
	got, modes := readArchive(t, archive)
	assert.Equal(t, want, got)
	assert.EqualValues(t, 0o751, modes["run.sh"])
	assert.EqualValues(t, 0o550, modes["empty/"])
	assert.Equal(t, 10, archive.Files)
	assert.EqualValues(t, 29, archive.UnpackedBytes)
	assert.Empty(t, archive.Warnings)
}

func TestPermissionsOnWindows(t *testing.T) {
	assert.EqualValues(t, 0o644, permissions("windows", 0o666, []byte("im")))
	assert.EqualValues(t, 0o755, permissions("windows", 0o666, []byte("#!")))
	assert.EqualValues(t, 0o755, permissions("windows", fs.ModeDir|0o555, nil))
}

type irregular struct{ fs.FileInfo }

func (irregular) Mode() fs.FileMode { return fs.ModeIrregular | 0o666 }

func TestReparsePointsOnWindows(t *testing.T) {
	dir := files{"in the cloud": "", "junction": "-> /"}.create(t)
	assert.True(t, portableMode(dir+"/in the cloud", irregular{}).IsRegular())
	assert.Equal(t, fs.ModeSymlink, portableMode(dir+"/junction", irregular{}))
}

func TestChecksumDependsOnlyOnTheContent(t *testing.T) {
	content := files{"a": "1", "b/c": "2", "b/d": "-> c"}
	want := mustPack(t, content.create(t)).Spec()
	dir := content.create(t)
	require.NoError(t, os.Chtimes(filepath.Join(dir, "a"), time.Time{}, time.Unix(1, 0)))
	assert.Equal(t, want, mustPack(t, dir).Spec())
	assert.Equal(t, want, mustPack(t, filepath.Join(files{"link": "-> " + dir}.create(t), "link")).Spec())
	t.Chdir(filepath.Join(files{"link": "-> " + dir + "/b"}.create(t), "link"))
	assert.Equal(t, want, mustPack(t, "..").Spec())

	require.NoError(t, os.Chmod(filepath.Join(dir, "a"), 0o755))
	assert.NotEqual(t, want.SecretNames, mustPack(t, dir).Spec().SecretNames)
}

func TestPackRejectsLinksThatLeave(t *testing.T) {
	for name, content := range map[string]files{
		"absolute":             {"a/bad": "-> /etc"},
		"relative":             {"a/bad": "-> ../../x"},
		"returning":            {"a/bad": "-> ../../code/a"},
		"through a link":       {"a/bad": "-> top/..", "a/top": "-> .."},
		"through ignored ones": {"a/bad": "-> ../b", "b": "-> c", "c": "-> /etc", ".gitignore": "/[bc]"},
		"through a gap":        {"a/bad": "-> missing/../../../x"},
	} {
		dir := content.createIn(t, filepath.Join(t.TempDir(), "code"))
		assert.Contains(t, packError(t, dir), `the link "a/bad" leaves the directory`, name)
		files{"a/.gitignore": "bad"}.createIn(t, dir)
		mustPack(t, dir)
	}
}

func TestPackNeedsADirectory(t *testing.T) {
	dir := files{"train.py": "", ".git/config": ""}.create(t)
	assert.Contains(t, packError(t, dir+"/no\nsuch"), `/no\nsuch": it does not exist`)
	assert.Contains(t, packError(t, dir+"/train.py"), "it is not a directory")
	assert.Contains(t, packError(t, dir+"/.git"), ".git is never sent")
}

func TestPackWarnsOfWhatItLeavesOut(t *testing.T) {
	dir := t.TempDir()
	require.NoError(t, syscall.Mkfifo(filepath.Join(dir, ".gitignore"), 0o600))
	archive := mustPack(t, dir)
	require.Len(t, archive.Warnings, 2)
	assert.Equal(t, `".gitignore" is not sent, because it is not a regular file`, archive.Warnings[0])
	assert.Contains(t, archive.Warnings[1], "has no files")
}

func TestPackNamesWhatItCannotRead(t *testing.T) {
	if os.Geteuid() == 0 {
		t.Skip("root can read everything")
	}
	for _, name := range []string{"a/file", "a/.gitignore", "a"} {
		dir := files{"a/file": "1", "a/.gitignore": ""}.create(t)
		require.NoError(t, os.Chmod(filepath.Join(dir, name), 0))
		assert.Contains(t, packError(t, dir), name+`": permission denied`)
		require.NoError(t, os.Chmod(filepath.Join(dir, name), 0o700))
	}
}

func TestPackNoticesAFileThatShrinks(t *testing.T) {
	dir := files{"log": "long"}.create(t)
	tree, err := readTree(dir)
	require.NoError(t, err)
	files{"log": ""}.createIn(t, dir)
	_, err = compress(tree)
	assert.ErrorContains(t, err, `"log" changed while it was read`)
}

func TestLimits(t *testing.T) {
	dir := files{"train.py": "1", "data/a": randomText(6 << 20), "data/b": randomText(3 << 20)}.create(t)
	assert.Len(t, mustPack(t, dir).Spec().SecretNames, 10)

	files{"model 1.pt": randomText(2 << 20)}.createIn(t, dir)
	assert.Contains(t, packError(t, dir), `it is over the limit of 10 MiB compressed; the largest files are `+
		`"data/a" (6.0 MiB), "data/b" (3.0 MiB), "model 1.pt" (2.0 MiB), "train.py" (1 B); `+
		`the largest directory is "data/" (9.0 MiB); `+alternatives)

	require.NoError(t, os.Truncate(filepath.Join(dir, "model 1.pt"), 50<<30))
	assert.Contains(t, packError(t, dir), `it has 50 GiB of files, and the limit is 256 MiB, or 10 MiB compressed; `+
		`the largest files are "model 1.pt" (50 GiB), `)

	full := &tree{root: dir, entries: slices.Repeat([]entry{{name: "venv/x"}}, unpack.MaxEntries)}
	assert.ErrorContains(t, full.addDirectory(".", noRules()),
		`limit of 50000 files and directories; most are in "venv/" (at least 50000)`)
}

// BenchmarkPack packs this module, which is like a large training repository.
func BenchmarkPack(b *testing.B) {
	var archive *Archive
	for b.Loop() {
		archive = mustPack(b, "../../../..")
	}
	b.ReportMetric(float64(archive.Files), "files")
	b.ReportMetric(float64(archive.UnpackedBytes), "unpacked-bytes")
	b.ReportMetric(float64(archive.CompressedBytes()), "compressed-bytes")
}
