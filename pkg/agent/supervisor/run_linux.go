package supervisor

import (
	"fmt"
	"os"
	"os/signal"
	"runtime"
	"syscall"
	"time"

	"github.com/ascendjob/ascendjob-apiserver/pkg/agent/process"

	"github.com/ascendjob/ascendjob-apiserver/pkg/agent/heartbeat"
)

// timeouts are the supervisor's limits on waiting.
type timeouts struct {
	// grace is the time from SIGTERM to SIGKILL.
	grace time.Duration
	// afterExit and afterStop limit a wait in which the server says nothing. The first applies after the command's own
	// exit. The second applies once a restart has begun, because the other pods then wait for this one.
	afterExit, afterStop time.Duration
	// complaint is how long the server must be unreachable before the supervisor prints why.
	complaint time.Duration
}

var defaultTimeouts = timeouts{
	grace:     3 * time.Second,
	afterExit: 90 * time.Second,
	afterStop: 10 * time.Minute,
	complaint: 2 * time.Minute,
}

// supervisor is the state of the main loop. That loop never waits for the server, for the signs or for a reader of the
// output.
type supervisor struct {
	options  Options
	timeouts timeouts
	command  *command
	reporter *reporter
	current  *attempt

	// directive is the server's last word, and heard is when it came.
	directive heartbeat.Directive
	heard     time.Time
	// terminating is set by SIGTERM or SIGINT.
	terminating bool
}

// Run supervises a command, and returns the code with which the process must exit. It takes over the process's signals
// and children.
func Run(options Options) int { return run(options, defaultTimeouts) }

func run(options Options, timeouts timeouts) int {
	// Training nodes have hundreds of cores, and the runtime would keep threads and caches for each.
	runtime.GOMAXPROCS(2)
	process.BecomeSubreaper()
	signals := make(chan os.Signal, 64)
	signal.Notify(signals, process.ForwardedSignals()...)
	children := make(chan os.Signal, 1)
	signal.Notify(children, syscall.SIGCHLD)
	// Without a handler, a write to a closed stdout would end the supervisor.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)

	s := &supervisor{
		options:   options,
		timeouts:  timeouts,
		command:   newCommand(options),
		reporter:  newReporter(options.Server, timeouts.complaint),
		directive: heartbeat.Directive{Hold: options.hold},
	}
	s.start(options.attempt)
	go s.reporter.run()

	for {
		wake, done := s.advance()
		if done {
			return s.finish()
		}
		var timer <-chan time.Time
		if !wake.IsZero() {
			timer = time.After(time.Until(wake))
		}
		select {
		case received := <-signals:
			s.forward(received)
		case s.directive = <-s.reporter.directives:
			s.heard = time.Now()
		case <-children:
		case <-timer:
		}
		// When a node shuts down, the command can die of a SIGTERM that the supervisor gets at the same moment.
		for len(signals) > 0 {
			s.forward(<-signals)
		}
	}
}

func (s *supervisor) forward(received os.Signal) {
	s.terminating = s.terminating || received == syscall.SIGTERM || received == syscall.SIGINT
	s.current.signal(received.(syscall.Signal))
}

// advance does what is due. It returns when it must be called again at the latest, or that the supervisor must exit.
func (s *supervisor) advance() (wake time.Time, done bool) {
	a := s.current
	restarting := s.directive.Attempt > a.number && !s.terminating
	noneLeft := a.reap()
	if restarting && a.superseded.IsZero() {
		a.superseded = time.Now()
	}
	if s.directive.Attempt > a.target && !s.terminating {
		a.target = s.directive.Attempt
		s.reporter.publish(a.state)
	}
	if a.phase == heartbeat.Running {
		if !a.exited && !restarting {
			return time.Time{}, false
		}
		s.beginStop()
	}
	if a.phase == heartbeat.Stopping {
		if !noneLeft {
			wake = a.kill()
			return wake, a.isStuck() && !time.Now().Before(s.holdUntil())
		}
		if s.terminating {
			return time.Time{}, true // The phase Stopped would tell the server that this pod can start again.
		}
		a.markStopped()
		s.reporter.publish(a.state)
	}
	if restarting && s.directive.Start && s.directive.Attempt == a.target {
		if settled := a.stopped.Add(s.options.settle); time.Now().Before(settled) {
			return settled, false
		}
		s.start(s.directive.Attempt)
		return time.Now(), false
	}
	wake = s.holdUntil()
	return wake, !time.Now().Before(wake)
}

// holdUntil returns until when the supervisor stays without a command, unless the server speaks again.
func (s *supervisor) holdUntil() time.Time {
	a := s.current
	switch {
	case s.terminating || !s.directive.Hold && s.directive.Attempt <= a.number:
		return time.Time{}
	case !a.superseded.IsZero():
		return s.heard.Add(s.timeouts.afterStop)
	case s.heard.After(a.stopping):
		return s.heard.Add(s.timeouts.afterExit)
	default:
		return a.stopping.Add(s.timeouts.afterExit)
	}
}

func (s *supervisor) start(number int32) {
	var previous *output
	var note string
	if s.current != nil {
		previous = s.current.output
		note = fmt.Sprintf("%srestarting in place, as attempt %d\n", prefix, number)
		clearMessage(s.options.TerminationLog)
	}
	watcher := startWatcher(s.command.signs, s.reporter.wake)
	s.current = startAttempt(number, s.command, newOutput(watcher, previous, note))
	s.current.target = s.directive.Attempt
	s.reporter.publish(s.current.state)
}

// beginStop leaves the phase Running, because the command has exited or the server has asked for a new attempt.
func (s *supervisor) beginStop() {
	a := s.current
	a.phase = heartbeat.Stopping
	a.stopping = time.Now()
	a.interrupted = !a.exited
	if a.exited && !s.terminating {
		a.exit = &heartbeat.Exit{Code: int32(a.code)}
		a.output.awaitTail()
		if a.code != 0 {
			a.exit.Message = readMessage(s.options.TerminationLog)
			if a.exit.Message == "" {
				a.exit.Message = a.output.tail.lastLines()
			}
		}
	}
	s.reporter.publish(a.state)
	// As PID 1, a shell would have ignored SIGTERM, and its children would have had the pod's whole grace period. So
	// the kubelet still decides when they are killed.
	if !s.terminating || !a.signaled || os.Getpid() != 1 {
		a.killAt = time.Now().Add(s.timeouts.grace)
	}
}

// finish passes on the rest of the output, leaves a termination message, and returns the exit code.
func (s *supervisor) finish() int {
	a := s.current
	a.output.close()
	s.reporter.close()
	a.output.wait()
	code := a.code
	if a.interrupted && code == 0 {
		// The command did not finish its work, even if it has handled SIGTERM politely.
		code = process.SignalCode(syscall.SIGTERM)
	}
	if code != 0 && readMessage(s.options.TerminationLog) == "" {
		writeMessage(s.options.TerminationLog, a.output.tail.lastLines())
	}
	return code
}
