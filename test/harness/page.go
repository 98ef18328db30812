package harness

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"k8s.io/client-go/tools/clientcmd"
)

var shellBlock = regexp.MustCompile("(?ms)^```sh\n(.*?)^```$")

// PageScript joins the shell blocks of a page in this repository.
func PageScript(t *testing.T, path ...string) string {
	page, err := os.ReadFile(Path(path...))
	require.NoError(t, err)
	var script strings.Builder
	for _, block := range shellBlock.FindAllSubmatch(page, -1) {
		script.Write(block[1])
	}
	require.NotEmpty(t, script.String())
	return script.String()
}

// Shell runs a script with bash in a directory. Its kubectl has the plugin, and uses this namespace by default.
func (n *Namespace) Shell(dir, script string) Output {
	config, err := clientcmd.LoadFromFile(filepath.Join(n.Dir, "kubeconfig"))
	require.NoError(n.t, err)
	config.Contexts[config.CurrentContext].Namespace = n.Name
	kubeconfig := filepath.Join(n.t.TempDir(), "kubeconfig")
	require.NoError(n.t, clientcmd.WriteToFile(*config, kubeconfig))

	shell := exec.CommandContext(n.ctx, "bash", "-euo", "pipefail", "-c", script)
	shell.Dir = dir
	path := []string{filepath.Dir(kubernetesBinary("kubectl")), filepath.Dir(pluginBinary()), os.Getenv("PATH")}
	shell.Env = append(os.Environ(),
		"PATH="+strings.Join(path, string(filepath.ListSeparator)),
		"KUBECONFIG="+kubeconfig,
		"KUBECACHEDIR="+filepath.Join(n.Dir, "kubectl-cache"))
	return Run(shell, "")
}
