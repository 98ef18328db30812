package integration

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
	"github.com/ascendjob/ascendjob-apiserver/pkg/ascend"
	"github.com/ascendjob/ascendjob-apiserver/pkg/cli/nodes"
	"github.com/ascendjob/ascendjob-apiserver/pkg/cli/queue"
	whycmd "github.com/ascendjob/ascendjob-apiserver/pkg/cli/why"
	"github.com/ascendjob/ascendjob-apiserver/pkg/sandbox/simulator"
	. "github.com/ascendjob/ascendjob-apiserver/test/fixture"
	"github.com/ascendjob/ascendjob-apiserver/test/harness"
)

const smallQueueAndPriorities = `
apiVersion: scheduling.volcano.sh/v1beta1
kind: Queue
metadata: {name: small}
spec: {weight: 1, capability: {huawei.com/Ascend910: 16}}
---
{apiVersion: scheduling.k8s.io/v1, kind: PriorityClass, metadata: {name: high}, value: 100}
---
{apiVersion: scheduling.k8s.io/v1, kind: PriorityClass, metadata: {name: low}, value: -100}
`

// troubledCluster has eight nodes of 8 NPUs, and the namespaces of two teams:
//
//	node-0 to node-2  the failed job "held" of team a, whose pod on node-3 has crashed
//	node-4, node-5    the running job "busy" of team b, which fills the queue "small"
//	node-7            free, after four jobs have crashed there
//
// Nine jobs of team a wait. The first of them, "needy", would fit if "held" were gone.
type troubledCluster struct{ a, b *harness.Namespace }

func TestOneCommandAnswersEachQuestionOnCall(t *testing.T) {
	t.Parallel()
	cluster := harness.Start(t, "--nodes", "8")
	c := troubledCluster{a: cluster.NewNamespace(t), b: cluster.NewNamespace(t)}
	c.a.Apply(smallQueueAndPriorities)
	c.runAndCrash()
	c.queueNineJobs(t)

	// The last two change the cluster.
	for _, scene := range []struct {
		name  string
		check func(troubledCluster, *testing.T)
	}{
		{"four jobs have crashed on one node", troubledCluster.checkBadNode},
		{"nine jobs wait in an order", troubledCluster.checkQueue},
		{"a metric counts NPUs", troubledCluster.checkMetrics},
		{"what a user may not read is unknown", troubledCluster.checkViewer},
		{"a garbled report spoils only its node", troubledCluster.checkGarbledReport},
		{"a failed job holds what a waiting one needs", troubledCluster.checkHolder},
	} {
		t.Run(scene.name, func(t *testing.T) {
			scene.check(troubledCluster{a: cluster.Namespace(t, c.a.Name), b: cluster.Namespace(t, c.b.Name)}, t)
		})
	}
}

func (c troubledCluster) runAndCrash() {
	start := func(ns *harness.Namespace, name string, pods int32, options ...Option) {
		ns.Create(Job(append(options, Named(name), Size(pods-1, 8))...))
		ns.AwaitReady(name, pods)
	}
	crash := func(ns *harness.Namespace, name, pod, code string, stillHeld int64) {
		ns.Annotate(name+"-"+pod, map[string]string{simulator.AnnotationExitCode: code})
		ns.AwaitJob(name, func(t *assert.CollectT, status v1.AscendJobStatus) {
			assert.Equal(t, v1.JobFailed, status.State)
			assert.Equal(t, stillHeld, status.HeldNPUs)
		})
	}
	start(c.a, "held", 4)
	start(c.b, "busy", 2, Scheduling(v1.SchedulingPolicy{Queue: "small"}))
	for i, ns := range []*harness.Namespace{c.a, c.b, c.a, c.b} {
		name := "crash-" + strconv.Itoa(i)
		start(ns, name, 2, Clean(v1.CleanPodPolicyRunning))
		crash(ns, name, "worker-0", "1", 0)
	}
	crash(c.a, "held", "worker-2", "2", 24)
}

func (c troubledCluster) queueNineJobs(t *testing.T) {
	submit := func(name string, pods int32, policy v1.SchedulingPolicy) {
		c.a.Create(Job(Named(name), Size(pods-1, 8), Scheduling(policy)))
		c.a.AwaitWaitingFor(name, "Volcano: ")
	}
	high, low := v1.SchedulingPolicy{PriorityClass: "high"}, v1.SchedulingPolicy{PriorityClass: "low"}
	submit("needy", 5, high)
	submit("old-low", 7, low)
	submit("old-plain", 7, v1.SchedulingPolicy{})
	// Creation times have whole seconds. Within a second, the names decide.
	second := time.Now().Unix()
	harness.Eventually(t, func(t *assert.CollectT) { assert.Greater(t, time.Now().Unix(), second) })
	submit("a-low", 7, low)
	submit("b-plain", 7, v1.SchedulingPolicy{})
	submit("c-high", 7, high)
	submit("d-plain", 8, v1.SchedulingPolicy{})
	submit("e-small", 2, v1.SchedulingPolicy{Queue: "small"})
	submit("f-small-high", 2, v1.SchedulingPolicy{Queue: "small", PriorityClass: "high"})
}

// awaitNodes waits for the device plugin, which offers a chip again only some time after its pod has ended.
func (c troubledCluster) awaitNodes(t *testing.T, want nodes.Counts) (view nodes.View) {
	t.Helper()
	harness.Eventually(t, func(t *assert.CollectT) {
		view = harness.Result[nodes.View](plugin(c.a, "nodes -A -o json").Exits(exitYes))
		assert.Equal(t, want, view.Summary.Chips)
	})
	return view
}

func (c troubledCluster) checkBadNode(t *testing.T) {
	view := c.awaitNodes(t, nodes.Counts{Total: 64, Held: 40, Free: 24})
	require.Len(t, view.Suspects, 1, "one failure on node-3 makes no suspect")
	assert.Equal(t, "node-7", view.Suspects[0].Node)
	assert.ElementsMatch(t,
		[]string{c.a.Name + "/crash-0", c.b.Name + "/crash-1", c.a.Name + "/crash-2", c.b.Name + "/crash-3"},
		view.Suspects[0].Jobs)
	assert.EqualValues(t, 24, view.Summary.HeldByFinishedJobs)
	require.Len(t, view.LargestJobs, 1)
	assert.EqualValues(t, 24, view.LargestJobs[0].NPUs)

	// In a sandbox, doctor cannot tell whether the container runtime is installed.
	const finding, command = "4 different jobs began on node-7", "kubectl drain node-7"
	for line, code := range map[string]int{"nodes": exitYes, "why crash-0": exitNo, "doctor": exitUndecided} {
		said := plugin(c.a, line).Exits(code).Stdout.String()
		assert.Contains(t, said, finding, line)
		assert.Contains(t, said, command, line)
		assert.NotRegexp(t, `(?m)^ok +nodes`, said, line)
	}
	assert.Contains(t, c.report(t, exitYes, ""), command)
	assert.Empty(t, c.a.Kubectl("get", "node", "node-7", "-o", "jsonpath={.spec.unschedulable}"), "nothing cordons it")
}

func (c troubledCluster) report(t *testing.T, code int, flags string) string {
	t.Helper()
	file := filepath.Join(t.TempDir(), "report.html")
	c.a.Plugin(append(strings.Fields(flags), "report", "--file", file)...).Exits(code)
	page, err := os.ReadFile(file)
	require.NoError(t, err)
	return string(page)
}

func (c troubledCluster) checkQueue(t *testing.T) {
	got := map[string][]string{}
	for _, q := range harness.Result[queue.View](plugin(c.a, "queue -A -o json").Exits(exitYes)).Queues {
		for _, entry := range q.Waiting {
			got[q.Name] = append(got[q.Name], fmt.Sprintf("%d %s %d", entry.Position, entry.Name, entry.NPUs))
			assert.Equal(t, q.Name == "small", entry.Reason == string(v1.WaitingQueueQuota), "%+v", entry)
		}
		if q.Name == "small" {
			require.Len(t, q.Use, 1)
			assert.Equal(t, "16 of 16", fmt.Sprint(q.Use[0].Used, " of ", q.Use[0].Capability))
		}
	}
	assert.Equal(t, map[string][]string{
		"default": {
			"1 needy 40", "2 c-high 56", "3 old-plain 56", "4 b-plain 56", "5 d-plain 64", "6 old-low 56", "7 a-low 56",
		},
		"small": {"1 f-small-high 16", "2 e-small 16"},
	}, got)
}

func (c troubledCluster) checkMetrics(t *testing.T) {
	server := c.a.Server(t)
	busy := fmt.Sprintf(`{job_namespace=%q,phase="running",queue="small"}`, c.b.Name)
	held := fmt.Sprintf(`{job_namespace=%q,queue="default"}`, c.a.Name)
	harness.Eventually(t, func(t *assert.CollectT) {
		assert.EqualValues(t, 16, server.Metric(t, "ascendjob_npus"+busy))
		assert.Positive(t, server.Metric(t, "ascendjob_npu_seconds_total"+busy))
		assert.EqualValues(t, 24, server.Metric(t, "ascendjob_finished_job_npus"+held))
	})
}

func (c troubledCluster) checkViewer(t *testing.T) {
	grant := func(check string, commands ...string) {
		for _, command := range commands {
			c.a.Kubectl(strings.Fields(command)...)
		}
		harness.Eventually(t, func(t *assert.CollectT) {
			assert.NoError(t, c.a.Try("", "get", check, "--as=viewer").Err)
		})
	}
	read := func() nodes.View {
		return harness.Result[nodes.View](plugin(c.a, "nodes -o json --as=viewer").Exits(exitUndecided))
	}
	grant("acjob", "create rolebinding viewer --clusterrole=view --user=viewer")
	view := read()
	assert.Zero(t, view.Summary.Chips.Free)
	assert.Contains(t, strings.Join(view.Unknown, "\n"), "nodes is forbidden")
	waiting := harness.Result[queue.View](plugin(c.a, "queue -o json --as=viewer").Exits(exitUndecided))
	assert.NotEmpty(t, waiting.Unknown)
	assert.Contains(t, c.report(t, exitUndecided, "--as=viewer"), "nodes is forbidden")

	// The user now sees the nodes, but not the pods of team b. Their chips must not look free.
	grant("nodes", "create clusterrole nodes --verb=list --resource=nodes",
		"create clusterrolebinding nodes --clusterrole=nodes --user=viewer")
	view = read()
	assert.Equal(t, nodes.Counts{Total: 64, Held: 24, Unknown: 40}, view.Summary.Chips)
	require.Len(t, view.LargestJobs, 1)
	assert.False(t, view.LargestJobs[0].Known)
}

func (c troubledCluster) checkGarbledReport(t *testing.T) {
	reports := c.a.Namespace(t, ascend.DeviceHealthNamespace)
	name := ascend.DeviceHealthPrefix + "node-6"
	reports.Kubectl("patch", "configmap", name, "-p", `{"data": {"`+ascend.DeviceReportKey+`": "{\"DeviceInfo\": ["}}`)
	view := c.awaitNodes(t, nodes.Counts{Total: 64, Held: 40, Free: 16, Unknown: 8})
	for _, node := range view.Nodes {
		assert.Equal(t, node.Name == "node-6", len(node.Unknown) > 0, "%+v", node)
		assert.Equal(t, node.Name == "node-6", node.Map == "????????", "%+v", node)
	}
	assert.Len(t, view.Suspects, 1)

	reports.Kubectl("delete", "configmap", name) // The device plugin writes it again.
	c.awaitNodes(t, nodes.Counts{Total: 64, Held: 40, Free: 24})
}

func (c troubledCluster) checkHolder(t *testing.T) {
	answer := harness.Result[struct {
		Advice  string
		Holders []whycmd.Holder
	}](plugin(c.a, "why needy -o json").Exits(exitUndecided))
	require.Len(t, answer.Holders, 2)
	first := answer.Holders[0]
	assert.Equal(t, "held is failed, with 24", fmt.Sprintf("%s is %s, with %d", first.Name, first.Mark, first.NPUs))
	assert.Equal(t, "busy", answer.Holders[1].Name)
	assert.NotContains(t, answer.Advice, "Wait for")
	assert.Contains(t, answer.Advice, first.Command)

	command, isOurs := strings.CutPrefix(first.Command, "kubectl acjob ")
	require.True(t, isOurs, first.Command)
	plugin(c.a, command).Exits(exitYes)
	c.a.AwaitReady("needy", 5)
}
