// Package harness runs sandboxes for tests, with the binaries that users run. It is not for use outside this module.
package harness

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	volcano "volcano.sh/apis/pkg/client/clientset/versioned"

	"github.com/ascendjob/ascendjob-apiserver/generated/clientset/versioned"
	"github.com/ascendjob/ascendjob-apiserver/pkg/sandbox/simulator"
)

// Timeout is the timeout for each wait. It is not a measure of speed, and only ends a test that hangs.
const Timeout = 2 * time.Minute

const pollInterval = 50 * time.Millisecond

// Eventually waits until check has no failures.
func Eventually(t *testing.T, check func(t *assert.CollectT)) {
	t.Helper()
	require.EventuallyWithT(t, check, Timeout, pollInterval)
}

// Path returns the path of a file in this repository.
func Path(parts ...string) string {
	_, self, _, _ := runtime.Caller(0)
	return filepath.Join(append([]string{filepath.Dir(self), "..", ".."}, parts...)...)
}

// Cluster is a running sandbox, with an administrator's clients.
type Cluster struct {
	Dir string
	// Storage is the sandbox's --storage.
	Storage string
	Config  *rest.Config
	Kube    kubernetes.Interface
	Volcano volcano.Interface
	Ascend  versioned.Interface

	process *exec.Cmd
	exited  chan struct{}
	output  bytes.Buffer

	restartsControlPlane bool
}

// Launch starts a sandbox in dir and waits for its kubeconfig. `make build` must have run.
func Launch(dir string, args ...string) (*Cluster, error) { return launch(dir, os.Environ(), args) }

func launch(dir string, environment, args []string) (*Cluster, error) {
	c := &Cluster{Dir: dir, Storage: storageFor(args), exited: make(chan struct{})}
	args = append([]string{"--dir", dir, "--server", serverBinary(), "--storage", c.Storage}, args...)
	c.process = exec.Command(Path("bin", "ascendjob-sandbox"), args...)
	c.process.Env = environment
	c.process.Stdout = &c.output
	c.process.Stderr = &c.output
	c.process.SysProcAttr = diesWithParent()
	kubeconfig := filepath.Join(dir, "kubeconfig")
	if err := os.Remove(kubeconfig); err != nil && !errors.Is(err, os.ErrNotExist) {
		return nil, err
	}
	if err := c.process.Start(); err != nil {
		return nil, fmt.Errorf("%w; run the tests with `make test`", err)
	}
	go func() {
		_ = c.process.Wait() // ProcessState has the outcome.
		close(c.exited)
	}()

	err := wait.PollUntilContextCancel(context.Background(), pollInterval, true, func(context.Context) (bool, error) {
		select {
		case <-c.exited:
			return false, fmt.Errorf("the sandbox ended: %s", &c.output)
		default:
			_, err := os.Stat(kubeconfig)
			return err == nil, nil
		}
	})
	if err != nil {
		return nil, err
	}
	if err := c.connect(); err != nil {
		return nil, errors.Join(err, c.Stop())
	}
	return c, nil
}

// Connect returns a cluster that someone else runs, whose kubeconfig is in dir.
func Connect(dir string) (*Cluster, error) {
	c := &Cluster{Dir: dir}
	return c, c.connect()
}

func (c *Cluster) connect() (err error) {
	if c.Config, err = clientcmd.BuildConfigFromFlags("", filepath.Join(c.Dir, "kubeconfig")); err != nil {
		return err
	}
	c.Config.QPS = -1
	c.Config.WarningHandler = rest.NoWarnings{}
	c.Kube = kubernetes.NewForConfigOrDie(c.Config)
	c.Volcano = volcano.NewForConfigOrDie(c.Config)
	c.Ascend = versioned.NewForConfigOrDie(c.Config)
	return nil
}

// Start runs a sandbox for one test alone.
func Start(t *testing.T, args ...string) *Cluster { return StartIn(t, t.TempDir(), args...) }

// StartIn is like Start, in a given directory.
func StartIn(t *testing.T, dir string, args ...string) *Cluster {
	t.Helper()
	c, err := Launch(dir, args...)
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, c.Stop()) })
	return c
}

// Stop ends the sandbox. It fails if that is not clean, if the server has raced or panicked, or if a real
// Volcano would have crashed.
func (c *Cluster) Stop() error {
	c.Signal(syscall.SIGTERM)
	if state := c.process.ProcessState; state.Exited() && !state.Success() {
		return fmt.Errorf("the sandbox ended with %v: %s", state, &c.output)
	}
	if i := bytes.Index(c.output.Bytes(), []byte(simulator.CrashWarning)); i >= 0 {
		return fmt.Errorf("the sandbox said: %.1000s", c.output.Bytes()[i:])
	}
	if c.restartsControlPlane {
		// A kube-apiserver that is starting forbids every request until it has read the roles.
		return checkLog(filepath.Join(c.Dir, "server.log"))
	}
	return checkLog(filepath.Join(c.Dir, "server.log"), lacksPermission)
}

const lacksPermission = `is forbidden: User "system:serviceaccount:ascendjob-system`

func checkLog(path string, moreSigns ...string) error {
	log, err := os.ReadFile(path)
	for _, sign := range append(moreSigns, "WARNING: DATA RACE", "panic: ", "panic serving", "Observed a panic") {
		if i := bytes.Index(log, []byte(sign)); i >= 0 {
			return fmt.Errorf("the server's log has:\n%.5000s", log[i:])
		}
	}
	return err
}

// Signal sends the sandbox a signal and waits for it to end.
func (c *Cluster) Signal(signal syscall.Signal) {
	_ = c.process.Process.Signal(signal) // It fails only if the sandbox has ended already.
	<-c.exited
}

// ServerPID is the process of the server that runs now.
func (c *Cluster) ServerPID(t require.TestingT) int {
	text, err := os.ReadFile(filepath.Join(c.Dir, "server.pid"))
	require.NoError(t, err)
	pid, err := strconv.Atoi(strings.TrimSpace(string(text)))
	require.NoError(t, err)
	return pid
}

// KillServer sends the server SIGKILL. The function that it returns waits until the next server is serving.
func (c *Cluster) KillServer(t *testing.T) (awaitReturn func()) {
	t.Helper()
	killed := c.ServerPID(t)
	require.NoError(t, syscall.Kill(killed, syscall.SIGKILL))
	return func() {
		t.Helper()
		Eventually(t, func(t *assert.CollectT) { assert.NotEqual(t, killed, c.ServerPID(t)) })
		c.AwaitServing(t)
	}
}

// Output is what a binary printed.
type Output struct {
	Stdout, Stderr string
	// Err is nil if it succeeded.
	Err error
}

// Kubectl runs the real kubectl as the administrator.
func (c *Cluster) Kubectl(ctx context.Context, stdin string, args ...string) Output {
	command := exec.CommandContext(ctx, kubernetesBinary("kubectl"), args...)
	command.Env = append(os.Environ(),
		"KUBECONFIG="+filepath.Join(c.Dir, "kubeconfig"),
		"KUBECACHEDIR="+filepath.Join(c.Dir, "kubectl-cache"))
	return Run(command, stdin)
}

func kubernetesBinary(name string) string {
	return filepath.Join(cmp.Or(os.Getenv("KUBEBUILDER_ASSETS"), Path(".tools", "kubernetes")), name)
}
