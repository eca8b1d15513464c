package raftstore

import (
	"encoding/json"
	"errors"
	"math"
	"sync/atomic"
	"time"

	"github.com/hashicorp/raft"

	"github.com/rollcall-registry/rollcall/internal/base/clock"
	"github.com/rollcall-registry/rollcall/internal/base/wake"
	"github.com/rollcall-registry/rollcall/internal/cluster/raftstore/boltfile"
)

// logLimit is how much of the log is kept for followers that lag. The log is
// trimmed when as much again has been added.
type logLimit struct{ entries, bytes int64 }

var defaultLogLimit = logLimit{entries: 8192, bytes: 16 << 20}

// raftLog is Raft's log and its votes.
type raftLog struct {
	*logDB
	disk disk
	// addedBytes counts since the last trim. It starts at the size of the file,
	// so that restarts cannot put a trim off for ever.
	addedBytes atomic.Int64
	grown      wake.Signal
}

func openRaftLog(path string, disk disk) (*raftLog, *logAudit, error) {
	db, found, err := openLogDB(path)
	if err != nil {
		return nil, nil, err
	}
	l := &raftLog{logDB: db, disk: disk, grown: wake.NewSignal()}
	l.addedBytes.Store(boltfile.Allocated(path))
	return l, found, nil
}

// IsMonotonic makes Raft drop the whole log when it installs a snapshot.
// Entries from before the gap might never have been committed.
func (l *raftLog) IsMonotonic() bool { return true }

func (l *raftLog) StoreLog(entry *raft.Log) error { return l.StoreLogs([]*raft.Log{entry}) }

func (l *raftLog) StoreLogs(entries []*raft.Log) error {
	if err := l.disk.withBallast(func() error { return l.logDB.StoreLogs(entries) }); err != nil {
		return err
	}
	for _, entry := range entries {
		l.addedBytes.Add(int64(len(entry.Data)))
	}
	l.grown.Send()
	return nil
}

func (l *raftLog) Set(key, value []byte) error {
	return l.disk.withBallast(func() error { return l.logDB.Set(key, value) })
}

func (l *raftLog) clear() error { return l.DeleteRange(0, math.MaxUint64) }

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

// retryingStable waits for a disk that fails, where Raft would panic.
type retryingStable struct {
	*raftLog
	store *Store
}

func (p retryingStable) SetUint64(key []byte, value uint64) error {
	// retryWrite gives up only when the store closes. From then on the transport
	// sends and answers nothing, so no peer learns of a term that was not saved.
	_ = p.store.retryWrite("store.save-term", func() error { return p.raftLog.SetUint64(key, value) })
	return nil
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
	first, err := s.log.FirstIndex()
	last, added := s.raft.LastIndex(), s.log.addedBytes.Load()
	if err != nil || first == 0 || (last < first+2*uint64(s.limit.entries) && added < s.limit.bytes) {
		return err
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

func (l *raftLog) getJSON(key string, value any) (found bool, err error) {
	raw, err := l.Get([]byte(key))
	if errors.Is(err, errNoKey) {
		return false, nil
	} else if err != nil {
		return false, err
	}
	err = json.Unmarshal(raw, value)
	return err == nil, err
}

func (l *raftLog) setJSON(key string, value any) error {
	raw, err := json.Marshal(value)
	if err != nil {
		return err
	}
	return l.Set([]byte(key), raw)
}
