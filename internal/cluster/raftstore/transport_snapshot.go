package raftstore

import (
	"context"
	"errors"
	"io"
	"time"

	"github.com/hashicorp/raft"

	"github.com/rollcall-registry/rollcall/internal/cluster/peer"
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

// offer is a state that another node is fetching from this one.
type offer struct {
	data     io.Reader
	idle     *time.Timer
	withdraw context.CancelFunc
}

// offer has a state fetched under a name, and closes it. ended is called once it is
// withdrawn, which it also is when nobody asks for it or another takes the name.
func (t *transport) offer(name string, state *Copy, ended func()) (withdraw func()) {
	ctx, cancel := context.WithCancel(t.store.ctx)
	data, pipe := io.Pipe()
	o := &offer{data: data, idle: time.AfterFunc(installTimeout, cancel), withdraw: cancel}
	go func() {
		defer state.Close()
		pipe.CloseWithError(state.writeTo(pipe))
	}()
	t.mu.Lock()
	defer t.mu.Unlock()
	if old := t.offers[name]; old != nil {
		old.withdraw()
	}
	t.offers[name] = o
	context.AfterFunc(ctx, func() {
		defer ended()
		o.idle.Stop()
		_ = data.Close() // It never fails.
		t.mu.Lock()
		defer t.mu.Unlock()
		if t.offers[name] == o {
			delete(t.offers, name)
		}
	})
	return cancel
}

// InstallSnapshot takes the state only once the follower answers, since the
// state file cannot reuse its pages meanwhile. See snapshots.
func (t *transport) InstallSnapshot(id raft.ServerID, _ raft.ServerAddress, request *raft.InstallSnapshotRequest, response *raft.InstallSnapshotResponse, _ io.Reader) error {
	err := t.retrySend(id, request.Term, func() error {
		ctx, cancel := context.WithTimeout(t.store.ctx, callTimeout)
		defer cancel()
		_, err := t.store.askNumber(ctx, peer.ID(id), methodTerm, nil)
		return err
	})
	if err != nil {
		return err
	}
	state, err := t.store.Copy()
	if err != nil {
		return err
	}
	ctx, cancel := context.WithCancel(t.store.ctx)
	defer cancel()
	install := installRequest{Request: *request, Offer: NewID()}
	install.Request.Size = state.pin.Size()
	defer t.offer(install.Offer, state, cancel)()
	raw, err := t.encode(install)
	if err != nil {
		return err
	}
	return t.exchange(ctx, id, methodInstall, raw, response)
}

func (t *transport) serveChunk(_ context.Context, _ peer.ID, name []byte) ([]byte, error) {
	t.mu.Lock()
	o := t.offers[string(name)]
	t.mu.Unlock()
	if o == nil {
		return nil, errors.New("the snapshot is no longer on offer")
	}
	o.idle.Reset(installTimeout)
	return io.ReadAll(io.LimitReader(o.data, chunkBytes))
}

func (t *transport) serveInstall(ctx context.Context, from peer.ID, raw []byte) ([]byte, error) {
	var install installRequest
	if err := t.decode(raw, &install); err != nil {
		return nil, err
	}
	return t.deliverSnapshot(ctx, &install.Request, t.fetch(ctx, from, install.Offer))
}

// fetch reads what a peer has on offer.
func (t *transport) fetch(ctx context.Context, from peer.ID, offer string) io.Reader {
	return &chunkReader{fetch: func() ([]byte, error) {
		ctx, cancel := context.WithTimeout(ctx, chunkTimeout)
		defer cancel()
		return t.store.net.Call(ctx, from, methodChunk, []byte(offer))
	}}
}

// chunkReader reads what fetch returns, until that is empty or an error.
type chunkReader struct {
	fetch func() ([]byte, error)
	chunk []byte
	err   error
}

func (r *chunkReader) Read(p []byte) (int, error) {
	if len(r.chunk) == 0 && r.err == nil {
		r.chunk, r.err = r.fetch()
		if r.err == nil && len(r.chunk) == 0 {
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
