package raftstore

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/go-msgpack/v2/codec"
	"github.com/hashicorp/raft"

	"github.com/rollcall-registry/rollcall/internal/base/clock"
	"github.com/rollcall-registry/rollcall/internal/cluster/peer"
)

const (
	methodAppend     = "raft.append"
	methodVote       = "raft.vote"
	methodPreVote    = "raft.pre-vote"
	methodTimeoutNow = "raft.timeout-now"

	// callTimeout bounds a small message. A larger one gets a second more for
	// each slowestLink bytes.
	callTimeout = 2 * time.Second
	slowestLink = 256 << 10
	// appendBytes is the size at which a run of entries is split.
	appendBytes = 4 << 20
	// redialPause separates attempts to reach a follower that is down.
	redialPause = 100 * time.Millisecond
)

// transport carries Raft's messages over peer.Net. A node's Raft address is its ID.
type transport struct {
	store    *Store
	started  chan struct{} // Closed once store.raft is set.
	incoming chan raft.RPC
	turn     chan struct{} // See inTurn.
	msgpack  codec.MsgpackHandle
	// heartbeat is Raft's way around a main loop that waits for the disk.
	heartbeat atomic.Pointer[func(raft.RPC)]

	mu        sync.Mutex
	followers map[raft.ServerID]*follower
	offers    map[string]*offer
}

var _ raft.WithPreVote = (*transport)(nil)

func newTransport(s *Store) *transport {
	t := &transport{
		store: s, started: make(chan struct{}), incoming: make(chan raft.RPC), turn: make(chan struct{}, 1),
		followers: map[raft.ServerID]*follower{}, offers: map[string]*offer{},
	}
	t.msgpack.WriteExt = true
	s.net.Handle(methodAppend, t.serveAppend)
	s.net.Handle(methodVote, serveRaft[raft.RequestVoteRequest](t))
	s.net.Handle(methodPreVote, serveRaft[raft.RequestPreVoteRequest](t))
	s.net.Handle(methodTimeoutNow, serveRaft[raft.TimeoutNowRequest](t))
	s.net.Handle(methodInstall, t.serveInstall)
	s.net.Handle(methodChunk, t.serveChunk)
	return t
}

func (t *transport) Consumer() <-chan raft.RPC              { return t.incoming }
func (t *transport) LocalAddr() raft.ServerAddress          { return raft.ServerAddress(t.store.ID()) }
func (t *transport) SetHeartbeatHandler(f func(raft.RPC))   { t.heartbeat.Store(&f) }
func (t *transport) DecodePeer(b []byte) raft.ServerAddress { return raft.ServerAddress(b) }

func (t *transport) EncodePeer(_ raft.ServerID, address raft.ServerAddress) []byte {
	return []byte(address)
}

// AppendEntriesPipeline declines: entries that arrive during one round trip
// travel together in the next.
func (t *transport) AppendEntriesPipeline(raft.ServerID, raft.ServerAddress) (raft.AppendPipeline, error) {
	return nil, raft.ErrPipelineReplicationNotSupported
}

func (t *transport) RequestVote(id raft.ServerID, _ raft.ServerAddress, request *raft.RequestVoteRequest, response *raft.RequestVoteResponse) error {
	return t.requestVote(id, methodVote, request, response)
}

func (t *transport) RequestPreVote(id raft.ServerID, _ raft.ServerAddress, request *raft.RequestPreVoteRequest, response *raft.RequestPreVoteResponse) error {
	return t.requestVote(id, methodPreVote, request, response)
}

// requestVote keeps a node with damaged data from being elected.
func (t *transport) requestVote(id raft.ServerID, method string, request, response any) error {
	if err := t.store.Damage(); err != nil {
		return err
	}
	return t.call(id, method, request, response)
}

func (t *transport) TimeoutNow(id raft.ServerID, _ raft.ServerAddress, request *raft.TimeoutNowRequest, response *raft.TimeoutNowResponse) error {
	return t.call(id, methodTimeoutNow, request, response)
}

func (t *transport) AppendEntries(id raft.ServerID, _ raft.ServerAddress, request *raft.AppendEntriesRequest, response *raft.AppendEntriesResponse) error {
	if isHeartbeat(request) {
		return t.call(id, methodAppend, request, response)
	}
	for rest := *request; ; {
		var part raft.AppendEntriesRequest
		part, rest = splitAppend(rest)
		err := t.retrySend(id, request.Term, func() error { return t.call(id, methodAppend, &part, response) })
		if err != nil || !response.Success {
			return err
		}
		if len(rest.Entries) == 0 {
			t.matched(id, rest)
			return nil
		}
	}
}

func isHeartbeat(request *raft.AppendEntriesRequest) bool {
	return request.PrevLogEntry == 0 && len(request.Entries) == 0 && request.LeaderCommitIndex == 0
}

// splitAppend cuts up to appendBytes of entries, but at least one, off the
// front of a request. The rest follows on from them, even if it is empty.
func splitAppend(request raft.AppendEntriesRequest) (part, rest raft.AppendEntriesRequest) {
	part, rest = request, request
	count, size := 0, 0
	for _, entry := range request.Entries {
		size += len(entry.Data)
		if count > 0 && size > appendBytes {
			break
		}
		count++
		rest.PrevLogEntry, rest.PrevLogTerm = entry.Index, entry.Term
	}
	part.Entries, rest.Entries = request.Entries[:count], request.Entries[count:]
	// A follower commits up to this index whatever it has there, and beyond the
	// entries just matched that may be the entries of an old leader.
	part.LeaderCommitIndex = min(request.LeaderCommitIndex, rest.PrevLogEntry)
	return part, rest
}

// retrySend repeats send for as long as this node leads the follower in term.
// Raft would back off for up to ten seconds after repeated failures, and a
// node that returns would wait that long for its entries.
func (t *transport) retrySend(id raft.ServerID, term uint64, send func() error) error {
	for {
		err := send()
		if !errors.Is(err, peer.ErrUnreachable) || !t.leads(id, term) || !clock.Sleep(t.store.ctx, redialPause) {
			return err
		}
	}
}

func (t *transport) leads(id raft.ServerID, term uint64) bool {
	<-t.started
	_, member := t.store.Nodes()[peer.ID(id)]
	return member && t.store.Leading() && t.store.raft.CurrentTerm() == term && t.store.ctx.Err() == nil
}

func (t *transport) call(to raft.ServerID, method string, request, response any) error {
	raw, err := t.encode(request)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(t.store.ctx, callTimeout+time.Duration(len(raw)/slowestLink)*time.Second)
	defer cancel()
	return t.exchange(ctx, to, method, raw, response)
}

func (t *transport) exchange(ctx context.Context, to raft.ServerID, method string, request []byte, response any) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	reply, err := t.store.net.Call(ctx, peer.ID(to), method, request)
	if err != nil {
		return err
	}
	return t.decode(reply, response)
}

func serveRaft[Request any](t *transport) peer.Handler {
	return func(ctx context.Context, _ peer.ID, raw []byte) ([]byte, error) {
		request := new(Request)
		if err := t.decode(raw, request); err != nil {
			return nil, err
		}
		return t.deliver(ctx, raft.RPC{Command: request})
	}
}

// deliver hands a message to Raft and returns the encoded answer.
func (t *transport) deliver(ctx context.Context, rpc raft.RPC) ([]byte, error) {
	answer := make(chan raft.RPCResponse, 1)
	rpc.RespChan = answer
	incoming := t.incoming
	if request, ok := rpc.Command.(*raft.AppendEntriesRequest); ok && isHeartbeat(request) && t.routine(request) {
		(*t.heartbeat.Load())(rpc)
		incoming = nil
	}
	for {
		select {
		case incoming <- rpc:
			incoming = nil
		case response := <-answer:
			if err := errors.Join(response.Error, t.store.ctx.Err()); err != nil {
				return nil, err
			}
			return t.encode(response.Response)
		case <-ctx.Done():
			return nil, ctx.Err()
		case <-t.store.ctx.Done():
			return nil, raft.ErrRaftShutdown
		}
	}
}

// routine reports whether a heartbeat changes neither term nor role. One that
// does goes through Raft's main loop, which it would otherwise race with.
func (t *transport) routine(heartbeat *raft.AppendEntriesRequest) bool {
	return t.store.raft.State() == raft.Follower && t.store.raft.CurrentTerm() == heartbeat.Term
}

func (t *transport) encode(message any) (raw []byte, err error) {
	err = codec.NewEncoderBytes(&raw, &t.msgpack).Encode(message)
	return raw, err
}

func (t *transport) decode(raw []byte, message any) error {
	return codec.NewDecoderBytes(raw, &t.msgpack).Decode(message)
}
