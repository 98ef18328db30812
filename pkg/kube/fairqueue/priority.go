package fairqueue

import (
	"slices"
	"sync"
	"time"

	"golang.org/x/time/rate"
	"k8s.io/apimachinery/pkg/types"
)

const (
	// priorityPeriod is how long other work yields after a request for priority.
	priorityPeriod = 300 * time.Millisecond
	// After a burst, all requests together get half of the time at most. So they cannot starve other work.
	priorityBurst = 2 * time.Second
	priorityShare = 0.5
)

// priority says when other work should yield to a job that is starting. A start is a chain of about ten requests,
// and each request that others have in flight lengthens every one of them.
type priority struct {
	mu sync.Mutex
	// budget counts milliseconds.
	budget *rate.Limiter
	// requests has the latest request, and then the latest of any other job.
	requests [2]priorityRequest
}

type priorityRequest struct {
	job   types.NamespacedName
	until time.Time
}

func newPriority() *priority {
	return &priority{budget: rate.NewLimiter(1000*priorityShare, int(priorityBurst.Milliseconds()))}
}

// request asks other work to yield to a job.
func (p *priority) request(job types.NamespacedName) {
	p.mu.Lock()
	defer p.mu.Unlock()
	now := time.Now()
	until := now.Add(priorityPeriod)
	extension := min(until.Sub(p.requests[0].until), priorityPeriod)
	if !p.budget.AllowN(now, int(extension.Round(time.Millisecond).Milliseconds())) {
		return
	}
	if p.requests[0].job != job {
		p.requests[1] = p.requests[0]
	}
	p.requests[0] = priorityRequest{job: job, until: until}
}

// jobMustYield reports whether a job should yield to another.
func (p *priority) jobMustYield(job types.NamespacedName) bool {
	return p.mustYield(func(requester types.NamespacedName) bool { return requester != job })
}

// namespaceMustYield reports whether a namespace should yield to a job in another.
func (p *priority) namespaceMustYield(namespace string) bool {
	return p.mustYield(func(requester types.NamespacedName) bool { return requester.Namespace != namespace })
}

func (p *priority) mustYield(isOther func(types.NamespacedName) bool) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.ContainsFunc(p.requests[:], func(request priorityRequest) bool {
		return isOther(request.job) && time.Now().Before(request.until)
	})
}
