package supervisor

import (
	"io"
	"math/rand/v2"
	"os"
	"strings"
	"syscall"
	"testing"
	"unicode/utf8"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ascendjob/ascendjob-apiserver/pkg/agent/endpoint"
	"github.com/ascendjob/ascendjob-apiserver/pkg/agent/heartbeat"
	"github.com/ascendjob/ascendjob-apiserver/pkg/agent/signs"
)

func TestStreamsPassByteForByte(t *testing.T) {
	t.Parallel()
	data := make([]byte, 3<<20)
	_, _ = rand.NewChaCha8([32]byte{}).Read(data)
	p := newPod(t, "cat other >&2 & cat; wait; exit 1")
	p.Stdin = strings.NewReader(string(data[:2<<20]))
	p.write("other", string(data[2<<20:]))
	assert.Equal(t, 1, p.start().exitCode())
	assert.True(t, p.stdout.String() == string(data[:2<<20]), "stdout differs")
	assert.True(t, p.stderr.String() == string(data[2<<20:]), "stderr differs")
	assert.True(t, utf8.ValidString(p.read("message")))
	assert.LessOrEqual(t, len(p.read("message")), heartbeat.MaxMessageBytes)
}

func TestOneFileForBothStreamsKeepsTheirOrder(t *testing.T) {
	t.Parallel()
	p := newPod(t, "for i in {1..200}; do echo out; echo err >&2; done")
	p.Stderr = p.Stdout
	assert.Zero(t, p.start().exitCode())
	assert.Equal(t, strings.Repeat("out\nerr\n", 200), p.stdout.String())
}

func TestAStrangerWithThePipeDoesNotKeepTheSupervisor(t *testing.T) {
	t.Parallel()
	p := newPod(t, "echo $$; read; echo last").start()
	p.awaitOutput("\n")
	pipe, err := os.OpenFile("/proc/"+strings.TrimSpace(p.stdout.String())+"/fd/1", os.O_WRONLY, 0)
	require.NoError(t, err)
	p.proceed()
	assert.Zero(t, p.exitCode())
	assert.Contains(t, p.stdout.String(), "\nlast\n")
	require.NoError(t, pipe.Close())
}

// pipedPod returns a running pod, and its stdout.
func pipedPod(t testing.TB, script string, flags ...string) (*pod, *os.File) {
	reader, writer, err := os.Pipe()
	require.NoError(t, err)
	t.Cleanup(func() { _ = reader.Close() })
	p := newPod(t, script, flags...)
	p.Stdout = writer
	p.start()
	require.NoError(t, writer.Close())
	return p, reader
}

func TestAFullStdoutIsBusyAndLosesNothing(t *testing.T) {
	t.Parallel()
	p, stdout := pipedPod(t, "head -c 4000000 /dev/zero; touch done")
	p.server.direct(heartbeat.Directive{Interval: often})
	p.server.await("a busy pod with old output", func(r heartbeat.Report) bool {
		return r.Output != nil && r.Output.Age > 1000 && r.BusyAge != nil && *r.BusyAge < 100
	})
	assert.NoFileExists(t, p.path("done"))
	n, err := io.Copy(io.Discard, stdout)
	require.NoError(t, err)
	assert.EqualValues(t, 4000000, n)
	assert.Zero(t, p.exitCode())
}

func TestAFullStdoutDoesNotHoldUpARestart(t *testing.T) {
	t.Parallel()
	const script = "if ((ASCENDJOB_ATTEMPT)); then echo second; else head -c 100000 /dev/zero; exit 1; fi"
	p, stdout := pipedPod(t, script, "--hold")
	p.server.awaitPhase(0, heartbeat.Stopped)
	p.server.direct(startOf(1))
	p.server.awaitPhase(1, heartbeat.Stopped)
	p.server.direct(heartbeat.Directive{Attempt: 1})
	all, err := io.ReadAll(stdout)
	require.NoError(t, err)
	assert.True(t, string(all) == strings.Repeat("\x00", 100000)+"second\n", "the output differs")
}

func TestAClosedStdoutReachesTheCommand(t *testing.T) {
	t.Parallel()
	p, stdout := pipedPod(t, "yes; echo $? >&2")
	require.NoError(t, stdout.Close())
	assert.Zero(t, p.exitCode())
	assert.Equal(t, "141\n", p.stderr.String())
}

func TestTheCommandKeepsItsTerminal(t *testing.T) {
	t.Parallel()
	master, slave, err := openTerminal()
	require.NoError(t, err)
	defer func() { _ = master.Close() }()
	p := newPod(t, `[[ -t 0 && -t 1 && -t 2 ]] && echo "terminal $ASCENDJOB_ATTEMPT" && read line </dev/tty &&
		echo "read $line" && exec sleep 1000`)
	p.Stdin = slave
	p.Stdout = slave
	p.Stderr = slave
	p.SysProcAttr = &syscall.SysProcAttr{Setsid: true, Setctty: true}
	p.start()
	require.NoError(t, slave.Close())
	go func() { _, _ = io.Copy(&p.stdout, master) }()

	p.awaitOutput("terminal 0\r\n")
	p.server.direct(startOf(1))
	p.awaitOutput("terminal 1\r\n")
	_, err = master.WriteString("typed\n")
	require.NoError(t, err)
	p.awaitOutput("read typed\r\n")
}

func TestLastLines(t *testing.T) {
	long := strings.Repeat("x", 1500)
	for name, c := range map[string]struct{ output, want string }{
		"a progress bar": {"a\r\n\r 1%\r 2%\nerror\n\n", "a\n 2%\nerror"},
		"colours":        {"\x1b[1;31mred\x1b[0m\x00\tend", "red\tend"},
		"whole lines":    {long + "\n" + long + "\nend\n", long + "\nend"},
		"one long line":  {strings.Repeat("训", 100000), strings.Repeat("训", heartbeat.MaxMessageBytes/3)},
		"invalid bytes":  {"a\xffb", "a\ufffdb"},
	} {
		var tail tail
		for _, b := range []byte(c.output) {
			tail.write([]byte{b})
		}
		assert.Equal(t, c.want, tail.lastLines(), name)
		assert.LessOrEqual(t, len(tail.data), 2*tailBytes)
	}
}

func TestTheFirstStepAsksForAReport(t *testing.T) {
	r := newReporter(endpoint.Options{}, 0)
	w := startWatcher(signs.Config{}, r.wake)
	defer w.stop()
	w.stream()([]byte("iteration 1/ 10 |\n"))
	receive(t, r.changed, "the request")
}

func TestAPanicInTheWatcherMakesThePodBusy(t *testing.T) {
	t.Parallel()
	w := startWatcher(signs.Config{Processes: func() []int { panic("a deliberate panic") }}, func() {})
	defer w.stop()
	write := w.stream()
	write([]byte("text\n"))
	await(t, "the panic", w.failed.Load)
	write([]byte("text\n"))
	assert.Equal(t, heartbeat.Signs{BusyAge: new(heartbeat.Millis)}, w.signs())
}
