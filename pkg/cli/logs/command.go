// Package logs is `kubectl acjob logs`. It is not for use outside this module.
package logs

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/layout"
	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
	"github.com/ascendjob/ascendjob-apiserver/pkg/ascend"
	"github.com/ascendjob/ascendjob-apiserver/pkg/cli/client"
	"github.com/ascendjob/ascendjob-apiserver/pkg/cli/flags"
	"github.com/ascendjob/ascendjob-apiserver/pkg/cli/jobstatus"
	"github.com/ascendjob/ascendjob-apiserver/pkg/ranktable"
)

const defaultMaxLogRequests = 32

type options struct {
	request     corev1.PodLogOptions
	rank        flags.Index
	attempt     flags.Index
	tail        int64
	since       time.Duration
	maxRequests int
}

// NewCommand returns `logs`.
func NewCommand(factory *client.Factory) *cobra.Command {
	o := &options{}
	command := factory.JobCommand(&cobra.Command{
		Use:   "logs JOB",
		Short: "Print the logs of a job's pods, with the pod's name on each line",
		Example: "  kubectl acjob logs llama --tail 20\n  kubectl acjob logs llama -f --rank 0\n" +
			"  kubectl acjob logs llama --attempt 0",
	}, o.run)
	set := command.Flags()
	set.BoolVarP(&o.request.Follow, "follow", "f", false,
		"Follow the logs, also of pods that start later, until the job has finished.")
	set.Var(&o.rank, "rank", "Print only the log of the pod that has this rank.")
	set.Var(&o.attempt, "attempt",
		"Print the last lines of the container that failed first in this attempt, as the server has kept them.")
	set.StringVarP(&o.request.Container, "container", "c", ascend.ContainerName, "The container whose log is printed.")
	set.BoolVarP(&o.request.Previous, "previous", "p", false, "Print the log of the container's previous run.")
	set.BoolVar(&o.request.Timestamps, "timestamps", false, "Prefix each line with its timestamp.")
	set.Int64Var(&o.tail, "tail", -1, "The number of lines to print from the end of each log. -1 means all.")
	set.DurationVar(&o.since, "since", 0, "Print only lines newer than this, such as 10m.")
	set.IntVar(&o.maxRequests, "max-log-requests", defaultMaxLogRequests,
		"The number of logs to read concurrently. It also limits how many pods can be followed.")
	command.MarkFlagsMutuallyExclusive("follow", "previous")
	for _, live := range []string{"follow", "rank", "container", "previous", "timestamps", "since"} {
		command.MarkFlagsMutuallyExclusive("attempt", live)
	}
	return command
}

func (o *options) complete(gang *layout.Gang) error {
	if o.tail >= 0 {
		o.request.TailLines = &o.tail
	}
	if o.since > 0 {
		o.request.SinceSeconds = ptr.To(int64((o.since + time.Second - 1) / time.Second))
	}
	switch {
	case o.since < 0:
		return errors.New("--since must not be negative")
	case o.maxRequests < 1:
		return errors.New("--max-log-requests must be at least 1")
	case o.request.Follow && !o.rank.IsSet && gang.Pods() > o.maxRequests:
		return fmt.Errorf(
			"the job has %d pods, and following each holds a connection to its node; choose one with --rank, "+
				"or raise --max-log-requests from %d",
			gang.Pods(), o.maxRequests)
	}
	return nil
}

func (o *options) run(ctx context.Context, c *client.Client, job *v1.AscendJob) error {
	if o.attempt.IsSet {
		return o.printAttempt(ctx, c, job)
	}
	gang := layout.Current(job)
	if err := o.complete(gang); err != nil {
		return err
	}
	pods, err := c.ListPods(ctx, job)
	if err != nil {
		return err
	}
	logs := &reader{Client: c, request: o.request}
	if o.rank.IsSet {
		where, err := ranktable.Locate(gang, pods, o.rank.Number)
		if err != nil {
			return err
		}
		logs.replica = ascend.ReplicaName(where.Pod)
	}
	if len(pods) > 0 && !slices.ContainsFunc(pods, logs.hasContainer) {
		return fmt.Errorf("no pod of the job has a container %q", o.request.Container)
	}
	if o.request.Follow && !jobstatus.IsFinished(job) {
		err = logs.follow(ctx, job)
	} else {
		err = logs.printInOrder(ctx, pods, o.maxRequests)
	}
	if err != nil {
		return err
	}
	return logs.exitError(job)
}
