package integration

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/ascendjob/ascendjob-apiserver/pkg/ascend"
	"github.com/ascendjob/ascendjob-apiserver/test/fixture"
	"github.com/ascendjob/ascendjob-apiserver/test/harness"
)

// logKubelet is a node whose kubelet does nothing but serve logs to kube-apiserver.
type logKubelet struct {
	t    *testing.T
	n    *harness.Namespace
	node string
	port int

	mu   sync.Mutex
	logs map[string]*podLog
	// sinceTime is that of the last request.
	sinceTime string
	// A request is answered only once together have been open at the same time.
	together, open, mostOpen int
	gathered                 chan struct{}
}

type podLog struct {
	past string
	// live is closed when the container ends.
	live chan string
}

func startKubelet(t *testing.T, n *harness.Namespace) *logKubelet {
	k := &logKubelet{t: t, n: n, logs: map[string]*podLog{}, together: 1, gathered: make(chan struct{})}
	routes := http.NewServeMux()
	routes.HandleFunc("GET /containerLogs/{namespace}/{pod}/ascend", k.serveLog)
	server := httptest.NewTLSServer(routes)
	t.Cleanup(server.Close)
	k.port = server.Listener.Addr().(*net.TCPAddr).Port
	k.node = addNode(t, n, "logs", k.port)
	return k
}

func (k *logKubelet) serveLog(w http.ResponseWriter, request *http.Request) {
	k.mu.Lock()
	log := k.logs[request.PathValue("pod")]
	k.sinceTime = request.FormValue("sinceTime")
	if k.open++; k.open > k.mostOpen {
		if k.mostOpen = k.open; k.open == k.together {
			close(k.gathered)
		}
	}
	k.mu.Unlock()
	defer func() {
		k.mu.Lock()
		defer k.mu.Unlock()
		k.open--
	}()
	select {
	case <-k.gathered:
	case <-request.Context().Done():
	}
	if log == nil {
		http.Error(w, "the log is lost", http.StatusInternalServerError)
		return
	}

	lines := slices.Collect(strings.Lines(log.past))
	if tail, err := strconv.Atoi(request.FormValue("tailLines")); err == nil {
		lines = lines[max(len(lines)-tail, 0):]
	}
	for text, more := strings.Join(lines, ""), true; more; {
		_, _ = io.WriteString(w, text)
		if w.(http.Flusher).Flush(); request.FormValue("follow") != "true" {
			return
		}
		select {
		case text, more = <-log.live:
		case <-request.Context().Done():
			return
		}
	}
}

// write gives a pod a new log.
func (k *logKubelet) write(pod, text string) *podLog {
	k.mu.Lock()
	defer k.mu.Unlock()
	k.logs[pod] = &podLog{past: text, live: make(chan string)}
	return k.logs[pod]
}

// run starts a pod of 2 NPUs on the node, with the addresses of a numbered one.
func (k *logKubelet) run(pod string, number int) {
	k.n.RunPod(pod, fixture.Placement{
		Node:        k.node,
		PodIP:       fmt.Sprint("172.16.0.", number),
		Annotations: fixture.Reported(fixture.Chips(number, 2)),
	})
	setContainer(k.t, k.n, pod, corev1.ContainerState{Running: &corev1.ContainerStateRunning{}})
}

func setContainer(t *testing.T, n *harness.Namespace, name string, state corev1.ContainerState) {
	pod := n.AwaitPod(name, nil)
	pod.Status.ContainerStatuses = []corev1.ContainerStatus{
		{Name: ascend.ContainerName, Image: pod.Spec.Containers[0].Image, State: state},
	}
	_, err := n.Pods.UpdateStatus(t.Context(), pod, metav1.UpdateOptions{})
	require.NoError(t, err)
}

func TestLogsComeInRankOrderAFewAtATime(t *testing.T) {
	n := manual(t)
	kubelet := startKubelet(t, n)
	kubelet.together = 3
	n.Admit(fixture.Job(fixture.Size(11, 2)))
	n.AwaitPods(12)
	n.Plugin("logs", "j").Exits(exitUndecided)

	kubelet.run("j-master-0", 100)
	var want string
	for i := range 11 {
		pod := fmt.Sprint("j-worker-", i)
		kubelet.run(pod, i)
		kubelet.write(pod, "old\nfirst\nno newline")
		want += fmt.Sprintf("[%s] first\n[%s] no newline\n", pod, pod)
	}
	all := n.Plugin("logs", "j", "--tail=2", "--max-log-requests=3").Exits(exitError)
	assert.Equal(t, want, all.Stdout.String(), "a lost log does not stop the others")
	assert.Contains(t, all.Stderr.String(), "the log of j-master-0: ")
	assert.Contains(t, all.Stderr.String(), "1 of 12 logs could not be read")
	kubelet.mu.Lock()
	assert.Equal(t, 3, kubelet.mostOpen)
	kubelet.mu.Unlock()

	assert.Equal(t, "[j-worker-9] no newline\n",
		n.Plugin("logs", "j", "--tail=1", "--rank=21").Exits(exitYes).Stdout.String())
	assert.Contains(t, n.Plugin("logs", "j", "-c", "typo").Exits(exitError).Stderr.String(),
		`no pod of the job has a container "typo"`)
}

func TestLogsFollowPodsThatComeLater(t *testing.T) {
	n := manual(t)
	kubelet := startKubelet(t, n)
	n.Admit(fixture.Job(fixture.Size(1, 2)))
	follower := n.Plugin("logs", "j", "-f")

	master := kubelet.write("j-master-0", "hello\n")
	kubelet.run("j-master-0", 0)
	follower.Stdout.Await(t, "[j-master-0] hello\n")
	worker := kubelet.write("j-worker-0", "first life\n")
	kubelet.run("j-worker-0", 1)
	follower.Stdout.Await(t, "[j-worker-0] first life\n")

	close(worker.live)
	n.DeletePod("j-worker-0")
	worker = kubelet.write("j-worker-0", "second life\n")
	kubelet.run("j-worker-0", 1)
	follower.Stdout.Await(t, "[j-worker-0] second life\n")

	close(worker.live)
	n.Exit("j-worker-0", 0)
	n.Exit("j-master-0", 0)
	n.Plugin("wait", "j").Exits(exitYes)
	master.live <- "last words\n"
	close(master.live)
	assert.Equal(t, "[j-master-0] hello\n[j-worker-0] first life\n[j-worker-0] second life\n[j-master-0] last words\n",
		follower.Exits(exitYes).Stdout.String())
}
