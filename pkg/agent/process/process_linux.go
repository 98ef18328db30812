package process

import (
	"bytes"
	"os"
	"os/signal"
	"slices"
	"strconv"
	"syscall"
)

// BecomeSubreaper makes orphans this process's children, even where it is not PID 1.
func BecomeSubreaper() {
	const setChildSubreaper = 36
	_, _, _ = syscall.RawSyscall(syscall.SYS_PRCTL, setChildSubreaper, 1, 0) // Linux has had it since 3.4.
}

// ForwardedSignals returns the signals that are meant for the command.
func ForwardedSignals() []os.Signal {
	own := []syscall.Signal{
		syscall.SIGKILL, syscall.SIGSTOP, syscall.SIGCHLD, syscall.SIGPIPE, syscall.SIGTTIN, syscall.SIGTTOU,
		syscall.SIGURG, syscall.SIGPROF, // Go's runtime uses these.
	}
	const lastSignal = 64
	var forwarded []os.Signal
	for number := syscall.Signal(1); number <= lastSignal; number++ {
		// A signal that is ignored stays so, and the command inherits that.
		if !slices.Contains(own, number) && !signal.Ignored(number) {
			forwarded = append(forwarded, number)
		}
	}
	return forwarded
}

// stat is a line of /proc/PID/stat.
type stat struct {
	name                        string
	pid, parent, group, session int
	// birth tells apart the processes that have had the same ID.
	birth string
}

func readStat(pid int) (stat, bool) {
	// This runs for every process every few seconds, and os.ReadFile would need twice as many system calls.
	fd, err := syscall.Open("/proc/"+strconv.Itoa(pid)+"/stat", syscall.O_RDONLY|syscall.O_CLOEXEC, 0)
	if err != nil {
		return stat{}, false
	}
	var buffer [1024]byte
	n, _ := syscall.Read(fd, buffer[:])
	_ = syscall.Close(fd)
	line := buffer[:max(n, 0)]

	// The name comes before these fields, and can have any character.
	const parentField, groupField, sessionField, birthField = 1, 2, 3, 19
	end := bytes.LastIndexByte(line, ')')
	if end < 0 {
		return stat{}, false
	}
	p := stat{pid: pid, name: string(line[bytes.IndexByte(line, '(')+1 : end])}
	i := 0
	for field := range bytes.FieldsSeq(line[end+1:]) {
		switch i {
		case parentField:
			p.parent, _ = strconv.Atoi(string(field))
		case groupField:
			p.group, _ = strconv.Atoi(string(field))
		case sessionField:
			p.session, _ = strconv.Atoi(string(field))
		case birthField:
			p.birth = string(field)
			return p, true
		}
		i++
	}
	return stat{}, false
}

// descendants returns this process's descendants, parents first. With hostPID or shareProcessNamespace, /proc has
// other processes too.
func descendants() []stat {
	self := os.Getpid()
	if link, _ := os.Readlink("/proc/self"); link != strconv.Itoa(self) {
		return nil // This /proc belongs to another PID namespace, so its IDs mean other processes.
	}
	dir, err := os.Open("/proc")
	if err != nil {
		return nil
	}
	names, _ := dir.Readdirnames(-1) // A later search finds what this one misses.
	_ = dir.Close()

	children := map[int][]stat{}
	for _, name := range names {
		if name[0] > '9' {
			continue
		}
		if pid, err := strconv.Atoi(name); err == nil && pid != self {
			if p, ok := readStat(pid); ok {
				children[p.parent] = append(children[p.parent], p)
			}
		}
	}
	found := children[self]
	for i := 0; i < len(found); i++ {
		found = append(found, children[found[i].pid]...)
	}
	return found
}

// Parent returns the ID of a process's parent. It reports false if the process does not exist.
func Parent(pid int) (int, bool) {
	p, ok := readStat(pid)
	return p.parent, ok
}

// FindChild returns the ID of a child that runs the named program.
func FindChild(name string) (pid int, found bool) {
	for _, p := range descendants() {
		if p.name == name && p.parent == os.Getpid() {
			return p.pid, true
		}
	}
	return 0, false
}

// DescendantIDs lists the descendants, parents first.
func DescendantIDs() []int {
	var ids []int
	for _, p := range descendants() {
		ids = append(ids, p.pid)
	}
	return ids
}

// signal reports whether the process still existed. Its ID may have gone to another process since the search.
func (p stat) signal(signals ...syscall.Signal) bool {
	// Where Linux has pidfds, the handle stays with the process that is checked here.
	handle, err := os.FindProcess(p.pid)
	if err != nil {
		return false
	}
	defer func() { _ = handle.Release() }()
	if current, ok := readStat(p.pid); !ok || current.birth != p.birth {
		return false
	}
	for _, signal := range signals {
		_ = handle.Signal(signal) // If the process stays, Reap shows that.
	}
	return true
}

// SignalDescendants sends the signals to every descendant.
func SignalDescendants(signals ...syscall.Signal) {
	for _, p := range descendants() {
		p.signal(signals...)
	}
}

// KillDescendants also kills whole process groups, because no fork can escape from that. A group in another session
// than this process's can have only descendants.
func KillDescendants() {
	self, ok := readStat(os.Getpid())
	for _, p := range descendants() {
		if p.signal(syscall.SIGKILL) && ok && p.session != self.session && p.group > 1 {
			_ = syscall.Kill(-p.group, syscall.SIGKILL)
		}
	}
}
