// Package agent runs in a training pod and keeps its hccl.json. It uses the standard library only,
// so that its image is small. It is not for use outside this module.
package agent

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log"
	"math/rand/v2"
	"os"
	"path/filepath"
	"time"

	"github.com/ascendjob/ascendjob-apiserver/pkg/agent/tablefile"
)

// The bounds of the back-off between failed requests. Each delay is shortened at random by up to half, so that
// thousands of agents do not retry at the same moment.
const (
	minRetryDelay = 200 * time.Millisecond
	maxRetryDelay = 10 * time.Second
)

var initializingETag = tablefile.ETag([]byte(tablefile.Initializing))

type agent struct {
	*Options
	client *client
	dir    *os.Root
	log    *log.Logger

	// seen is the ETag of what the server last had, complete or not.
	seen string
	// awaited is what the server last said the table waits for. lastError is what has failed since.
	awaited, lastError string
}

// Run waits for the completed table and writes it. With --refresh it goes on until ctx ends.
func Run(ctx context.Context, options *Options, out io.Writer) error {
	return options.RecordFailure(run(ctx, options, out))
}

// RecordFailure makes an error the container's termination message, and returns it.
func (o *Options) RecordFailure(err error) error {
	if err != nil {
		// The kubelet creates the file. If it is missing, the error is still in the log.
		if file, openErr := os.OpenFile(o.TerminationLog, os.O_WRONLY|os.O_TRUNC, 0); openErr == nil {
			_, _ = io.WriteString(file, err.Error())
			_ = file.Close()
		}
	}
	return err
}

func run(ctx context.Context, options *Options, out io.Writer) (err error) {
	a := &agent{Options: options, log: log.New(out, "", log.LstdFlags|log.LUTC)}
	if a.client, err = newClient(options); err != nil {
		return err
	}
	// Waiting cannot fix a token that the agent may not read.
	if _, err := a.client.server.Authorization(); errors.Is(err, fs.ErrPermission) {
		return err
	}
	defer a.client.http.CloseIdleConnections()
	if a.dir, err = os.OpenRoot(options.dir); err != nil {
		return fmt.Errorf("the directory for the table: %w", err)
	}
	defer func() { err = errors.Join(err, a.dir.Close()) }()
	a.seen = tablefile.CurrentETag(a.dir)

	if a.refresh {
		a.poll(ctx)
		return nil
	}
	limited, cancel := context.WithTimeout(ctx, a.timeout)
	defer cancel()
	switch {
	case a.poll(limited):
		return nil
	case ctx.Err() != nil:
		return errors.New("stopped before the rank table was complete: " + a.describeWait())
	default:
		return fmt.Errorf("no rank table after %s: %s", a.timeout, a.describeWait())
	}
}

func (a *agent) describeWait() string {
	switch {
	case a.awaited != "" && a.lastError != "":
		return a.lastError + "; before that, it waited for " + a.awaited
	case a.awaited != "":
		return "it waits for " + a.awaited
	default:
		return cmp.Or(a.lastError, "the server has not answered")
	}
}

// poll sends requests until the directory has the completed table, and reports whether it does. With --refresh it
// continues until ctx ends.
func (a *agent) poll(ctx context.Context) bool {
	// The first request must not wait, because an existing file may belong to an earlier set of pods.
	var wait time.Duration
	for delay := minRetryDelay; ctx.Err() == nil; {
		began := time.Now()
		completed, err := a.fetch(ctx, wait)
		if completed && !a.refresh {
			return true
		}
		pause := time.Duration(0)
		if err == nil {
			a.lastError = ""
			delay = minRetryDelay
			wait = nextWait(ctx, wait)
			if wait == 0 {
				pause = minRetryDelay - time.Since(began)
			}
		} else if ctx.Err() == nil {
			a.logOnce(&a.lastError, "trying again: ", err.Error())
			pause = delay/2 + rand.N(delay/2)
			delay = min(2*delay, maxRetryDelay)
			wait = 0
		}
		select {
		case <-time.After(pause):
		case <-ctx.Done():
		}
	}
	return false
}

// nextWait returns how long the server may hold the next request. The wait starts short, because the reason for waiting
// changes fastest at first, and is only sent when a wait ends. It leaves time for one more response before the
// deadline, so that the final error has the current reason.
func nextWait(ctx context.Context, last time.Duration) time.Duration {
	wait := min(2*last+2*time.Second, tablefile.MaxWait-rand.N(tablefile.MaxWait/3))
	if deadline, ok := ctx.Deadline(); ok {
		wait = min(wait, time.Until(deadline)-time.Second)
	}
	return max(wait, 0).Truncate(time.Second)
}

// fetch sends one request and acts on the answer. It reports whether the directory has a completed table.
func (a *agent) fetch(ctx context.Context, wait time.Duration) (completed bool, err error) {
	answer, err := a.client.get(ctx, a.seen, wait, func(table io.Reader) error {
		return tablefile.Stream(a.dir, table, a.mode, time.Now())
	})
	switch {
	case errors.Is(err, errForbidden):
		return false, errors.Join(err, a.withdraw())
	case err != nil:
		return false, err
	case answer.awaited != "":
		a.logOnce(&a.awaited, "waiting for ", answer.awaited)
		return false, a.withdraw()
	case answer.etag != a.seen:
		a.log.Printf("wrote %s", filepath.Join(a.Options.dir, tablefile.TableName))
	}
	a.seen = answer.etag
	a.awaited = ""
	return true, nil
}

// withdraw replaces the table with the placeholder, so that the table of an earlier set of pods is not used.
func (a *agent) withdraw() error {
	if a.seen != initializingETag {
		if err := tablefile.Withdraw(a.dir, a.mode); err != nil {
			return err
		}
	}
	a.seen = initializingETag
	return nil
}

// logOnce logs a text, unless it equals the last text of its kind.
func (a *agent) logOnce(last *string, prefix, text string) {
	if *last != text {
		*last = text
		a.log.Print(prefix + text)
	}
}
