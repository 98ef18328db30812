package why

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/ptr"

	"github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/layout"
	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
	"github.com/ascendjob/ascendjob-apiserver/pkg/agent/torchrun"
	"github.com/ascendjob/ascendjob-apiserver/pkg/ascend"
	"github.com/ascendjob/ascendjob-apiserver/pkg/cli/attempts"
	"github.com/ascendjob/ascendjob-apiserver/pkg/cli/client"
	"github.com/ascendjob/ascendjob-apiserver/pkg/cli/inventory"
	"github.com/ascendjob/ascendjob-apiserver/pkg/cli/jobstatus"
)

const (
	// logTimeout limits the wait for a log, because the pod's node may be what has failed.
	logTimeout      = 10 * time.Second
	maxLogBytes     = 1 << 20
	maxLogLineRunes = 400
)

// reader does all the I/O of `why`. A read that fails is recorded in unknown, and does not stop the command.
type reader struct {
	client *client.Client
	// findsSuspects makes it read all nodes and jobs for any job that has had a node.
	findsSuspects bool
	unknown       []string
}

// succeeded reports whether a read succeeded, and records it as unknown if not.
func (r *reader) succeeded(what string, err error) bool {
	if err != nil {
		r.unknown = append(r.unknown, fmt.Sprintf("%s: %v", what, err))
	}
	return err == nil
}

// readSnapshot reads only what can matter in the job's state.
func (r *reader) readSnapshot(ctx context.Context, job *v1.AscendJob) *snapshot {
	pods, err := r.client.ListPods(ctx, job)
	snap := &snapshot{job: job, pods: pods, podsKnown: r.succeeded("the job's pods", err)}
	if snap.waitsForTable() {
		table, err := r.client.RankTables.Get(ctx, job.Name, metav1.GetOptions{})
		if r.succeeded("the rank table", err) {
			snap.table = &table.Status
		}
	}
	if snap.waitsForScheduler() {
		queue, err := r.client.Scheduling.Queues().Get(ctx, layout.Current(job).Queue(), metav1.GetOptions{})
		snap.queueMissing = apierrors.IsNotFound(err)
		if !snap.queueMissing && r.succeeded("the queue", err) {
			snap.queue = queue
		}
	}
	if snap.waitsForAdmission() || snap.waitsForQuota() {
		quotas, err := r.client.Core.ResourceQuotas(job.Namespace).List(ctx, metav1.ListOptions{})
		if r.succeeded("the ResourceQuotas", err) {
			snap.quotas = quotas.Items
		}
	}
	snap.cluster = inventory.NewBuilder().Build(time.Now(), inventory.Scope{})
	hasHadNodes := len(job.Status.Attempts) > 0 || slices.ContainsFunc(pods, hasNode)
	if snap.waitsForScheduler() || snap.waitsForQuota() {
		snap.cluster = cmp.Or(r.readHolders(ctx, snap), snap.cluster)
	} else if hasHadNodes && jobstatus.State(job) != v1.JobSucceeded {
		snap.cluster = cmp.Or(r.readFaults(ctx), snap.cluster)
	}
	return snap
}

// readHolders returns nil if it can read nothing. PodGroups only say who holds a queue's capability.
func (r *reader) readHolders(ctx context.Context, s *snapshot) *inventory.Cluster {
	parts := slices.Clone(inventory.ChipParts)
	if s.queue != nil && len(s.queue.Spec.Capability) > 0 || s.job.Status.WaitingReason == v1.WaitingQueueQuota {
		parts = append(parts, inventory.PodGroups)
	}
	cluster, err := inventory.Read(ctx, r.client, inventory.Request{Parts: parts})
	if r.succeeded("the free NPUs", err) {
		for _, gap := range cluster.Gaps {
			r.unknown = append(r.unknown, gap.String())
		}
	}
	return cluster
}

// readFaults returns nil if it can read nothing. A tenant can read none of it, so all gaps share one line.
func (r *reader) readFaults(ctx context.Context) *inventory.Cluster {
	const what = "the faults of chips and nodes"
	parts := []inventory.Part{inventory.Health}
	if r.findsSuspects {
		parts = append(parts, inventory.Nodes, inventory.Jobs)
	}
	cluster, err := inventory.Read(ctx, r.client, inventory.Request{Parts: parts})
	if !r.succeeded(what, err) || len(cluster.Gaps) == 0 {
		return cluster
	}
	var errs []string
	for _, part := range parts {
		if i := slices.IndexFunc(cluster.Gaps, func(gap inventory.Gap) bool { return gap.Part == part }); i >= 0 {
			errs = append(errs, cluster.Gaps[i].Error)
		}
	}
	r.unknown = append(r.unknown, what+": "+strings.Join(errs, "; "))
	return cluster
}

// readLatestWarning returns at most one line, about the first pending pod. A kubelet that cannot set up a volume or a
// network reports that only in events.
func (r *reader) readLatestWarning(ctx context.Context, pods []*corev1.Pod) []string {
	i := slices.IndexFunc(pods, func(pod *corev1.Pod) bool { return pod.Status.Phase == corev1.PodPending })
	if i < 0 {
		return nil
	}
	pod := pods[i]
	selector := fields.Set{"involvedObject.uid": string(pod.UID), "type": corev1.EventTypeWarning}
	events, err := r.client.Core.Events(pod.Namespace).List(ctx, metav1.ListOptions{FieldSelector: selector.String()})
	if !r.succeeded("the events of "+pod.Name, err) || len(events.Items) == 0 {
		return nil
	}
	latest := slices.MaxFunc(events.Items, func(a, b corev1.Event) int {
		return a.LastTimestamp.Compare(b.LastTimestamp.Time)
	})
	return []string{fmt.Sprintf("the latest warning of pod %s: %s: %s", pod.Name, latest.Reason, latest.Message)}
}

func (r *reader) readLog(ctx context.Context, pod *Pod, tail int64) []string {
	ctx, cancel := context.WithTimeout(ctx, logTimeout)
	defer cancel()
	read := func(lines int64) ([]byte, error) {
		response := r.client.Pods.GetLogs(pod.Name, &corev1.PodLogOptions{
			Container:  pod.Container,
			Previous:   pod.previousLog,
			TailLines:  &lines,
			LimitBytes: ptr.To[int64](maxLogBytes),
		}).Do(ctx)
		log, _ := response.Raw()
		return log, response.Error()
	}
	log, err := read(tail)
	if !r.succeeded("the log of "+pod.Name, err) {
		return nil
	}
	if torchrun.MayEndWithReport(strings.Split(string(log), "\n")) {
		// A log that reaches the limit has lost its end, and not its start.
		if longer, err := read(tail + torchrun.MaxReportLines); err == nil && len(longer) < maxLogBytes {
			log = longer
		}
	}
	return LastLines(log, tail)
}

// readKeptLog returns nothing if the server has not kept this pod's log. `logs --attempt` then says why.
func (r *reader) readKeptLog(ctx context.Context, job *v1.AscendJob, pod *Pod, tail int64) []string {
	what := fmt.Sprint("the log of attempt ", pod.keptLog.Number)
	entry, err := attempts.Find(ctx, r.client, job, int(pod.keptLog.Number))
	if !r.succeeded(what, err) || entry == nil || entry.Log == nil || entry.Pod != pod.Name {
		return nil
	}
	log, err := entry.ReadLog()
	if !r.succeeded(what, err) {
		return nil
	}
	return LastLines(log, tail)
}

// LastLines returns the lines of a failed container's log that are most likely to name the error.
func LastLines(log []byte, count int64) (lines []string) {
	for line := range strings.Lines(string(log)) {
		lines = append(lines, shortenLogLine(line))
	}
	lines = torchrun.WithoutReport(lines)
	return lines[max(int64(len(lines))-count, 0):]
}

// shortenLogLine truncates a long line. A progress bar overwrites its line many times, so only the text after the last
// carriage return is kept.
func shortenLogLine(line string) string {
	line = strings.TrimRight(line, "\r\n")
	runes := []rune(line[strings.LastIndexByte(line, '\r')+1:])
	if len(runes) > maxLogLineRunes {
		return string(runes[:maxLogLineRunes]) + "…"
	}
	return string(runes)
}

func (r *reader) faultsOn(nodes []string, cluster *inventory.Cluster) (faults []ascend.Fault) {
	for _, node := range nodes {
		health := cluster.HealthOf(node)
		faults = append(faults, health.Faults...)
		r.succeeded("the faults of "+node, health.Garbled)
	}
	return faults
}

// nodesOf returns a job's nodes, starting with that of the failing pod, which may be nil. A fault on any of them can be
// the cause, because a rank often fails when another rank stops answering.
func nodesOf(failing *Pod, pods []*corev1.Pod) (nodes []string) {
	seen := sets.New("")
	add := func(node string) {
		if !seen.Has(node) {
			seen.Insert(node)
			nodes = append(nodes, node)
		}
	}
	if failing != nil {
		add(failing.Node)
	}
	for _, pod := range pods {
		add(pod.Spec.NodeName)
	}
	return nodes
}
