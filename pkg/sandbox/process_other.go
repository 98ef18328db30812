//go:build !linux

package sandbox

import "syscall"

// childAttributes leaves children in our process group, where a terminal can at least end them
// with us. Only Linux can tie their lives to ours.
func childAttributes() *syscall.SysProcAttr { return nil }
