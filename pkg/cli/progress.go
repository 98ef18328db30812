package cli

import (
	"io"
	"os"

	"golang.org/x/term"
)

// These are a terminal's commands. With wrapping off, a long line stays one line that can be erased.
const (
	eraseLine   = "\r\x1b[K"
	wrappingOff = "\x1b[?7l"
	wrappingOn  = "\x1b[?7h"
)

// progress keeps one line current on a terminal. Elsewhere it writes a line for each stage, so
// that a large job does not flood a log.
type progress struct {
	out   io.Writer
	live  bool
	stage string
}

func newProgress(out io.Writer) *progress {
	file, ok := out.(*os.File)
	return &progress{out: out, live: ok && term.IsTerminal(int(file.Fd())) && os.Getenv("TERM") != "dumb"}
}

func (p *progress) show(stage, line string) {
	if p.live {
		p.write(eraseLine + wrappingOff + Printable(line) + wrappingOn)
	} else if stage != p.stage {
		p.write(Printable(line) + "\n")
	}
	p.stage = stage
}

func (p *progress) clear() {
	if p.live {
		p.write(eraseLine)
	}
}

func (p *progress) write(text string) {
	_, _ = io.WriteString(p.out, text) // The wait goes on without its progress.
}
