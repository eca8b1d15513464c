package boltfile

import (
	"math"

	"golang.org/x/sys/unix"
)

// addressLimit is what ulimit -v allows the process, in bytes.
func addressLimit() uint64 {
	var limit unix.Rlimit
	if err := unix.Getrlimit(unix.RLIMIT_AS, &limit); err != nil {
		return math.MaxUint64
	}
	return limit.Cur
}
