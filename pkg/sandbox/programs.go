package sandbox

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
)

// programs holds the paths of what the sandbox runs.
type programs struct {
	kubeAPIServer, controllerManager, server string
}

func findPrograms(server string) (found programs, err error) {
	self, err := os.Executable()
	if err != nil {
		return found, err
	}
	beside := filepath.Dir(self)
	assets, fromMake := os.Getenv("KUBEBUILDER_ASSETS"), filepath.Join(beside, "..", ".tools", "kubernetes")

	const hint = "put it in $KUBEBUILDER_ASSETS or on PATH, or run `make sandbox`, which fetches it"
	var errs [3]error
	found.kubeAPIServer, errs[0] = find("kube-apiserver", assets, fromMake, hint)
	found.controllerManager, errs[1] = find("kube-controller-manager", assets, fromMake, hint)
	if server != "" {
		found.server, errs[2] = exec.LookPath(server)
	} else {
		found.server, errs[2] = find("ascendjob-apiserver", beside, "", "put it beside this program or on PATH, or give --server")
	}
	return found, errors.Join(errs[:]...)
}

// find looks in one folder, on PATH, and in another folder. Either folder may be empty.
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
