package ray

import (
	"flag"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// waitTimeout is how long a test waits for something that must happen.
const waitTimeout = time.Minute

// asAgent is the first argument with which the test binary acts as the agent.
const asAgent = "as-agent"

func TestMain(m *testing.M) {
	if len(os.Args) < 2 || os.Args[1] != asAgent {
		os.Exit(m.Run())
	}
	var options Options
	flags := flag.NewFlagSet("", flag.ExitOnError)
	options.AddFlags(flags)
	_ = flags.Parse(os.Args[2:])
	code, err := Run(options, flags.Args())
	if err != nil {
		_ = os.WriteFile("message", []byte(err.Error()), 0o600)
	}
	// os.Exit would wait for the race detector.
	syscall.Exit(code)
}

// fakeRay prints the file "status". To start, it runs the file "before-start", and then leaves a raylet behind.
const fakeRay = `
[[ $1 == status ]] && exec cat status
printf '%s\n' "$@" >args
echo "$RAY_USAGE_STATS_ENABLED" >stats
echo >>starts
. ./before-start
mkfifo ready
raylet &
read <ready
`

// fakeRaylet has an actor that ignores SIGTERM. It exits with 0 on SIGTERM, as the real one does.
const fakeRaylet = `
trap '' TERM
sleep 1000 &
echo $! >actor.pid
trap 'exit 0' TERM
echo $$ >raylet.pid
echo >ready
wait
`

// pod is the real agent with a fake `ray`.
type pod struct {
	t *testing.T
	*exec.Cmd
	ended chan struct{}
}

func newPod(t *testing.T, args ...string) *pod {
	t.Parallel()
	self, err := os.Executable()
	require.NoError(t, err)
	bash, err := exec.LookPath("bash")
	require.NoError(t, err)
	p := &pod{t: t, Cmd: exec.Command(self, append([]string{asAgent}, args...)...), ended: make(chan struct{})}
	p.Dir = t.TempDir()
	p.Env = []string{"PATH=" + p.Dir + ":" + os.Getenv("PATH"), EnvPodIP + "=127.0.0.1", "RAY_TMPDIR=tmp"}
	p.write("ray", "#!"+bash+fakeRay)
	p.write("raylet", "#!"+bash+fakeRaylet)
	p.write("before-start", "")
	p.joined()
	return p
}

// newWorker returns a Worker of a head on a free port, on which nothing listens yet.
func newWorker(t *testing.T) (p *pod, listen func() net.Listener) {
	socket, err := syscall.Socket(syscall.AF_INET, syscall.SOCK_STREAM|syscall.SOCK_CLOEXEC, 0)
	require.NoError(t, err)
	file := os.NewFile(uintptr(socket), "head")
	t.Cleanup(func() { _ = file.Close() })
	require.NoError(t, syscall.Bind(socket, &syscall.SockaddrInet4{Addr: [4]byte{127, 0, 0, 1}}))
	bound, err := syscall.Getsockname(socket)
	require.NoError(t, err)
	port := strconv.Itoa(bound.(*syscall.SockaddrInet4).Port)

	p = newPod(t, "--ray-head=127.0.0.1", "--ray-port="+port, "--ray-index=4", "--ray-npus=8")
	return p, func() net.Listener {
		require.NoError(t, syscall.Listen(socket, 16))
		listener, err := net.FileListener(file)
		require.NoError(t, err)
		require.NoError(t, file.Close())
		t.Cleanup(func() { _ = listener.Close() })
		return listener
	}
}

// write lets another process write the file. A fork of this one could inherit it, and exec would then refuse it.
func (p *pod) write(name, text string) {
	writer := exec.Command("sh", "-c", `cat >new && chmod +x new && mv new "$0"`, name)
	writer.Dir = p.Dir
	writer.Stdin = strings.NewReader(text)
	require.NoError(p.t, writer.Run())
}

// read returns "" for a file that does not exist.
func (p *pod) read(name string) string {
	text, _ := os.ReadFile(filepath.Join(p.Dir, name))
	return string(text)
}

// joined makes `ray status` show the head and these Workers.
func (p *pod) joined(workers ...int) {
	status := "Total Usage:\n 0.0/16.0 NPU\n 0.0/1.0 " + leaderResource + "\n"
	for _, index := range workers {
		status += " 0.0/1.0 " + workerResource(index) + "\n"
	}
	p.write("status", status+" 0B/9.31GiB memory\n")
}

func (p *pod) start(env ...string) *pod {
	log, err := os.Create(filepath.Join(p.Dir, "log"))
	require.NoError(p.t, err)
	p.Stdout = log
	p.Stderr = log
	p.Env = append(p.Env, env...)
	require.NoError(p.t, p.Start())
	require.NoError(p.t, log.Close())
	go func() {
		_ = p.Wait()
		close(p.ended)
	}()
	p.t.Cleanup(func() {
		_ = p.Process.Signal(syscall.SIGTERM)
		p.exitCode()
	})
	return p
}

func (p *pod) awaitLog(words string) {
	require.EventuallyWithT(p.t, func(t *assert.CollectT) {
		assert.Contains(t, p.read("log"), words)
	}, waitTimeout, 10*time.Millisecond)
}

func (p *pod) exitCode() int {
	select {
	case <-p.ended:
	case <-time.After(waitTimeout):
		require.FailNow(p.t, "the agent has not ended", p.read("log"))
	}
	return p.ProcessState.ExitCode()
}

func (p *pod) pid(name string) int {
	pid, err := strconv.Atoi(strings.TrimSpace(p.read(name + ".pid")))
	require.NoError(p.t, err)
	return pid
}

func (p *pod) startArgs() []string { return strings.Fields(p.read("args")) }

func (p *pod) assertRayHasEnded() {
	for _, name := range []string{"raylet", "actor"} {
		assert.ErrorIs(p.t, syscall.Kill(p.pid(name), 0), syscall.ESRCH, name)
	}
}
