package follow

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"maps"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// maxLineBytes is the length at which a line is split, so that a log without newlines cannot exhaust memory.
const maxLineBytes = 1 << 20

// cursor remembers how far a log with timestamps has been printed.
//
// A log can be asked for only from a whole second. Its timestamps are also not in order, because the standard output
// and the standard error are stamped separately. So a new connection starts a little earlier, and the cursor counts the
// printed lines of each timestamp since then.
type cursor struct {
	// lines counts all printed lines.
	lines int
	// start is the second from which a new connection reads, in Unix time.
	start   int64
	printed map[time.Time]int
	// unfinished is the end of the log, if that has no newline.
	unfinished []byte
}

func (c *cursor) since() *metav1.Time {
	if c.start == 0 {
		return nil
	}
	return new(metav1.Unix(c.start, 0))
}

// copy prints the lines that are new. The log must start at since.
func (c *cursor) copy(log io.Reader, print func([]byte)) error {
	if c.printed == nil {
		c.printed = map[time.Time]int{}
	}
	repeated := maps.Clone(c.printed)
	isResumed := c.start != 0
	var stamp time.Time
	lines := bufio.NewReaderSize(log, maxLineBytes)
	for isStart := true; ; {
		line, err := lines.ReadSlice('\n')
		if isStart {
			stamp, line = cutTimestamp(line, stamp)
		}
		isStart = err == nil
		// A line without a timestamp at the start is the rest of a long one that began before since.
		isOld := repeated[stamp] > 0 || isResumed && stamp.IsZero()
		switch {
		case err != nil && !errors.Is(err, bufio.ErrBufferFull):
			if len(line) > 0 && !isOld && errors.Is(err, io.EOF) {
				c.unfinished = bytes.Clone(line)
			}
			if errors.Is(err, io.EOF) {
				return nil
			}
			return err
		case isOld:
			repeated[stamp]--
		default:
			print(bytes.TrimSuffix(line, []byte("\n")))
			c.advance(stamp)
		}
	}
}

func (c *cursor) advance(stamp time.Time) {
	c.lines++
	c.unfinished = nil
	c.printed[stamp]++
	if start := stamp.Unix() - 1; start > c.start {
		c.start = start
		maps.DeleteFunc(c.printed, func(at time.Time, _ int) bool { return at.Unix() < start })
	}
}

// flush prints the last line of a log that will not be read again.
func (c *cursor) flush(print func([]byte)) {
	if len(c.unfinished) > 0 {
		print(c.unfinished)
	}
}

// cutTimestamp returns the previous timestamp for a line that has none.
func cutTimestamp(line []byte, previous time.Time) (time.Time, []byte) {
	word, rest, found := bytes.Cut(line, []byte(" "))
	if found && len(word) <= len(time.RFC3339Nano) {
		if stamp, err := time.Parse(time.RFC3339Nano, string(word)); err == nil {
			return stamp.UTC(), rest
		}
	}
	return previous, line
}
