package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/utils/ptr"

	"github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/layout"
	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
	"github.com/ascendjob/ascendjob-apiserver/pkg/ascend"
	"github.com/ascendjob/ascendjob-apiserver/pkg/cli/inspect"
)

const (
	// logPatience bounds the wait for a log, whose node may well be what has failed.
	logPatience    = 10 * time.Second
	maxLogBytes    = 1 << 20
	maxQuotedRunes = 400
)

type whyOptions struct {
	output output
	tail   int64
}

func newWhy(env *environment) *cobra.Command {
	o := &whyOptions{}
	command := env.onJob(&cobra.Command{
		Use:     "why JOB",
		Short:   "Say why a job is not running, or why it failed",
		Example: "  kubectl acjob why llama\n  kubectl acjob why llama -o json | jq -r .cause",
	}, o.run)
	o.output.addFlag(command)
	command.Flags().Int64Var(&o.tail, "tail", 10, "How many of the failing container's last lines to show.")
	return command
}

// run answers from the job alone if need be. Whatever else it cannot read, it lists as unknown.
func (o *whyOptions) run(ctx context.Context, c *client, job *v1.AscendJob) error {
	if o.tail < 0 {
		return errors.New("--tail must not be negative")
	}
	var unknown []string
	try := func(what string, err error) bool {
		if err != nil {
			unknown = append(unknown, fmt.Sprintf("%s: %v", what, err))
		}
		return err == nil
	}

	facts := evidence{job: job}
	var err error
	facts.pods, err = c.podsOf(ctx, job)
	facts.podsKnown = try("the job's pods", err)
	if facts.awaitsTable() {
		table, err := c.api.RankTables(c.namespace).Get(ctx, job.Name, metav1.GetOptions{})
		if try("the rank table", err) {
			facts.table = &table.Status
		}
	}
	if facts.awaitsRoom() {
		facts.room, err = c.readRoom(ctx)
		try("the free NPUs", err)
		queue, err := c.volcano.SchedulingV1beta1().Queues().Get(ctx, layout.Current(job).Queue(), metav1.GetOptions{})
		if !apierrors.IsNotFound(err) && try("the queue", err) {
			facts.queue = queue
		}
	}
	var health inspect.Health
	if stateOf(job) != v1.JobSucceeded && (facts.room != nil || len(job.Status.Attempts) > 0 || len(nodesOf(nil, facts.pods)) > 0) {
		health, err = inspect.ReadHealth(ctx, c.kube)
		try("the faults of chips and nodes", err)
		facts.deadChips = health.DeadChips
	}

	answer := facts.explain()
	if i := slices.IndexFunc(facts.pods, isStarting); i >= 0 && answer.Cause == CauseStarting {
		warnings, err := c.latestWarning(ctx, facts.pods[i])
		try("the events of "+facts.pods[i].Name, err)
		answer.Details = append(answer.Details, warnings...)
	}
	if pod := answer.Pod; pod != nil && pod.hasLog && o.tail > 0 {
		pod.Log, err = c.lastLines(ctx, pod, o.tail)
		try("the log of "+pod.Name, err)
	}
	for _, node := range nodesOf(answer.Pod, facts.pods) {
		answer.Faults = append(answer.Faults, slices.DeleteFunc(health.Faults[node], ascend.Fault.Negligible)...)
		try("the faults of "+node, health.Unreadable[node])
	}
	answer.Unknown = unknown
	return cmp.Or(context.Cause(ctx), o.output.print(c.Out, answer), answer.verdict())
}

// nodesOf returns a job's nodes, that of the pod at fault first. A fault on any of them can be the
// cause, because a rank often fails for want of another's answer.
func nodesOf(suspect *Suspect, pods []*corev1.Pod) (nodes []string) {
	seen := map[string]bool{"": true}
	add := func(node string) {
		if !seen[node] {
			nodes, seen[node] = append(nodes, node), true
		}
	}
	if suspect != nil {
		add(suspect.Node)
	}
	for _, pod := range pods {
		add(pod.Spec.NodeName)
	}
	return nodes
}

func isStarting(pod *corev1.Pod) bool { return pod.Status.Phase == corev1.PodPending }

// latestWarning returns at most one line. Of a volume or network that it cannot set up, a kubelet
// tells only in events.
func (c *client) latestWarning(ctx context.Context, pod *corev1.Pod) ([]string, error) {
	selector := fields.Set{"involvedObject.uid": string(pod.UID), "type": corev1.EventTypeWarning}
	events, err := c.kube.CoreV1().Events(pod.Namespace).List(ctx, metav1.ListOptions{FieldSelector: selector.String()})
	if err != nil || len(events.Items) == 0 {
		return nil, err
	}
	latest := slices.MaxFunc(events.Items, func(a, b corev1.Event) int { return a.LastTimestamp.Compare(b.LastTimestamp.Time) })
	return []string{fmt.Sprintf("the latest warning of pod %s: %s: %s", pod.Name, latest.Reason, latest.Message)}, nil
}

func (c *client) lastLines(ctx context.Context, pod *Suspect, count int64) (lines []string, err error) {
	ctx, cancel := context.WithTimeout(ctx, logPatience)
	defer cancel()
	response := c.pods.GetLogs(pod.Name, &corev1.PodLogOptions{Container: pod.Container, Previous: pod.restarted, TailLines: &count, LimitBytes: ptr.To[int64](maxLogBytes)}).Do(ctx)
	if err := response.Error(); err != nil {
		return nil, err
	}
	log, _ := response.Raw()
	for line := range strings.Lines(string(log)) {
		// A progress bar writes one line over and over, and only its last state was ever to be seen.
		line = strings.TrimRight(line, "\r\n")
		if runes := []rune(line[strings.LastIndexByte(line, '\r')+1:]); len(runes) > maxQuotedRunes {
			lines = append(lines, string(runes[:maxQuotedRunes])+"…")
		} else {
			lines = append(lines, string(runes))
		}
	}
	return lines, nil
}
