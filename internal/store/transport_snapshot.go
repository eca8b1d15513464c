package store

import (
	"context"
	"errors"
	"io"
	"sync"
	"time"

	"github.com/hashicorp/raft"

	"github.com/rollcall-registry/rollcall/internal/peer"
)

const (
	methodInstall = "raft.install"
	methodChunk   = "raft.chunk"

	chunkBytes   = 1 << 20
	chunkTimeout = callTimeout + chunkBytes/slowestLink*time.Second
	// installTimeout is how long a follower may go without asking for a chunk.
	// After the last one it has to flush the file and load the state.
	installTimeout = 2 * time.Minute
)

// installRequest offers a snapshot. The follower fetches it chunk by chunk, at
// its own pace, before it answers.
type installRequest struct {
	Request raft.InstallSnapshotRequest
	Offer   string
}

// offer is a snapshot that a follower is fetching from this node.
type offer struct {
	mu   sync.Mutex
	data io.Reader
	idle *time.Timer
}

func (t *transport) InstallSnapshot(id raft.ServerID, _ raft.ServerAddress, request *raft.InstallSnapshotRequest, response *raft.InstallSnapshotResponse, data io.Reader) error {
	err := t.persist(id, request.Term, func() error {
		ctx, cancel := context.WithTimeout(t.store.ctx, callTimeout)
		defer cancel()
		_, err := t.store.askNumber(ctx, peer.ID(id), methodTerm, nil)
		return err
	})
	if err != nil {
		return err
	}
	name := NewID()
	raw, err := t.encode(installRequest{Request: *request, Offer: name})
	if err != nil {
		return err
	}
	ctx, cancel := context.WithCancel(t.store.ctx)
	defer cancel()
	o := &offer{data: data, idle: time.AfterFunc(installTimeout, cancel)}
	t.mu.Lock()
	t.offers[name] = o
	t.mu.Unlock()
	defer func() {
		o.idle.Stop()
		t.mu.Lock()
		defer t.mu.Unlock()
		delete(t.offers, name)
	}()
	return t.exchange(ctx, id, methodInstall, raw, response)
}

func (t *transport) serveChunk(_ context.Context, _ peer.ID, name []byte) ([]byte, error) {
	t.mu.Lock()
	o := t.offers[string(name)]
	t.mu.Unlock()
	if o == nil {
		return nil, errors.New("the snapshot is no longer on offer")
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	o.idle.Reset(installTimeout)
	return io.ReadAll(io.LimitReader(o.data, chunkBytes))
}

func (t *transport) serveInstall(ctx context.Context, from peer.ID, raw []byte) ([]byte, error) {
	var install installRequest
	if err := t.decode(raw, &install); err != nil {
		return nil, err
	}
	fetch := func() ([]byte, error) {
		ctx, cancel := context.WithTimeout(ctx, chunkTimeout)
		defer cancel()
		return t.store.net.Call(ctx, from, methodChunk, []byte(install.Offer))
	}
	return t.deliverSnapshot(ctx, &install.Request, &chunkReader{fetch: fetch})
}

// chunkReader reads what fetch returns, until that is empty or an error.
type chunkReader struct {
	fetch func() ([]byte, error)
	chunk []byte
	err   error
}

func (r *chunkReader) Read(p []byte) (int, error) {
	if len(r.chunk) == 0 && r.err == nil {
		if r.chunk, r.err = r.fetch(); r.err == nil && len(r.chunk) == 0 {
			r.err = io.EOF
		}
	}
	if r.err != nil {
		return 0, r.err
	}
	n := copy(p, r.chunk)
	r.chunk = r.chunk[n:]
	return n, nil
}
