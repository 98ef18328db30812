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

func (p *programs) findControlPlane() error {
	const hint = "put it in $KUBEBUILDER_ASSETS or on PATH, or run `make sandbox`, which fetches it"
	assets, fromMake := os.Getenv("KUBEBUILDER_ASSETS"), filepath.Join(ownFolder(), "..", ".tools", "kubernetes")
	var errs [2]error
	p.kubeAPIServer, errs[0] = find("kube-apiserver", assets, fromMake, hint)
	p.controllerManager, errs[1] = find("kube-controller-manager", assets, fromMake, hint)
	return errors.Join(errs[:]...)
}

func (p *programs) findServer(given string) (err error) {
	if given != "" {
		p.server, err = exec.LookPath(given)
	} else {
		p.server, err = find(serverName, ownFolder(), "", "put it beside this program or on PATH, or give --server")
	}
	return err
}

// ownFolder is empty if the system does not say where this program is.
func ownFolder() string {
	self, _ := os.Executable()
	folder, _ := filepath.Split(self)
	return folder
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
