package signs

import (
	"bytes"
	"cmp"
	"hash/maphash"
	"io"
	"iter"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

const (
	statusPrefix = "torch_hccl_status-"
	// A file lists the ranks of each of its groups. This is enough for several groups of 16,000 ranks.
	maxStatusBytes = 512 << 10
	maxStatusFiles = 256
	// The directory can be one that has other files too, such as /tmp.
	maxDirectoryEntries = 20_000
)

// The name is torch_hccl_status-RANK_MASTER_DEVICE_RANKS_PID_MILLISECONDS.log. Only its start is required, because the
// format is not a stable interface.
var statusName = regexp.MustCompile(`^` + statusPrefix + `\d+_`)

// statusFiles has the last valid content of each file, by name.
type statusFiles struct {
	files  map[string]*statusFile
	buffer bytes.Buffer
}

type statusFile struct {
	groups []groupStatus
	size   int64
	// hash is that of the last content, valid or not. It saves decoding the files of a hung job again and again.
	hash uint64
}

var hashSeed = maphash.MakeSeed()

// statusNames yields the names of the regular files that look like status files.
func statusNames(dir string) iter.Seq[string] {
	return func(yield func(string) bool) {
		directory, err := os.OpenFile(dir, os.O_RDONLY|openNonBlocking, 0)
		if err != nil {
			return
		}
		defer func() { _ = directory.Close() }()
		for seen := 0; seen < maxDirectoryEntries && err == nil; {
			var entries []os.DirEntry
			entries, err = directory.ReadDir(512)
			seen += len(entries)
			for _, entry := range entries {
				if entry.Type().IsRegular() && statusName.MatchString(entry.Name()) && !yield(entry.Name()) {
					return
				}
			}
		}
	}
}

func removeStatusFiles(dir string) {
	for _, name := range slices.Collect(statusNames(dir)) {
		// If the file stays, the next file of its rank takes precedence.
		_ = os.Remove(filepath.Join(dir, name))
	}
}

// read reports whether any rank's operations have changed.
func (s *statusFiles) read(dir string) (changed bool) {
	previous := s.files
	s.files = map[string]*statusFile{}
	for _, name := range newestOfEachRank(statusNames(dir)) {
		file := cmp.Or(previous[name], &statusFile{})
		s.files[name] = file
		if !s.load(filepath.Join(dir, name)) {
			continue
		}
		hash := maphash.Bytes(hashSeed, s.buffer.Bytes())
		if hash == file.hash {
			continue
		}
		file.hash = hash
		// torch_npu truncates the file and then writes it, so a reader can see half of it.
		if groups := decodeStatus(s.buffer.Bytes()); len(groups) > 0 {
			changed = changed || !slices.Equal(groups, file.groups)
			file.groups = groups
			file.size = int64(s.buffer.Len())
		}
	}
	return changed
}

// newestOfEachRank leaves out the files of ranks that a launcher has since started again.
func newestOfEachRank(names iter.Seq[string]) []string {
	newest := map[string]string{}
	for name := range names {
		rank, _, _ := strings.Cut(strings.TrimPrefix(name, statusPrefix), "_")
		other, found := newest[rank]
		if found && cmp.Or(cmp.Compare(createdAt(name), createdAt(other)), cmp.Compare(name, other)) < 0 {
			continue
		}
		newest[rank] = name
	}
	sorted := slices.Sorted(maps.Values(newest))
	return sorted[:min(len(sorted), maxStatusFiles)]
}

func createdAt(name string) int64 {
	millis, _ := strconv.ParseInt(strings.TrimSuffix(name[strings.LastIndexByte(name, '_')+1:], ".log"), 10, 64)
	return millis
}

// load reads a file into the buffer. The name may have become a FIFO or a link since the directory was read.
func (s *statusFiles) load(path string) bool {
	file, err := os.OpenFile(path, os.O_RDONLY|openNonBlocking|openNoFollow, 0)
	if err != nil {
		return false
	}
	defer func() { _ = file.Close() }()
	if info, err := file.Stat(); err != nil || !info.Mode().IsRegular() || info.Size() > maxStatusBytes {
		return false
	}
	s.buffer.Reset()
	_, err = s.buffer.ReadFrom(io.LimitReader(file, maxStatusBytes))
	return err == nil
}

func (s *statusFiles) largest() (size int64) {
	for _, file := range s.files {
		size = max(size, file.size)
	}
	return size
}
