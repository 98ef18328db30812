package supervision

import (
	"bufio"
	"context"
	"encoding/json"
	"net"
	"strings"
	"sync"
	"time"

	"github.com/ascendjob/ascendjob-apiserver/pkg/agent/heartbeat"
	"github.com/ascendjob/ascendjob-apiserver/pkg/controller/lifecycle"
	"github.com/ascendjob/ascendjob-apiserver/pkg/kube/panics"
	"github.com/ascendjob/ascendjob-apiserver/pkg/metrics"
)

const (
	// A pod that reports faster than this is read more slowly. A short report counts as minReportBytes.
	reportBytesPerSecond = 4 << 10
	reportBytesBurst     = 2 * heartbeat.MaxLineBytes
	minReportBytes       = 512

	// writeTimeout is how long a supervisor that does not read can delay the others of its job.
	writeTimeout = 2 * time.Second
	maxExitCode  = 255
)

// connection is the connection of one supervisor.
type connection struct {
	conn net.Conn
	job  *job
	pod  *pod

	// writing is held while a directive is read and sent, so that an older one never follows a newer one.
	writing sync.Mutex
}

// serve reads reports until the connection ends, or breaks the protocol.
func (c *connection) serve() {
	metrics.Supervisors.Inc()
	defer metrics.Supervisors.Dec()
	defer c.job.detach(c)
	defer c.close()

	lines := bufio.NewScanner(c.conn)
	lines.Buffer(make([]byte, minReportBytes), heartbeat.MaxLineBytes)
	handled := make(chan error)
	for c.conn.SetReadDeadline(time.Now().Add(heartbeat.Timeout)) == nil && lines.Scan() {
		// This goroutine waits nearly all the time, and would keep the stack that decoding and writing need. That would
		// double the memory of the stacks of all connections.
		go func() {
			handled <- panics.Contain(context.Background(), func() error { return c.handle(lines.Bytes()) })
		}()
		if <-handled != nil {
			return
		}
	}
}

// handle stores a report and answers it. It returns when the pod may send the next.
func (c *connection) handle(line []byte) error {
	report := &lifecycle.Report{Received: time.Now()}
	if err := json.Unmarshal(line, &report.Report); err != nil {
		return err
	}
	bound(&report.Report)
	c.job.receive(c, report)
	c.sendDirective()
	time.Sleep(c.pod.limiter.ReserveN(report.Received, max(len(line), minReportBytes)).Delay())
	return nil
}

func (c *connection) sendDirective() {
	c.writing.Lock()
	defer c.writing.Unlock()
	line, _ := json.Marshal(c.job.directiveFor(c.pod))        // It has only numbers and booleans.
	_ = c.conn.SetWriteDeadline(time.Now().Add(writeTimeout)) // If this fails, so does the write.
	if _, err := c.conn.Write(append(line, '\n')); err != nil {
		c.close()
	}
}

// close does not wait, because TLS first tries to tell a peer that may not be reading.
func (c *connection) close() { go func() { _ = c.conn.Close() }() }

// bound cuts a report down to what the protocol allows. The user's code can read the pod's token, and so can send
// anything.
func bound(report *heartbeat.Report) {
	report.Attempt = max(report.Attempt, 0)
	report.Phase = heartbeat.Phase(cut(string(report.Phase), heartbeat.MaxGroupIDBytes))
	if exit := report.Exit; exit != nil {
		exit.Message = cut(exit.Message, heartbeat.MaxMessageBytes)
		if exit.Code < 0 || exit.Code > maxExitCode {
			exit.Code = maxExitCode
		}
	}
	if steps := report.Steps; steps != nil {
		steps.Step = max(steps.Step, 0)
		steps.Total = max(steps.Total, 0)
	}
	if collectives := report.Collectives; collectives != nil {
		collectives.Waiting = boundOperations(collectives.Waiting)
		collectives.Idle = boundOperations(collectives.Idle)
	}
}

func boundOperations(all []heartbeat.Operation) (kept []heartbeat.Operation) {
	for _, operation := range all[:min(len(all), heartbeat.MaxGroups)] {
		operation.Group = cut(operation.Group, heartbeat.MaxGroupIDBytes)
		kept = append(kept, operation)
	}
	return kept
}

// cut copies what it keeps, so that the rest can be freed.
func cut(text string, limit int) string {
	if len(text) <= limit {
		return text
	}
	return strings.Clone(text[:limit])
}
