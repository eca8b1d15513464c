//go:build unix

package store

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

// SyncDir makes the creation and renaming of files in dir survive a power cut.
func SyncDir(dir string) error {
	f, err := os.Open(dir)
	if err != nil {
		return err
	}
	return errors.Join(f.Sync(), f.Close())
}
