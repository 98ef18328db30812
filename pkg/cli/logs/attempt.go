package logs

import (
	"bytes"
	"context"
	"slices"

	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
	"github.com/ascendjob/ascendjob-apiserver/pkg/cli/attempts"
	"github.com/ascendjob/ascendjob-apiserver/pkg/cli/client"
	"github.com/ascendjob/ascendjob-apiserver/pkg/cli/exit"
	"github.com/ascendjob/ascendjob-apiserver/pkg/cli/output"
)

// printAttempt prints the log that the server has kept of an ended attempt.
func (o *options) printAttempt(ctx context.Context, c *client.Client, job *v1.AscendJob) error {
	number := o.attempt.Number
	entry, err := attempts.Require(ctx, c, job, number)
	if err != nil {
		return err
	}
	if entry.Log == nil {
		c.Noticef("attempt %d has no log: %s", number, entry.LogProblem)
		return exit.ErrUndecided
	}
	log, err := entry.ReadLog()
	if err != nil {
		return attempts.Damaged(job, err)
	}

	record := attempts.Record(job, number)
	if record != nil && record.Cause.Pod != "" && record.Cause.Pod != entry.Pod {
		c.Noticef("this is the log of %s; the cause was later corrected to %s, whose log could not be kept",
			entry.Pod, record.Cause.Pod)
	}
	if entry.LogProblem != "" {
		c.Noticef("the end of this log is missing: %s", entry.LogProblem)
	} else if len(log) == 0 {
		c.Noticef("the log of container %s in pod %s was empty", entry.Container, entry.Pod)
	}
	if lines := slices.Collect(bytes.Lines(log)); o.tail >= 0 && o.tail < int64(len(lines)) {
		log = bytes.Join(lines[len(lines)-int(o.tail):], nil)
	}
	// Anyone who can edit ConfigMaps can have written this text.
	if output.IsTerminal(c.Out) {
		log = []byte(output.PrintableLines(string(log)))
	}
	logs := &reader{Client: c}
	return logs.copyLines("["+output.Printable(entry.Pod)+"] ", bytes.NewReader(log))
}
