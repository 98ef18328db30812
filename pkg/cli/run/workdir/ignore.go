package workdir

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"

	"github.com/git-pkgs/gitignore"
)

// rules are the ignore patterns that apply in one directory.
type rules struct {
	// matcher has the patterns of one repository, or of a directory that is in none.
	matcher *gitignore.Matcher
	// dir is the directory's path in that repository, with slashes. It is empty at the top.
	dir string
}

func noRules() rules { return rules{matcher: gitignore.New("")} }

func (r rules) excludes(name string, isDir bool) bool {
	return r.matcher.MatchPath(path.Join(r.dir, name), isDir)
}

// below returns what a subdirectory inherits.
func (r rules) below(name string) rules {
	return rules{matcher: r.matcher, dir: path.Join(r.dir, name)}
}

// enter adds a directory's own patterns. As in git, a nested repository, such as a submodule, inherits none.
func (r rules) enter(dir string) (rules, error) {
	if repository := commonGitDir(dir); repository != "" {
		r = noRules()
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
	if errors.Is(err, fs.ErrNotExist) || err == nil && !info.Mode().IsRegular() {
		return nil
	}
	patterns, err := os.ReadFile(file)
	if err != nil {
		return fmt.Errorf("reading %q: %w", file, withoutPath(err))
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
		if own.excludes(step, true) {
			// The user asked for a directory that is not part of the repository, so its patterns say nothing about it.
			return noRules(), nil
		}
		inherited = own.below(step)
		dir = filepath.Join(dir, step)
	}
	return inherited, nil
}

// commonGitDir returns the git directory of the repository whose top is dir, or "" if there is none.
func commonGitDir(dir string) string {
	gitDir := filepath.Join(dir, ".git")
	// In a submodule or a linked worktree, .git is a file that names the directory.
	if named := readPath(gitDir, "gitdir: "); named != "" {
		gitDir = named
	}
	if _, err := os.Stat(filepath.Join(gitDir, "HEAD")); err != nil {
		return ""
	}
	if common := readPath(filepath.Join(gitDir, "commondir"), ""); common != "" {
		gitDir = common
	}
	if _, err := os.Stat(filepath.Join(gitDir, "objects")); err != nil {
		return ""
	}
	return gitDir
}

// readPath returns the path that follows a prefix in a file, or "" if there is none.
func readPath(file, prefix string) string {
	content, _ := os.ReadFile(file) // The file is usually missing, or a directory.
	named, found := strings.CutPrefix(strings.TrimRight(string(content), "\r\n"), prefix)
	switch {
	case !found || named == "":
		return ""
	case filepath.IsAbs(named):
		return named
	}
	return filepath.Join(filepath.Dir(file), named)
}
