package harness

import (
	"cmp"
	"context"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"

	"github.com/ascendjob/ascendjob-apiserver/generated/clientset/versioned"
	"github.com/ascendjob/ascendjob-apiserver/pkg/kube/names"
	"github.com/ascendjob/ascendjob-apiserver/pkg/store/state"
)

func serverBinary() string {
	return cmp.Or(os.Getenv("ASCENDJOB_SERVER"), Path("bin", names.Server))
}

// Tool prepares one of the server's commands, to be run by the administrator on the sandbox's store.
func (c *Cluster) Tool(ctx context.Context, args ...string) *exec.Cmd {
	command := exec.CommandContext(ctx, Path("bin", names.Server), args...)
	command.Dir = c.Dir
	where := "ASCENDJOB_DATA_DIR=" + filepath.Join(c.Dir, "server-data")
	if c.Storage != "" {
		where = "ASCENDJOB_STORAGE=" + c.Storage
	}
	command.Env = append(os.Environ(), "KUBECONFIG="+filepath.Join(c.Dir, "kubeconfig"), where)
	return command
}

// Run runs a binary to its end.
func Run(command *exec.Cmd, stdin string) Output {
	var stdout, stderr strings.Builder
	command.Stdin = strings.NewReader(stdin)
	command.Stdout = &stdout
	command.Stderr = &stderr
	err := command.Run()
	return Output{Stdout: stdout.String(), Stderr: stderr.String(), Err: err}
}

// Succeeded fails the test unless the binary did, and returns its output.
func (o Output) Succeeded(t *testing.T) string {
	t.Helper()
	require.NoError(t, o.Err, "%s%s", o.Stdout, o.Stderr)
	return o.Stdout
}

// Failed fails the test unless the binary failed, and returns all of its output.
func (o Output) Failed(t *testing.T) string {
	t.Helper()
	require.Error(t, o.Err, "%s%s", o.Stdout, o.Stderr)
	return o.Stdout + o.Stderr
}

// WhileServerIsAway freezes the server, calls change, and then kills the server.
func (c *Cluster) WhileServerIsAway(t *testing.T, change func()) (awaitReturn func()) {
	t.Helper()
	require.NoError(t, syscall.Kill(c.ServerPID(t), syscall.SIGSTOP))
	change()
	return c.KillServer(t)
}

// AwaitUnavailable waits until the server reports a store mismatch whose message contains some words.
func (c *Cluster) AwaitUnavailable(t *testing.T, words string) {
	t.Helper()
	Eventually(t, func(ct *assert.CollectT) {
		record, err := state.ReadRecord(t.Context(), c.Kube.CoreV1().ConfigMaps(names.DefaultNamespace))
		require.NoError(ct, err)
		assert.Contains(ct, record.Unavailable, words)
	})
}

// AwaitServing waits until the server responds through kube-apiserver.
func (c *Cluster) AwaitServing(t *testing.T) {
	t.Helper()
	Eventually(t, func(ct *assert.CollectT) {
		_, err := c.Ascend.MindxdlV1().RankTables("").List(t.Context(), metav1.ListOptions{})
		require.NoError(ct, err)
	})
}

// Replica is a server that is asked directly, as the administrator.
type Replica struct {
	*versioned.Clientset
	Config *rest.Config
	// These fields are set only for a replica that a test has started.
	Process        *os.Process
	Log, AgentPort string
}

// Server returns the server that the sandbox runs.
func (c *Cluster) Server(t *testing.T) *Replica {
	service, err := c.Kube.CoreV1().Services(names.DefaultNamespace).Get(t.Context(), names.Server, metav1.GetOptions{})
	require.NoError(t, err)
	return c.replicaAt(t, strconv.Itoa(int(service.Spec.Ports[0].Port)))
}

func (c *Cluster) replicaAt(t *testing.T, port string) *Replica {
	secrets := c.Kube.CoreV1().Secrets(names.DefaultNamespace)
	secret, err := secrets.Get(t.Context(), names.APISecret, metav1.GetOptions{})
	require.NoError(t, err)
	config := rest.CopyConfig(c.Config)
	config.Host = "https://127.0.0.1:" + port
	config.ServerName = names.Server + "." + names.DefaultNamespace + ".svc"
	config.CAData = secret.Data[names.BundleKey]
	return &Replica{Clientset: versioned.NewForConfigOrDie(config), Config: config}
}

// StartReplica runs another server beside the sandbox's, and waits until it is ready.
func (c *Cluster) StartReplica(t *testing.T, args ...string) *Replica {
	replica := c.StartUnreadyReplica(t, args...)
	Eventually(t, func(ct *assert.CollectT) {
		for _, path := range []string{"/readyz", "/metrics"} { // /metrics works once the server has the client CA.
			_, err := replica.Get(t.Context(), path)
			assert.NoError(ct, err)
		}
	})
	return replica
}

// StartUnreadyReplica is StartReplica without the wait.
func (c *Cluster) StartUnreadyReplica(t *testing.T, args ...string) *Replica {
	port := FreePort(t)
	agentPort := FreePort(t)
	log, err := os.Create(filepath.Join(t.TempDir(), "server.log"))
	require.NoError(t, err)
	command := exec.CommandContext(t.Context(), serverBinary(), append(args,
		"--manage-certificates", "--bind-address=127.0.0.1", "--secure-port="+port,
		"--agent-port="+agentPort, "--agent-address=127.0.0.1:"+agentPort,
		"--kubeconfig="+filepath.Join(c.Dir, "pki", "server.kubeconfig"))...)
	command.Stdout = log
	command.Stderr = log
	command.SysProcAttr = diesWithParent()
	require.NoError(t, command.Start())
	require.NoError(t, log.Close())
	t.Cleanup(func() {
		_ = command.Wait() // It has been killed.
		assert.NoError(t, checkLog(log.Name(), lacksPermission))
	})

	replica := c.replicaAt(t, port)
	replica.Process = command.Process
	replica.Log = log.Name()
	replica.AgentPort = agentPort
	return replica
}

// Get returns the body of a response, also for an error.
func (r *Replica) Get(ctx context.Context, path string) (string, error) {
	body, err := r.Discovery().RESTClient().Get().AbsPath(path).MaxRetries(0).DoRaw(ctx)
	return string(body), err
}

// Metric returns the value of a series, written as /metrics writes it.
func (r *Replica) Metric(t require.TestingT, series string) float64 {
	all, err := r.Get(context.Background(), "/metrics")
	require.NoError(t, err)
	_, rest, found := strings.Cut(all, "\n"+series+" ")
	require.True(t, found, "there is no %s", series)
	text, _, _ := strings.Cut(rest, "\n")
	value, err := strconv.ParseFloat(text, 64)
	require.NoError(t, err)
	return value
}

// FreePort returns a port on loopback that nothing listens on.
func FreePort(t *testing.T) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	require.NoError(t, listener.Close())
	return strconv.Itoa(listener.Addr().(*net.TCPAddr).Port)
}
