package signs

const (
	// minBusyBytes is how much one process must read or write between two samples. It is 4 KiB per second.
	minBusyBytes = 8 << 10
	// A burst is averaged over the samples since the last one, but over no more than maxAveraged. Otherwise a small
	// file that is rewritten every few seconds would hide a hang.
	maxAveraged = 15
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

// loggers has the programs that write files, but never a checkpoint. Ray's daemons dump their state every ten seconds.
var loggers = map[string]bool{"tee": true, "raylet": true, "gcs_server": true}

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
	// quiet counts the samples since the last burst.
	quiet int64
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
		if !loggers[stat.name] && p.isBusy(s.fileBytes(pid, p, recentOutput, known.statusFile)) {
			signs.busy = true
		}
	}
	return signs
}

func (p *process) isBusy(bytes int64) bool {
	samples := min(p.quiet+1, maxAveraged)
	p.quiet++
	if bytes >= minBusyBytes {
		p.quiet = 0
	}
	return bytes >= samples*minBusyBytes
}

// fileBytes estimates how much a process has read from files or written to them since the last sample.
func (s *processSampler) fileBytes(pid int, p *process, recentOutput, statusFile int64) int64 {
	counters, ok := s.proc.io(pid)
	if !ok {
		return 0
	}
	// The counters of a process include those of its children that have ended, such as dd and cp.
	used := counters.minus(p.io)
	p.io = counters
	before := p.positions
	p.positions = nil

	// The storage layer also sees mapped files, asynchronous I/O, and one long write that has not returned yet.
	dirtiedOtherwise := used.storageWritten - 2*used.written - maxDirtiedByWrite*used.writes
	bytes := max(used.storageRead, dirtiedOtherwise)
	if used.read+used.written < minBusyBytes {
		return bytes
	}

	// A file that stays open shows its own progress, on any file system and with calls of any size.
	files := s.proc.files(pid)
	p.positions = files.positions
	for file, position := range files.positions {
		if last, found := before[file]; found {
			bytes = max(bytes, position-last-2*recentOutput)
		}
	}

	// Other files were opened and closed between two samples. Only the counters show them.
	read := used.read - shortBlock*used.reads
	written := used.written - max(shortWrite, statusFile)*used.writes
	if files.hasSocket {
		written = min(written, max(used.storageWritten, used.written-shortBlock*used.writes))
	}
	return max(bytes, max(read, written)-outputCopies*recentOutput)
}
