//go:build !linux

package sandbox

import "syscall"

// childAttributes leaves children in the sandbox's process group, so that a terminal's Ctrl-C stops them too.
// Only Linux can kill a child when its parent dies.
func childAttributes() *syscall.SysProcAttr { return nil }
