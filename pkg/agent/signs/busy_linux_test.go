package signs

import (
	"bufio"
	"fmt"
	"io"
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

// shell is a real process that runs one command at a time, so that a test decides what happens between two samples.
type shell struct {
	*pod
	pid     int
	input   io.Writer
	output  *bufio.Reader
	sampler processSampler
}

// startShell gives the shell a socket as descriptor 3, if asked to.
func startShell(t *testing.T, dir string, withSocket bool) *shell {
	command := exec.Command("bash")
	command.Dir = dir
	command.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	if withSocket {
		pair, err := syscall.Socketpair(syscall.AF_UNIX, syscall.SOCK_STREAM|syscall.SOCK_CLOEXEC, 0)
		require.NoError(t, err)
		ours := os.NewFile(uintptr(pair[0]), "ours")
		theirs := os.NewFile(uintptr(pair[1]), "theirs")
		defer func() { assert.NoError(t, theirs.Close()) }()
		go func() { _, _ = io.Copy(io.Discard, ours) }()
		command.ExtraFiles = []*os.File{theirs}
	}
	input, err := command.StdinPipe()
	require.NoError(t, err)
	output, err := command.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, command.Start())
	t.Cleanup(func() {
		assert.NoError(t, syscall.Kill(-command.Process.Pid, syscall.SIGKILL))
		_ = command.Wait()
	})

	s := &shell{pod: newPod(t), pid: command.Process.Pid, input: input, output: bufio.NewReader(output)}
	s.config.Processes = func() []int { return family(s.pid) }
	s.run(`set -e; line=$(printf '%100s' warning); block=$(printf '%2000s' x); head -c 200000 /dev/zero >data`)
	return s
}

func family(pid int) []int {
	pids := []int{pid}
	children, _ := os.ReadFile(fmt.Sprintf("/proc/%d/task/%[1]d/children", pid))
	for child := range strings.FieldsSeq(string(children)) {
		n, _ := strconv.Atoi(child)
		pids = append(pids, family(n)...)
	}
	return pids
}

// run runs a command, takes a sample, and reports whether that was busy.
func (s *shell) run(command string) bool {
	_, err := fmt.Fprintf(s.input, "%s\necho done\n", command)
	require.NoError(s.t, err)
	for line := ""; line != "done\n"; {
		line, err = s.output.ReadString('\n')
		require.NoError(s.t, err, command)
		_, _ = io.WriteString(s.stream, line)
	}
	s.pass(sampleInterval)
	s.sampleStatusFiles(&s.files)
	s.sampleProcesses(&s.sampler)
	age := s.Signs().BusyAge
	return age != nil && *age == 0
}

func TestBusy(t *testing.T) {
	const warnings = `for i in {1..2000}; do echo "$line"; done`
	for _, c := range []struct {
		name string
		// each is what happens in each interval of two seconds.
		before, each string
		socket, busy bool
	}{
		{name: "dd", each: "dd if=/dev/zero of=ckpt bs=4k count=10 status=none", busy: true},
		{name: "cp", each: "cp data ckpt", busy: true},
		{name: "a short-lived copy to nowhere", each: "dd if=data of=/dev/null bs=1M status=none", busy: true},
		{name: "small files", each: `for i in {1..20}; do echo "$block" >shard$i; done`, busy: true},
		{name: "short writes to an open file", before: "exec 4>ckpt", socket: true,
			each: `for i in {1..300}; do echo "$line" >&4; done`, busy: true},
		{name: "short reads of an open file", before: "seq 99999 >text; exec 4<text", each: "read -rN 30000 -u 4",
			busy: true},
		{name: "a checkpoint beside a socket", each: "dd if=data of=ckpt bs=64k status=none", socket: true, busy: true},
		{name: "a checkpoint beside warnings", before: "exec > >(tee out.txt)",
			each: `echo "$line"; dd if=/dev/zero of=ckpt bs=4k count=10 status=none`, busy: true},

		{name: "nothing", each: ":"},
		{name: "warnings", each: warnings},
		{name: "warnings through tee", before: "exec > >(tee out.txt)", each: warnings},
		{name: "warnings through a short-lived tee", each: warnings + " | cat | tee -a out.txt"},
		{name: "warnings in a file", before: "exec 2>err.txt", each: warnings + " >&2"},
		{name: "warnings in a log", before: "exec 4>train.log", each: warnings + " >&4"},
		{name: "a polling loop", each: "for i in {1..40}; do sleep 0; grep -q Swap /proc/meminfo; done"},
		{name: "Ray's daemon", each: "echo >&${COPROC[1]}; read -u ${COPROC[0]}", before: `cp "$BASH" raylet
			coproc ./raylet -c 'while read; do cp data debug_state.txt; echo; done'`},
		{name: "a heartbeat", each: `for i in {1..40}; do echo "$block" >&3; done`, socket: true},
		{name: "status files", before: "status='" + statusOf(op("0", strings.Repeat("1 ", 1000), 7, "start")) + "'",
			each: `for i in {1..16}; do echo -n "$status" >"$dir/torch_hccl_status-${i}_h_0_16_1_1.log"; done`},
	} {
		for _, parent := range []string{os.TempDir(), "/dev/shm"} {
			t.Run(c.name+" in "+filepath.Base(parent), func(t *testing.T) {
				t.Parallel()
				dir, err := os.MkdirTemp(parent, "signs")
				require.NoError(t, err)
				t.Cleanup(func() { assert.NoError(t, os.RemoveAll(dir)) })
				s := startShell(t, dir, c.socket)
				s.config.StatusDir = dir
				s.run("dir=$PWD; " + c.before)
				// The first run can read programs from the disk, and an open file needs two samples.
				s.run(c.each)
				s.run(c.each)
				for i := range 3 {
					assert.Equal(t, c.busy, s.run(c.each), "sample %d", i)
				}
				assert.False(t, s.run(":"), "afterwards")
			})
		}
	}
}

func TestBurstsAreAveraged(t *testing.T) {
	s := startShell(t, t.TempDir(), false)
	afterTenSeconds := func(size string) bool {
		for range 4 {
			s.run(":")
		}
		return s.run("dd if=/dev/zero of=state count=1 status=none bs=" + size)
	}
	afterTenSeconds("30k")
	assert.False(t, afterTenSeconds("30k"))
	assert.True(t, afterTenSeconds("200k"))
}

func TestFrozen(t *testing.T) {
	s := startShell(t, t.TempDir(), false)
	s.run(`cp "$(command -v bash)" 'a) T (b'; './a) T (b' -c 'sleep 1000; :' &`)
	require.False(t, s.Signs().Frozen)
	child := family(s.pid)[1]
	for _, signal := range []syscall.Signal{syscall.SIGSTOP, syscall.SIGCONT} {
		require.NoError(t, syscall.Kill(child, signal))
		require.Eventually(t, func() bool {
			s.sampleProcesses(&s.sampler)
			return s.Signs().Frozen == (signal == syscall.SIGSTOP)
		}, time.Minute, 10*time.Millisecond)
	}
}

func TestSpecialStatusFilesAreNotRead(t *testing.T) {
	p := newPod(t)
	target := filepath.Join(t.TempDir(), "target")
	require.NoError(t, os.WriteFile(target, []byte(statusOf(op("0", "all", 1, "end"))), 0o600))
	require.NoError(t, syscall.Mkfifo(p.path(0), 0o600))
	require.NoError(t, os.Symlink(target, p.path(1)))
	require.NoError(t, os.Truncate(p.write(2, "").path(2), 1<<34))
	assert.Nil(t, p.sampleAndWait())
	for rank := range 3 {
		assert.False(t, p.files.load(p.path(rank)), "the file can change after the directory is read")
	}

	p.config.StatusDir = p.path(0)
	assert.Nil(t, p.sampleAndWait(), "the directory is a FIFO")
}

// BenchmarkIdleSample is the work of every two seconds. 20 ms would be 1% of a core.
func BenchmarkIdleSample(b *testing.B) {
	var pids []int
	for range 100 {
		command := exec.CommandContext(b.Context(), "sleep", "1000")
		require.NoError(b, command.Start())
		b.Cleanup(func() { _ = command.Wait() })
		pids = append(pids, command.Process.Pid)
	}
	var sampler processSampler
	for b.Loop() {
		sampler.sample(pids, knownWrites{})
	}
}
