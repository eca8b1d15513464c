//go:build !linux

package dial

import "syscall"

// An icmpWatch sees nothing on these systems.
type icmpWatch struct{}

func (*icmpWatch) start(syscall.RawConn) {}
func (*icmpWatch) saw() bool             { return false }
func (*icmpWatch) stop()                 {}
