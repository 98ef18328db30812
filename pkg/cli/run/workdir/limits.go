package workdir

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/ascendjob/ascendjob-apiserver/pkg/agent/unpack"
)

// maxCompressedBytes protects the cluster's etcd, and kube-apiserver, which keeps every Secret in memory.
const maxCompressedBytes = 10 << 20

const alternatives = "add what the job does not need to .gitignore, put data on a volume, or put it in the image"

// FormatBytes returns a size such as "5.2 MiB".
func FormatBytes(size int64) string { return humanize.IBytes(uint64(size)) }

func checkUnpackedSize(entries []entry, size int64) error {
	if size <= unpack.MaxBytes {
		return nil
	}
	return fmt.Errorf("it has %s of files, and the limit is %s, or %s compressed; %s; %s", FormatBytes(size),
		FormatBytes(unpack.MaxBytes), FormatBytes(maxCompressedBytes), largest(entries), alternatives)
}

func compressedSizeError(entries []entry) error {
	return fmt.Errorf("it is over the limit of %s compressed; %s; %s",
		FormatBytes(maxCompressedBytes), largest(entries), alternatives)
}

func entryCountError(entries []entry) error {
	counts := sumByDirectory(entries, func(entry) int64 { return 1 })
	where := ""
	if len(counts) > 0 {
		where = "; most are in " + top(counts, 3, func(count int64) string { return fmt.Sprint("at least ", count) })
	}
	return fmt.Errorf("it is over the limit of %d files and directories%s; %s", unpack.MaxEntries, where, alternatives)
}

// largest names directories too, because a data set can consist of many small files.
func largest(entries []entry) string {
	sizes := map[string]int64{}
	for _, entry := range entries {
		sizes[entry.name] = entry.size
	}
	text := "the largest files are " + top(sizes, 5, FormatBytes)
	directories := sumByDirectory(entries, func(e entry) int64 { return e.size })
	if directory := top(directories, 1, FormatBytes); directory != "" {
		text += "; the largest directory is " + directory
	}
	return text
}

// sumByDirectory adds up an amount for each directory at the top of the tree.
func sumByDirectory(entries []entry, amount func(entry) int64) map[string]int64 {
	sums := map[string]int64{}
	for _, entry := range entries {
		if directory, _, nested := strings.Cut(entry.name, "/"); nested {
			sums[directory+"/"] += amount(entry)
		}
	}
	return sums
}

// top lists the names with the highest amounts.
func top(amounts map[string]int64, count int, format func(int64) string) string {
	names := slices.SortedFunc(maps.Keys(amounts), func(a, b string) int {
		return cmp.Or(cmp.Compare(amounts[b], amounts[a]), cmp.Compare(a, b))
	})
	var items []string
	for _, name := range names[:min(count, len(names))] {
		if amounts[name] > 0 {
			items = append(items, fmt.Sprintf("%q (%s)", name, format(amounts[name])))
		}
	}
	return strings.Join(items, ", ")
}
