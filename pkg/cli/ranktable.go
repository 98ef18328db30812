package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/layout"
	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
	"github.com/ascendjob/ascendjob-apiserver/pkg/ranktable"
)

type rankTableOptions struct {
	output  output
	rank    rankFlag
	wait    bool
	timeout time.Duration
}

func newRankTable(env *environment) *cobra.Command {
	o := &rankTableOptions{}
	command := env.onName(&cobra.Command{
		Use:   "ranktable JOB",
		Short: "Print a job's hccl.json, or say where a rank runs",
		Long: "Prints a job's hccl.json, byte for byte, or says where a rank runs.\n" +
			"The tables of other workloads are named vcjob:NAME, deployment:NAME and statefulset:NAME.",
		Example: "  kubectl acjob ranktable llama --wait > hccl.json\n  kubectl acjob ranktable llama --rank 13",
	}, o.run)
	o.output.addFlag(command)
	command.Flags().Var(&o.rank, "rank", "Say which pod, node and chip has this rank. It works for a failed job too.")
	command.Flags().BoolVar(&o.wait, "wait", false, "Wait until the table is complete.")
	command.Flags().DurationVar(&o.timeout, "timeout", 0, "How long --wait waits. 0 is for ever.")
	command.AddCommand(newCheck(env))
	return command
}

func (o *rankTableOptions) run(ctx context.Context, c *client, name string) (err error) {
	var job *v1.AscendJob
	switch otherKind := strings.Contains(name, ":"); {
	case o.timeout != 0 && !o.wait:
		return errors.New("--timeout needs --wait")
	case otherKind && o.rank.set:
		return errors.New("--rank works for AscendJobs only")
	case !otherKind:
		if job, err = c.job(ctx, name); err != nil {
			return err
		}
	}
	if o.wait {
		if err := o.await(ctx, c, name, job); err != nil {
			return err
		}
	}
	if o.rank.set {
		return o.printRank(ctx, c, job)
	}
	return o.printTable(ctx, c, name, job)
}

// await leaves a job that is hopeless from the start to be reported as without --wait.
func (o *rankTableOptions) await(ctx context.Context, c *client, name string, job *v1.AscendJob) error {
	if isHopeless(job) {
		return nil
	}
	ctx, cancel := withTimeout(ctx, o.timeout)
	defer cancel()
	switch err := c.followTable(ctx, name, job); {
	case errors.Is(err, errTimeUp):
		c.sayf("gave up after %s", o.timeout)
		return ErrUndecided
	case errors.Is(err, errFinished) && c.hasCompleteTable(ctx, name):
		return nil
	case errors.Is(err, errDeleted), errors.Is(err, errFinished):
		c.sayf("the table will never be complete: %v", err)
		return ErrNo
	default:
		return c.clarify(err)
	}
}

func (c *client) followTable(ctx context.Context, name string, job *v1.AscendJob) error {
	tables := c.api.RankTables(c.namespace)
	table, err := tables.Get(ctx, name, metav1.GetOptions{})
	if err != nil {
		return cmp.Or(context.Cause(ctx), err)
	}
	if job != nil {
		var cancel context.CancelFunc
		ctx, cancel = c.whileUnfinished(ctx, job)
		defer cancel()
	}
	progress := newProgress(c.ErrOut)
	defer progress.clear()
	return await(ctx, c, tables, table, func(table *v1.RankTable) bool {
		if table.Status.State == v1.RankTableCompleted {
			return true
		}
		progress.show(string(table.Status.State), describeIncomplete(table))
		return false
	})
}

// hasCompleteTable asks once more, because a short job's end can be seen before its table is.
func (c *client) hasCompleteTable(ctx context.Context, name string) bool {
	table, err := c.api.RankTables(c.namespace).Get(ctx, name, metav1.GetOptions{})
	return err == nil && table.Status.State == v1.RankTableCompleted
}

// isHopeless is true of a job whose table, if it is not complete now, never will be. job may be nil.
func isHopeless(job *v1.AscendJob) bool {
	return job != nil && (isFinished(job) || !layout.Current(job).HasTable())
}

func (o *rankTableOptions) printTable(ctx context.Context, c *client, name string, job *v1.AscendJob) error {
	if o.output.value == forPeople {
		response := c.api.RESTClient().Get().Namespace(c.namespace).Resource("ranktables").Name(name).SubResource("hccl").Do(ctx)
		if err := response.Error(); err != nil {
			return c.clarify(err)
		}
		if file, _ := response.Raw(); string(file) != ranktable.Initializing {
			_, err := c.Out.Write(file)
			return err
		}
	}
	table, err := c.api.RankTables(c.namespace).Get(ctx, name, metav1.GetOptions{})
	if err != nil {
		return c.clarify(err)
	}
	complete := table.Status.State == v1.RankTableCompleted
	switch {
	case o.output.value != forPeople:
		table.SetGroupVersionKind(v1.SchemeGroupVersion.WithKind("RankTable"))
		err = o.output.encode(c.Out, table)
	case complete: // Since a moment ago.
		return o.printTable(ctx, c, name, job)
	}
	switch {
	case complete:
		return err
	case isHopeless(job):
		c.sayf("%s; and it never will be", describeIncomplete(table))
		return cmp.Or(err, ErrNo)
	}
	c.sayf("%s", describeIncomplete(table))
	return cmp.Or(err, ErrUndecided)
}

func describeIncomplete(table *v1.RankTable) string {
	text := fmt.Sprintf("the table of %s is not complete, with %d of %d pods", table.Name, table.Status.ReadyPods, table.Status.TotalPods)
	for _, condition := range table.Status.Conditions {
		if condition.Type == v1.RankTableConditionCompleted && condition.Message != "" {
			text += ": " + condition.Message
		}
	}
	return text
}

func (o *rankTableOptions) printRank(ctx context.Context, c *client, job *v1.AscendJob) error {
	pods, err := c.podsOf(ctx, job)
	if err != nil {
		return err
	}
	where, err := ranktable.Locate(layout.Current(job), pods, o.rank.number)
	if err != nil {
		return err
	}
	var verdict error
	if where.Chip == nil {
		verdict = ErrUndecided
	}
	return cmp.Or(o.output.print(c.Out, location(where)), verdict)
}

type location ranktable.Location

func (l location) describe(p *page) {
	withAddress := func(name, address string) string {
		if address == "" {
			return name
		}
		return name + " (" + address + ")"
	}
	node, chip := "none", "not reported"
	if l.Node != "" {
		node = withAddress(l.Node, l.HostIP)
	}
	if l.Chip != nil {
		chip = withAddress(fmt.Sprint(*l.Chip), l.ChipIP)
	}
	p.linef("Rank: %d (local rank %d)", l.Rank, l.LocalRank)
	p.linef("Pod:  %s", l.Pod)
	p.linef("Node: %s", node)
	p.linef("Chip: %s", chip)
}
