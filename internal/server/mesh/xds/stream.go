package xds

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/netip"
	"slices"
	"strings"
	"sync"

	core "github.com/envoyproxy/go-control-plane/envoy/config/core/v3"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/peer"
	"google.golang.org/grpc/status"

	"github.com/rollcall-registry/rollcall/internal/auth"
	"github.com/rollcall-registry/rollcall/internal/base/wake"
	"github.com/rollcall-registry/rollcall/internal/naming"
	"github.com/rollcall-registry/rollcall/internal/server/mesh/model"
)

const (
	// maxTypes is well above the twenty or so that istiod asks for.
	maxTypes = 64
	// maxName is well above the longest cluster's, and bounds type URLs too.
	maxName = 1024
	// maxStale bounds the names that a stream remembers to look at again.
	maxStale = 4096
)

// A request is either variant's.
type request struct {
	node           *core.Node
	typeURL, nonce string
	rejected       bool
	why            string
	// subscribe is the whole list in state of the world, and an addition in delta.
	subscribe, unsubscribe []string
	// has are the versions that a delta client kept from an earlier stream.
	has map[string]string
}

// A stream is one client. All but its backlog belongs to one goroutine.
type stream struct {
	*Server
	delta  bool
	send   func(w *watch, changed []*resource, removed []string) error
	client auth.Client
	// proxyless is true for gRPC, which reads clusters and weights in its own way.
	proxyless bool
	watches   map[string]*watch
	nonces    uint64

	mu      sync.Mutex
	backlog backlog
	wake    wake.Signal
}

// A backlog says what changed since a stream last looked. It holds names, not
// messages, so a client that stops reading costs little.
type backlog struct {
	// clusters are those whose endpoints changed; beyond maxStale, all count.
	clusters map[string]struct{}
	// reshaped is set if hosts or ports came or went.
	reshaped bool
}

var errNoData = status.Error(codes.Unavailable, "the node does not have its data yet")

func (s *Server) serve(ctx context.Context, delta bool, receive func() (request, error), send func(*watch, []*resource, []string) error) error {
	if !s.opts.Ready() {
		return errNoData
	}
	st := &stream{Server: s, delta: delta, send: send, watches: map[string]*watch{}, wake: wake.NewSignal()}
	if p, ok := peer.FromContext(ctx); ok {
		st.client.Remote, _ = netip.ParseAddrPort(p.Addr.String())
	}
	s.streams.Inc()
	defer s.streams.Dec()
	defer s.opts.Model.Observe(st.note)()
	defer st.close(ctx)

	requests, failed := make(chan request), make(chan error, 1)
	go func() { // It ends with the stream, which ends when serve returns.
		for {
			r, err := receive()
			if err != nil {
				failed <- err
				return
			}
			select {
			case requests <- r:
			case <-ctx.Done():
				failed <- ctx.Err()
				return
			}
		}
	}()
	for {
		var err error
		select {
		case r := <-requests:
			err = st.answer(r)
		case <-st.wakeUnlessBehind():
			if !s.opts.Ready() { // The proxy keeps what it has, and asks another node.
				return errNoData
			}
			err = st.push()
		case err = <-failed:
		}
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
	}
}

func (st *stream) close(ctx context.Context) {
	cause, quiet := lossOf(ctx)
	for _, w := range st.watches {
		for _, d := range w.sent {
			if d.tracker != nil {
				d.tracker.Lose(cause, quiet)
			}
		}
	}
}

// note runs under the model's lock.
func (st *stream) note(change model.Change) {
	st.mu.Lock()
	defer st.mu.Unlock()
	if st.backlog.clusters == nil {
		st.backlog.clusters = map[string]struct{}{}
	}
	for _, host := range []*model.Host{change.Old, change.New} {
		for i := 0; host != nil && i < len(host.Ports) && len(st.backlog.clusters) <= maxStale; i++ {
			st.backlog.clusters[clusterName(host, host.Ports[i])] = struct{}{}
		}
	}
	old, now := change.Old, change.New
	// A cluster of host names has its endpoints in itself.
	if old == nil || now == nil || old.ByDNS || now.ByDNS || old.Hostname != now.Hostname || !slices.Equal(old.Ports, now.Ports) {
		st.backlog.reshaped = true
	}
	st.wake.Send()
}

// wakeUnlessBehind lets changes collapse while the client owes many acks.
func (st *stream) wakeUnlessBehind() <-chan struct{} {
	for _, w := range st.watches {
		if len(w.flights) >= maxFlights/2 {
			return nil
		}
	}
	return st.wake
}

func (st *stream) answer(r request) error {
	if len(r.typeURL) > maxName || slices.ContainsFunc(r.subscribe, func(name string) bool { return len(name) > maxName }) {
		return status.Errorf(codes.InvalidArgument, "a type or a resource has a name of more than %d bytes", maxName)
	}
	if st.client.ConnID == "" {
		st.identify(r.node)
	}
	w, known := st.watches[r.typeURL]
	if !known {
		kind, served := kindOf(r.typeURL)
		if !served {
			return nil
		}
		if len(st.watches) >= maxTypes {
			return status.Errorf(codes.ResourceExhausted, "a stream may ask for %d types at most", maxTypes)
		}
		w = newWatch(st, r, kind)
		st.watches[r.typeURL] = w
	}
	if known && r.nonce != "" {
		w.settle(r)
	}
	// istiod's first request has a nonce of its own making, so that one always counts.
	if known && !st.delta && r.nonce != w.nonce {
		return nil
	}
	added, all := w.subscribe(r, !known)
	if len(w.names) > st.opts.MaxNames {
		return status.Errorf(codes.ResourceExhausted, "a stream may name %d resources of a type at most (--max-subscriptions)", st.opts.MaxNames)
	}
	if all {
		return w.sync(w.everything(), true)
	}
	return w.sync(w.lookUp(added), false)
}

func (st *stream) identify(node *core.Node) {
	agent := node.GetUserAgentName()
	if node.GetMetadata().GetFields()["GENERATOR"].GetStringValue() == "api" {
		agent = naming.IstiodAgent
	}
	st.proxyless = strings.HasPrefix(agent, "gRPC")
	st.client.ConnID, st.client.IP = "xds-"+rand.Text()[:10], st.client.Remote.Addr().Unmap().String()
	st.client.App, st.client.Agent = fmt.Sprintf("%.128s", node.GetId()), fmt.Sprintf("%.64s", agent)
}

// push sends what changed. A cluster comes before the routes to it and goes after them.
func (st *stream) push() error {
	st.mu.Lock()
	due := st.backlog
	st.backlog = backlog{}
	st.mu.Unlock()

	var clusters found
	if w := st.watches[clusterType]; w != nil && due.reshaped {
		clusters = w.everything()
		st.rewarm(w, clusters)
		if err := w.sync(clusters.present(), false); err != nil {
			return err
		}
	}
	for _, typeURL := range []string{endpointType, listenerType, routeType, clusterType} {
		var err error
		switch w := st.watches[typeURL]; {
		case w == nil:
		case typeURL == endpointType && len(due.clusters) <= maxStale:
			err = w.sync(w.lookUp(slices.Collect(maps.Keys(due.clusters))), false)
		case typeURL == clusterType:
			err = w.sync(clusters, false)
		case typeURL == endpointType || due.reshaped:
			err = w.sync(w.everything(), false)
		}
		if err != nil {
			return err
		}
	}
	for typeURL, w := range st.watches {
		if isServiceEntry(typeURL) {
			if err := w.sync(w.everything(), false); err != nil {
				return err
			}
		}
	}
	return nil
}

// rewarm has the endpoints of changed clusters sent again, changed or not: Envoy
// does not use such a cluster until they come.
func (st *stream) rewarm(clusters *watch, now found) {
	endpoints := st.watches[endpointType]
	for name, r := range now {
		if had := clusters.sent[name]; endpoints != nil && r != nil && had != nil && had.version != r.version && endpoints.sent[name] != nil {
			endpoints.sent[name].version = ""
		}
	}
}
