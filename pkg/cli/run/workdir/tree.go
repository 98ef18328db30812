package workdir

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/ascendjob/ascendjob-apiserver/pkg/agent/unpack"
)

// entry is a file, a directory or a link.
type entry struct {
	// name is relative to the tree's root, with slashes.
	name   string
	mode   fs.FileMode
	size   int64
	target string
}

// tree is what a directory has to send. It is read before any file, so that a large file is never opened.
type tree struct {
	root string
	// entries are sorted by name, and a directory comes before its content.
	entries []entry
	// special names the sockets, FIFOs and devices, which have no content to send.
	special []string
}

func readTree(dir string) (*tree, error) {
	root, err := resolveRoot(dir)
	if err != nil {
		return nil, err
	}
	rules, err := inheritedRules(root)
	if err != nil {
		return nil, err
	}
	t := &tree{root: root}
	return t, t.addDirectory(".", rules)
}

// resolveRoot returns an absolute path without links, because the repository is found among the real parents.
func resolveRoot(dir string) (string, error) {
	info, err := os.Stat(dir)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return "", errors.New("it does not exist")
	case err != nil:
		return "", withoutPath(err)
	case !info.IsDir():
		return "", errors.New("it is not a directory")
	}
	// Outside Windows, ".." is the parent of a link's target, so filepath.Abs must not remove it.
	if runtime.GOOS == "windows" {
		dir, err = filepath.Abs(dir)
	} else if !filepath.IsAbs(dir) {
		var current string
		current, err = os.Getwd()
		dir = current + "/" + dir
	}
	if err != nil {
		return "", err
	}
	root, err := filepath.EvalSymlinks(dir)
	if err == nil && isGit(filepath.Base(root)) {
		return "", errors.New(".git is never sent")
	}
	return root, err
}

// isGit ignores case, as the file systems of Windows and macOS do.
func isGit(name string) bool { return strings.EqualFold(name, ".git") }

func (t *tree) addDirectory(name string, inherited rules) error {
	dir := filepath.Join(t.root, name)
	children, err := os.ReadDir(dir)
	if err != nil {
		return unreadable(name, err)
	}
	rules, err := inherited.enter(dir)
	if err != nil {
		return err
	}
	for _, child := range children {
		if isGit(child.Name()) || rules.excludes(child.Name(), child.IsDir()) {
			continue
		}
		childName := path.Join(name, child.Name())
		if err := t.add(childName, child); err != nil {
			return err
		}
		if child.IsDir() {
			if err := t.addDirectory(childName, rules.below(child.Name())); err != nil {
				return err
			}
		}
	}
	return nil
}

func (t *tree) add(name string, child fs.DirEntry) error {
	info, err := child.Info()
	if err != nil {
		return unreadable(name, err)
	}
	added := entry{name: name, mode: portableMode(filepath.Join(t.root, name), info)}
	switch added.mode.Type() {
	case 0:
		added.size = info.Size()
	case fs.ModeDir:
	case fs.ModeSymlink:
		if added.target, err = readLink(t.root, name); err != nil {
			return err
		}
	default:
		t.special = append(t.special, name)
		return nil
	}
	if len(t.entries) == unpack.MaxEntries {
		return entryCountError(t.entries)
	}
	t.entries = append(t.entries, added)
	return nil
}

// portableMode resolves what Windows reports as irregular. That is a junction, or a file in a directory such as
// OneDrive's, which can be read like any other.
func portableMode(file string, info fs.FileInfo) fs.FileMode {
	if info.Mode()&fs.ModeIrregular != 0 {
		if _, err := os.Readlink(file); err == nil {
			return fs.ModeSymlink
		}
	}
	return info.Mode() &^ fs.ModeIrregular
}

func (t *tree) warnings() []string {
	var warnings []string
	switch count := len(t.special); {
	case count == 1:
		warnings = append(warnings, fmt.Sprintf("%q is not sent, because it is not a regular file", t.special[0]))
	case count > 1:
		warnings = append(warnings, fmt.Sprintf("%q and %d more are not sent, because they are not regular files",
			t.special[0], count-1))
	}
	if !slices.ContainsFunc(t.entries, func(e entry) bool { return e.mode.IsRegular() }) {
		warnings = append(warnings, fmt.Sprintf("%q has no files, or .gitignore excludes them all", t.root))
	}
	return warnings
}

func unreadable(name string, err error) error {
	if name == "." {
		return withoutPath(err)
	}
	return fmt.Errorf("reading %q: %w; make it readable, or add it to .gitignore", name, withoutPath(err))
}

// withoutPath removes the path from an error, where it is not quoted and could span lines.
func withoutPath(err error) error {
	if pathError, ok := errors.AsType[*fs.PathError](err); ok {
		return pathError.Err
	}
	return err
}
