package raftstore

import (
	"errors"
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/rollcall-registry/rollcall/internal/cluster/raftstore/boltfile"
)

const (
	// formatFile has the version of the directory, and its lock.
	formatFile = "FORMAT"
	// dirFormat is 2 since the log file has checksums.
	dirFormat = 2
)

// lockFormat locks the directory, and refuses one of a newer version.
func (d *dataDir) lockFormat() (err error) {
	if d.lock, err = os.OpenFile(d.file(formatFile), os.O_RDWR|os.O_CREATE, 0o600); err != nil {
		return err
	}
	for began := time.Now(); ; time.Sleep(retryPause) {
		taken, err := tryLock(d.lock)
		switch {
		case err != nil:
			return fmt.Errorf("lock %s: %w", formatFile, err)
		case taken:
			return d.checkFormat()
		case time.Since(began) > boltfile.LockWait:
			return ErrLocked
		}
	}
}

func (d *dataDir) checkFormat() error {
	raw, err := io.ReadAll(io.LimitReader(d.lock, 64))
	if err != nil || len(raw) == 0 {
		return err
	}
	format, err := strconv.ParseUint(strings.TrimSpace(string(raw)), 10, 32)
	if err != nil {
		return fmt.Errorf("%s does not hold a version number: delete that one file, and it is written anew", formatFile)
	}
	return checkVersion(format, dirFormat)
}

// markFormat comes once the files have been migrated.
func (d *dataDir) markFormat() error {
	text := fmt.Appendln(nil, dirFormat)
	return d.disk.withBallast(func() error {
		_, err := d.lock.WriteAt(text, 0)
		return errors.Join(err, d.lock.Truncate(int64(len(text))), d.lock.Sync())
	})
}

func checkVersion(format, known uint64) error {
	if format > known {
		return fmt.Errorf("a newer Rollcall wrote it in format %d, and this one reads format %d: upgrade Rollcall", format, known)
	}
	return nil
}
