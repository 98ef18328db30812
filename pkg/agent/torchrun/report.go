// Package torchrun reads the report that torchrun prints after a crash. It is not for use outside this module.
package torchrun

import (
	"regexp"
	"slices"
	"strings"
)

// MaxReportLines holds the report of a pod with 16 processes that have all failed, and their tracebacks.
const MaxReportLines = 1000

var (
	// failedLine is torchrun's summary of the process that it has seen fail first.
	failedLine = regexp.MustCompile(`failed \(exitcode: -?\d+\) local_rank: \d+`)
	// ownLine matches torchrun's log line for each process that it stops.
	ownLine  = regexp.MustCompile(`Sending process \d+ closing signal|Unable to shutdown process \d+`)
	rankLine = regexp.MustCompile(`^\s*rank\s+: (\d+) \(local_rank`)
)

// MayEndWithReport looks only at the last line that is not empty.
func MayEndWithReport(lines []string) bool {
	end := lastIndex(lines, func(line string) bool { return strings.TrimSpace(line) != "" })
	return end >= 0 && strings.HasPrefix(lines[end], "========")
}

// WithoutReport returns the lines of a log up to the program's own error, and then one line that says which process has
// failed. The whole report has some 30 lines and does not name the error, so it would fill any excerpt of the log.
// A log that does not end with the report is returned unchanged.
func WithoutReport(lines []string) []string {
	cause := lastIndex(lines, func(line string) bool { return strings.HasPrefix(line, "Root Cause (first observed") })
	start := lastIndex(lines[:max(cause, 0)], failedLine.MatchString)
	if start < 0 || !MayEndWithReport(lines) {
		return lines
	}
	own := slices.DeleteFunc(slices.Clone(lines[:start]), ownLine.MatchString)
	if i := slices.IndexFunc(lines[cause:], rankLine.MatchString); i >= 0 {
		own = upToErrorOf(rankLine.FindStringSubmatch(lines[cause+i])[1], own)
	}
	return append(own, "torchrun: "+lines[start][failedLine.FindStringIndex(lines[start])[0]:])
}

// upToErrorOf drops what follows a rank's traceback. That is mostly the errors of its peers, which have lost their
// connections to it. PyTorch puts the rank before each line of a traceback.
func upToErrorOf(rank string, lines []string) []string {
	prefix := "[rank" + rank + "]: "
	if last := lastIndex(lines, func(line string) bool { return strings.HasPrefix(line, prefix) }); last >= 0 {
		return lines[:last+1]
	}
	return lines
}

func lastIndex(lines []string, matches func(string) bool) int {
	for i, line := range slices.Backward(lines) {
		if matches(line) {
			return i
		}
	}
	return -1
}
