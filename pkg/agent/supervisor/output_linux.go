package supervisor

import (
	"errors"
	"io"
	"os"
	"slices"
	"sync/atomic"
	"syscall"
	"time"
)

const (
	bufferBytes = 64 << 10
	// maxPipeBytes is the most that an unprivileged process can leave in a pipe.
	maxPipeBytes = 1 << 20
	// tailTimeout is how long the report of an exit waits for the last output.
	tailTimeout = 50 * time.Millisecond
	// slowWrite is how long a write must take to show that the reader of the output holds the command up.
	slowWrite = time.Second
)

// output passes on what the processes of one attempt print.
type output struct {
	// stdout and stderr are the command's.
	stdout, stderr *os.File
	streams        []*stream
	tail           tail
	watcher        *watcher
}

// stream copies from one pipe.
type stream struct {
	source, target *os.File
	// writingSince is set during a write.
	writingSince atomic.Pointer[time.Time]
	done         chan struct{}
}

// newOutput prints the rest of the previous attempt's output, then a note, and then the new output.
func newOutput(watcher *watcher, previous *output, note string) *output {
	o := &output{watcher: watcher}
	o.stderr = o.addStream(os.Stderr)
	o.stdout = o.stderr
	// If both are the same file, as with a terminal, one pipe keeps their order.
	if !isSameFile(os.Stdout, os.Stderr) {
		o.stdout = o.addStream(os.Stdout)
	}
	go func() {
		if previous != nil {
			previous.wait()
			_, _ = io.WriteString(os.Stderr, note)
		}
		for _, s := range o.streams {
			go o.copy(s)
		}
	}()
	return o
}

func isSameFile(a, b *os.File) bool {
	first, firstErr := a.Stat()
	second, secondErr := b.Stat()
	return firstErr == nil && secondErr == nil && os.SameFile(first, second)
}

// addStream returns the file to which the command writes instead of the target.
func (o *output) addStream(target *os.File) *os.File {
	source, sink, err := openTerminalLike(target)
	if err != nil {
		source, sink, err = os.Pipe()
	}
	if err != nil {
		o.watcher.fail(err)
		return target
	}
	o.streams = append(o.streams, &stream{source: source, target: target, done: make(chan struct{})})
	return sink
}

// closeWriters is called once the command has its own copies.
func (o *output) closeWriters() {
	for _, file := range []*os.File{o.stdout, o.stderr} {
		if file != os.Stdout && file != os.Stderr {
			_ = file.Close() // Both can be the same file.
		}
	}
}

func (o *output) copy(s *stream) {
	defer close(s.done)
	defer func() { _ = s.source.Close() }()
	signs := o.watcher.stream()
	buffer := make([]byte, bufferBytes)
	pass := func(data []byte) bool {
		o.tail.write(data)
		began := time.Now()
		s.writingSince.Store(&began)
		_, err := s.target.Write(data)
		s.writingSince.Store(nil)
		if time.Since(began) > slowWrite {
			o.watcher.noteBusy()
		}
		signs(data)
		// The command learns that nobody reads, as it would without a supervisor. Other errors can go away.
		return !errors.Is(err, syscall.EPIPE)
	}
	for {
		n, err := s.source.Read(buffer)
		if errors.Is(err, os.ErrDeadlineExceeded) {
			break
		}
		if err != nil || !pass(buffer[:n]) {
			return
		}
	}
	// The attempt is over. Some other process can still have the pipe open, so this does not wait for its end.
	for left := maxPipeBytes; left > 0; {
		n := readAvailable(s.source, buffer)
		if n <= 0 || !pass(buffer[:n]) {
			return
		}
		left -= n
	}
}

func readAvailable(file *os.File, buffer []byte) (n int) {
	_ = control(file, func(fd int) (err error) {
		n, err = syscall.Read(fd, buffer)
		return err
	})
	return n
}

// isBlocked reports whether the reader of the output is holding the command up.
func (o *output) isBlocked() bool {
	return slices.ContainsFunc(o.streams, func(s *stream) bool {
		since := s.writingSince.Load()
		return since != nil && time.Since(*since) > slowWrite
	})
}

// awaitTail waits a moment for the end of the output. A background process can keep it open.
func (o *output) awaitTail() {
	timeout := time.After(tailTimeout)
	for _, s := range o.streams {
		select {
		case <-s.done:
		case <-timeout:
			return
		}
	}
}

// close makes the streams end once they have passed on what the pipes hold.
func (o *output) close() {
	o.watcher.stop()
	for _, s := range o.streams {
		_ = s.source.SetReadDeadline(time.Now()) // It fails if the stream has ended.
	}
}

func (o *output) wait() {
	for _, s := range o.streams {
		<-s.done
	}
}
