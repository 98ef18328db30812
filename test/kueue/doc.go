// Package kueue tests the server beside the real Kueue manager. Run it with `make test-kueue`. It is not for use
// outside this module.
package kueue
