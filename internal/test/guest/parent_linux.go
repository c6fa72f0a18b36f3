package guest

import "syscall"

// DieWithParent keeps a process from outliving a test that is killed, where the system can.
func DieWithParent() *syscall.SysProcAttr { return &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL} }
