//go:build unix

package boltfile

import (
	"errors"
	"os"

	"golang.org/x/sys/unix"
)

// Allocated is the space that a file takes on the disk, or zero if it cannot be looked at.
func Allocated(path string) int64 {
	var stat unix.Stat_t
	if err := unix.Stat(path, &stat); err != nil {
		return 0
	}
	return stat.Blocks * 512
}

// SyncDir makes the creation and renaming of files in dir survive a power cut.
func SyncDir(dir string) error {
	f, err := os.Open(dir)
	if err != nil {
		return err
	}
	return errors.Join(f.Sync(), f.Close())
}

// abandon closes a file that stays mapped, which would keep bbolt's lock alive.
func abandon(file *os.File) error {
	return errors.Join(unix.Flock(int(file.Fd()), unix.LOCK_UN), file.Close())
}
