package evidence

import (
	"context"
	"errors"
	"io"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	clienttesting "k8s.io/client-go/testing"

	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
	"github.com/ascendjob/ascendjob-apiserver/pkg/controller/lifecycle"
)

func longAgo(attempt *v1.Attempt) { attempt.EndTime = metav1.NewTime(time.Now().Add(-time.Hour)) }
func inPlace(attempt *v1.Attempt) { attempt.InPlace = true }

func TestAJobThatDoesNotFailCostsNothing(t *testing.T) {
	r := newRig(t)
	assert.False(t, r.decide(unchanged))
	assert.False(t, r.decide(ends(v1.CauseSuspended, "")))
	assert.False(t, r.decide(ends(v1.CauseResized, "")))
	assert.Empty(t, r.kube.Actions())
	assert.Empty(t, r.logRequests)
}

func TestTheJobIsOnHoldUntilItsEvidenceIsKept(t *testing.T) {
	r := newRig(t)
	log, kubelet := io.Pipe()
	r.serveLog = func(context.Context, string) (io.Reader, error) { return log, nil }
	require.True(t, r.decide(ends(v1.CausePodFailed, "j-worker-1")))
	_, err := io.WriteString(kubelet, "last words")
	require.NoError(t, err)
	assert.True(t, r.state.Holds())
	require.NoError(t, kubelet.Close())

	assert.Equal(t, "team/j", (<-r.resumed).String())
	assert.False(t, r.state.Holds())
	assert.Equal(t, "last words", r.log(0))
	assert.Equal(t, "node-of-j-worker-0", r.nodeOfRank(0, 3))
	assert.False(t, r.decide(unchanged))
	assert.Empty(t, r.takeEvents())
}

func TestOneAttemptHasOneHold(t *testing.T) {
	r := newRig(t)
	r.maxHold = time.Millisecond
	answer := make(chan struct{})
	r.serveLog = func(_ context.Context, pod string) (io.Reader, error) {
		<-answer
		return strings.NewReader("late log of " + pod), nil
	}
	require.True(t, r.decide(ends(v1.CausePodFailed, "j-worker-1")))
	<-r.resumed
	r.maxHold = time.Hour
	require.True(t, r.decide(blames("j-worker-0")))
	select {
	case <-r.resumed:
	case <-time.After(time.Minute):
		require.Fail(t, "the correction got a hold of its own")
	}
	close(answer)
	<-r.state.last.done
	assert.Equal(t, "late log of j-worker-0", r.log(0))
}

func TestACorrectionReplacesOnlyTheLog(t *testing.T) {
	r := newRig(t)
	r.collect(ends(v1.CausePodFailed, "j-master-0"))
	r.pods = r.pods[1:]
	r.collect(blames("j-worker-0"))
	assert.Equal(t, "log of j-worker-0", r.log(0))
	assert.Equal(t, "node-of-j-master-0", r.nodeOfRank(0, 0))

	assert.False(t, r.decide(blames("j-master-0")), "that pod is gone")
	r.serveLog = func(context.Context, string) (io.Reader, error) {
		return strings.NewReader(containerGone + "containerd://1"), nil
	}
	r.collect(blames("j-worker-1"))
	assert.Equal(t, "log of j-worker-0", r.log(0))
	assert.Contains(t, strings.Join(r.takeEvents(), ""), "the kubelet has removed the container")
}

func TestWhoseLogIsKeptForAHang(t *testing.T) {
	r := newRig(t)
	r.collect(ends(v1.CauseHung, "j-worker-0"))
	assert.Equal(t, "log of j-worker-0", r.log(0))
	r.collect(ends(v1.CauseHung, ""))
	assert.Equal(t, "log of j-master-0", r.log(1))

	r.serveLog = func(_ context.Context, pod string) (io.Reader, error) {
		return strings.NewReader(strings.TrimPrefix(pod, "j-master-0")), nil
	}
	r.collect(ends(v1.CauseHung, ""))
	assert.Equal(t, "j-worker-1", r.log(2), "the leader has printed nothing")

	r.job.Status.Progress = &v1.Progress{SuspectPod: "j-worker-0"}
	r.collect(ends(v1.CauseRequested, ""))
	assert.Equal(t, "j-worker-0", r.log(3))
}

func TestALogWithSeveralAttemptsIsReadFromTheLastStart(t *testing.T) {
	r := newRig(t)
	for _, times := range [][2]int64{{1000, 2000}, {2000, 3000}, {3030, 4000}, {4000, 5000}} {
		if times[0] == 4000 {
			r.pods[1].Spec.Containers = nil
		}
		r.collect(ends(v1.CausePodFailed, "j-worker-0", inPlace, func(attempt *v1.Attempt) {
			attempt.StartTime = &metav1.Time{Time: time.Unix(times[0], 0)}
			attempt.EndTime = metav1.Unix(times[1], 0)
		}))
	}
	require.Len(t, r.logRequests, 4)
	assert.Nil(t, r.logRequests[0].SinceTime)
	assert.EqualValues(t, 2002, r.logRequests[1].SinceTime.Unix(), "the previous crash was in the same second")
	assert.EqualValues(t, 3030, r.logRequests[2].SinceTime.Unix(), "after a slow barrier, a command starts at once")
	assert.EqualValues(t, 4000, r.logRequests[3].SinceTime.Unix(), "so does one without chips")

	r.job.Status.AttemptStartTime = &metav1.Time{Time: time.Unix(5000, 0)}
	assert.False(t, r.decide(blames("j-worker-1")), "that log already has the next attempt")
}

func TestANewLeaderFinishesTheWork(t *testing.T) {
	r := newRig(t)
	r.Enabled = false
	r.decide(ends(v1.CausePodFailed, "j-worker-0", longAgo))
	r.job.Status.GangGeneration = 1
	r.Enabled = true
	assert.False(t, r.decide(unchanged), "nothing threatens the pods")

	deletes := func(d *lifecycle.Decision) { d.DeletePods = []lifecycle.PodToDelete{{Pod: r.pods[0]}} }
	r.collect(deletes)
	assert.Equal(t, "log of j-worker-0", r.log(0))
	assert.Equal(t, "node-of-j-worker-1", r.nodeOfRank(0, 5))

	r.state = &JobState{}
	r.pods = r.pods[2:]
	r.collect(deletes)
	assert.Equal(t, "log of j-worker-0", r.log(0), "what is kept stays")
	assert.Equal(t, "node-of-j-master-0", r.nodeOfRank(0, 0))
}

func TestNoOtherPodsLogIsKept(t *testing.T) {
	r := newRig(t)
	other := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: "team", Name: "database"}}
	require.NoError(t, r.kube.Tracker().Add(other))
	r.collect(ends(v1.CausePodFailed, "database"))
	assert.Empty(t, r.logRequests)

	r.pods[1].UID = "of a pod that the cache still has"
	r.collect(ends(v1.CausePodFailed, "j-worker-0"))
	assert.Nil(t, r.entry(1).Log)
	assert.Contains(t, r.entry(1).LogProblem, "another pod has taken its name")
}

func TestWrites(t *testing.T) {
	failCreates := func(r *rig, times int, err error) {
		r.kube.PrependReactor("create", "configmaps", func(clienttesting.Action) (bool, runtime.Object, error) {
			times--
			return times >= 0, nil, err
		})
	}
	t.Run("a temporary error is retried", func(t *testing.T) {
		r := newRig(t)
		failCreates(r, 1, apierrors.NewServiceUnavailable("etcd"))
		r.collect(ends(v1.CausePodFailed, "j-worker-0"))
		assert.Equal(t, "log of j-worker-0", r.log(0))
	})
	t.Run("missing permissions are reported once", func(t *testing.T) {
		r := newRig(t)
		reason := errors.New(`User "server" cannot create resource "configmaps" in API group ""`)
		failCreates(r, 2, apierrors.NewForbidden(corev1.Resource("configmaps"), "", reason))
		r.collect(ends(v1.CausePodFailed, "j-worker-0"))
		r.collect(ends(v1.CausePodFailed, "j-worker-1"))
		events := r.takeEvents()
		require.Len(t, events, 1)
		assert.Regexp(t, "^Warning EvidenceNotKept .* must update the server's ClusterRole", events[0])
		assert.Zero(t, r.space.total)
	})
	t.Run("a full namespace", func(t *testing.T) {
		r := newRig(t)
		r.space.namespaceLimit = 100
		r.collect(ends(v1.CausePodFailed, "j-worker-0"))
		assert.Contains(t, strings.Join(r.takeEvents(), ""), "the evidence in the namespace has reached its limit")
	})
}
