// Package signs watches a pod's processes for signs of progress: torch_npu's status files, steps in the output, any
// output, and the use of files. It only observes, and the server decides. It is not for use outside this module.
package signs

import (
	"context"
	"regexp"
	"sync"
	"time"

	"github.com/ascendjob/ascendjob-apiserver/pkg/agent/heartbeat"
)

const (
	sampleInterval = 2 * time.Second
	// The watcher reads the clock at every tickInterval. A gap of more than maxTickGap means that it was paused.
	tickInterval = time.Second
	maxTickGap   = 3 * time.Second
	// After it has parsed lines, the watcher rests for restFactor times as long. That bounds its share of a core.
	restFactor = 20
	minRest    = 20 * time.Millisecond
)

// Config says what to watch.
type Config struct {
	// StepPattern has a group "step", and can have a group "total". If it is nil, the built-in forms are used.
	StepPattern *regexp.Regexp
	// StatusDir is where torch_npu writes its status files. It can be empty, and need not exist.
	StatusDir string
	// Processes returns the pids of the command and of all its descendants. It can be nil.
	Processes func() []int
	// Guard, if set, calls the functions that Run starts as goroutines, so that it can recover from their panics.
	Guard func(call func())
}

// Watcher collects the signs of one attempt. All its methods are safe for concurrent use.
type Watcher struct {
	config    Config
	now       func() time.Time
	forms     []*form
	queued    chan struct{}
	firstStep chan struct{}

	// stepsMu is held while lines are parsed. Writers never take it, so a slow pattern cannot hold up the output.
	stepsMu sync.Mutex
	steps   stepTracker

	// mu is never held during I/O or parsing.
	mu          sync.Mutex
	queues      []lineQueue // One for each form.
	outputBytes int64
	firstOutput time.Time
	lastOutput  time.Time
	lastBusy    time.Time
	lastTick    time.Time // Zero unless Run is running.
	frozen      bool
	collectives collectives
}

// New removes the status files of earlier attempts, so it must be called before the command starts.
func New(config Config) *Watcher {
	removeStatusFiles(config.StatusDir)
	forms := formsFor(config.StepPattern)
	return &Watcher{
		config:    config,
		now:       time.Now,
		forms:     forms,
		queues:    make([]lineQueue, len(forms)),
		queued:    make(chan struct{}, 1),
		firstStep: make(chan struct{}),
	}
}

// Run samples the status files and the processes until ctx ends.
func (w *Watcher) Run(ctx context.Context) {
	// Each source has its own goroutine, and Run waits for none, because a read from a dead NFS server never returns.
	var files statusFiles
	var processes processSampler
	guard := w.config.Guard
	if guard == nil {
		guard = func(call func()) { call() }
	}
	go guard(func() { every(ctx, sampleInterval, func() { w.sampleStatusFiles(&files) }) })
	go guard(func() { every(ctx, sampleInterval, func() { w.sampleProcesses(&processes) }) })
	go guard(func() { w.parseQueuedLines(ctx) })

	w.tick()
	every(ctx, tickInterval, w.tick)
	w.mu.Lock()
	defer w.mu.Unlock()
	w.lastTick = time.Time{}
}

// NoteBusy records an activity that excuses a lack of progress.
func (w *Watcher) NoteBusy() {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.lastBusy = w.now()
}

// FirstStep is closed when the first training step has been seen.
func (w *Watcher) FirstStep() <-chan struct{} { return w.firstStep }

// Signs returns the signs as of now. They include everything that has been written to a stream.
func (w *Watcher) Signs() heartbeat.Signs {
	w.stepsMu.Lock()
	defer w.stepsMu.Unlock()
	w.parseLocked()

	w.mu.Lock()
	defer w.mu.Unlock()
	now := w.now()
	// After a pause, a report can be due before the next tick.
	w.checkPauseLocked(now)
	signs := heartbeat.Signs{
		Collectives: w.collectives.sign(now),
		Steps:       w.steps.sign(now),
		Frozen:      w.frozen,
	}
	if w.outputBytes > 0 {
		signs.Output = &heartbeat.Output{
			Age:  heartbeat.MillisOf(now.Sub(w.lastOutput)),
			Span: heartbeat.MillisOf(w.lastOutput.Sub(w.firstOutput)),
		}
	}
	if busy := later(w.lastBusy, w.steps.lastChore); !busy.IsZero() {
		signs.BusyAge = new(heartbeat.MillisOf(now.Sub(busy)))
	}
	return signs
}

func (w *Watcher) tick() {
	w.mu.Lock()
	defer w.mu.Unlock()
	now := w.now()
	w.checkPauseLocked(now)
	w.lastTick = now
}

func (w *Watcher) checkPauseLocked(now time.Time) {
	if !w.lastTick.IsZero() && now.Sub(w.lastTick) > maxTickGap {
		w.lastBusy = now
	}
}

func (w *Watcher) sampleStatusFiles(files *statusFiles) {
	changed := files.read(w.config.StatusDir)
	waiting, idle := files.operations()

	w.mu.Lock()
	defer w.mu.Unlock()
	if changed {
		w.collectives.lastChange = w.now()
	}
	w.collectives.waiting = waiting
	w.collectives.idle = idle
	w.collectives.largestFile = files.largest()
}

func (w *Watcher) sampleProcesses(sampler *processSampler) {
	if w.config.Processes == nil {
		return
	}
	pids := w.config.Processes()
	w.mu.Lock()
	known := knownWrites{output: w.outputBytes, statusFile: w.collectives.largestFile}
	w.mu.Unlock()

	result := sampler.sample(pids, known)

	w.mu.Lock()
	defer w.mu.Unlock()
	w.frozen = result.frozen
	if result.busy {
		w.lastBusy = w.now()
	}
}

func every(ctx context.Context, interval time.Duration, f func()) {
	ticker := time.NewTicker(interval)
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
			f()
		}
	}
}

func later(a, b time.Time) time.Time {
	if a.After(b) {
		return a
	}
	return b
}
