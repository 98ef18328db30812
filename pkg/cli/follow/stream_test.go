package follow

import (
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	coreclient "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"

	"github.com/ascendjob/ascendjob-apiserver/pkg/ascend"
)

// fakePod serves one pod and its log. Each request for the log takes the next step of a script.
type fakePod struct {
	mu       sync.Mutex
	pod      corev1.Pod
	isDown   bool
	script   []step
	finished chan struct{}
}

func (f *fakePod) status() *corev1.ContainerStatus { return &f.pod.Status.ContainerStatuses[0] }

func (f *fakePod) servePod(w http.ResponseWriter, _ *http.Request) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.isDown {
		f.isDown = false
		http.Error(w, "down", http.StatusBadGateway)
		return
	}
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(f.pod)
}

func (f *fakePod) serveLog(w http.ResponseWriter, request *http.Request) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if len(f.script) == 0 {
		http.Error(w, "the log is lost", http.StatusInternalServerError)
		return
	}
	log, breaks := f.script[0](f, request)
	f.script = f.script[1:]
	var since *metav1.Time
	if at, err := time.Parse(time.RFC3339, request.FormValue("sinceTime")); err == nil {
		since = &metav1.Time{Time: at}
	}
	if breaks {
		w.Header().Set("Content-Length", "1000000")
	}
	_, _ = io.WriteString(w, serve(log, since))
}

func lines(texts ...string) (log []logLine) {
	for i, text := range texts {
		log = append(log, logLine{time.Unix(1e9+int64(i), 0), text})
	}
	return log
}

// step returns a log, and whether the connection breaks after it.
type step = func(*fakePod, *http.Request) (log []logLine, breaks bool)

// follow runs a stream to its end, and returns what it has printed and reported.
func follow(t *testing.T, script ...step) (got printed, reports int, state streamState) {
	f := &fakePod{script: script, finished: make(chan struct{})}
	f.pod.UID = "first"
	running := corev1.ContainerState{Running: &corev1.ContainerStateRunning{}}
	f.pod.Status.ContainerStatuses = []corev1.ContainerStatus{{Name: ascend.ContainerName, State: running}}
	routes := http.NewServeMux()
	routes.HandleFunc("/api/v1/namespaces/n/pods/p", f.servePod)
	routes.HandleFunc("/api/v1/namespaces/n/pods/p/log", f.serveLog)
	server := httptest.NewServer(routes)
	defer server.Close()
	core, err := coreclient.NewForConfig(&rest.Config{Host: server.URL, QPS: -1})
	require.NoError(t, err)

	s := &stream{
		pods: core.Pods("n"), name: "p", run: containerRun{pod: "first"}, finished: f.finished,
		print: got.add, report: func(error) { reports++ },
	}
	s.copy(t.Context())
	assert.Empty(t, f.script)
	return got, reports, streamState(s.state.Load())
}

func TestAStreamSurvivesBrokenConnections(t *testing.T) {
	got, reports, state := follow(t,
		func(*fakePod, *http.Request) ([]logLine, bool) { return lines("a\n", "b\n", "c\n", "ha"), true },
		func(f *fakePod, _ *http.Request) ([]logLine, bool) {
			f.isDown = true
			return lines("a\n", "b\n", "c\n", "half\n"), false
		},
		func(f *fakePod, _ *http.Request) ([]logLine, bool) {
			f.status().State = corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{}}
			return lines("a\n", "b\n", "c\n", "half\n"), false
		},
		func(_ *fakePod, request *http.Request) ([]logLine, bool) {
			assert.Empty(t, request.FormValue("follow"))
			return lines("a\n", "b\n", "c\n", "half\n", "last"), false
		})
	assert.Equal(t, printed{"a", "b", "c", "half", "last"}, got)
	assert.Zero(t, reports)
	assert.Equal(t, streamComplete, state)
}

func TestAStreamDoesNotPrintTheNextPodOfItsName(t *testing.T) {
	got, _, state := follow(t,
		func(*fakePod, *http.Request) ([]logLine, bool) { return lines("a\n"), true },
		func(f *fakePod, _ *http.Request) ([]logLine, bool) {
			f.pod.UID = "second"
			return lines("x\n", "y\n"), false
		})
	assert.Equal(t, printed{"a"}, got)
	assert.Equal(t, streamLost, state, "so the kept log is shown")
}

func TestAStreamReadsTheEndOfAContainerThatWasRestarted(t *testing.T) {
	got, _, state := follow(t,
		func(*fakePod, *http.Request) ([]logLine, bool) { return lines("a\n"), true },
		func(f *fakePod, _ *http.Request) ([]logLine, bool) {
			f.status().RestartCount++
			return lines("x\n", "y\n"), false
		},
		func(_ *fakePod, request *http.Request) ([]logLine, bool) {
			assert.Equal(t, "true", request.FormValue("previous"))
			return lines("a\n", "b\n"), false
		})
	assert.Equal(t, printed{"a", "b"}, got)
	assert.Equal(t, streamComplete, state)
}

func TestAStreamGivesUpAfterTheJobHasEnded(t *testing.T) {
	got, reports, state := follow(t, func(f *fakePod, _ *http.Request) ([]logLine, bool) {
		close(f.finished)
		return lines("a\n"), true
	})
	assert.Equal(t, printed{"a"}, got)
	assert.Positive(t, reports)
	assert.Equal(t, streamLost, state)
}
