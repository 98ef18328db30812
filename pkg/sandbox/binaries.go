package sandbox

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
)

// binaries holds the paths of the binaries that the sandbox runs.
type binaries struct {
	kubeAPIServer, controllerManager, server string
}

func (b *binaries) findControlPlane() error {
	const hint = "put it in $KUBEBUILDER_ASSETS or on PATH, or run `make sandbox`, which fetches it"
	assets := os.Getenv("KUBEBUILDER_ASSETS")
	fromMake := filepath.Join(executableDir(), "..", ".tools", "kubernetes")
	var errs [2]error
	b.kubeAPIServer, errs[0] = find("kube-apiserver", assets, fromMake, hint)
	b.controllerManager, errs[1] = find("kube-controller-manager", assets, fromMake, hint)
	return errors.Join(errs[:]...)
}

func (b *binaries) findServer(given string) (err error) {
	if given != "" {
		b.server, err = exec.LookPath(given)
	} else {
		b.server, err = find(serverName, executableDir(), "", "put it beside this binary or on PATH, or give --server")
	}
	return err
}

// executableDir is the directory of this binary, or empty if that is unknown.
func executableDir() string {
	self, _ := os.Executable()
	dir, _ := filepath.Split(self)
	return dir
}

// find looks in the directory first, on PATH, and in the directory last. Either directory may be empty.
func find(name, first, last, hint string) (string, error) {
	candidates := []string{name}
	if first != "" {
		candidates = []string{filepath.Join(first, name), name}
	}
	if last != "" {
		candidates = append(candidates, filepath.Join(last, name))
	}
	for _, candidate := range candidates {
		if path, err := exec.LookPath(candidate); err == nil {
			return filepath.Abs(path)
		}
	}
	return "", fmt.Errorf("%s was not found: %s", name, hint)
}
