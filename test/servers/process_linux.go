package servers

import "syscall"

// tiedToParent has the kernel kill the child when its parent dies, however it dies.
func tiedToParent() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
}
