package signs

import (
	"os"
	"path"
	"strconv"
	"strings"
)

// maxDescriptors bounds the work for a process that has very many open files.
const maxDescriptors = 1024

// procReader reads Linux's /proc. It never touches the files that a process has open, because those can block.
type procReader struct {
	buffer [1024]byte
}

func procPath(pid int, name string) string { return "/proc/" + strconv.Itoa(pid) + "/" + name }

// read returns the start of a file, or nothing if the process has ended or belongs to another user.
func (r *procReader) read(pid int, name string) string {
	file, err := os.Open(procPath(pid, name))
	if err != nil {
		return ""
	}
	defer func() { _ = file.Close() }()
	n, _ := file.Read(r.buffer[:])
	return string(r.buffer[:n])
}

type processStat struct {
	name, state, startTime string
}

func (r *procReader) stat(pid int) (processStat, bool) {
	text := r.read(pid, "stat")
	// The name can have spaces and parentheses.
	start := strings.IndexByte(text, '(')
	end := strings.LastIndexByte(text, ')')
	fields := strings.Fields(text[end+1:])
	if start < 0 || end < start || len(fields) < 20 {
		return processStat{}, false
	}
	return processStat{name: text[start+1 : end], state: fields[0], startTime: fields[19]}, true
}

// ioCounters is /proc/PID/io.
type ioCounters struct {
	// read and written are the bytes of all calls like read and write. reads and writes count those calls.
	read, written int64
	reads, writes int64
	// storageRead and storageWritten cover disks and NFS, but not tmpfs.
	storageRead, storageWritten int64
}

func (c ioCounters) minus(earlier ioCounters) ioCounters {
	return ioCounters{
		read:           c.read - earlier.read,
		written:        c.written - earlier.written,
		reads:          c.reads - earlier.reads,
		writes:         c.writes - earlier.writes,
		storageRead:    c.storageRead - earlier.storageRead,
		storageWritten: c.storageWritten - earlier.storageWritten,
	}
}

func (r *procReader) io(pid int) (ioCounters, bool) {
	text := r.read(pid, "io")
	return ioCounters{
		read:           field(text, "rchar:"),
		written:        field(text, "wchar:"),
		reads:          field(text, "syscr:"),
		writes:         field(text, "syscw:"),
		storageRead:    field(text, "read_bytes:"),
		storageWritten: field(text, "write_bytes:"),
	}, text != ""
}

func field(text, key string) int64 {
	for line := range strings.Lines(text) {
		if value, found := strings.CutPrefix(line, key); found {
			n, _ := strconv.ParseInt(strings.TrimSpace(value), 10, 64)
			return n
		}
	}
	return 0
}

type openFile struct {
	descriptor, path string
}

type openFiles struct {
	// positions has the files that can hold data, such as a checkpoint.
	positions map[openFile]int64
	hasSocket bool
}

func (r *procReader) files(pid int) openFiles {
	files := openFiles{positions: map[openFile]int64{}}
	directory, err := os.Open(procPath(pid, "fd"))
	if err != nil {
		return files
	}
	defer func() { _ = directory.Close() }()
	descriptors, _ := directory.Readdirnames(maxDescriptors)
	// Standard output can be data, as that of dd is. Standard error cannot.
	errorLog, _ := os.Readlink(procPath(pid, "fd/2"))
	for _, descriptor := range descriptors {
		target, _ := os.Readlink(procPath(pid, "fd/"+descriptor))
		if strings.HasPrefix(target, "socket:") {
			files.hasSocket = true
		} else if target != errorLog && canHoldData(target) {
			position := field(r.read(pid, "fdinfo/"+descriptor), "pos:")
			files.positions[openFile{descriptor: descriptor, path: target}] = position
		}
	}
	return files
}

func canHoldData(file string) bool {
	under := func(dir string) bool { return strings.HasPrefix(file, dir) }
	isSpecial := under("/proc/") || under("/sys/") || under("/dev/") && !under("/dev/shm/")
	return under("/") && !isSpecial && path.Ext(file) != ".log" && !statusName.MatchString(path.Base(file))
}
