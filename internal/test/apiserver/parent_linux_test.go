package apiserver

import "syscall"

// dieWithParent covers a test binary that panics or is killed, and so runs no cleanup.
func dieWithParent() *syscall.SysProcAttr { return &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL} }
