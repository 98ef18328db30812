package supervisor

import (
	"bytes"
	"encoding/json"
	"flag"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// waitTimeout is how long a test waits for something that must happen.
const waitTimeout = time.Minute

// asSupervisor is the first argument with which the test binary acts as the supervisor.
const asSupervisor = "as-supervisor"

func TestMain(m *testing.M) {
	if len(os.Args) < 2 || os.Args[1] != asSupervisor {
		os.Exit(m.Run())
	}
	var options Options
	limits := defaultTimeouts
	flags := flag.NewFlagSet("", flag.ExitOnError)
	options.AddFlags(flags)
	options.Server.AddFlags(flags)
	flags.StringVar(&options.TerminationLog, "termination-log", "", "")
	flags.DurationVar(&limits.grace, "grace", limits.grace, "")
	flags.DurationVar(&limits.afterExit, "after-exit", time.Hour, "")
	flags.DurationVar(&limits.afterStop, "after-stop", time.Hour, "")
	flags.DurationVar(&limits.complaint, "complaint", time.Hour, "")
	_ = flags.Parse(os.Args[2:])
	options.Command = flags.Args()
	// os.Exit would wait for the race detector.
	syscall.Exit(run(options, limits))
}

// pod is a real supervisor with a command, and a fake server.
type pod struct {
	t testing.TB
	*exec.Cmd
	server         *fakeServer
	dir            string
	stdin          *os.File
	stdout, stderr syncBuffer
	ended          chan struct{}
}

// newPod prepares a supervisor for a bash script, which runs in the pod's directory.
func newPod(t testing.TB, script string, flags ...string) *pod {
	return newCommandPod(t, []string{"bash", "-c", script}, flags...)
}

func newCommandPod(t testing.TB, command []string, flags ...string) *pod {
	p := &pod{t: t, dir: t.TempDir(), server: newFakeServer(t, newCA(t)), ended: make(chan struct{})}
	p.write("token", "first\n")
	p.write("message", "")
	self, err := os.Executable()
	require.NoError(t, err)
	p.Cmd = exec.Command(self, slices.Concat([]string{
		asSupervisor, "--settle=0", "--servers=" + p.server.address, "--ca=" + p.server.encodedCA(),
		"--token-file=token", "--termination-log=message", "--status-dir=" + p.path("status"),
	}, flags, []string{"--"}, command)...)
	p.Dir = p.dir
	p.Env = []string{"PATH=" + os.Getenv("PATH"), p.marker()}
	p.Stdout = &p.stdout
	p.Stderr = &p.stderr
	reader, writer, err := os.Pipe()
	require.NoError(t, err)
	p.Stdin = reader
	p.stdin = writer
	t.Cleanup(func() {
		_ = reader.Close()
		_ = writer.Close()
	})
	return p
}

func (p *pod) start() *pod {
	require.NoError(p.t, p.Start())
	go func() {
		_ = p.Wait()
		close(p.ended)
	}()
	p.t.Cleanup(func() {
		_ = p.Process.Kill()
		for _, pid := range p.processes() {
			_ = syscall.Kill(pid, syscall.SIGKILL)
		}
		<-p.ended
		if p.t.Failed() {
			p.t.Logf("stdout: %.2000q\nstderr: %.2000q", p.stdout.String(), p.stderr.String())
		}
	})
	return p
}

// exitCode waits for the supervisor's end.
func (p *pod) exitCode() int {
	p.t.Helper()
	receive(p.t, p.ended, "the supervisor's exit")
	return p.ProcessState.ExitCode()
}

// proceed lets a script pass its next `read`.
func (p *pod) proceed() {
	_, err := p.stdin.WriteString("\n")
	require.NoError(p.t, err)
}

func (p *pod) signal(signal syscall.Signal) { require.NoError(p.t, p.Process.Signal(signal)) }

func (p *pod) awaitOutput(text string) {
	p.t.Helper()
	await(p.t, "the output "+text, func() bool { return strings.Contains(p.stdout.String(), text) })
}

// marker is a variable that only this pod's processes have.
func (p *pod) marker() string { return "TEST_POD=" + p.dir }

// processes finds the command's processes without the code under test.
func (p *pod) processes() []int {
	var found []int
	files, _ := filepath.Glob("/proc/[0-9]*/environ")
	for _, file := range files {
		env, _ := os.ReadFile(file)
		pid, _ := strconv.Atoi(filepath.Base(filepath.Dir(file)))
		if pid != p.Process.Pid && bytes.Contains(env, []byte(p.marker()+"\x00")) {
			found = append(found, pid)
		}
	}
	return found
}

// proc returns the path of a file of the supervisor in /proc.
func (p *pod) proc(name string) string {
	return filepath.Join("/proc", strconv.Itoa(p.Process.Pid), name)
}

func (p *pod) path(name string) string { return filepath.Join(p.dir, name) }

func (p *pod) write(name, text string) {
	require.NoError(p.t, os.WriteFile(p.path(name), []byte(text), 0o700))
}

func (p *pod) read(name string) string {
	text, err := os.ReadFile(p.path(name))
	require.NoError(p.t, err)
	return string(text)
}

func await(t testing.TB, what string, condition func() bool) {
	t.Helper()
	require.Eventually(t, condition, waitTimeout, 2*time.Millisecond, "waiting for %s", what)
}

func receive[T any](t testing.TB, channel <-chan T, what string) (value T) {
	t.Helper()
	select {
	case value = <-channel:
	case <-time.After(waitTimeout):
		require.FailNow(t, "timed out waiting for "+what)
	}
	return value
}

func toJSON(value any) []byte {
	text, _ := json.Marshal(value)
	return append(text, '\n')
}

type syncBuffer struct {
	mutex sync.Mutex
	text  strings.Builder
}

func (b *syncBuffer) Write(data []byte) (int, error) {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	return b.text.Write(data)
}

func (b *syncBuffer) String() string {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	return b.text.String()
}
