package harness

import "syscall"

// diesWithUs stops a sandbox if the tests panic or time out.
func diesWithUs() *syscall.SysProcAttr { return &syscall.SysProcAttr{Pdeathsig: syscall.SIGTERM} }
