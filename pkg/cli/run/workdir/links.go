package workdir

import (
	"fmt"
	"os"
	"path"
	"path/filepath"
	"strings"
)

// maxLinkHops is where Linux gives up on a chain of links.
const maxLinkHops = 40

// readLink returns the target of a link that has the same meaning in the pod.
func readLink(root, name string) (string, error) {
	target, err := os.Readlink(filepath.Join(root, name))
	switch {
	case err != nil:
		return "", unreadable(name, err)
	case isAbsolute(target):
		return "", fmt.Errorf("the link %q leaves the directory, because its target %q is an absolute path; "+
			"use a relative link within the directory or a copy, or add the link to .gitignore", name, target)
	case leaves(root, name):
		return "", fmt.Errorf("the link %q leaves the directory through its target %q; "+
			"replace the link with a copy, or add it to .gitignore", name, target)
	}
	return filepath.ToSlash(target), nil
}

func isAbsolute(target string) bool {
	return path.IsAbs(filepath.ToSlash(target)) || filepath.VolumeName(target) != ""
}

// leaves follows a path one element at a time, and reports whether any step is outside the root. filepath.EvalSymlinks
// would fail for a target that the job has yet to create. It would also accept a path that leaves and returns, which
// works only while the directory has its local name.
func leaves(root, name string) bool {
	at := "."
	pending := strings.Split(name, "/")
	for hops := 0; len(pending) > 0 && hops <= maxLinkHops; {
		next := path.Join(at, pending[0])
		pending = pending[1:]
		if next == ".." {
			return true
		}
		target, err := os.Readlink(filepath.Join(root, next))
		switch {
		case err != nil: // It is not a link.
			at = next
		case isAbsolute(target):
			return true
		default:
			hops++
			pending = append(strings.Split(filepath.ToSlash(target), "/"), pending...)
		}
	}
	return false
}
