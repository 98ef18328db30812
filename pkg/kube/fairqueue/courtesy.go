package fairqueue

import (
	"slices"
	"sync"
	"time"

	"golang.org/x/time/rate"
	"k8s.io/apimachinery/pkg/types"
)

const (
	// courtesyTime is how long other work makes way after a claim.
	courtesyTime = 300 * time.Millisecond
	// After a burst, all claims together get half of the time at most. So they cannot starve other work.
	courtesyBurst = 2 * time.Second
	courtesyShare = 0.5
)

// courtesy says when other work should make way for a job that is starting. A start is a chain of about ten requests,
// and each request that others have in flight lengthens every one of them.
type courtesy struct {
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

func newCourtesy() *courtesy {
	return &courtesy{budget: rate.NewLimiter(1000*courtesyShare, int(courtesyBurst.Milliseconds()))}
}

// claim asks other work to make way for a job.
func (c *courtesy) claim(job types.NamespacedName) {
	c.mu.Lock()
	defer c.mu.Unlock()
	now := time.Now()
	until := now.Add(courtesyTime)
	extension := min(until.Sub(c.claims[0].until), courtesyTime)
	if !c.budget.AllowN(now, int(extension.Round(time.Millisecond).Milliseconds())) {
		return
	}
	if c.claims[0].job != job {
		c.claims[1] = c.claims[0]
	}
	c.claims[0] = claim{job: job, until: until}
}

// owedByJob reports whether a job should make way for another.
func (c *courtesy) owedByJob(job types.NamespacedName) bool {
	return c.owed(func(claimant types.NamespacedName) bool { return claimant != job })
}

// owedByNamespace reports whether a namespace should make way for a job in another.
func (c *courtesy) owedByNamespace(namespace string) bool {
	return c.owed(func(claimant types.NamespacedName) bool { return claimant.Namespace != namespace })
}

func (c *courtesy) owed(isOther func(types.NamespacedName) bool) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.ContainsFunc(c.claims[:], func(claim claim) bool { return isOther(claim.job) && time.Now().Before(claim.until) })
}
