package move

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/ascendjob/ascendjob-apiserver/pkg/kube/names"
	"github.com/ascendjob/ascendjob-apiserver/pkg/store"
	"github.com/ascendjob/ascendjob-apiserver/pkg/store/state"
)

func (c *command) planMove(ctx context.Context, record state.Record) (plan, error) {
	if err := c.checkRecord(record); err != nil {
		return plan{}, err
	}
	move := record.Move
	switch {
	case record.Moving() && move.ID != "" && move.To != c.To:
		return plan{}, record.CheckNotMoving()
	case move.To == c.To && (record.Moving() || record.Moved()):
		c.printf("Going on with the move from the %s back end to the %s back end.", move.From, move.To)
	case record.Storage == c.To && record.Moving():
		return plan{}, errors.New("a move away from that back end is unfinished; give --abort to stay there")
	case record.Storage == c.To:
		return plan{
			steps: []step{{"Delete what is left of any export", c.deleteParts}},
			done:  fmt.Sprintf("Done: the jobs are already in the %s back end.", c.To),
		}, nil
	default:
		move = state.Move{ID: store.NewIdentity().ID, From: record.Storage, To: c.To}
		if err := c.announce(ctx, record, move); err != nil {
			return plan{}, err
		}
	}

	of := func(run func(context.Context, state.Move) error) func(context.Context) error {
		return func(ctx context.Context) error { return run(ctx, move) }
	}
	begin := func(ctx context.Context) error { return c.begin(ctx, record, move) }
	return plan{
		steps: []step{
			{"Stop the API", begin},
			{"Wait for the server to export the jobs into ConfigMaps", of(c.waitForExport)},
			c.switchStep(move.To),
			{"Wait for the new server to import the jobs, with their UIDs", of(c.waitForImport)},
			{"Wait for the API to serve the jobs", of(c.waitForJobs)},
			c.cleanUpStep(move, move.To),
		},
		done: fmt.Sprintf("Done: the jobs are in the %s back end. Take a backup: earlier ones are foreign now.\n%s",
			move.To, c.describeOldStore(move.From)),
	}, nil
}

func (c *command) checkRecord(record state.Record) error {
	switch {
	case record.Migration != "" && !record.Moving():
		return fmt.Errorf("a migration from or to Ascend Operator's CRD is in the state %.64q; "+
			"run `%s migrate` first", record.Migration, names.Server)
	case record.ID == "":
		return fmt.Errorf("no server has recorded a store in the namespace %q. %s", c.Namespace,
			cmp.Or(record.Unavailable, "If the server runs in another namespace, give --namespace"))
	case record.Storage == "" && !c.Abort:
		return errors.New("the server is from a release that cannot move its store; " +
			"upgrade it first, on the back end that it has now")
	}
	return nil
}

// announce checks that the server serves its jobs, and says what the move will cost.
func (c *command) announce(ctx context.Context, record state.Record, move state.Move) error {
	if record.Moving() {
		return nil // The record has lost the move's description, so the move starts again.
	}
	jobs, err := c.listJobs(ctx)
	if err != nil {
		return errors.New("the server must be serving before its jobs can be moved: " +
			cmp.Or(record.Unavailable, err.Error()))
	}
	c.printf("Moving %d jobs from the %s back end to the %s back end.", len(jobs), move.From, move.To)
	c.printf("The API answers 503 until the new server runs. Pods keep running, but none is created or replaced.")
	return nil
}

func (c *command) planAbort(_ context.Context, record state.Record) (plan, error) {
	if err := c.checkRecord(record); err != nil {
		return plan{}, err
	}
	if record.Moved() {
		return plan{}, tooLateToAbort(record.Move)
	}
	waitForAPI := step{"Wait for the API", c.waitForAPI}
	done := fmt.Sprintf("Done: the jobs are in the %s back end.", record.Storage)
	if record.Move.ID == "" && !record.Moving() {
		c.printf("No move is under way.")
		return plan{steps: []step{waitForAPI, {"Delete what is left of any export", c.deleteParts}}, done: done}, nil
	}
	back := c.switchStep(record.Storage)
	if len(c.Switch) == 0 {
		back.description = "If the workload has been switched, switch it back: " + describeSwitch(record.Storage)
	}
	steps := []step{
		{"Return to the old store", c.abandon},
		back,
		waitForAPI,
		c.cleanUpStep(record.Move, record.Storage),
	}
	return plan{steps: steps, done: done}, nil
}

func tooLateToAbort(move state.Move) error {
	return fmt.Errorf("the %s back end has taken over, and jobs may have changed there. "+
		"Finish with --to %[1]s. To return, then move with --to %s", move.To, move.From)
}

func (c *command) switchStep(to store.Kind) step {
	if len(c.Switch) > 0 {
		return step{fmt.Sprintf("Switch the server to the %s back end: run %q", to, c.Switch), c.runSwitch}
	}
	description := fmt.Sprintf("Switch the server to the %s back end yourself, at this step: %s",
		to, describeSwitch(to))
	return step{description, func(context.Context) error { return nil }}
}

func (c *command) cleanUpStep(move state.Move, serving store.Kind) step {
	return step{"Delete the export, and the other back end's workload if it is left",
		func(ctx context.Context) error { return c.cleanUp(ctx, move, serving) }}
}

func describeSwitch(to store.Kind) string {
	switch to {
	case store.Cluster:
		return "set the chart's value storage=cluster, and clear any externalEtcd values"
	case store.External:
		return "set the chart's externalEtcd values, and clear storage"
	default:
		return "clear the chart's value storage, and any externalEtcd values"
	}
}

func (c *command) describeOldStore(kind store.Kind) string {
	const intro = "The old store still has a copy of the jobs. When you no longer need it, "
	switch kind {
	case store.Cluster:
		return intro + "run `" + names.Server + " purge-store`."
	case store.External:
		return intro + "delete the keys under the server's --etcd-prefix in the external etcd."
	default:
		return intro + fmt.Sprintf("delete its volume. The chart's PersistentVolumeClaim is %s/data-%s-0.",
			c.Namespace, names.Server)
	}
}
