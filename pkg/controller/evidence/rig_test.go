package evidence

import (
	"context"
	"io"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	kubefake "k8s.io/client-go/kubernetes/fake"
	coreclient "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"
	restfake "k8s.io/client-go/rest/fake"
	"k8s.io/client-go/tools/record"

	"github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/layout"
	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
	"github.com/ascendjob/ascendjob-apiserver/pkg/controller/evidence/archive"
	"github.com/ascendjob/ascendjob-apiserver/pkg/controller/lifecycle"
	"github.com/ascendjob/ascendjob-apiserver/test/fixture"
)

// rig is a Collector with one running job of three pods, on a fake cluster.
type rig struct {
	*Collector
	t       *testing.T
	kube    *kubefake.Clientset
	events  *record.FakeRecorder
	resumed chan types.NamespacedName

	job   *v1.AscendJob
	pods  []*corev1.Pod
	state *JobState
	// serveLog is the kubelet.
	serveLog func(ctx context.Context, pod string) (io.Reader, error)

	mu          sync.Mutex
	logRequests []corev1.PodLogOptions
}

func newRig(t *testing.T) *rig {
	r := &rig{
		t:       t,
		kube:    kubefake.NewSimpleClientset(),
		events:  record.NewFakeRecorder(100),
		resumed: make(chan types.NamespacedName, 100),
		job:     fixture.Job(),
		state:   &JobState{},
		serveLog: func(_ context.Context, pod string) (io.Reader, error) {
			return strings.NewReader("log of " + pod), nil
		},
	}
	r.job.Namespace = "team"
	r.job.UID = "job-uid"
	for replica := range layout.Current(r.job).Replicas() {
		pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: "team", Name: replica.Name()}}
		pod.UID = types.UID(pod.Name)
		pod.Annotations = fixture.Reported(fixture.Chips(len(r.pods), 2))
		pod.Spec.NodeName = "node-of-" + pod.Name
		pod.Spec.Containers = replica.Role.Template.Spec.Containers
		fixture.Start(pod, "10.0.0.1")
		require.NoError(t, r.kube.Tracker().Add(pod))
		r.pods = append(r.pods, pod)
	}
	resume := func(key types.NamespacedName) { r.resumed <- key }
	r.Collector = New(Config{Enabled: true, Core: coreWithLogs{r.kube.CoreV1(), r}, Recorder: r.events, Resume: resume})
	r.maxHold = time.Hour // So that a slow machine changes no result.
	return r
}

type coreWithLogs struct {
	coreclient.CoreV1Interface
	rig *rig
}

func (c coreWithLogs) Pods(namespace string) coreclient.PodInterface {
	return podsWithLogs{c.CoreV1Interface.Pods(namespace), c.rig}
}

type podsWithLogs struct {
	coreclient.PodInterface
	rig *rig
}

func (p podsWithLogs) GetLogs(name string, options *corev1.PodLogOptions) *rest.Request {
	p.rig.mu.Lock()
	defer p.rig.mu.Unlock()
	p.rig.logRequests = append(p.rig.logRequests, *options)
	serve := func(request *http.Request) (*http.Response, error) {
		log, err := p.rig.serveLog(request.Context(), name)
		if err != nil {
			return nil, err
		}
		return &http.Response{StatusCode: http.StatusOK, Body: io.NopCloser(log)}, nil
	}
	return (&restfake.RESTClient{Client: restfake.CreateHTTPClient(serve)}).Request()
}

// decide shows the Collector a decision that changes the status, and returns whether the job is put on hold.
func (r *rig) decide(change func(*lifecycle.Decision)) bool {
	decision := lifecycle.Decision{Status: *r.job.Status.DeepCopy()}
	change(&decision)
	observed := lifecycle.Observed{Gang: layout.Current(r.job), Pods: r.pods, Now: time.Now()}
	holds := r.Collect(r.t.Context(), observed, decision, r.state)
	r.job = r.job.DeepCopy()
	r.job.Status = decision.Status
	return holds
}

// collect is decide for a decision that must lead to evidence. It waits until all work is done.
func (r *rig) collect(change func(*lifecycle.Decision)) {
	r.t.Helper()
	require.True(r.t, r.decide(change))
	<-r.state.last.done
}

func unchanged(*lifecycle.Decision) {}

func ends(cause v1.CauseType, pod string, more ...func(*v1.Attempt)) func(*lifecycle.Decision) {
	return func(decision *lifecycle.Decision) {
		status := &decision.Status
		ended := v1.Attempt{Number: status.Attempt, EndTime: metav1.Now(), Cause: v1.Cause{Type: cause, Pod: pod}}
		for _, change := range more {
			change(&ended)
		}
		status.Attempts = append(status.Attempts, ended)
		status.Attempt++
		status.State = v1.JobRestarting
	}
}

func blames(pod string) func(*lifecycle.Decision) {
	return func(decision *lifecycle.Decision) {
		decision.Status.Attempts[len(decision.Status.Attempts)-1].Cause.Pod = pod
	}
}

func (r *rig) entry(attempt int32) *archive.Entry {
	r.t.Helper()
	configMap, err := r.kube.CoreV1().ConfigMaps("team").Get(r.t.Context(), archive.Name(r.job), metav1.GetOptions{})
	require.NoError(r.t, err)
	entries, err := archive.Read(r.job, configMap)
	require.NoError(r.t, err)
	entry := entries.Find(attempt)
	require.NotNil(r.t, entry)
	return entry
}

func (r *rig) log(attempt int32) string {
	r.t.Helper()
	log, err := r.entry(attempt).ReadLog()
	require.NoError(r.t, err)
	return string(log)
}

func (r *rig) nodeOfRank(attempt int32, rank int) string {
	r.t.Helper()
	placement, err := r.entry(attempt).ReadRanks()
	require.NoError(r.t, err)
	location, err := placement.Locate(rank)
	require.NoError(r.t, err)
	return location.Node
}

func (r *rig) takeEvents() (events []string) {
	for len(r.events.Events) > 0 {
		events = append(events, <-r.events.Events)
	}
	return events
}
