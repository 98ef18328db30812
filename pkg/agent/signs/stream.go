package signs

import (
	"bytes"
	"context"
	"io"
	"slices"
	"time"
)

const (
	// reach is how much of a long line is kept on each side of a form's keyword.
	reach = 2 << 10
	// chunkBytes bounds a stream's buffer, whatever the size of a write.
	chunkBytes = 32 << 10
	escape     = 0x1b
	// launchBytes is more than a pod prints before its Ray cluster is complete.
	launchBytes = 1 << 20
)

// RayPrefix starts each line that the agent prints while it forms a Ray cluster.
const RayPrefix = "ascendjob-ray: "

// Stream returns a writer for one stream of output. Its writes never fail, and wait for no I/O. They only look for
// keywords, and queue the lines that have them. The writer must not be used by two goroutines at once.
func (w *Watcher) Stream() io.Writer { return &stream{watcher: w} }

type stream struct {
	watcher *Watcher
	// text starts with the end of the last write, if that did not end its line.
	text  []byte
	lower []byte
}

func (s *stream) Write(p []byte) (int, error) {
	for chunk := range slices.Chunk(p, chunkBytes) {
		carried := len(s.text)
		s.text = stripEscapes(append(s.text, chunk...))
		s.scan(carried, len(chunk))
		// The byte before the unfinished line is kept too, because "\r" shows that the line is a progress bar.
		keep := max(lineStart(s.text, len(s.text))-1, 0)
		s.text = append(s.text[:0], s.text[keep:]...)
	}
	return len(p), nil
}

func (s *stream) scan(carried, written int) {
	w := s.watcher
	w.mu.Lock()
	defer w.mu.Unlock()
	now := w.now()
	// The wait for Ray's nodes can print for minutes. That is not the steady output of a command at work.
	if w.outputBytes == 0 || w.outputBytes < launchBytes && bytes.Contains(s.text, []byte(RayPrefix)) {
		w.firstOutput = now
	}
	w.outputBytes += int64(written)
	w.lastOutput = now

	found := false
	for i, form := range w.forms {
		searched := s.text
		if form.filter.ignoreCase {
			s.lower = appendLower(s.lower[:0], s.text)
			searched = s.lower
		}
		for start, end := range form.filter.candidates(searched) {
			if end == carried && !isCut(s.text[:carried], start, end) {
				// The last write has queued this line, and this one only ends it.
				continue
			}
			w.queues[i].add(line{text: s.text[start:end], time: now, cut: isCut(s.text, start, end)})
			found = true
		}
	}
	if found {
		select {
		case w.queued <- struct{}{}:
		default:
		}
	}
}

func (w *Watcher) parseQueuedLines(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-w.queued:
		}
		start := time.Now()
		w.stepsMu.Lock()
		w.parseLocked()
		w.stepsMu.Unlock()
		select {
		case <-ctx.Done():
			return
		case <-time.After(max(minRest, restFactor*time.Since(start))):
		}
	}
}

// parseLocked needs stepsMu.
func (w *Watcher) parseLocked() {
	hadStep := w.steps.hasStep
	for i, form := range w.forms {
		w.mu.Lock()
		queue := w.queues[i]
		w.queues[i] = lineQueue{}
		w.mu.Unlock()
		for _, line := range queue.lines() {
			if reading, ok := form.read(line); ok {
				w.steps.add(reading, line.time)
			}
		}
	}
	if w.steps.hasStep && !hadStep {
		close(w.firstStep)
	}
}

func isLineEnd(c byte) bool { return c == '\n' || c == '\r' }

// lineStart returns the start of the line that has the position, or the position minus reach if that is later.
func lineStart(text []byte, position int) int {
	limit := max(position-reach, 0)
	for position > limit && !isLineEnd(text[position-1]) {
		position--
	}
	return position
}

// lineEnd returns the end of the line that has the position, or the position plus reach if that is earlier.
func lineEnd(text []byte, position int) int {
	rest := text[position:min(position+reach, len(text))]
	for _, end := range []byte{'\n', '\r'} {
		if i := bytes.IndexByte(rest, end); i >= 0 {
			rest = rest[:i]
		}
	}
	return position + len(rest)
}

// isCut reports whether a number at the end of text[start:end] may have more digits. A buffered writer stops anywhere
// in a line. But a program that redraws a line after "\r" flushes all of it.
func isCut(text []byte, start, end int) bool {
	if end < len(text) {
		return !isLineEnd(text[end])
	}
	return start == 0 || text[start-1] != '\r'
}

// stripEscapes removes ANSI control sequences in place. It leaves one that is incomplete, for the next write.
func stripEscapes(text []byte) []byte {
	next := bytes.IndexByte(text, escape)
	if next < 0 {
		return text
	}
	kept := text[:0]
	for next >= 0 {
		length := escapeLength(text[next:])
		if length == 0 {
			next++
		}
		kept = append(kept, text[:next]...)
		text = text[next+length:]
		next = bytes.IndexByte(text, escape)
	}
	return append(kept, text...)
}

// escapeLength returns the length of the control sequence with which text starts, or 0.
func escapeLength(text []byte) int {
	if len(text) < 3 || text[1] != '[' {
		return 0
	}
	for i, c := range text[2:] {
		if c < ' ' || c > '~' {
			return 0
		}
		if c >= '@' {
			return i + 3
		}
	}
	return 0
}

var lowerTable = func() (table [256]byte) {
	for c := range table {
		table[c] = byte(c)
		if 'A' <= c && c <= 'Z' {
			table[c] += 'a' - 'A'
		}
	}
	return table
}()

// appendLower differs from bytes.ToLower in that every byte keeps its position, also in binary output.
func appendLower(to, text []byte) []byte {
	to = append(to, text...)
	for i, c := range to {
		to[i] = lowerTable[c]
	}
	return to
}
