//go:build unix

package raftstore

import (
	"errors"
	"os"

	"golang.org/x/sys/unix"
)

const errNoSpace = unix.ENOSPC

func diskSpace(dir string) (free, total uint64, err error) {
	var stat unix.Statfs_t
	err = unix.Statfs(dir, &stat)
	return blocks(stat.Bavail, stat.Bsize), blocks(stat.Blocks, stat.Bsize), err
}

// blocks multiplies two fields whose types differ from system to system.
func blocks[N, S int32 | uint32 | int64 | uint64](count N, size S) uint64 {
	return uint64(max(count, 0)) * uint64(size)
}

// tryLock takes a lock that ends when the file is closed.
func tryLock(file *os.File) (taken bool, err error) {
	if err = unix.Flock(int(file.Fd()), unix.LOCK_EX|unix.LOCK_NB); errors.Is(err, unix.EWOULDBLOCK) {
		return false, nil
	}
	return err == nil, err
}
