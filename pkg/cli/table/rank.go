package table

import (
	"cmp"
	"context"
	"fmt"

	"github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/layout"
	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
	"github.com/ascendjob/ascendjob-apiserver/pkg/cli/attempts"
	"github.com/ascendjob/ascendjob-apiserver/pkg/cli/client"
	"github.com/ascendjob/ascendjob-apiserver/pkg/cli/exit"
	"github.com/ascendjob/ascendjob-apiserver/pkg/cli/output"
	"github.com/ascendjob/ascendjob-apiserver/pkg/ranktable"
)

func (o *options) printRank(ctx context.Context, c *client.Client, job *v1.AscendJob) error {
	placement, err := o.readPlacement(ctx, c, job)
	if err != nil {
		return err
	}
	where, err := placement.Locate(o.rank.Number)
	if err != nil {
		return err
	}
	var exitErr error
	if where.Chip == nil {
		exitErr = exit.ErrUndecided
	}
	return cmp.Or(o.printer.Print(c.Out, location(where)), exitErr)
}

func (o *options) readPlacement(ctx context.Context, c *client.Client, job *v1.AscendJob) (ranktable.Holders, error) {
	if !o.attempt.IsSet {
		pods, err := c.ListPods(ctx, job)
		return ranktable.ListHolders(layout.Current(job), pods), err
	}
	entry, err := attempts.Require(ctx, c, job, o.attempt.Number)
	if err != nil {
		return nil, err
	}
	if entry.Ranks == nil {
		c.Noticef("the ranks of attempt %d are not kept: %s", entry.Attempt, entry.RanksProblem)
		return nil, exit.ErrUndecided
	}
	placement, err := entry.ReadRanks()
	if err != nil {
		return nil, attempts.Damaged(job, err)
	}
	return placement, nil
}

type location ranktable.Location

// Describe implements output.Result.
func (l location) Describe(p *output.Page) {
	withAddress := func(name, address string) string {
		if address == "" {
			return name
		}
		return name + " (" + address + ")"
	}
	node := "none"
	if l.Node != "" {
		node = withAddress(l.Node, l.HostIP)
	}
	chip := "not reported"
	if l.Chip != nil {
		chip = withAddress(fmt.Sprint(*l.Chip), l.ChipIP)
	}
	p.Linef("Rank: %d (local rank %d)", l.Rank, l.LocalRank)
	p.Linef("Pod:  %s", l.Pod)
	p.Linef("Node: %s", node)
	p.Linef("Chip: %s", chip)
}
