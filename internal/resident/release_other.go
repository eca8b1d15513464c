//go:build !linux

package resident

// Release does nothing on this system.
func Release(_, _ uintptr) {}

func releaseProgram() {}
