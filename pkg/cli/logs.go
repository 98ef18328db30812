package cli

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
	"github.com/ascendjob/ascendjob-apiserver/pkg/ranktable"
)

const defaultMaxLogRequests = 32

type logsOptions struct {
	request     corev1.PodLogOptions
	rank        rankFlag
	tail        int64
	since       time.Duration
	maxRequests int
}

func newLogs(env *environment) *cobra.Command {
	o := &logsOptions{}
	command := env.onJob(&cobra.Command{
		Use:     "logs JOB",
		Short:   "Print the logs of a job's pods, each line with its pod's name",
		Example: "  kubectl acjob logs llama --tail 20\n  kubectl acjob logs llama -f --rank 0",
	}, o.run)
	flags := command.Flags()
	flags.BoolVarP(&o.request.Follow, "follow", "f", false, "Follow the logs, also of pods that start later, until the job has finished.")
	flags.Var(&o.rank, "rank", "Only the pod that has this rank.")
	flags.StringVarP(&o.request.Container, "container", "c", ascend.ContainerName, "The container.")
	flags.BoolVarP(&o.request.Previous, "previous", "p", false, "The log of the container's run before its last restart.")
	flags.BoolVar(&o.request.Timestamps, "timestamps", false, "Put the time before each line.")
	flags.Int64Var(&o.tail, "tail", -1, "Only so many of each pod's last lines. -1 is all.")
	flags.DurationVar(&o.since, "since", 0, "Only lines newer than this, such as 10m.")
	flags.IntVar(&o.maxRequests, "max-log-requests", defaultMaxLogRequests, "How many logs to read at once, and so the most pods that can be followed.")
	command.MarkFlagsMutuallyExclusive("follow", "previous")
	return command
}

func (o *logsOptions) complete(gang *layout.Gang) error {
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
	case o.request.Follow && !o.rank.set && gang.Pods() > o.maxRequests:
		return fmt.Errorf("the job has %d pods, and following each holds a connection to its node; choose one with --rank, or raise --max-log-requests from %d", gang.Pods(), o.maxRequests)
	}
	return nil
}

func (o *logsOptions) run(ctx context.Context, c *client, job *v1.AscendJob) error {
	gang := layout.Current(job)
	if err := o.complete(gang); err != nil {
		return err
	}
	pods, err := c.podsOf(ctx, job)
	if err != nil {
		return err
	}
	reader := &logReader{client: c, request: o.request}
	if o.rank.set {
		where, err := ranktable.Locate(gang, pods, o.rank.number)
		if err != nil {
			return err
		}
		reader.seat = ascend.ReplicaName(where.Pod)
	}
	if len(pods) > 0 && !slices.ContainsFunc(pods, reader.hasContainer) {
		return fmt.Errorf("no pod of the job has a container %q", o.request.Container)
	}
	if o.request.Follow && !isFinished(job) {
		err = reader.follow(ctx, job)
	} else {
		err = reader.printInOrder(ctx, pods, o.maxRequests)
	}
	if err != nil {
		return err
	}
	return reader.verdict()
}
