// Package peertest has a peer.Net in memory, for tests in virtual time.
package peertest

import (
	"context"
	"maps"
	"slices"
	"sync"

	"github.com/rollcall-registry/rollcall/internal/base/fault"
	"github.com/rollcall-registry/rollcall/internal/cluster/peer"
)

// Network is a set of nodes and the links between them.
type Network struct {
	mu    sync.Mutex
	nodes map[peer.ID]*net
	cut   map[[2]peer.ID]bool
}

// NewNetwork returns a network without nodes.
func NewNetwork() *Network {
	return &Network{nodes: map[peer.ID]*net{}, cut: map[[2]peer.ID]bool{}}
}

// Alone returns the Net of a cluster of one.
func Alone() peer.Net { return NewNetwork().Join("n1") }

// Join adds a member, or replaces it as a restart does.
func (w *Network) Join(id peer.ID) peer.Net {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.nodes[id] = &net{network: w, id: id, handlers: map[string]peer.Handler{}}
	return w.nodes[id]
}

// SetLink cuts or mends the link between two members.
func (w *Network) SetLink(a, b peer.ID, up bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.cut[[2]peer.ID{a, b}], w.cut[[2]peer.ID{b, a}] = !up, !up
}

func (w *Network) route(from, to peer.ID, method string) peer.Handler {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.nodes[to] == nil || w.cut[[2]peer.ID{from, to}] {
		return nil
	}
	return w.nodes[to].handlers[method]
}

type net struct {
	network  *Network
	id       peer.ID
	handlers map[string]peer.Handler
}

func member(id peer.ID) peer.Member { return peer.Member{ID: id, Address: string(id) + ":8848"} }

func (n *net) Self() peer.Member { return member(n.id) }

func (n *net) Members() []peer.Member {
	n.network.mu.Lock()
	defer n.network.mu.Unlock()
	var members []peer.Member
	for _, id := range slices.Sorted(maps.Keys(n.network.nodes)) {
		members = append(members, member(id))
	}
	return members
}

func (n *net) Handle(method string, handle peer.Handler) {
	n.network.mu.Lock()
	defer n.network.mu.Unlock()
	n.handlers[method] = handle
}

func (n *net) Call(ctx context.Context, to peer.ID, method string, request []byte) ([]byte, error) {
	handle := n.network.route(n.id, to, method)
	if handle == nil {
		return nil, peer.ErrUnreachable
	}
	reply, err := handle(ctx, n.id, request)
	if n.network.route(n.id, to, method) == nil {
		return nil, peer.ErrUnreachable
	}
	if err != nil {
		return nil, fault.From(err)
	}
	return reply, nil
}
