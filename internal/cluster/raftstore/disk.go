package raftstore

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/rollcall-registry/rollcall/internal/base/clock"
	"github.com/rollcall-registry/rollcall/internal/base/fault"
	"github.com/rollcall-registry/rollcall/internal/base/message"
	"github.com/rollcall-registry/rollcall/internal/cluster/durable"
	"github.com/rollcall-registry/rollcall/internal/cluster/raftstore/boltfile"
)

const (
	// reserveBytes is the free space below which writes are refused. A small
	// disk keeps a tenth of its size.
	reserveBytes = 64 << 20
	// ballastBytes is the size of a file that is given up when something else
	// has filled the disk, so that Raft can still vote and apply.
	ballastBytes = 1 << 20
	// spacePerByte covers an entry in the log, its value, and its history.
	spacePerByte = 4
)

// ErrDiskFull means that a write was refused, and certainly not applied,
// for want of space.
var ErrDiskFull = fault.Define(fault.Unavailable, "disk-full")

// errStalled means that a node refuses writes because it cannot apply older ones.
var errStalled = fault.Define(fault.Unavailable, "store-stalled")

// disk is the file system that holds the data directory.
type disk struct{ dir string }

// room reports whether a command of the given size leaves the reserve intact.
func (d disk) room(size int) error { return d.roomFor(spacePerByte*uint64(size), "disk.a-write") }

// roomFor is room for any bytes. what is the code of their name.
func (d disk) roomFor(bytes uint64, what string) error {
	free, total, err := diskSpace(d.dir)
	if err != nil {
		return fmt.Errorf("measure the free disk space: %w", err)
	}
	if need := min(reserveBytes, total/10) + bytes; free < need {
		return ErrDiskFull.With("disk.short", free>>10, message.New(what), need>>10)
	}
	return nil
}

// withBallast runs write, and once more without the ballast if the disk is full.
func (d disk) withBallast(write func() error) error {
	err := write()
	if !noSpace(err) {
		return err
	}
	if removal := os.Remove(filepath.Join(d.dir, ballastFile)); removal != nil {
		return err
	}
	return write()
}

// noSpace goes by the text, since bbolt does not wrap every error it passes on.
func noSpace(err error) bool {
	return err != nil && strings.Contains(err.Error(), errNoSpace.Error())
}

// SyncDir makes the creation and renaming of files in dir survive a power cut.
func SyncDir(dir string) error { return boltfile.SyncDir(dir) }

func (d disk) layBallast() error {
	path := filepath.Join(d.dir, ballastFile)
	if info, err := os.Stat(path); err == nil && info.Size() == ballastBytes {
		return nil
	}
	if err := d.room(ballastBytes); err != nil {
		return err
	}
	return os.WriteFile(path, make([]byte, ballastBytes), 0o600)
}

func (s *Store) keepBallast() {
	lay := func() {
		if err := s.disk.layBallast(); err != nil && !errors.Is(err, ErrDiskFull) {
			s.logger.Warn("cannot set disk space aside", "error", err)
		}
	}
	lay()
	clock.Every(s.ctx, 10*time.Second, lay)
}

// retryWrite repeats a write that can be neither skipped nor refused, until it
// succeeds or the store closes. New writes are refused meanwhile. code names the write.
func (s *Store) retryWrite(code string, write func() error) error {
	err := s.disk.withBallast(write)
	if err == nil {
		return nil
	}
	if s.ctx.Err() != nil {
		return err
	}
	what := message.New(code)
	s.logger.Error("cannot "+what.Text+"; writes are refused until it works", "error", err)
	defer s.stalled.Store(nil)
	for err != nil {
		var cause error = errStalled.With("store.cannot", what, err)
		s.stalled.Store(&cause)
		if !clock.Sleep(s.ctx, 250*time.Millisecond) {
			return err
		}
		err = write()
	}
	s.logger.Info("can " + what.Text + " again")
	return nil
}

// writable says why this node would refuse a command of the given size.
func (s *Store) writable(size int) error {
	if err := s.Damage(); err != nil {
		return err
	}
	unsaved := uint64(s.state.visible.Load().bytes) // Otherwise a burst of writes would take the reserve when it is saved.
	if err := s.disk.roomFor(spacePerByte*uint64(size)+unsaved, "disk.a-write"); err != nil {
		return err
	}
	if cause := s.stalled.Load(); cause != nil {
		return *cause
	}
	return nil
}

// admits is writable, except that a command which frees space may use most of the reserve.
func (s *Store) admits(size int, rawOrigin func() []byte) error {
	err := s.writable(size)
	var o origin
	if !errors.Is(err, ErrDiskFull) || s.stalled.Load() != nil {
		return err
	}
	unreadable := durable.Unmarshal(rawOrigin(), &o)
	if unreadable != nil || !o.Frees {
		return ErrDiskFull.With("disk.advice", err)
	}
	if free, _, _ := diskSpace(s.path); free < spacePerByte*uint64(size)+ballastBytes {
		return ErrDiskFull.With("disk.too-full-to-delete", free>>10)
	}
	return nil
}
