package workdir

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"

	"github.com/git-pkgs/gitignore"
	"k8s.io/apimachinery/pkg/util/sets"
)

// rules are the ignore patterns that apply in one directory.
type rules struct {
	// matcher has the patterns of one repository, or of a directory that is in none.
	matcher *gitignore.Matcher
	// tracked has paths to which the patterns do not apply.
	tracked sets.Set[string]
	// dir is the directory's path in that repository, with slashes. It is empty at the top.
	dir string
}

func noRules() rules { return rules{matcher: gitignore.New("")} }

func (r rules) excludes(name string, isDir bool) bool {
	name = path.Join(r.dir, name)
	return !r.tracked.Has(name) && r.matcher.MatchPath(name, isDir)
}

// below returns what a subdirectory inherits.
func (r rules) below(name string) rules {
	r.dir = path.Join(r.dir, name)
	return r
}

// enter adds a directory's own patterns. As in git, a nested repository, such as a submodule, inherits none.
func (r rules) enter(dir string) (rules, error) {
	if repository := commonGitDir(dir); repository != "" {
		r = noRules()
		r.tracked = trackedPaths(dir)
		if err := r.load(filepath.Join(repository, "info", "exclude"), os.Stat); err != nil {
			return r, err
		}
	}
	// Git does not follow a link with this name.
	return r, r.load(filepath.Join(dir, ".gitignore"), os.Lstat)
}

// load fails for a file that it cannot read. Git would only warn, but here that would send what the user has excluded.
func (r rules) load(file string, stat func(string) (fs.FileInfo, error)) error {
	info, err := stat(file)
	if errors.Is(err, fs.ErrNotExist) || err == nil && !portableMode(file, info).IsRegular() {
		return nil
	}
	patterns, err := os.ReadFile(file)
	if err != nil {
		return fmt.Errorf("reading %q: %w", file, withoutPath(err))
	}
	// Windows PowerShell writes UTF-16 for `echo .env > .gitignore`, and no pattern would match.
	if bytes.HasPrefix(patterns, []byte("\xff\xfe")) || bytes.HasPrefix(patterns, []byte("\xfe\xff")) {
		return fmt.Errorf("%q is in UTF-16, which git cannot read either; save it as UTF-8", file)
	}
	if !bytes.ContainsRune(patterns, '\n') && bytes.ContainsRune(bytes.TrimSpace(patterns), '\r') {
		return fmt.Errorf("%q ends its lines with CR, which git cannot read either; use LF or CRLF", file)
	}
	r.matcher.AddPatterns(patterns, r.dir)
	return nil
}

// inheritedRules returns the patterns of a directory's parents, up to the top of its repository.
func inheritedRules(dir string) (rules, error) {
	var steps []string
	for commonGitDir(dir) == "" {
		parent := filepath.Dir(dir)
		if parent == dir {
			return noRules(), nil
		}
		steps = append([]string{filepath.Base(dir)}, steps...)
		dir = parent
	}
	inherited := noRules()
	for _, step := range steps {
		own, err := inherited.enter(dir)
		if err != nil {
			return own, err
		}
		inherited = own.below(step)
		if inherited.matcher.MatchPath(inherited.dir, true) {
			// The user asked for a directory that is not part of the repository, so its patterns say nothing about it.
			return noRules(), nil
		}
		dir = filepath.Join(dir, step)
	}
	return inherited, nil
}
