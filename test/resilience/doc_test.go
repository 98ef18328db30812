//go:build resilience

// Package resilience tests the server against a hostile tenant, an old backup and a bad disk, behind a real control
// plane. Each test needs a sandbox of its own, and some measure the server's memory, so they run apart from the other
// tests and without the race detector. Run them with `make test-resilience`.
package resilience
