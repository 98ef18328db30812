// Command release assembles a release from built binaries. hack/release.sh runs it in the root of the repository,
// after it has written the images. No output depends on the time, the user or a path, so a release is reproducible.
package main

import (
	"crypto/sha256"
	"flag"
	"fmt"
	"io/fs"
	"log"
	"maps"
	"os"
	"path/filepath"
	"slices"
)

const (
	server   = "ascendjob-apiserver"
	plugin   = "kubectl-acjob"
	homepage = "https://github.com/ascendjob/ascendjob-apiserver"

	licenceFile   = "LICENSE"
	noticesFile   = "THIRD-PARTY-NOTICES.txt"
	checksumsFile = "SHA256SUMS"
)

// file is the content of a file in the release or in an archive.
type file struct {
	content    []byte
	executable bool
}

func (f file) mode() fs.FileMode {
	if f.executable {
		return 0o755
	}
	return 0o644
}

// files are keyed by their paths, with slashes.
type files map[string]file

func (f files) names() []string { return slices.Sorted(maps.Keys(f)) }

type options struct{ version, helm, binaries, out string }

func main() {
	log.SetFlags(0)
	var o options
	flag.StringVar(&o.version, "version", "", "the release, such as v1.2.3")
	flag.StringVar(&o.helm, "helm", "helm", "the helm binary")
	flag.StringVar(&o.binaries, "binaries", "", "the directory that has OS/ARCH/BINARY")
	flag.StringVar(&o.out, "out", "", "the release's directory")
	flag.Parse()
	if o.version == "" || o.binaries == "" || o.out == "" {
		log.Fatal("usage: release -version VERSION -binaries DIRECTORY -out DIRECTORY")
	}
	repository := os.DirFS(".")
	steps := []func(fs.FS, options) (files, error){releaseBinaries, releaseChart, releaseDocs, releaseChecksums}
	for _, step := range steps {
		written, err := step(repository, o)
		if err == nil {
			err = write(o.out, written)
		}
		if err != nil {
			log.Fatal(err)
		}
	}
}

func write(directory string, all files) error {
	for name, f := range all {
		path := filepath.Join(directory, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
			return err
		}
		if err := os.WriteFile(path, f.content, f.mode()); err != nil {
			return err
		}
	}
	return nil
}

// read returns the files under root that keep selects.
func read(from fs.FS, root string, keep func(path string) bool) (files, error) {
	all := files{}
	return all, fs.WalkDir(from, root, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() || !keep(path) {
			return err
		}
		content, err := fs.ReadFile(from, path)
		all[path] = file{content: content}
		return err
	})
}

func checksum(content []byte) string { return fmt.Sprintf("%x", sha256.Sum256(content)) }

// releaseChecksums is the last step, so that an incomplete directory cannot be verified.
func releaseChecksums(_ fs.FS, o options) (files, error) {
	all, err := read(os.DirFS(o.out), ".", func(string) bool { return true })
	var sums []byte
	for _, name := range all.names() {
		sums = fmt.Appendf(sums, "%s  %s\n", checksum(all[name].content), name)
	}
	return files{checksumsFile: {content: sums}}, err
}
