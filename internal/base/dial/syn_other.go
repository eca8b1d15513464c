//go:build !windows

package dial

import "syscall"

// sendOneSYN does nothing: these systems report the first refusal.
func sendOneSYN(syscall.RawConn) {}
