package supervisor

import (
	"fmt"
	"math/rand/v2"
	"sync/atomic"
	"time"

	"github.com/ascendjob/ascendjob-apiserver/pkg/agent/endpoint"
	"github.com/ascendjob/ascendjob-apiserver/pkg/agent/heartbeat"
)

const (
	// The bounds of the back-off between connections. It stays short, because a restart waits for every pod.
	minRetryDelay = 100 * time.Millisecond
	maxRetryDelay = 3 * time.Second
	// minInterval protects the training from a server that asks for too many reports.
	minInterval = 50 * time.Millisecond
	// lastReportTimeout is the longest that the last report delays the supervisor's exit.
	lastReportTimeout = time.Second
)

// reporter keeps the connection to the server.
type reporter struct {
	options       endpoint.Options
	complainAfter time.Duration
	// directives has the newest directive that the main loop has not seen.
	directives chan heartbeat.Directive

	state     atomic.Pointer[state]
	changed   chan struct{}
	connected atomic.Bool
	// closing asks for the last report, and closed says that no more will be sent.
	closing, closed chan struct{}
}

func newReporter(options endpoint.Options, complainAfter time.Duration) *reporter {
	return &reporter{
		options:       options,
		complainAfter: complainAfter,
		directives:    make(chan heartbeat.Directive, 1),
		changed:       make(chan struct{}, 1),
		closing:       make(chan struct{}),
		closed:        make(chan struct{}),
	}
}

// publish reports a new state at once.
func (r *reporter) publish(current state) {
	r.state.Store(&current)
	r.wake()
}

func (r *reporter) wake() {
	select {
	case r.changed <- struct{}{}:
	default:
	}
}

// close sends the last report, if there is a connection.
func (r *reporter) close() {
	connected := r.connected.Load()
	close(r.closing)
	if connected {
		select {
		case <-r.closed:
		case <-time.After(lastReportTimeout):
		}
	}
}

func (r *reporter) run() {
	defer close(r.closed)
	server, err := endpoint.New(r.options)
	if err != nil {
		complain(fmt.Errorf("the command runs, but cannot be reported on: %w", err))
		return
	}
	delay := minRetryDelay
	lastContact := time.Now()
	complained := false
	for {
		lasted, err := r.connectAndReport(server)
		if lasted > 0 {
			lastContact = time.Now()
			complained = false
		}
		if lasted > maxRetryDelay {
			delay = minRetryDelay
		}
		if !complained && lasted == 0 && time.Since(lastContact) >= r.complainAfter {
			complained = true
			complain(fmt.Errorf("no connection to the server for %s; this does not stop the command: %w",
				r.complainAfter, err))
		}
		// The random part keeps thousands of pods from connecting at the same moment.
		select {
		case <-time.After(delay/2 + rand.N(delay/2)):
		case <-r.closing:
			return
		}
		delay = min(2*delay, maxRetryDelay)
	}
}

// connectAndReport returns for how long it had a connection, and why that ended.
func (r *reporter) connectAndReport(server *endpoint.Endpoint) (lasted time.Duration, err error) {
	defer recoverTo(&err)
	conn, err := connect(server)
	if err != nil {
		return 0, err
	}
	defer conn.close()
	r.connected.Store(true)
	defer r.connected.Store(false)
	began := time.Now()
	err = r.exchange(conn)
	return time.Since(began), err
}

// exchange sends reports and receives directives until the connection fails, or the supervisor exits.
func (r *reporter) exchange(conn *connection) error {
	received := make(chan heartbeat.Directive, 1)
	failed := make(chan error, 1)
	go func() {
		failed <- conn.receive(func(directive heartbeat.Directive) {
			replace(r.directives, directive)
			replace(received, directive)
		})
	}()
	// The next connection must not start while this one can still deliver an older directive.
	defer func() {
		conn.close()
		<-conn.ended
	}()

	interval := heartbeat.MaxInterval
	var sent time.Time
	for {
		select {
		case err := <-failed:
			return err
		case directive := <-received:
			interval = heartbeat.MaxInterval
			if directive.Interval > 0 {
				interval = min(max(directive.Interval.Duration(), minInterval), heartbeat.MaxInterval)
			}
			continue
		case <-r.closing:
			return conn.sendLast(r.state.Load().report())
		case <-r.changed:
		case <-time.After(interval - time.Since(sent)):
		}
		sent = time.Now()
		if err := conn.send(r.state.Load().report()); err != nil {
			return err
		}
	}
}

// replace puts a value in a channel of size one, in place of any that is unread. The channel must have one sender.
func replace[T any](channel chan T, value T) {
	select {
	case <-channel:
	default:
	}
	channel <- value
}

func recoverTo(err *error) {
	if problem := recover(); problem != nil {
		*err = fmt.Errorf("internal error: %.200v", problem)
	}
}
