package move

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/tools/pager"

	"github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/stored"
	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
	"github.com/ascendjob/ascendjob-apiserver/pkg/store/state"
)

// missingJobsNamed keeps the output short if many jobs have expired during the move.
const missingJobsNamed = 20

// begin starts the move, or passes this run's flags on to a move that has begun. planned is the record that the
// command has checked.
func (c *command) begin(ctx context.Context, planned state.Record, move state.Move) error {
	return state.UpdateRecord(ctx, c.configMaps, func(record *state.Record) error {
		switch {
		case record.Move.ID == move.ID && !record.Moving():
			return nil // The move has ended, and the next step says how.
		case record.Move.ID == move.ID:
			record.Move.Problem = ""
			record.Move.Occupied = false
		case record.ID != planned.ID || record.Migration != planned.Migration || record.Move.ID != planned.Move.ID:
			return errors.New("another command has changed the store's record")
		default:
			record.Migration = state.Exporting
			record.Move = move
		}
		record.Move.Replace = c.ReplaceStore
		return nil
	})
}

func (c *command) abandon(ctx context.Context) error {
	return state.UpdateRecord(ctx, c.configMaps, func(record *state.Record) error {
		if record.Moved() {
			return tooLateToAbort(record.Move)
		}
		if record.Moving() {
			record.AbandonMove()
			record.Move.Problem = ""
		}
		return nil
	})
}

func (c *command) waitForExport(ctx context.Context, move state.Move) error {
	return c.waitFor(ctx, "the export", func(_ context.Context, record state.Record) error {
		if record.Move.ID == move.ID && record.Migration == state.Exported {
			return nil
		}
		return checkImported(record, move)
	})
}

func (c *command) waitForImport(ctx context.Context, move state.Move) error {
	return c.waitFor(ctx, "the import", func(_ context.Context, record state.Record) error {
		if record.Move.ID == move.ID && record.Move.Occupied {
			return finalError{errors.New(record.Move.Problem)}
		}
		c.passOn(record.Move.Problem)
		return checkImported(record, move)
	})
}

// checkImported returns nil if the new store has taken over, and a finalError if it never will.
func checkImported(record state.Record, move state.Move) error {
	switch {
	case record.ID == move.ID:
		return nil
	case record.Move.ID == move.ID && record.Moving():
		return errors.New(cmp.Or(record.Unavailable, "no server has answered; see the server's log"))
	case record.Move.ID == move.ID && record.Move.Problem != "":
		return finalError{errors.New("the export has failed, so the server serves again: " + record.Move.Problem)}
	}
	return finalError{errors.New("the move has been aborted")}
}

// runSwitch passes the arguments on as they are, without a shell.
func (c *command) runSwitch(ctx context.Context) error {
	process := exec.CommandContext(ctx, c.Switch[0], c.Switch[1:]...)
	process.Stdin = os.Stdin
	process.Stdout = c.out
	process.Stderr = c.out
	// A kill would leave Helm's release locked.
	process.Cancel = func() error { return process.Process.Signal(os.Interrupt) }
	if err := process.Run(); err != nil {
		return fmt.Errorf("%q has failed: %w", c.Switch, err)
	}
	return nil
}

func (c *command) waitForAPI(ctx context.Context) error {
	_, err := c.waitForList(ctx)
	return err
}

func (c *command) waitForList(ctx context.Context) (jobs sets.Set[types.UID], err error) {
	err = c.waitFor(ctx, "the API", func(ctx context.Context, record state.Record) (err error) {
		if jobs, err = c.listJobs(ctx); err != nil && record.Unavailable != "" {
			return errors.New(record.Unavailable)
		}
		return err
	})
	return jobs, err
}

// waitForJobs compares what the API serves with the export. A missing job is no error: the new server has read every
// job back, and since then users and the controller have been free to delete jobs.
func (c *command) waitForJobs(ctx context.Context, move state.Move) error {
	served, err := c.waitForList(ctx)
	if err != nil {
		return err
	}
	exported, err := c.exportedJobs(ctx, move)
	if err != nil {
		c.printf("      The API serves %d jobs. They cannot be compared with the export: %v.", len(served), err)
		return nil
	}
	var missing []string
	for _, job := range exported {
		if !served.Has(job.UID) {
			missing = append(missing, stored.Key(job))
		}
	}
	c.printf("      The API serves %d of the %d exported jobs, with the same UIDs.",
		len(exported)-len(missing), len(exported))
	for _, key := range missing[:min(len(missing), missingJobsNamed)] {
		c.printf("      Deleted since the import: %q", key)
	}
	return nil
}

func (c *command) exportedJobs(ctx context.Context, move state.Move) ([]*v1.AscendJob, error) {
	record, err := state.ReadRecord(ctx, c.configMaps)
	if err != nil {
		return nil, err
	}
	if record.Move.ID != move.ID {
		return nil, errors.New("another command has cleaned up")
	}
	export, err := readParts(ctx, c.configMaps, record.Move)
	if err != nil {
		return nil, err
	}
	return export.DecodeLenient()
}

func (c *command) listJobs(ctx context.Context) (sets.Set[types.UID], error) {
	jobs := c.clients.Metadata.Resource(v1.SchemeGroupVersion.WithResource("ascendjobs"))
	pages := pager.New(func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
		return jobs.List(ctx, options)
	})
	uids := sets.New[types.UID]()
	err := pages.EachListItem(ctx, metav1.ListOptions{}, func(job runtime.Object) error {
		uids.Insert(job.(metav1.Object).GetUID())
		return nil
	})
	return uids, err
}
