// Package unpack unpacks a job's code in its training container, and then runs the container's command. It is not for
// use outside this module.
package unpack

// The limits of an archive's content. The plugin checks them before it stores an archive, and the agent checks them
// again, because anyone can write an archive by hand.
const (
	MaxBytes   = 256 << 20
	MaxEntries = 50_000
)
