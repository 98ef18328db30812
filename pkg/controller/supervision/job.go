package supervision

import (
	"sync"

	"golang.org/x/time/rate"
	"k8s.io/apimachinery/pkg/types"

	"github.com/ascendjob/ascendjob-apiserver/pkg/agent/heartbeat"
	"github.com/ascendjob/ascendjob-apiserver/pkg/controller/lifecycle"
)

// orders is a directive, and the gang that it is for.
type orders struct {
	heartbeat.Directive
	generation int32
	pods       int
}

// job has the supervisors of one job. Jobs share no lock, so that one cannot slow another.
type job struct {
	uid  types.UID
	wake func(urgent bool)

	mu     sync.Mutex
	closed bool
	orders orders
	pods   map[types.UID]*pod
	// stopped counts the pods that have no process left, and will start no attempt before that of the orders.
	stopped int
	// The first crash and the last pod to stop are urgent, once for each directive. All other news is batched.
	wokeForCrash, wokeForStop bool
}

// pod outlives its connection, so that a last report is not lost, and a new connection does not reset the rate limit.
type pod struct {
	generation int32
	limiter    *rate.Limiter
	// connection and report can be nil. The job's lock guards them.
	connection *connection
	report     *lifecycle.Report
}

func newJob(uid types.UID, first orders, wake func(urgent bool)) *job {
	return &job{uid: uid, wake: wake, orders: first, pods: map[types.UID]*pod{}}
}

func (j *job) reports() lifecycle.Reports {
	j.mu.Lock()
	defer j.mu.Unlock()
	reports := make(lifecycle.Reports, len(j.pods))
	for uid, pod := range j.pods {
		if pod.report != nil {
			reports[uid] = pod.report
		}
	}
	return reports
}

func (j *job) publish(next orders) {
	j.mu.Lock()
	defer j.mu.Unlock()
	if next == j.orders {
		return
	}
	j.orders = next
	j.wokeForCrash = false
	j.wokeForStop = false
	j.stopped = 0
	var connections []*connection
	for _, pod := range j.pods {
		j.stopped += j.countIfStopped(pod)
		if pod.connection != nil {
			connections = append(connections, pod.connection)
		}
	}
	go func() {
		for _, connection := range connections {
			connection.sendDirective()
		}
	}()
}

// directiveFor gives a pod of an earlier gang no attempt and no hold, so that it never starts again.
func (j *job) directiveFor(pod *pod) heartbeat.Directive {
	j.mu.Lock()
	defer j.mu.Unlock()
	if pod.generation != j.orders.generation {
		return heartbeat.Directive{Interval: j.orders.Interval}
	}
	return j.orders.Directive
}

// attach makes a connection the only one of its pod. It returns false if the job has been closed.
func (j *job) attach(uid types.UID, generation int32, connection *connection) bool {
	j.mu.Lock()
	defer j.mu.Unlock()
	if j.closed {
		return false
	}
	if j.pods[uid] == nil {
		j.pods[uid] = &pod{generation: generation, limiter: rate.NewLimiter(reportBytesPerSecond, reportBytesBurst)}
	}
	connection.pod = j.pods[uid]
	connection.pod.disconnect()
	connection.pod.connection = connection
	return true
}

func (j *job) detach(connection *connection) {
	j.mu.Lock()
	defer j.mu.Unlock()
	if connection.pod.connection == connection {
		connection.pod.connection = nil
	}
}

// receive stores a report, and has the job synced if the report has news that cannot wait for the job's next look.
func (j *job) receive(from *connection, report *lifecycle.Report) {
	j.mu.Lock()
	defer j.mu.Unlock()
	pod := from.pod
	if pod.connection != from {
		return // A newer connection may already have brought a newer report.
	}
	before := pod.report
	j.stopped -= j.countIfStopped(pod)
	pod.report = report
	j.stopped += j.countIfStopped(pod)

	crashed := report.Exit != nil && report.Exit.Code != 0 && report.Attempt == j.orders.Attempt && j.orders.Hold
	switch {
	case pod.generation != j.orders.generation:
	case crashed && !j.wokeForCrash:
		j.wokeForCrash = true
		j.wake(true)
	case j.stopped >= j.orders.pods && !j.wokeForStop:
		j.wokeForStop = true
		j.wake(true)
	case before == nil || isNews(before, report):
		j.wake(false)
	}
}

func isNews(before, now *lifecycle.Report) bool {
	return before.Phase != now.Phase || before.Attempt != now.Attempt || before.Target != now.Target ||
		before.Steps == nil && now.Steps != nil || now.Received.Sub(before.Received) > heartbeat.Timeout
}

func (j *job) countIfStopped(pod *pod) int {
	report := pod.report
	if report != nil && pod.generation == j.orders.generation && report.Phase == heartbeat.Stopped &&
		max(report.Target, report.Attempt) >= j.orders.Attempt {
		return 1
	}
	return 0
}

func (j *job) forget(uid types.UID) {
	j.mu.Lock()
	defer j.mu.Unlock()
	if pod := j.pods[uid]; pod != nil {
		j.stopped -= j.countIfStopped(pod)
		pod.disconnect()
		delete(j.pods, uid)
	}
}

func (j *job) close() {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.closed = true
	for _, pod := range j.pods {
		pod.disconnect()
	}
}

func (p *pod) disconnect() {
	if p.connection != nil {
		p.connection.close()
		p.connection = nil
	}
}
