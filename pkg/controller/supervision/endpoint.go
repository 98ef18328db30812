package supervision

import (
	"context"
	"io"
	"net/http"
	"time"

	corev1 "k8s.io/api/core/v1"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"

	"github.com/ascendjob/ascendjob-apiserver/pkg/agent/heartbeat"
	"github.com/ascendjob/ascendjob-apiserver/pkg/ascend"
	"github.com/ascendjob/ascendjob-apiserver/pkg/kube/panics"
	"github.com/ascendjob/ascendjob-apiserver/pkg/kube/podtoken"
)

const upgradeResponse = "HTTP/1.1 101 Switching Protocols\r\n" +
	"Connection: Upgrade\r\nUpgrade: " + heartbeat.Protocol + "\r\n\r\n"

// Endpoint accepts supervisors, as package heartbeat describes.
type Endpoint struct {
	Hub    *Hub
	Tokens *podtoken.Reviewer
	// Pod returns a pod of an AscendJob from the cache, or nil.
	Pod func(namespace, name string) *corev1.Pod
	// Leader returns the address at which the leading replica accepts supervisors, or "".
	Leader func() string
}

func (e Endpoint) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Connection", "close") // The next try may then reach another replica.
	if r.Method != http.MethodGet || r.Header.Get("Upgrade") != heartbeat.Protocol || r.ContentLength != 0 {
		http.Error(w, "the request must be a GET that upgrades to "+heartbeat.Protocol, http.StatusBadRequest)
		return
	}
	if !e.Hub.isLeading() {
		if leader := e.Leader(); leader != "" {
			w.Header().Set(heartbeat.HeaderLeader, leader)
		}
		http.Error(w, "this replica does not run the controller", http.StatusMisdirectedRequest)
		return
	}
	identity, err := e.Tokens.Authenticate(w, r)
	if err != nil {
		return
	}
	exists := func() *corev1.Pod {
		if pod := e.Pod(identity.Namespace, identity.Name); pod != nil && pod.UID == identity.UID {
			return pod
		}
		return nil
	}
	var job *job
	pod := exists()
	if pod != nil {
		job = e.Hub.jobOf(pod)
	}
	if job == nil {
		http.Error(w, "this pod is not known as part of a job with spec.supervisor", http.StatusServiceUnavailable)
		return
	}

	conn, _, err := http.NewResponseController(w).Hijack()
	if err != nil {
		utilruntime.HandleErrorWithContext(r.Context(), err, "Failed to take over a supervisor's connection")
		return
	}
	connection := &connection{conn: conn, job: job}
	_ = conn.SetWriteDeadline(time.Now().Add(writeTimeout)) // If this fails, so does the write.
	if _, err := io.WriteString(conn, upgradeResponse); err != nil ||
		!job.attach(pod.UID, ascend.GangGeneration(pod), connection) {
		connection.close()
		return
	}
	if exists() == nil {
		job.forget(pod.UID) // The pod's deletion has come in between.
	}
	// A new goroutine frees the request, its buffers, and the large stack of the TLS handshake.
	go func() {
		_ = panics.Contain(context.Background(), func() error { // It logs the panic.
			connection.serve()
			return nil
		})
	}()
}
