package fairqueue

import (
	"slices"
	"sync"
	"time"

	"golang.org/x/time/rate"
	"k8s.io/apimachinery/pkg/types"
)

const (
	// priorityPeriod is how long other work yields after a claim.
	priorityPeriod = 300 * time.Millisecond
	// After a burst, all claims together get half of the time at most. So they cannot starve other work.
	priorityBurst = 2 * time.Second
	priorityShare = 0.5
)

// priority says when other work should yield to a job that is starting. A start is a chain of about ten requests,
// and each request that others have in flight lengthens every one of them.
type priority struct {
	mu sync.Mutex
	// budget counts milliseconds.
	budget *rate.Limiter
	// claims has the latest claim, and then the latest of any other job.
	claims [2]claim
}

type claim struct {
	job   types.NamespacedName
	until time.Time
}

func newPriority() *priority {
	return &priority{budget: rate.NewLimiter(1000*priorityShare, int(priorityBurst.Milliseconds()))}
}

// claim asks other work to yield to a job.
func (c *priority) claim(job types.NamespacedName) {
	c.mu.Lock()
	defer c.mu.Unlock()
	now := time.Now()
	until := now.Add(priorityPeriod)
	extension := min(until.Sub(c.claims[0].until), priorityPeriod)
	if !c.budget.AllowN(now, int(extension.Round(time.Millisecond).Milliseconds())) {
		return
	}
	if c.claims[0].job != job {
		c.claims[1] = c.claims[0]
	}
	c.claims[0] = claim{job: job, until: until}
}

// jobMustYield reports whether a job should yield to another.
func (c *priority) jobMustYield(job types.NamespacedName) bool {
	return c.mustYield(func(claimant types.NamespacedName) bool { return claimant != job })
}

// namespaceMustYield reports whether a namespace should yield to a job in another.
func (c *priority) namespaceMustYield(namespace string) bool {
	return c.mustYield(func(claimant types.NamespacedName) bool { return claimant.Namespace != namespace })
}

func (c *priority) mustYield(isOther func(types.NamespacedName) bool) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.ContainsFunc(c.claims[:], func(claim claim) bool { return isOther(claim.job) && time.Now().Before(claim.until) })
}
