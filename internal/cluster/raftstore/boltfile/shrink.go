package boltfile

import (
	"errors"
	"os"
	"path/filepath"

	"go.etcd.io/bbolt"
)

// ErrPinned means that pages which look free are still being read.
var ErrPinned = errors.New("a snapshot or a backup is reading the file")

// CopySuffix ends the name of the file that Shrink writes, which a crash may leave behind.
const CopySuffix = ".tmp"

// Usage returns the bytes of the pages that are in use, and what else the file takes on the disk.
func (d *DB) Usage() (used, waste int64, err error) {
	err = d.View(func(tx *bbolt.Tx) error {
		stats := d.bolt.Stats()
		used = tx.Size() - int64(stats.FreePageN+stats.PendingPageN)*d.pageSize
		return nil
	})
	return used, max(0, Allocated(d.path)-used), err
}

// Shrink gives free pages back to the disk. It punches holes where they are,
// which needs no room. If they are half of the file, and fits agrees to a second
// file of the given size, it also writes the file anew. Reads go on, and writes
// wait. check must walk the image.
func (d *DB) Shrink(check func(*Image) error, fits func(size int64) bool) error {
	return d.atRest(check, func(image *Image) error {
		for offset, length := range image.gaps() {
			if punchHole(d.file, offset, length) != nil {
				break // Not every file system can.
			}
		}
		if size := image.Size(); size > Length(d.path)/2 || !fits(size) {
			return nil
		}
		return d.rewrite(image)
	})
}

// Wipe leaves nothing in the file but what is in use: bbolt pads the pages that it writes with
// zeros, and all others are made zeros here. Otherwise it is like Shrink.
func (d *DB) Wipe(check func(*Image) error) error {
	return d.atRest(check, func(image *Image) error {
		for offset, length := range image.gaps() {
			if err := zero(d.file, offset, length); err != nil {
				return err
			}
		}
		end := int64(image.meta.End) * int64(image.meta.PageSize) // A write that failed may have gone beyond.
		return errors.Join(zero(d.file, end, Length(d.path)-end), d.file.Sync())
	})
}

func zero(file *os.File, offset, length int64) error {
	if length > 0 && punchHole(file, offset, length) != nil {
		return overwrite(file, offset, length)
	}
	return nil
}

func overwrite(file *os.File, offset, length int64) (err error) {
	zeros := make([]byte, min(length, 1<<20))
	for end := offset + length; err == nil && offset < end; offset += int64(len(zeros)) {
		_, err = file.WriteAt(zeros[:min(end-offset, int64(len(zeros)))], offset)
	}
	return err
}

// atRest gives use the checked image of the file, while nobody writes it or reads a page outside that image.
func (d *DB) atRest(check, use func(*Image) error) error {
	d.writing.Lock()
	defer d.writing.Unlock()
	if d.bolt == nil || d.isPinned() {
		return ErrPinned
	}
	image, err := newImage(d.file)
	if err != nil {
		return err
	}
	if err := check(image); err != nil {
		return err
	}
	d.mu.Lock()
	d.mu.Unlock() //nolint:staticcheck // Views that began before the last write have now ended.
	return use(image)
}

func (d *DB) rewrite(image *Image) error {
	file, err := os.OpenFile(d.path+CopySuffix, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	defer os.Remove(file.Name())
	_, err = image.WriteTo(file)
	if err := errors.Join(err, file.Sync(), file.Close()); err != nil {
		return err
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	err = errors.Join(d.close(), os.Rename(file.Name(), d.path))
	if err := SyncDir(filepath.Dir(d.path)); err != nil { // It stays closed: a power cut could undo later writes.
		return Damagef("it could not be replaced (%v)", err)
	}
	if err := d.open(); err != nil {
		return Damagef("it could not be opened again (%v)", err)
	}
	return err
}
