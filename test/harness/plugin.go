package harness

import (
	"bytes"
	"cmp"
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// Plugin is a run of kubectl-acjob. Its output can be read while it runs.
type Plugin struct {
	Stdout, Stderr Transcript

	t       *testing.T
	process *exec.Cmd
}

// Transcript is what a binary has printed so far.
type Transcript struct {
	mu   sync.Mutex
	text bytes.Buffer
}

func (t *Transcript) Write(more []byte) (int, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.text.Write(more)
}

func (t *Transcript) String() string {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.text.String()
}

// Await waits until the words have been printed.
func (t *Transcript) Await(test *testing.T, words string) {
	test.Helper()
	Eventually(test, func(test *assert.CollectT) { assert.Contains(test, t.String(), words) })
}

func pluginBinary() string {
	return cmp.Or(os.Getenv("ASCENDJOB_PLUGIN"), Path("bin", "kubectl-acjob"))
}

// Plugin starts kubectl-acjob in the namespace, as the administrator.
func (n *Namespace) Plugin(args ...string) *Plugin {
	n.t.Helper()
	args = append([]string{"--namespace", n.Name}, args...)
	p := &Plugin{t: n.t, process: exec.CommandContext(n.ctx, pluginBinary(), args...)}
	p.process.Env = append(os.Environ(), "KUBECONFIG="+filepath.Join(n.Dir, "kubeconfig"))
	p.process.Stdout = &p.Stdout
	p.process.Stderr = &p.Stderr
	p.process.SysProcAttr = diesWithParent()
	require.NoError(n.t, p.process.Start())
	return p
}

// Interrupt does what Ctrl-C does.
func (p *Plugin) Interrupt() *Plugin {
	p.t.Helper()
	require.NoError(p.t, p.process.Process.Signal(os.Interrupt))
	return p
}

// Exits waits for the plugin to end, which it must with this code.
func (p *Plugin) Exits(code int) *Plugin {
	p.t.Helper()
	timer := time.AfterFunc(Timeout, func() { _ = p.process.Process.Kill() })
	defer timer.Stop()
	_ = p.process.Wait() // ProcessState has the outcome.
	require.Equal(p.t, code, p.process.ProcessState.ExitCode(), "%v\n%s%s", p.process.Args, &p.Stdout, &p.Stderr)
	return p
}

// Result decodes what a plugin that has ended has printed under -o json.
func Result[T any](p *Plugin) (result T) {
	p.t.Helper()
	require.NoError(p.t, json.Unmarshal([]byte(p.Stdout.String()), &result))
	return result
}
