package inventory_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
	"github.com/ascendjob/ascendjob-apiserver/pkg/cli/inventory"
	it "github.com/ascendjob/ascendjob-apiserver/pkg/cli/inventory/inventorytest"
)

type jobs = []*v1.AscendJob

// crashes returns a job for each of the nodes, whose Worker has crashed there. They did so an hour apart, at most.
func crashes(name string, nodes ...int) (list jobs) {
	for i, node := range nodes {
		job := it.Job("ns", fmt.Sprint(name, i), v1.JobFailed, 2, 8)
		list = append(list, it.Crash(job, "worker-0", fmt.Sprint("node-", node), 1, time.Duration(i%20)*time.Hour))
	}
	return list
}

func (change edit) in(list jobs) jobs {
	for _, job := range list {
		change(job, &job.Status.Attempts[0])
	}
	return list
}

type edit func(*v1.AscendJob, *v1.Attempt)

func causedBy(cause v1.CauseType) edit {
	return func(_ *v1.AscendJob, attempt *v1.Attempt) { attempt.Cause.Type = cause }
}

func clusterOf(nodes int, list jobs) *inventory.Cluster {
	var all objects
	for i := range nodes {
		all = append(all, it.Node(fmt.Sprint("node-", i), 8))
	}
	for _, job := range list {
		all = append(all, job)
	}
	return it.Cluster(all...)
}

func TestSuspects(t *testing.T) {
	var (
		inLeader edit = func(job *v1.AscendJob, a *v1.Attempt) { a.Cause.Pod = job.Name + "-master-0" }
		old      edit = func(_ *v1.AscendJob, a *v1.Attempt) { a.EndTime.Time = a.EndTime.Add(-24 * time.Hour) }
		atOnce   edit = func(_ *v1.AscendJob, a *v1.Attempt) { a.EndTime.Time = it.Now }
		killed   edit = func(_ *v1.AscendJob, a *v1.Attempt) { a.Cause.ExitCode = 139 }
		injected edit = func(_ *v1.AscendJob, a *v1.Attempt) { a.Cause.Node = "node-0; reboot" }
		pinned   edit = func(job *v1.AscendJob, _ *v1.Attempt) {
			worker := job.Spec.ReplicaSpecs[v1.ReplicaTypeWorker]
			worker.Template.Spec.NodeName = "node-0"
			job.Spec.ReplicaSpecs[v1.ReplicaTypeWorker] = worker
		}
		again edit = func(job *v1.AscendJob, _ *v1.Attempt) { it.Crash(job, "worker-0", "node-0", 1, 0) }
		moves edit = func(job *v1.AscendJob, _ *v1.Attempt) { it.Crash(job, "worker-0", "node-"+job.Name[1:], 1, 0) }
		named edit = func(job *v1.AscendJob, _ *v1.Attempt) {
			job.Spec.FailurePolicy = &v1.FailurePolicy{
				Rules: []v1.FailureRule{{Action: v1.ActionFailJob, OnExitCodes: []int32{1}}},
			}
		}
	)
	counted := func(blame v1.Blame) edit {
		return func(job *v1.AscendJob, a *v1.Attempt) {
			job.Status.NodeAvoidance = &v1.NodeAvoidance{Failures: []v1.NodeFailures{{
				Node: a.Cause.Node, Pod: a.Cause.Pod, Blame: blame, Count: 1, LastTime: metav1.NewTime(it.Now),
			}}}
		}
	}
	var forgotten edit = func(job *v1.AscendJob, _ *v1.Attempt) { job.Status.Attempts = nil }
	four := func() jobs { return crashes("j", 0, 0, 0, 0) }
	var everywhere []int
	for node := range 500 {
		everywhere = append(everywhere, node)
	}

	for name, test := range map[string]struct {
		nodes     int
		jobs      jobs
		isSuspect bool
	}{
		"three jobs":                    {16, crashes("j", 0, 0, 0), true},
		"jobs that fail together":       {16, atOnce.in(four()), true},
		"jobs that are pinned":          {16, pinned.in(four()), true},
		"a few failures elsewhere":      {64, crashes("j", 0, 0, 0, 0, 1, 2, 3, 4, 5, 6), true},
		"a sweep with another symptom":  {4, slices.Concat(killed.in(four()), crashes("s", 1, 1, 1, 2, 2, 3, 3)), true},
		"four leaders":                  {16, inLeader.in(four()), true},
		"dead chips in the only node":   {1, causedBy(v1.CauseDeviceFault).in(crashes("j", 0, 0)), true},
		"a node that is lost twice":     {16, causedBy(v1.CauseNodeLost).in(crashes("j", 0, 0)), true},
		"failures that are only counts": {16, forgotten.in(counted(v1.BlameNodeOrPod).in(four())), true},

		"two jobs, many times":           {16, again.in(again.in(crashes("j", 0, 0))), false},
		"the only node":                  {1, four(), false},
		"three leaders":                  {16, inLeader.in(crashes("j", 0, 0, 0)), false},
		"old failures":                   {16, old.in(four()), false},
		"one reboot":                     {16, atOnce.in(causedBy(v1.CauseNodeLost).in(four())), false},
		"a sweep on every node":          {3, crashes("s", 0, 0, 0, 0, 1, 1, 1, 2, 2, 2), false},
		"a sweep that is packed":         {64, crashes("s", 0, 0, 0, 0, 0, 0, 0, 0, 1, 1, 1, 1), false},
		"a sweep that is spread":         {1000, crashes("s", append(everywhere, 0, 0, 0)...), false},
		"jobs that fail elsewhere too":   {16, moves.in(four()), false},
		"the controller blames the pods": {16, counted(v1.BlamePod).in(four()), false},
		"exit codes that rules name":     {16, named.in(four()), false},
		"deletions":                      {16, causedBy(v1.CausePodDeleted).in(four()), false},
		"preemptions":                    {16, causedBy(v1.CausePodDisrupted).in(four()), false},
		"resizes":                        {16, causedBy(v1.CauseResized).in(four()), false},
		"a node that has been removed":   {16, crashes("j", 99, 99, 99, 99), false},
		"a name that is not a node's":    {16, injected.in(counted(v1.BlameNode).in(injected.in(four()))), false},
	} {
		t.Run(name, func(t *testing.T) {
			c := clusterOf(test.nodes, test.jobs)
			for _, failure := range c.Failures {
				assert.Regexp(t, `^node-\d+$`, failure.Node)
			}
			if test.isSuspect {
				require.Len(t, c.Suspects, 1)
				assert.Equal(t, "node-0", c.Suspects[0].Node)
			} else {
				assert.Empty(t, c.Suspects)
			}
		})
	}
}

func TestASuspectSaysWhatToDo(t *testing.T) {
	suspect := clusterOf(2, crashes("j", 1, 1, 1, 1, 1)).SuspectNamed("node-1")
	require.NotNil(t, suspect)
	assert.Equal(t, "5 failures of 5 different jobs began on node-1 in the last 24 hours: "+
		"ns/j0, ns/j1, ns/j2, ns/j3 and 1 more", suspect.String())
	assert.Equal(t, "All ended in the same way, so first check that the jobs do not share a bug. "+
		"Drain it with `kubectl drain node-1 --ignore-daemonsets --delete-emptydir-data`, and check its hardware.",
		suspect.Advice())
}
