//go:build !linux

package ovntest

import "syscall"

func dieWithParent() *syscall.SysProcAttr { return nil }
