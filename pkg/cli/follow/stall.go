package follow

import (
	"context"
	"io"
	"sync/atomic"
	"time"
)

// These limit the wait for a log after its job has ended. A container can run on after that, and a node can be lost.
const (
	maxFollowSilence = 2 * time.Second
	maxFollowWait    = 5 * time.Second
	maxReadSilence   = 10 * time.Second
)

// timedReader tells waiting for a log from waiting for the user's terminal or pipe. Only the first has a limit, so a
// slow reader loses no line.
type timedReader struct {
	reader io.Reader
	// isPrinting is true between two calls of Read.
	isPrinting, hasRead atomic.Bool
}

func (t *timedReader) Read(buffer []byte) (int, error) {
	t.isPrinting.Store(false)
	n, err := t.reader.Read(buffer)
	t.hasRead.Store(true)
	t.isPrinting.Store(true)
	return n, err
}

// cancelWhenStalled returns when the context ends.
func (t *timedReader) cancelWhenStalled(ctx context.Context, cancel func(), finished <-chan struct{}, follow bool) {
	select {
	case <-ctx.Done():
		return
	case <-finished:
	}
	const tick = 100 * time.Millisecond
	var silence, waited time.Duration
	for ticks := time.Tick(tick); ; {
		select {
		case <-ctx.Done():
			return
		case <-ticks:
		}
		if t.hasRead.Swap(false) {
			silence = 0
		}
		if !t.isPrinting.Load() {
			silence += tick
			waited += tick
		}
		if silence >= maxReadSilence || follow && (silence >= maxFollowSilence || waited >= maxFollowWait) {
			cancel()
		}
	}
}
