package raftstore

import (
	"context"
	"errors"
	"io"

	"github.com/hashicorp/raft"

	"github.com/rollcall-registry/rollcall/internal/cluster/peer"
	"github.com/rollcall-registry/rollcall/internal/cluster/raftstore/boltfile"
)

// hashicorp/raft keeps the end of its log in memory, and does not move it back when
// it drops entries for a snapshot or fails to store the ones that replace them. It
// also looks for the entry before an append in the log alone, though a snapshot may
// have taken its place. Either way a follower would refuse entries for ever. This
// file keeps what Raft believes and what the disk holds from drifting apart.

// retryingLog is the log and the votes as Raft sees them.
type retryingLog struct {
	*raftLog
	store *Store
}

// GetLog gives an entry past the end the term 0, which conflicts with every leader's.
// Raft asks for one only while it counts on a tail that a snapshot has dropped, and a
// conflict is what makes it let go. A damaged entry, over which Raft would panic, is
// given likewise: the store has failed by then, and nothing comes of it.
func (p retryingLog) GetLog(index uint64, entry *raft.Log) error {
	err := p.raftLog.GetLog(index, entry)
	if !boltfile.IsDamage(err) {
		if !errors.Is(err, raft.ErrLogNotFound) {
			return err
		}
		if end, endErr := p.end(); endErr != nil || index <= end {
			return err
		}
	}
	*entry = raft.Log{Index: index, Type: raft.LogNoop}
	return nil
}

// StoreLogs waits for a disk that fails if the entries replace a tail. Raft would
// go on to vote, and to match appends, on the strength of the tail that it deleted.
func (p retryingLog) StoreLogs(entries []*raft.Log) error {
	store := func() error { return p.raftLog.StoreLogs(entries) }
	err := store()
	if err == nil {
		return nil
	}
	<-p.store.transport.started
	if entries[0].Index > p.store.raft.LastIndex() {
		return err
	}
	return p.store.retryWrite("store.replace-log", store)
}

// DeleteRange waits for a disk that fails, where Raft would append behind a stale log.
func (p retryingLog) DeleteRange(first, last uint64) error {
	return p.store.retryWrite("store.drop-entries", func() error { return p.raftLog.DeleteRange(first, last) })
}

// SetUint64 waits for a disk that fails, where Raft would panic.
func (p retryingLog) SetUint64(key []byte, value uint64) error {
	// retryWrite gives up only when the store closes. From then on the transport
	// sends and answers nothing, so no peer learns of a term that was not saved.
	_ = p.store.retryWrite("store.save-term", func() error { return p.raftLog.SetUint64(key, value) })
	return nil
}

// skipCommitted cuts off the part of an append that ends at the index committed. Every
// leader shares those entries, so they need no comparing, and may have left the log.
func skipCommitted(request raft.AppendEntriesRequest, committed uint64) *raft.AppendEntriesRequest {
	if request.PrevLogEntry <= committed {
		request.Entries = request.Entries[min(committed-request.PrevLogEntry, uint64(len(request.Entries))):]
		request.PrevLogEntry, request.PrevLogTerm = 0, 0
	}
	return &request
}

// inTurn runs one append or installation at a time, so that the log stays as follow found it.
func (t *transport) inTurn(ctx context.Context, follow func() ([]byte, error)) ([]byte, error) {
	select {
	case t.turn <- struct{}{}:
		defer func() { <-t.turn }()
		return follow()
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

func (t *transport) serveAppend(ctx context.Context, _ peer.ID, raw []byte) ([]byte, error) {
	var request raft.AppendEntriesRequest
	if err := t.decode(raw, &request); err != nil {
		return nil, err
	}
	if isHeartbeat(&request) {
		return t.deliver(ctx, raft.RPC{Command: &request})
	}
	return t.inTurn(ctx, func() ([]byte, error) { return t.deliverAppend(request) })
}

func (t *transport) deliverAppend(request raft.AppendEntriesRequest) ([]byte, error) {
	return t.deliver(t.store.ctx, raft.RPC{Command: skipCommitted(request, t.store.raft.AppliedIndex())})
}

// deliverSnapshot installs a snapshot only if this node lacks its last entry. Raft drops
// the whole log for it, which must not take entries that the node has acknowledged.
func (t *transport) deliverSnapshot(ctx context.Context, request *raft.InstallSnapshotRequest, data io.Reader) ([]byte, error) {
	return t.inTurn(ctx, func() ([]byte, error) {
		raw, err := t.deliverAppend(raft.AppendEntriesRequest{
			RPCHeader: request.RPCHeader, Term: request.Term,
			PrevLogEntry: request.LastLogIndex, PrevLogTerm: request.LastLogTerm, LeaderCommitIndex: request.LastLogIndex,
		})
		if err != nil {
			return nil, err
		}
		var match raft.AppendEntriesResponse
		if err := t.decode(raw, &match); err != nil {
			return nil, err
		}
		if match.Success || match.Term > request.Term {
			return t.encode(raft.InstallSnapshotResponse{RPCHeader: match.RPCHeader, Term: match.Term, Success: match.Success})
		}
		t.store.receiving.Lock()
		defer t.store.receiving.Unlock()
		if err := t.store.makeRoom(request.Size); err != nil {
			return nil, err
		}
		return t.deliver(t.store.ctx, raft.RPC{Command: request, Reader: data})
	})
}
