package fairqueue

// Shares divides a concurrency limit between namespaces. A namespace can take all that is free. It can always take
// an equal share, even if that exceeds the limit for a while. So it never waits for another namespace, whose requests
// may hang in a webhook for half a minute. Shares is not safe for concurrent use.
type Shares struct {
	limit int
	total int
	held  map[string]int
}

// NewShares returns Shares of which nothing is held.
func NewShares(limit int) *Shares { return &Shares{limit: limit, held: map[string]int{}} }

// Held returns how much a namespace holds.
func (s *Shares) Held(namespace string) int { return s.held[namespace] }

// Spare returns how much more a namespace may take. It is negative if the namespace holds too much.
func (s *Shares) Spare(namespace string) int {
	held := s.held[namespace]
	contenders := len(s.held)
	if held == 0 {
		contenders++
	}
	share := max(s.limit/contenders, 1)
	return max(s.limit-s.total, share-held)
}

// Take gives a namespace one more, whether or not that is spare.
func (s *Shares) Take(namespace string) {
	s.total++
	s.held[namespace]++
}

// Release undoes one Take.
func (s *Shares) Release(namespace string) {
	s.total--
	s.held[namespace]--
	if s.held[namespace] == 0 {
		delete(s.held, namespace)
	}
}
