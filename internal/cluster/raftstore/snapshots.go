package raftstore

import (
	"errors"
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/hashicorp/raft"

	"github.com/rollcall-registry/rollcall/internal/base/clock"
	"github.com/rollcall-registry/rollcall/internal/base/message"
)

// snapshots implements raft.SnapshotStore without keeping a second copy of the
// data. Taking a snapshot only notes its index, and the transport sends the
// state as it is then. That state may be past the index, which is harmless:
// it holds committed entries only, and the machine skips what it has applied.
//
// Invariant: the state on disk is never behind the noted index. It is therefore
// saved, and a received state put in place, before an index is noted.
type snapshots struct {
	store *Store
	mu    sync.Mutex // Orders a snapshot taken here with one received.
}

// snapshot returns the one that was last noted. Its index is 0 if there is none.
func (l *raftLog) snapshot() (meta raft.SnapshotMeta, err error) {
	_, err = l.getJSON(snapshotKey, &meta)
	return meta, err
}

func (s *snapshots) Create(version raft.SnapshotVersion, index, term uint64, config raft.Configuration, configIndex uint64, _ raft.Transport) (raft.SnapshotSink, error) {
	return &sink{snapshots: s, meta: raft.SnapshotMeta{
		Version: version, ID: strconv.FormatUint(index, 10), Index: index, Term: term,
		Configuration: config, ConfigurationIndex: configIndex,
	}}, nil
}

func (s *snapshots) List() ([]*raft.SnapshotMeta, error) {
	var meta raft.SnapshotMeta
	if found, err := s.store.log.getJSON(snapshotKey, &meta); !found {
		return nil, err
	}
	return []*raft.SnapshotMeta{&meta}, nil
}

// Open returns the latest snapshot, which serves for any older one. Nobody reads its data.
func (s *snapshots) Open(string) (*raft.SnapshotMeta, io.ReadCloser, error) {
	list, err := s.List()
	if len(list) == 0 {
		return nil, nil, errors.Join(errors.New("there is no snapshot"), err)
	}
	return list[0], io.NopCloser(strings.NewReader("")), nil
}

func (s *snapshots) note(meta raft.SnapshotMeta) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if err := s.store.Damage(); err != nil {
		return err // The repair needs the log.
	}
	if at := s.store.state.position(); at.Index < meta.Index {
		return fmt.Errorf("the state is at entry %d, before the snapshot at %d", at.Index, meta.Index)
	}
	if err := s.store.checked(s.store.disk.withBallast(s.store.state.save)); err != nil {
		return err
	}
	if noted, err := s.store.log.snapshot(); err != nil || noted.Index > meta.Index {
		return err
	}
	return s.store.log.setJSON(snapshotKey, meta)
}

// sink receives a state from the leader, or nothing for a snapshot taken here.
type sink struct {
	snapshots *snapshots
	meta      raft.SnapshotMeta
	file      *transfer
}

func (s *sink) ID() string { return s.meta.ID }

func (s *sink) Write(data []byte) (n int, err error) {
	if s.file == nil {
		if s.file, err = s.snapshots.store.newTransfer(); err != nil {
			return 0, err
		}
	}
	return s.file.Write(data)
}

func (s *sink) Close() error {
	if s.file != nil {
		defer s.file.remove()
		if err := s.snapshots.store.machine.receive(s.file, message.New("damage.from-leader")); err != nil {
			return fmt.Errorf("install the snapshot: %w", err)
		}
	}
	return s.snapshots.note(s.meta)
}

func (s *sink) Cancel() error {
	if s.file == nil {
		return nil
	}
	return s.file.Close()
}

// transfer is a file that is deleted when it is closed.
type transfer struct{ *os.File }

func (d *dataDir) newTransfer() (*transfer, error) {
	file, err := os.CreateTemp(d.path, transferFiles)
	if err != nil {
		return nil, err
	}
	return &transfer{file}, nil
}

func (t *transfer) Close() error {
	defer t.remove()
	return t.File.Close()
}

// remove may fail, since the next start clears up too.
func (t *transfer) remove() { _ = os.Remove(t.Name()) }

// logLimit is how much of the log is kept for followers that lag. The log is
// trimmed when as much again has been added.
type logLimit struct{ entries, bytes int64 }

var defaultLogLimit = logLimit{entries: 8192, bytes: 16 << 20}

// newest counts the entries at the end of the log that fit within limit.
func (l *raftLog) newest(last uint64, limit logLimit) uint64 {
	var count, size int64
	for index := last; count < limit.entries; index-- {
		var entry raft.Log
		if err := l.GetLog(index, &entry); err != nil {
			break
		}
		size += int64(len(entry.Data))
		if size > limit.bytes {
			break
		}
		count++
	}
	return uint64(count)
}

// keepLogShort trims the log by count and by bytes.
func (s *Store) keepLogShort() {
	for s.log.grown.Wait(s.ctx) {
		if err := s.trimLog(); err != nil && s.ctx.Err() == nil {
			s.logger.Debug("log not trimmed", "error", err)
		}
		clock.Sleep(s.ctx, 100*time.Millisecond)
	}
}

func (s *Store) trimLog() error {
	first, last, added := s.log.bounds.Load().first, s.raft.LastIndex(), s.log.addedBytes.Load()
	if first == 0 || (last < first+2*uint64(s.limit.entries) && added < s.limit.bytes) {
		return nil
	}
	config := s.raft.ReloadableConfig()
	config.TrailingLogs = s.log.newest(last, s.limit)
	if err := s.raft.ReloadConfig(config); err != nil {
		return err
	}
	if err := s.raft.Snapshot().Error(); err != nil {
		return err
	}
	s.log.addedBytes.Add(-added)
	return nil
}
