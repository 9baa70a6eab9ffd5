//go:build !linux

package servers

import "syscall"

// tiedToParent leaves the child in its parent's process group, where Ctrl-C
// reaches it. Only Linux can also end it when the parent is killed.
func tiedToParent() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{}
}

func ignoreYields() {}
