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

// The delays between failed tries. Each is shortened at random by up to half, so that thousands of
// agents do not come back together.
const firstRetry, slowestRetry = 200 * time.Millisecond, 10 * time.Second

var initializingETag = tablefile.ETag([]byte(tablefile.Initializing))

type agent struct {
	*Options
	client *client
	folder *os.Root
	log    *log.Logger

	// seen is the ETag of what the server last had, complete or not.
	seen string
	// awaited and trouble are the server's last reason, and what has gone wrong since.
	awaited, trouble string
}

// Run waits for the completed table and writes it. With --refresh it goes on until ctx ends.
func Run(ctx context.Context, options *Options, out io.Writer) error {
	err := run(ctx, options, out)
	if err != nil {
		// The kubelet makes the file. Without one, the log has the error all the same.
		if file, openErr := os.OpenFile(options.terminationLog, os.O_WRONLY|os.O_TRUNC, 0); openErr == nil {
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
	if err := checkTokenAccess(options.tokenFile); err != nil {
		return err
	}
	defer a.client.http.CloseIdleConnections()
	if a.folder, err = os.OpenRoot(options.folder); err != nil {
		return fmt.Errorf("the folder for the table: %w", err)
	}
	defer func() { err = errors.Join(err, a.folder.Close()) }()
	a.seen = tablefile.CurrentETag(a.folder)

	if a.refresh {
		a.follow(ctx)
		return nil
	}
	limited, cancel := context.WithTimeout(ctx, a.timeout)
	defer cancel()
	switch {
	case a.follow(limited):
		return nil
	case ctx.Err() != nil:
		return errors.New("stopped before the rank table was complete: " + a.why())
	default:
		return fmt.Errorf("no rank table after %s: %s", a.timeout, a.why())
	}
}

// checkTokenAccess fails at once on a token that the agent may not read, since waiting cannot cure that.
func checkTokenAccess(file string) error {
	if _, err := os.ReadFile(file); errors.Is(err, fs.ErrPermission) {
		return fmt.Errorf("reading the pod's token: %w; a kubelet before 1.19 lets only root read it, "+
			"unless the pod has securityContext.fsGroup", err)
	}
	return nil
}

func (a *agent) why() string {
	switch {
	case a.awaited != "" && a.trouble != "":
		return a.trouble + "; before that, it waited for " + a.awaited
	case a.awaited != "":
		return "it waits for " + a.awaited
	default:
		return cmp.Or(a.trouble, "the server has not answered")
	}
}

// follow asks until the table is in the folder, and reports whether it is. Under --refresh it
// never is for good.
func (a *agent) follow(ctx context.Context) bool {
	// The first answer is wanted at once: a file that is there already may be of the pods before.
	var wait time.Duration
	for delay := firstRetry; ctx.Err() == nil; {
		began := time.Now()
		completed, err := a.ask(ctx, wait)
		if completed && !a.refresh {
			return true
		}
		pause := time.Duration(0)
		if err == nil {
			a.trouble, delay, wait = "", firstRetry, nextWait(ctx, wait)
			if wait == 0 {
				pause = firstRetry - time.Since(began)
			}
		} else if ctx.Err() == nil {
			a.say(&a.trouble, "trying again: ", err.Error())
			pause, delay, wait = delay/2+rand.N(delay/2), min(2*delay, slowestRetry), 0
		}
		select {
		case <-time.After(pause):
		case <-ctx.Done():
		}
	}
	return false
}

// nextWait starts short, since what is awaited changes fastest at first and is told only when a
// wait ends. It leaves time for one more answer before a deadline, so that the last word is current.
func nextWait(ctx context.Context, last time.Duration) time.Duration {
	wait := min(2*last+2*time.Second, tablefile.MaxWait-rand.N(tablefile.MaxWait/3))
	if deadline, ok := ctx.Deadline(); ok {
		wait = min(wait, time.Until(deadline)-time.Second)
	}
	return max(wait, 0).Truncate(time.Second)
}

// ask makes one request and acts on the answer. It reports whether the folder has a completed table.
func (a *agent) ask(ctx context.Context, wait time.Duration) (completed bool, err error) {
	answer, err := a.client.get(ctx, a.seen, wait, func(table io.Reader) error {
		return tablefile.Stream(a.folder, table, a.mode, time.Now())
	})
	switch {
	case errors.Is(err, errRefused):
		return false, errors.Join(err, a.withdraw())
	case err != nil:
		return false, err
	case answer.awaited != "":
		a.say(&a.awaited, "waiting for ", answer.awaited)
		return false, a.withdraw()
	case answer.etag != a.seen:
		a.log.Printf("wrote %s", filepath.Join(a.Options.folder, tablefile.TableName))
	}
	a.seen, a.awaited = answer.etag, ""
	return true, nil
}

// withdraw keeps the table of an earlier set of pods from passing for this one's.
func (a *agent) withdraw() error {
	if a.seen != initializingETag {
		if err := tablefile.Withdraw(a.folder, a.mode); err != nil {
			return err
		}
	}
	a.seen = initializingETag
	return nil
}

// say logs a text unless it is the last of its kind.
func (a *agent) say(last *string, prefix, text string) {
	if *last != text {
		*last = text
		a.log.Print(prefix + text)
	}
}
