package harness

import "syscall"

// diesWithParent stops a sandbox if the tests panic or time out.
func diesWithParent() *syscall.SysProcAttr { return &syscall.SysProcAttr{Pdeathsig: syscall.SIGTERM} }
