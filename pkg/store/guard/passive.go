package guard

import "context"

// Passive is a Guard whose checks do not read the store. They fail once Run has found a mismatch.
type Passive struct{ *Guard }

// Verify returns the mismatch that has ended Run, if one has.
func (p Passive) Verify(context.Context) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.mismatch
}

// VerifyVersion is Verify.
func (p Passive) VerifyVersion(ctx context.Context, _ string) error { return p.Verify(ctx) }
