package integration

import (
	"compress/gzip"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/rest"
	"k8s.io/utils/ptr"

	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
	"github.com/ascendjob/ascendjob-apiserver/pkg/ascend"
	"github.com/ascendjob/ascendjob-apiserver/pkg/ranktable"
	. "github.com/ascendjob/ascendjob-apiserver/test/fixture"
)

func TestTableExistsWithItsJob(t *testing.T) {
	ns := manual(t)
	_, err := ns.Tables.Get(t.Context(), "j", metav1.GetOptions{})
	assert.True(t, apierrors.IsNotFound(err), err)

	job := ns.Create(Job())
	table, err := ns.Tables.Get(t.Context(), "j", metav1.GetOptions{})
	require.NoError(t, err)
	assert.NotEqual(t, job.UID, table.UID)
	missing := v1.AwaitedPod{Pod: "j-master-0", Reason: "PodMissing", Message: "the pod does not exist"}
	assert.Equal(t, missing, table.Status.WaitingFor[0])
	for _, route := range []string{"ascendjobs", "ranktables"} {
		file, err := ns.HCCL(route, "j")
		require.NoError(t, err)
		assert.Equal(t, `{"status":"initializing"}`, string(file))
	}

	require.NoError(t, ns.Jobs.Delete(t.Context(), "j", metav1.DeleteOptions{}))
	_, err = ns.HCCL("ascendjobs", "j")
	assert.True(t, apierrors.IsNotFound(err), err)
}

func TestTableListAndWatch(t *testing.T) {
	ns := manual(t)
	ns.Create(Job(Named("other")))
	ns.Admit(Job(Label("team", "red")))
	ns.AwaitTable("other", ranktable.ReasonPodMissing)
	ns.AwaitTable("j", ranktable.ReasonPodNotScheduled)

	list, err := ns.Tables.List(t.Context(), metav1.ListOptions{LabelSelector: "team=red"})
	require.NoError(t, err)
	require.Len(t, list.Items, 1)
	assert.Nil(t, list.Items[0].HCCL)

	streamed, err := ns.Tables.Watch(t.Context(), watching(metav1.ListOptions{
		SendInitialEvents:    ptr.To(true),
		ResourceVersionMatch: metav1.ResourceVersionMatchNotOlderThan,
		AllowWatchBookmarks:  true,
	}))
	require.NoError(t, err)
	defer streamed.Stop()
	assert.Equal(t, "j", nextEvent(t, streamed, watch.Added).Object.(*v1.RankTable).Name)
	bookmark := nextEvent(t, streamed, watch.Bookmark).Object.(*v1.RankTable)
	assert.Equal(t, "true", bookmark.Annotations[metav1.InitialEventsAnnotationKey])

	// This watch starts after the change, from before it.
	ns.RunPods(3)
	ns.AwaitTable("j", "")
	onlyCompleted := metav1.ListOptions{ResourceVersion: list.ResourceVersion, FieldSelector: "status.state=completed"}
	completed, err := ns.Tables.Watch(t.Context(), watching(onlyCompleted))
	require.NoError(t, err)
	defer completed.Stop()
	table := nextEvent(t, completed, watch.Added).Object.(*v1.RankTable)
	assert.EqualValues(t, 6, table.Status.Ranks)
	assert.Nil(t, table.HCCL)

	require.NoError(t, ns.Jobs.Delete(t.Context(), "j", metav1.DeleteOptions{}))
	assert.Equal(t, "j", nextEvent(t, completed, watch.Deleted).Object.(*v1.RankTable).Name)
}

func TestFileHasETagAndGzip(t *testing.T) {
	ns := manual(t)
	ns.Admit(Job(Size(3, 8)))
	client, err := rest.HTTPClientFor(ns.Config)
	require.NoError(t, err)
	get := func(header http.Header) *http.Response {
		address := ns.Config.Host + "/apis/mindxdl.gitee.com/v1/namespaces/" + ns.Name + "/ascendjobs/j/hccl"
		request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, address, nil)
		require.NoError(t, err)
		request.Header = header
		response, err := client.Do(request)
		require.NoError(t, err)
		t.Cleanup(func() { assert.NoError(t, response.Body.Close()) })
		return response
	}
	early := get(http.Header{}).Header.Get("ETag")
	ns.RunPods(4)
	table := ns.AwaitTable("j", "")

	response := get(http.Header{"If-None-Match": {early}, "Accept-Encoding": {"gzip"}})
	require.Equal(t, http.StatusOK, response.StatusCode)
	assert.Equal(t, "application/json", response.Header.Get("Content-Type"))
	reader, err := gzip.NewReader(response.Body)
	require.NoError(t, err)
	file, err := io.ReadAll(reader)
	require.NoError(t, err)
	assert.Equal(t, string(table.HCCL.Raw), string(file))
	assert.Equal(t, http.StatusNotModified, get(http.Header{"If-None-Match": {response.Header.Get("ETag")}}).StatusCode)
}

func TestBadAnnotationWithholdsOnlyItsOwnTable(t *testing.T) {
	ns := manual(t)
	ns.Admit(Job())
	ns.Admit(Job(Named("bystander")))
	ns.RunPods(6)
	good := ns.AwaitPod("j-worker-1", nil).Annotations[ascend.AnnotationDevices910]
	first := ns.AwaitTable("j", "")

	for _, bad := range []string{"\x1b[2J{", strings.Repeat("[", 200<<10), `{"devices":[{"device_id":"\u001b[31m"}]}`} {
		ns.Annotate("j-worker-1", map[string]string{ascend.AnnotationDevices910: bad})
		table := ns.AwaitTable("j", ranktable.ReasonAnnotationInvalid)
		assert.Equal(t, "j-worker-1", table.Status.WaitingFor[0].Pod)
		assert.NotContains(t, table.Status.WaitingFor[0].Message, "\x1b")
		assert.JSONEq(t, ranktable.Initializing, string(table.HCCL.Raw))
		assert.Equal(t, v1.JobRunning, ns.AwaitWaitingFor("j", "rank table: j-worker-1").Status.State)
		ns.AwaitTable("bystander", "")

		ns.Annotate("j-worker-1", map[string]string{ascend.AnnotationDevices910: good})
		assert.Equal(t, first.HCCL, ns.AwaitTable("j", "").HCCL)
	}
}
