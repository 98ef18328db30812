package output

import (
	"io"
	"os"

	"golang.org/x/term"
)

// These are terminal control sequences. With wrapping off, a long line stays one line that can be erased.
const (
	eraseLine   = "\r\x1b[K"
	wrappingOff = "\x1b[?7l"
	wrappingOn  = "\x1b[?7h"
)

// Progress keeps one line current on a terminal. On other outputs it writes a line for each stage, so
// that a large job does not flood a log.
type Progress struct {
	out        io.Writer
	isTerminal bool
	stage      string
}

// NewProgress returns a Progress that writes to out.
func NewProgress(out io.Writer) *Progress {
	return &Progress{out: out, isTerminal: IsTerminal(out) && os.Getenv("TERM") != "dumb"}
}

// IsTerminal reports whether an output is a terminal.
func IsTerminal(out io.Writer) bool {
	file, ok := out.(*os.File)
	return ok && term.IsTerminal(int(file.Fd()))
}

// Show reports the current state.
func (p *Progress) Show(stage, line string) {
	if p.isTerminal {
		p.write(eraseLine + wrappingOff + Printable(line) + wrappingOn)
	} else if stage != p.stage {
		p.write(Printable(line) + "\n")
	}
	p.stage = stage
}

// Clear erases the line on a terminal.
func (p *Progress) Clear() {
	if p.isTerminal {
		p.write(eraseLine)
	}
}

func (p *Progress) write(text string) {
	_, _ = io.WriteString(p.out, text) // The command continues even if its progress cannot be shown.
}
