package cache

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/layout"
	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
	"github.com/ascendjob/ascendjob-apiserver/pkg/controller/render"
	"github.com/ascendjob/ascendjob-apiserver/pkg/ranktable"
	"github.com/ascendjob/ascendjob-apiserver/test/fixture"
)

var key = Key{Namespace: "ns", Name: "j"}

// pendingJob returns a job and its pods as they are just after their creation.
func pendingJob(options ...fixture.Option) (job *v1.AscendJob, pods []*corev1.Pod) {
	job = fixture.Job(options...)
	job.Namespace = key.Namespace
	job.UID = "uid"
	gang := layout.Of(job)
	for replica := range gang.Replicas() {
		pod := render.New(gang, layout.DefaultSchedulers()).Pod(replica, render.PodOptions{})
		pod.UID = types.UID(pod.Name)
		pods = append(pods, pod)
	}
	return job, pods
}

func started(pod *corev1.Pod, node int) *corev1.Pod {
	pod = pod.DeepCopy()
	fixture.Run(pod, node)
	return pod
}

func runningCache(t testing.TB) *Cache {
	c := New()
	var running sync.WaitGroup
	running.Go(func() { c.Run(t.Context()) })
	t.Cleanup(running.Wait)
	return c
}

func completedCache(t testing.TB, options ...fixture.Option) (*Cache, *v1.AscendJob, []*corev1.Pod) {
	c := runningCache(t)
	job, pods := pendingJob(options...)
	c.jobChanged(nil, job)
	for i := range pods {
		pods[i] = started(pods[i], i)
		c.podChanged(nil, pods[i])
	}
	require.True(t, get(t, c).Table.Completed())
	return c, job, pods
}

func get(t testing.TB, c *Cache) *Snapshot {
	snapshot, err := c.Get(t.Context(), key)
	require.NoError(t, err)
	return snapshot
}

func TestAnyOrderOfEventsGivesTheSameBytes(t *testing.T) {
	reference, _, _ := completedCache(t, fixture.Size(5, 2))
	want := get(t, reference)
	for seed := range uint64(200) {
		c := runningCache(t)
		job, pods := pendingJob(fixture.Size(5, 2))
		// Each object's events keep their order. Every pod has a forerunner that ran elsewhere.
		streams := [][]func(){{func() { c.jobChanged(nil, job) }}}
		for i, pod := range pods {
			forerunner := started(pod, 100+i)
			forerunner.UID += "-old"
			streams = append(streams, []func(){
				func() { c.podChanged(nil, forerunner) }, func() { c.podChanged(forerunner, nil) },
				func() { c.podChanged(nil, pod) }, func() { c.podChanged(pod, started(pod, i)) },
			})
		}
		for random := rand.New(rand.NewPCG(seed, 0)); len(streams) > 0; {
			i := random.IntN(len(streams))
			streams[i][0]()
			streams[i] = streams[i][1:]
			streams = slices.DeleteFunc(streams, func(events []func()) bool { return len(events) == 0 })
		}
		require.Equal(t, string(want.Table.JSON), string(get(t, c).Table.JSON), "seed %d", seed)
		require.Equal(t, want.ETag(), get(t, c).ETag())
	}
}

func TestTableIsComputedOnceForEachChange(t *testing.T) {
	c, job, pods := completedCache(t)
	first := get(t, c)
	progressed := job.DeepCopy()
	unready := pods[0].DeepCopy()
	progressed.Status.ReadyPods = 3
	unready.Status.Conditions = nil
	c.jobChanged(job, progressed)
	c.podChanged(pods[0], unready)
	assert.Same(t, first, get(t, c))

	moved := unready.DeepCopy()
	moved.Status.PodIP = "172.16.9.9"
	c.podChanged(unready, moved)
	assert.Contains(t, string(get(t, c).Table.JSON), "172.16.9.9")
	assert.NotEqual(t, first.ETag(), get(t, c).ETag())
}

func TestOnlyControlledPodsCount(t *testing.T) {
	for name, change := range map[string]func(*corev1.Pod){
		"orphaned":             func(pod *corev1.Pod) { pod.OwnerReferences = nil },
		"of an earlier job":    func(pod *corev1.Pod) { pod.OwnerReferences[0].UID = "earlier" },
		"in another namespace": func(pod *corev1.Pod) { pod.Namespace = "other" },
	} {
		c, _, pods := completedCache(t)
		stranger := pods[0].DeepCopy()
		change(stranger)
		c.podChanged(pods[0], stranger)
		assert.Equal(t, ranktable.ReasonPodMissing, get(t, c).Table.Reason, name)
	}
}

func TestNothingOutlastsItsJobAndPods(t *testing.T) {
	c, job, pods := completedCache(t)
	c.jobChanged(job, nil)
	for _, pod := range pods {
		c.podChanged(pod, nil)
	}
	assert.Nil(t, get(t, c))
	c.mu.Lock()
	defer c.mu.Unlock()
	assert.Zero(t, len(c.entries)+len(c.keys)+len(c.pods)+len(c.owners))
}

func TestReadersWaitRatherThanSeeLess(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := New()
		job, _ := pendingJob()
		c.jobChanged(nil, job)
		soon, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		_, err := c.Get(soon, key)
		assert.Error(t, err, "the pods have not been fed yet")
		_, _, err = c.List(soon, "")
		assert.Error(t, err)

		go c.Run(t.Context())
		edited, _ := pendingJob(fixture.Size(9, 1))
		edited.Generation++
		go func() {
			synctest.Wait()
			c.jobChanged(job, edited)
		}()
		snapshot, err := c.Await(t.Context(), key, func(s *Snapshot) bool { return s.Describes(edited, 0) })
		require.NoError(t, err)
		assert.EqualValues(t, 10, snapshot.Summary.Status.TotalPods)
	})
}

func TestChangeLog(t *testing.T) {
	c, _, pods := completedCache(t)
	_, start, err := c.List(t.Context(), "")
	require.NoError(t, err)
	move := func(n int) {
		moved := pods[0].DeepCopy()
		moved.Status.PodIP = fmt.Sprint(n)
		c.podChanged(pods[0], moved)
		get(t, c)
	}

	for n := range changeLogLength {
		move(n)
	}
	changes, more, err := c.Since(start)
	require.NoError(t, err)
	require.Len(t, changes, changeLogLength)
	assert.Equal(t, fmt.Sprint(start+1), changes[0].After.ResourceVersion)

	move(-1)
	<-more
	for _, version := range []uint64{
		start, start + changeLogLength + 2, newChangeLog(time.Now().Add(time.Second)).latest,
	} {
		_, _, err = c.Since(version)
		assert.ErrorIs(t, err, ErrExpired)
	}
}

func TestHeaders(t *testing.T) {
	c, _, _ := completedCache(t, fixture.Size(3, 8))
	snapshot := get(t, c)
	for _, c := range []struct {
		header, value, encoding string
		code                    int
	}{
		{"Accept-Encoding", "br, gzip;q=0.5", "gzip", http.StatusOK},
		{"Accept-Encoding", "gzip; q=0", "", http.StatusOK},
		{"If-None-Match", `"other"`, "", http.StatusOK},
		{"If-None-Match", `"other", W/` + snapshot.ETag(), "", http.StatusNotModified},
	} {
		request := httptest.NewRequest(http.MethodGet, "/", nil)
		response := httptest.NewRecorder()
		request.Header.Set(c.header, c.value)
		snapshot.ServeHTTP(response, request)
		assert.Equal(t, c.code, response.Code, c.value)
		assert.Equal(t, c.encoding, response.Header().Get("Content-Encoding"), c.value)
	}
}

func TestOnlyIncompleteTablesAreComputedLate(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := runningCache(t)
		job, pods := pendingJob(fixture.Size(3, 1))
		c.jobChanged(nil, job)
		// Time stands still, and List computes nothing.
		listed := func() v1.RankTableStatus {
			synctest.Wait()
			tables, _, err := c.List(t.Context(), "")
			require.NoError(t, err)
			return tables[0].Status
		}
		listed()
		for i := range pods {
			assert.Zero(t, listed().ReadyPods)
			pods[i] = started(pods[i], i)
			c.podChanged(nil, pods[i])
		}
		assert.Equal(t, v1.RankTableCompleted, listed().State)
		c.podChanged(pods[1], nil)
		assert.Equal(t, v1.RankTableInitializing, listed().State)
		c.podChanged(nil, pods[1])
		assert.Equal(t, v1.RankTableCompleted, listed().State)
	})
}
