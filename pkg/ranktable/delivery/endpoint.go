package delivery

import (
	"context"
	"errors"
	"net/http"
	"strconv"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/ascendjob/ascendjob-apiserver/pkg/agent/tablefile"
	"github.com/ascendjob/ascendjob-apiserver/pkg/ascend"
	"github.com/ascendjob/ascendjob-apiserver/pkg/kube/podtoken"
	"github.com/ascendjob/ascendjob-apiserver/pkg/metrics"
	tablecache "github.com/ascendjob/ascendjob-apiserver/pkg/ranktable/cache"
)

// maxRequestsPerPod allows for an agent whose earlier connections have died unnoticed.
const maxRequestsPerPod = 4

// notInTable is the same for every pod, so that it reveals nothing about other workloads.
const notInTable = "this pod has no place in that table; `kubectl get ranktables` may say why. " +
	"A workload other than an AscendJob needs NPUs and the label " + ascend.LabelRingController +
	", and the pods of a Deployment or StatefulSet the label " + ascend.LabelDeployName

// Endpoint answers ranktable-agent, as package tablefile describes. It has a listener of its own,
// because a long poll through kube-apiserver would count against its limit of concurrent requests.
type Endpoint struct {
	tables *tablecache.Cache
	tokens *podtoken.Reviewer

	mu       sync.Mutex
	inFlight map[types.UID]int
}

// NewEndpoint returns an Endpoint.
func NewEndpoint(tables *tablecache.Cache, tokens *podtoken.Reviewer) *Endpoint {
	return &Endpoint{tables: tables, tokens: tokens, inFlight: map[types.UID]int{}}
}

func (e *Endpoint) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if r.Method != http.MethodGet || r.URL.Path != tablefile.Path || r.ContentLength != 0 {
		w.Header().Set("Connection", "close") // Rather than read a body.
		http.Error(w, "the only request is GET "+tablefile.Path+", without a body", http.StatusBadRequest)
		return
	}
	pod, err := e.tokens.Authenticate(w, r)
	if err != nil {
		if !errors.As(err, new(podtoken.InvalidError)) {
			metrics.DeliveryErrors.WithLabelValues(metrics.ToAgent).Inc()
		}
		return
	}
	if !e.enter(pod.UID) {
		http.Error(w, "this pod has too many requests open", http.StatusTooManyRequests)
		return
	}
	defer e.leave(pod.UID)

	switch table, err := e.await(r, pod); {
	case err != nil:
		http.Error(w, "the server is starting or stopping", http.StatusServiceUnavailable)
	case table == nil && e.tables.JobIsUnreadable(pod.Namespace, pod.UID):
		// After a 403, the agent would withdraw the table that the pod has.
		http.Error(w, "the pod's job is stored, but cannot be read", http.StatusServiceUnavailable)
	case table == nil:
		http.Error(w, notInTable, http.StatusForbidden)
	case !table.Table.Completed():
		http.Error(w, table.Table.Message, http.StatusAccepted)
	default:
		table.ServeHTTP(w, r)
	}
}

// await returns the pod's table once it differs from the one that the agent has, or the wait is
// over. It returns nil if the pod has none, or not the one that it asks for.
func (e *Endpoint) await(r *http.Request, pod podtoken.Identity) (*tablecache.Snapshot, error) {
	query := r.URL.Query()
	seconds, _ := strconv.ParseUint(query.Get(tablefile.ParamWait), 10, 16)
	waiting, cancel := context.WithTimeout(r.Context(), min(time.Duration(seconds)*time.Second, tablefile.MaxWait))
	defer cancel()
	for {
		table, changed, err := e.tables.ForPod(r.Context(), pod.Namespace, pod.UID)
		if err != nil || table == nil {
			return nil, err
		}
		if query.Has(tablefile.ParamTable) && query.Get(tablefile.ParamTable) != table.Workload.Key().String() {
			return nil, nil
		}
		if table.ETag() != r.Header.Get("If-None-Match") || waiting.Err() != nil {
			return table, nil
		}
		select {
		case <-changed:
		case <-waiting.Done(): // The loop runs once more, to return the latest reason.
		}
	}
}

func (e *Endpoint) enter(pod types.UID) bool {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.inFlight[pod] == maxRequestsPerPod {
		return false
	}
	e.inFlight[pod]++
	metrics.AgentWaiters.Inc()
	return true
}

func (e *Endpoint) leave(pod types.UID) {
	e.mu.Lock()
	defer e.mu.Unlock()
	metrics.AgentWaiters.Dec()
	e.inFlight[pod]--
	if e.inFlight[pod] == 0 {
		delete(e.inFlight, pod)
	}
}
