package report

import (
	"fmt"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/runtime"

	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
	"github.com/ascendjob/ascendjob-apiserver/pkg/ascend"
	"github.com/ascendjob/ascendjob-apiserver/pkg/cli/inventory"
	made "github.com/ascendjob/ascendjob-apiserver/pkg/cli/inventory/inventorytest"
)

var (
	style = regexp.MustCompile(`(?s)<style>.*</style>`)
	tags  = regexp.MustCompile(`<[^>]*>`)
)

// words returns the text of a cluster's page, on one line.
func words(t *testing.T, cluster *inventory.Cluster) string {
	page := style.ReplaceAllString(html(t, BuildCluster(cluster, origin)), "")
	return strings.Join(strings.Fields(tags.ReplaceAllString(page, "")), " ")
}

// badDay has a failed job on node-0, a hung one on node-1, and a dead chip on node-2, where four jobs have crashed.
func badDay() []runtime.Object {
	failed := made.Job("speech", "asr", v1.JobFailed, 1, 4)
	hung := made.Job("vision", "detector", v1.JobRunning, 1, 2)
	hung.Status.Progress = &v1.Progress{HungSince: minute(30)}
	hung.Status.NPUSeconds = &v1.NPUSeconds{Running: 5400, Hung: 1800}
	objects := []runtime.Object{
		made.Node("node-0", 8), made.Node("node-1", 8), made.Node("node-2", 8), made.Report("node-2", 3),
		failed, made.Pod(failed, "master-0", "node-0", 0, 1, 2, 3), hung, made.Pod(hung, "master-0", "node-1", 0, 7),
	}
	for i := range 4 {
		job := made.Job("llm", fmt.Sprint("tune-", i), v1.JobFailed, 2, 8)
		objects = append(objects, made.Crash(job, "worker-0", "node-2", int32(134+i), time.Hour))
	}
	return objects
}

func TestWhatNeedsAttentionComesBeforeTheMap(t *testing.T) {
	attention, rest, found := strings.Cut(words(t, made.Cluster(badDay()...)), "Free NPUs")
	require.True(t, found)
	for _, want := range []string{
		"on 1 node: node-2. kubectl drain node-2",
		"Hung jobs hold 2 NPUs: vision/detector. kubectl acjob why -n vision detector",
		"Finished jobs hold 4 NPUs until they are deleted: speech/asr. kubectl acjob delete -n speech asr",
		"1 dead chip on 1 node: node-2.",
	} {
		assert.Contains(t, attention, want)
	}
	assert.Contains(t, rest, "free 17 held by a hung job 2 held by a finished job 4 dead 1")
	assert.Contains(t, rest, "4 failures of 4 different jobs began on node-2")
	assert.Contains(t, rest, "running1.5 75.0% hung0.5 25.0%")
}

func TestEachChipIsDrawnInItsPlace(t *testing.T) {
	group := clusterPage{BuildCluster(made.Cluster(badDay()...), origin)}.SuperPods()[0]
	assert.Equal(t, map[string]string{"hung": "M0 0h7v7H0zM56 0h7v7H56z", "free": "M8 0h47v7H8z"},
		group.Members[1].Tile().Paths())
	strip := group.Strips()[0]
	assert.Equal(t, "M0 0h7v31H0z", strip.Paths()["finished"])
	assert.Equal(t, "M16 24h7v7H16z", strip.Paths()["dead"])
	assert.Equal(t, []string{"node-2"}, strip.Marked)
}

func TestAScopeHidesNamesButNotChips(t *testing.T) {
	cluster := made.Cluster(badDay()...)
	cluster.Scope.Namespace = "vision"
	text := words(t, cluster)
	assert.Contains(t, text, "It lists only the jobs in the namespace vision.")
	assert.Contains(t, text, "free 17 held by a hung job 2 held by a finished job 4")
	assert.NotContains(t, text, "speech")
}

func TestWhatWasNotReadIsNeverFreeOrFine(t *testing.T) {
	node := made.Node("node-0", 8)
	assert.Regexp(t, "Nothing needs attention.*Free NPUs8", words(t, made.Cluster(node)))
	for _, part := range inventory.AllParts {
		text := words(t, made.ClusterWithGaps([]inventory.Part{part}, node))
		assert.Regexp(t, "This report is incomplete.*: forbidden", text, part)
		assert.NotContains(t, text, "Nothing needs attention", part)
		if part == inventory.Nodes || part == inventory.Pods || part == inventory.Health {
			assert.Contains(t, text, "Free NPUsunknown", part)
		}
	}
}

func TestChipsThatAreWithheldOrUnknownAreNotFine(t *testing.T) {
	healthy, odd := made.Node("node-0", 8), made.Node("node-1", 8)
	odd.Status.Allocatable = made.NPUs(0) // The device plugin is down.
	text := words(t, made.Cluster(healthy, odd))
	assert.Contains(t, text, "The device plugin withholds 8 chips on 1 node: node-1.")
	assert.NotContains(t, text, "Nothing needs attention")

	odd.Annotations[ascend.AnnotationNodeDevices] = "{"
	assert.Contains(t, words(t, made.Cluster(healthy, odd)), "Free NPUsat least 8")
}

// crowded has long names and messages, and nodes of 16 chips on which no two neighbours look the same.
func crowded() *inventory.Cluster {
	long := func(i int) string { return fmt.Sprintf("%s-%04d", strings.Repeat("x", 45), i) }
	var objects []runtime.Object
	for i := range 2000 {
		job := made.Job(long(i), long(i), v1.JobCreated, 2, 8)
		job.Status.NPUSeconds = &v1.NPUSeconds{Running: 1}
		job.Status.WaitingReason = v1.WaitingResourceQuota
		job.Status.WaitingFor = strings.Repeat("no room ", 200)
		objects = append(objects, job)
	}
	for i := range 5000 {
		node := made.Node(long(i), 16)
		node.Annotations[ascend.AnnotationNodeSuperPod] = fmt.Sprint(i / 8)
		objects = append(objects, node, made.Report(node.Name, 15),
			made.BarePod(long(i), long(i), node.Name, 0, 2, 4, 6), made.BarePod("b", long(i), node.Name, 8, 10, 12, 14))
	}
	return made.Cluster(objects...)
}

func TestTheReportOfACrowdedClusterIsUnderFiveMegabytes(t *testing.T) {
	page := html(t, BuildCluster(crowded(), origin))
	t.Logf("The page has %d bytes.", len(page))
	assert.Less(t, len(page), 5_000_000)
	assert.Equal(t, 5000, strings.Count(page, `height="100%"><title>xxx`), "each node is in the map")
	assert.Equal(t, 2000, strings.Count(page, "ResourceQuota"), "each waiting job is listed")
	assert.True(t, strings.Contains(page, "And 9,800 more"), "the holders that are left out are counted")
}
