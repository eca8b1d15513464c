package ops

import (
	"context"

	"github.com/rollcall-registry/rollcall/internal/auth"
	"github.com/rollcall-registry/rollcall/internal/base/fault"
	"github.com/rollcall-registry/rollcall/internal/naming"
	"github.com/rollcall-registry/rollcall/internal/naming/catalog"
	"github.com/rollcall-registry/rollcall/internal/naming/eviction"
)

// maxUsesOfAnAddress bounds the clusters that one batch puts an address in, since
// each claim on an address is weighed against all the others.
const maxUsesOfAnAddress = 100

// NamingSession are the operations of one connection. Opening one grants
// nothing: each request brings its own credentials.
type NamingSession struct {
	naming  *Naming
	session *naming.Session
}

// Open starts the session of a gRPC connection, whose pushes go to sink.
func (n *Naming) Open(client auth.Client, sink naming.Sink) *NamingSession {
	return &NamingSession{naming: n, session: n.service.Open(client, sink)}
}

// Heard notes a sign of life: any request, and any ack.
func (s *NamingSession) Heard() { s.session.Heard() }

// Close ends the session. cause is Closed, Shed or Mute.
func (s *NamingSession) Close(cause eviction.Cause) { s.session.Close(cause) }

// Register replaces the ephemeral instances that the connection has in a service.
func (s *NamingSession) Register(ctx context.Context, caller auth.Caller, key catalog.ServiceKey, instances ...catalog.Instance) error {
	n := s.naming
	by, err := n.admitWriter(ctx, caller, auth.Principal.Require, &key)
	if err != nil {
		return err
	}
	if err := n.checkBatch(len(instances)); err != nil {
		return err
	}
	clean := make([]catalog.Instance, len(instances))
	uses := map[catalog.Addr]int{}
	for i, instance := range instances {
		instance.Ephemeral = true
		if clean[i], err = instance.Clean(n.limits.MetadataBytes); err != nil {
			return err
		}
		if uses[instance.Addr]++; uses[instance.Addr] > maxUsesOfAnAddress {
			return fault.Errorf(fault.TooLarge, "the request names %v more than %d times", instance.Addr, maxUsesOfAnAddress)
		}
	}
	return s.session.Register(by, key, clean, n.limits.PerConnection)
}

// Deregister removes all that the connection has in a service, whatever addr is.
func (s *NamingSession) Deregister(ctx context.Context, caller auth.Caller, key catalog.ServiceKey, addr catalog.Addr) error {
	by, err := s.naming.admitWriter(ctx, caller, auth.Principal.Require, &key)
	if err != nil {
		return err
	}
	if addr.Check() != nil {
		addr = catalog.Addr{} // No instance can be held there.
	}
	return s.session.Deregister(by, naming.Pair{Service: key, Addr: addr})
}

// Subscribe returns a service's list and has it pushed, now and at each change.
func (s *NamingSession) Subscribe(ctx context.Context, caller auth.Caller, key catalog.ServiceKey, clusters string) (naming.List, error) {
	who, err := s.naming.admitReader(ctx, caller, &key, clusters)
	if err != nil {
		return naming.List{}, err
	}
	return s.session.Subscribe(key, clusters, readableServices(who), s.naming.limits.PerConnection)
}

// Unsubscribe ends a subscription and returns the list.
func (s *NamingSession) Unsubscribe(ctx context.Context, caller auth.Caller, key catalog.ServiceKey, clusters string) (naming.List, error) {
	if _, err := s.naming.admitReader(ctx, caller, &key, clusters); err != nil {
		return naming.List{}, err
	}
	return s.session.Unsubscribe(key, clusters)
}

// Query returns a service's list once.
func (s *NamingSession) Query(ctx context.Context, caller auth.Caller, key catalog.ServiceKey, clusters string) (naming.List, error) {
	if key.Name == "" { // No service can have that name, so its list is certainly empty.
		_, err := s.naming.gate.Identify(ctx, caller)
		return naming.List{View: &catalog.View{Key: key}, Clusters: clusters, CacheTime: s.naming.Switches().CacheTime}, err
	}
	if _, err := s.naming.admitReader(ctx, caller, &key, clusters); err != nil {
		return naming.List{}, err
	}
	return s.session.Query(key, clusters)
}
