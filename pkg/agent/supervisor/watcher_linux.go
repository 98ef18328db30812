package supervisor

import (
	"context"
	"fmt"
	"io"
	"sync/atomic"

	"github.com/ascendjob/ascendjob-apiserver/pkg/agent/heartbeat"
	"github.com/ascendjob/ascendjob-apiserver/pkg/agent/signs"
)

// watcher reads the signs of one attempt. It parses whatever the user prints, so a panic in it must not end training.
type watcher struct {
	inner  *signs.Watcher
	stop   context.CancelFunc
	failed atomic.Bool
}

func startWatcher(config signs.Config, onFirstStep func()) *watcher {
	ctx, stop := context.WithCancel(context.Background())
	w := &watcher{stop: stop}
	config.Guard = w.guard
	w.guard(func() { w.inner = signs.New(config) })
	go w.guard(func() { w.inner.Run(ctx) })
	go w.guard(func() {
		select {
		case <-w.inner.FirstStep():
			onFirstStep()
		case <-ctx.Done():
		}
	})
	return w
}

// guard calls a function, unless an earlier one has panicked.
func (w *watcher) guard(call func()) {
	defer func() {
		if problem := recover(); problem != nil {
			w.fail(fmt.Errorf("%.200v", problem))
		}
	}()
	if !w.failed.Load() {
		call()
	}
}

func (w *watcher) fail(err error) {
	if !w.failed.Swap(true) {
		complain(fmt.Errorf("cannot watch this attempt for progress: %w", err))
	}
}

// stream returns the function that reads one stream of output.
func (w *watcher) stream() func([]byte) {
	var writer io.Writer
	w.guard(func() { writer = w.inner.Stream() })
	return func(data []byte) {
		w.guard(func() { _, _ = writer.Write(data) }) // It never fails.
	}
}

func (w *watcher) noteBusy() { w.guard(func() { w.inner.NoteBusy() }) }

// signs reports a pod that cannot be watched as busy, so that its job never counts as hung.
func (w *watcher) signs() heartbeat.Signs {
	result := heartbeat.Signs{BusyAge: new(heartbeat.Millis)}
	w.guard(func() { result = w.inner.Signs() })
	return result
}
