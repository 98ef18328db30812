package workdir

import (
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"
)

// trackedPaths returns the files that a repository tracks although a pattern matches them, with their parents. A
// pattern such as "data/" often matches a package of source files too. Without git, the patterns alone decide.
func trackedPaths(top string) sets.Set[string] {
	// A repository's configuration can name a program for fsmonitor, which git would run.
	git := exec.Command("git", "-c", "core.fsmonitor=", "ls-files", "-z", "--cached", "--ignored", "--exclude-standard")
	git.Dir = top
	listed, _ := git.Output()
	tracked := sets.New[string]()
	for name := range strings.SplitSeq(string(listed), "\x00") {
		for ; name != "" && name != "."; name = path.Dir(name) {
			tracked.Insert(name)
		}
	}
	return tracked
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
