// Package boltfile is a bbolt database on a disk that cannot be trusted. It
// checks a file before bbolt sees it, turns bbolt's crashes into errors, reads a
// past state without holding up writes, and gives free pages back to the disk.
//
// bbolt has checksums on its meta pages only. Those of the records are the caller's.
package boltfile

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"runtime"
	"runtime/debug"
	"strconv"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"go.etcd.io/bbolt"
	bolterrors "go.etcd.io/bbolt/errors"
)

// LockWait is how long a start waits for a process that is still exiting.
const LockWait = time.Second

const (
	// mapAhead is the address space that a file is given at once. bbolt can move its
	// mapping only while nobody reads, so without it a Pin would hold up a write.
	mapAhead = 8 << 30
	// mapShare keeps that to a small part of a limited address space, which the heap needs too.
	mapShare = 32
	// growBy is how much longer than needed a file is made.
	growBy = 1 << 20
)

// Options say how a file is written.
type Options struct {
	// NoFreelist has the free pages found at each start, and not saved with each write.
	NoFreelist bool
}

// DB is an open file. Its locks are taken in the order writing, mu, pinning.
type DB struct {
	path    string
	options Options

	writing sync.Mutex
	// mu keeps transactions out while the file is replaced.
	mu               sync.RWMutex
	bolt             *bbolt.DB
	file             *os.File
	mapped, pageSize int64
	// committed is the last transaction. bbolt silently goes back to the one
	// before if the meta page is damaged.
	committed atomic.Int64
	// wedged says that bbolt has panicked while it held its own locks.
	wedged atomic.Bool

	pinning sync.Mutex
	pins    map[*Pin]struct{}
}

// Open opens or creates a file, once check has accepted the image of one that
// exists. check must walk it, and may be nil for a file that was just checked.
func Open(path string, options Options, check func(*Image) error) (*DB, error) {
	if check != nil {
		if err := Inspect(path, check); err != nil {
			return nil, err
		}
	}
	d := &DB{path: path, options: options, pins: map[*Pin]struct{}{}}
	if err := d.open(); err != nil {
		return nil, err
	}
	return d, nil
}

// Inspect shows check the image of a file that nobody writes, unless it is absent or empty.
func Inspect(path string, check func(*Image) error) error {
	if info, err := os.Stat(path); errors.Is(err, fs.ErrNotExist) || err == nil && info.Size() == 0 {
		return nil
	}
	// This takes bbolt's lock. Why else it may fail is found below, in better words.
	if locked, err := bbolt.Open(path, 0, &bbolt.Options{ReadOnly: true, Timeout: LockWait}); err == nil {
		defer locked.Close()
	} else if errors.Is(err, bolterrors.ErrTimeout) {
		return err
	}
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	image, err := newImage(file)
	if err != nil {
		return err
	}
	return check(image)
}

func (d *DB) open() (err error) {
	options := &bbolt.Options{
		Timeout: LockWait, FreelistType: bbolt.FreelistMapType, NoFreelistSync: d.options.NoFreelist,
		OpenFile: func(path string, flag int, mode os.FileMode) (_ *os.File, err error) {
			d.file, err = os.OpenFile(path, flag, mode)
			return d.file, err
		},
	}
	d.mapped = 0
	if strconv.IntSize == 64 && runtime.GOOS != "windows" { // There the file would be made as long.
		d.mapped = int64(min(mapAhead, addressLimit()/mapShare)) + Length(d.path)
	}
	options.InitialMmapSize = int(d.mapped)
	if d.bolt, err = bbolt.Open(d.path, 0o600, options); errors.Is(err, syscall.ENOMEM) {
		d.mapped, options.InitialMmapSize = 0, 0
		d.bolt, err = bbolt.Open(d.path, 0o600, options)
	}
	if err != nil {
		return err
	}
	d.bolt.AllocSize, d.pageSize = growBy, int64(d.bolt.Info().PageSize)
	d.wedged.Store(false)
	return d.bolt.View(func(tx *bbolt.Tx) error {
		d.committed.Store(int64(tx.ID()))
		return nil
	})
}

// begin needs mu.
func (d *DB) begin(writable bool) (tx *bbolt.Tx, err error) {
	if d.bolt == nil {
		return nil, bolterrors.ErrDatabaseNotOpen
	}
	if d.wedged.Load() {
		return nil, Damagef("its meta pages are lost")
	}
	least := d.committed.Load()
	if writable {
		least++
	}
	if err = Guard(func() (err error) { tx, err = d.bolt.Begin(writable); return err }); err != nil {
		d.wedged.CompareAndSwap(false, IsDamage(err))
		return nil, err
	}
	if int64(tx.ID()) < least {
		d.end(tx)
		return nil, Damagef("it has lost its last transaction")
	}
	return tx, nil
}

func (d *DB) end(tx *bbolt.Tx) {
	if !d.wedged.Load() {
		_ = Guard(tx.Rollback) // It has ended already if it was committed.
	}
}

// View runs read, which must Guard what it does with the transaction.
func (d *DB) View(read func(*bbolt.Tx) error) error {
	d.mu.RLock()
	defer d.mu.RUnlock()
	tx, err := d.begin(false)
	if err != nil {
		return err
	}
	defer d.end(tx)
	return read(tx)
}

// Update commits what write does, under Guard.
func (d *DB) Update(write func(*bbolt.Tx) error) error {
	d.writing.Lock()
	defer d.writing.Unlock()
	d.mu.RLock()
	defer d.mu.RUnlock()
	tx, err := d.begin(true)
	if err != nil {
		return err
	}
	defer d.end(tx)
	if tx.Size() > d.mapped-d.mapped/8 { // It may have to wait for a new mapping.
		defer time.AfterFunc(time.Second, func() { d.Unpin(0) }).Stop()
	}
	return Guard(func() error {
		id := tx.ID()
		if err := write(tx); err != nil {
			return err
		}
		if err := tx.Commit(); err != nil {
			return err
		}
		d.committed.Store(int64(id))
		return nil
	})
}

// Close ends all pins. It may be called twice.
func (d *DB) Close() error {
	d.writing.Lock()
	defer d.writing.Unlock()
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.close()
}

func (d *DB) close() error {
	d.Unpin(0)
	bolt := d.bolt
	d.bolt = nil
	if bolt == nil {
		return nil
	}
	if d.wedged.Load() {
		return abandon(d.file)
	}
	return bolt.Close()
}

// Length is zero for a file that cannot be looked at.
func Length(path string) int64 {
	info, err := os.Stat(path)
	if err != nil {
		return 0
	}
	return info.Size()
}

// DamageError is an error in the bytes of a file, as opposed to one in getting at them.
type DamageError string

func (d DamageError) Error() string { return string(d) }

// Damagef returns a DamageError, which speaks of the file as "it".
func Damagef(format string, args ...any) error { return DamageError(fmt.Sprintf(format, args...)) }

// IsDamage reports whether err is or wraps a DamageError.
func IsDamage(err error) bool { return errors.As(err, new(DamageError)) }

// unreadable counts a bad sector as damage.
func unreadable(err error) error {
	if errors.Is(err, syscall.EIO) {
		return Damagef("the disk cannot read it (%v)", err)
	}
	return err
}

// Guard runs code that calls bbolt or touches the bytes that it returns. On a
// damaged file bbolt panics, or reads beyond its mapping.
func Guard(run func() error) (err error) {
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		switch cause := recover().(type) {
		case nil:
		case interface{ Addr() uintptr }:
			err = Damagef("it is cut short, or a part of it cannot be read")
		default:
			err = Damagef("a page of it is malformed (%v)", cause)
		}
	}()
	return run()
}
