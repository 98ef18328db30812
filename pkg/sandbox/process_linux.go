package sandbox

import "syscall"

// childAttributes keeps a terminal's Ctrl-C from reaching a child before the sandbox stops it, and has the kernel
// kill it if the sandbox dies.
func childAttributes() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL}
}
