package move

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os/exec"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/wait"
	coreclient "k8s.io/client-go/kubernetes/typed/core/v1"

	"github.com/ascendjob/ascendjob-apiserver/pkg/kube"
	"github.com/ascendjob/ascendjob-apiserver/pkg/store"
	"github.com/ascendjob/ascendjob-apiserver/pkg/store/state"
)

const pollInterval = 200 * time.Millisecond

// Options are the arguments of the move-store command.
type Options struct {
	To                          store.Kind
	DryRun, Abort, ReplaceStore bool
	// Namespace is the server's.
	Namespace string
	// Switch is the command that switches the server's workload. Without it, somebody else must do that.
	Switch []string
	// Timeout bounds each wait.
	Timeout time.Duration
}

// Validate finds the mistakes that need no cluster, so that none of them appears while the API is down.
func (o Options) Validate() error {
	const choices = "cluster, embedded or external"
	switch {
	case o.To == "" && !o.Abort:
		return errors.New("give --to with the new back end: " + choices)
	case o.To != "" && !slices.Contains([]store.Kind{store.Cluster, store.Embedded, store.External}, o.To):
		return fmt.Errorf("--to is %q; it must be %s", o.To, choices)
	case o.Timeout <= 0:
		return fmt.Errorf("--timeout is %v; it must be more than 0", o.Timeout)
	case len(o.Switch) > 0:
		if _, err := exec.LookPath(o.Switch[0]); err != nil {
			return fmt.Errorf("the command after -- cannot be run: %w", err)
		}
	}
	return nil
}

type command struct {
	Options
	clients    kube.Clients
	configMaps coreclient.ConfigMapInterface
	out        io.Writer
	// printed has the server's messages that have been passed on.
	printed sets.Set[string]
}

// plan is what is left to do.
type plan struct {
	steps []step
	// done is printed at the end.
	done string
}

type step struct {
	description string
	run         func(context.Context) error
}

// Run does what is left of a move, and prints its progress to out. The options must be valid.
func Run(ctx context.Context, clients kube.Clients, options Options, out io.Writer) error {
	c := &command{
		Options:    options,
		clients:    clients,
		configMaps: clients.Kube.CoreV1().ConfigMaps(options.Namespace),
		out:        out,
		printed:    sets.New(""),
	}
	record, err := state.ReadRecord(ctx, c.configMaps)
	if err != nil {
		return err
	}
	makePlan := c.planMove
	if c.Abort {
		makePlan = c.planAbort
	}
	plan, err := makePlan(ctx, record)
	if err != nil {
		return err
	}
	for i, step := range plan.steps {
		c.printf("[%d/%d] %s", i+1, len(plan.steps), step.description)
		if c.DryRun {
			continue
		}
		if err := step.run(ctx); err != nil {
			return fmt.Errorf("%w\nRunning pods are not affected. %s", err, c.howToGoOn(ctx))
		}
	}
	if c.DryRun {
		plan.done = "This was a dry run: nothing was changed."
	}
	c.printf("%s", plan.done)
	return nil
}

func (c *command) howToGoOn(ctx context.Context) string {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 5*time.Second) // The user may have pressed Ctrl-C.
	defer cancel()
	if record, err := state.ReadRecord(ctx, c.configMaps); c.Abort || err == nil && !record.Moving() {
		return "Run the same command again to go on"
	}
	return "The API answers 503 until the move ends. Run the same command again to go on, " +
		"or give --abort to return to the old store"
}

func (c *command) printf(format string, args ...any) {
	_, _ = fmt.Fprintf(c.out, format+"\n", args...) // A move must not stop halfway because its terminal has gone.
}

// finalError ends a wait at once.
type finalError struct{ error }

// waitFor polls until check passes for the current record. After the timeout, it returns the last error of check.
func (c *command) waitFor(ctx context.Context, what string, check func(context.Context, state.Record) error) error {
	var last error
	err := wait.PollUntilContextTimeout(ctx, pollInterval, c.Timeout, true, func(ctx context.Context) (bool, error) {
		record, err := state.ReadRecord(ctx, c.configMaps)
		if err == nil {
			err = check(ctx, record)
		}
		if errors.As(err, new(finalError)) {
			return false, err
		}
		if ctx.Err() == nil {
			last = err
		}
		return err == nil, nil
	})
	if wait.Interrupted(err) {
		return fmt.Errorf("waiting for %s: %w", what, cmp.Or(last, err))
	}
	return err
}

// passOn prints a message of the server once.
func (c *command) passOn(message string) {
	if !c.printed.Has(message) {
		c.printed.Insert(message)
		c.printf("      The server says: %s", message)
	}
}
