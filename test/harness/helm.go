package harness

import (
	"cmp"
	"os"
	"os/exec"
	"path/filepath"
)

// Chart is the directory of the Helm chart.
var Chart = Path("artifacts", "chart")

// TryHelm runs the real helm in the namespace. `make test` must not need it.
func (n *Namespace) TryHelm(args ...string) Output {
	command := exec.CommandContext(n.ctx, cmp.Or(os.Getenv("HELM"), "helm"), append(args, "--namespace", n.Name)...)
	command.Env = append(os.Environ(),
		"KUBECONFIG="+filepath.Join(n.Dir, "kubeconfig"),
		"KUBECACHEDIR="+filepath.Join(n.Dir, "kubectl-cache"))
	return Run(command, "")
}

// Helm runs helm in the namespace, and returns its output. It must succeed.
func (n *Namespace) Helm(args ...string) string {
	n.t.Helper()
	return n.TryHelm(args...).Succeeded(n.t)
}
