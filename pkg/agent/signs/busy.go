package signs

const (
	// minBusyBytes is how much one process must read or write between two samples. It is 4 KiB per second.
	minBusyBytes = 8 << 10
	// outputCopies is how often one process can handle the same byte of output. A shell that has run `echo | tee log`
	// has written it three times, and a prefix or a filter changes its length.
	outputCopies = 4

	// The kernel's counters do not say whether a call went to a file, a pipe or a socket. Its size is the best hint. A
	// message is mostly under shortWrite. Reads of /proc and of libraries, and writes to sockets, are under shortBlock.
	shortWrite = 256
	shortBlock = 16 << 10
	// maxDirtiedByWrite allows for the whole pages that even the shortest write makes dirty.
	maxDirtiedByWrite = 64 << 10
)

// knownWrites describes what the processes also write while they hang.
type knownWrites struct {
	// output counts all bytes of output so far.
	output int64
	// statusFile is the size of the largest status file.
	statusFile int64
}

// processSampler finds out whether processes use files. It finds nothing on a system without /proc.
type processSampler struct {
	proc      procReader
	processes map[int]*process
	// output has knownWrites.output of the last two samples, newest first.
	output [2]int64
}

type process struct {
	startTime string
	io        ioCounters
	positions map[openFile]int64
}

type processSigns struct {
	busy, frozen bool
}

func (s *processSampler) sample(pids []int, known knownWrites) processSigns {
	// A byte can be counted as output in one sample, and reach a log file in the next.
	recentOutput := known.output - s.output[1]
	s.output = [2]int64{known.output, s.output[0]}

	var signs processSigns
	previous := s.processes
	s.processes = make(map[int]*process, len(pids))
	for _, pid := range pids {
		stat, ok := s.proc.stat(pid)
		if !ok {
			continue
		}
		signs.frozen = signs.frozen || stat.state == "T"
		p := previous[pid]
		if p == nil || p.startTime != stat.startTime {
			p = &process{startTime: stat.startTime}
		}
		s.processes[pid] = p
		if stat.name != "tee" && s.usesFiles(pid, p, recentOutput, known.statusFile) {
			signs.busy = true
		}
	}
	return signs
}

func (s *processSampler) usesFiles(pid int, p *process, recentOutput, statusFile int64) bool {
	counters, ok := s.proc.io(pid)
	if !ok {
		return false
	}
	// The counters of a process include those of its children that have ended, such as dd and cp.
	used := counters.minus(p.io)
	p.io = counters
	before := p.positions
	p.positions = nil

	// The storage layer also sees mapped files, asynchronous I/O, and one long write that has not returned yet.
	dirtiedOtherwise := used.storageWritten - 2*used.written - maxDirtiedByWrite*used.writes
	if max(used.storageRead, dirtiedOtherwise) >= minBusyBytes {
		return true
	}
	if used.read+used.written < minBusyBytes {
		return false
	}

	// A file that stays open shows its own progress, on any file system and with calls of any size.
	files := s.proc.files(pid)
	p.positions = files.positions
	for file, position := range files.positions {
		if last, found := before[file]; found && position-last-2*recentOutput >= minBusyBytes {
			return true
		}
	}

	// Other files were opened and closed between two samples. Only the counters show them.
	read := used.read - shortBlock*used.reads
	written := used.written - max(shortWrite, statusFile)*used.writes
	if files.hasSocket {
		written = min(written, max(used.storageWritten, used.written-shortBlock*used.writes))
	}
	return max(read, written)-outputCopies*recentOutput >= minBusyBytes
}
