//go:build unix

package signs

import "syscall"

const (
	openNonBlocking = syscall.O_NONBLOCK
	openNoFollow    = syscall.O_NOFOLLOW
)
