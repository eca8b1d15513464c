package client

import (
	"context"
	"errors"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/rollcall-registry/rollcall/internal/server/nacos/wire"
)

// ErrNoInstance means that a service has no instance that can take a call.
var ErrNoInstance = errors.New("the service has no healthy instance")

// Subscription is the list of a service's instances. It keeps its last list
// while no server can be reached.
type Subscription struct {
	mu      sync.Mutex // Held to replace current.
	current atomic.Pointer[list]
}

// A list never changes.
type list struct {
	info wire.ServiceInfo
	// from is nil for a list that an earlier run saved.
	from      *conn
	instances []Instance
	// upTo[i] is the sum of the weights of instances[:i+1].
	upTo     []float64
	replaced chan struct{}
}

// Subscribe follows a service until ctx ends. If no server answers, it begins
// with the list that an earlier run saved, and fails if there is none.
func (c *Client) Subscribe(ctx context.Context, service Service) (*Subscription, error) {
	service = service.clean()
	s, path := &Subscription{}, c.files.path("services", service.Group, service.Name)
	request := func(ctx context.Context, subscribe bool, reply any) error {
		return c.call(ctx, wire.TypeSubscribeService, wire.SubscribeServiceRequest{Service: c.wireService(service), Subscribe: subscribe}, reply)
	}
	var saved *list
	f := &follower{
		topic: topic{group: service.Group, name: service.Name, service: true}, receive: s.update,
		leave: func(ctx context.Context) error { return request(ctx, false, nil) },
		sync: func(ctx context.Context) error {
			conn, err := c.connection(ctx)
			if err != nil {
				return err
			}
			var reply wire.ServiceInfoMessage
			if err = request(ctx, true, &reply); err == nil {
				s.update(conn, reply.ServiceInfo)
			}
			return err
		},
		look: func() {
			if l := s.current.Load(); l != saved {
				saved = l
				c.files.save(path, wire.MustMarshal(l.info))
			}
		},
	}
	c.attach(f)
	if err := f.sync(ctx); err != nil {
		var info wire.ServiceInfo
		snapshot, found := c.files.load(path, 0)
		if !errors.Is(err, ErrUnavailable) || !found || wire.Unmarshal(snapshot, &info) != nil {
			c.detach(f)
			return nil, err
		}
		s.update(nil, info)
	}
	f.look()
	c.follow(ctx, f)
	return s, nil
}

// update takes a list unless a later one has overtaken it. Only stamps from one
// connection compare: the next server's clock may be behind.
func (s *Subscription) update(from *conn, info wire.ServiceInfo) {
	next := &list{info: info, from: from, replaced: make(chan struct{})}
	total := 0.0
	for _, host := range info.Hosts {
		if host.Healthy && host.Enabled && host.Weight > 0 {
			total += host.Weight
			next.upTo = append(next.upTo, total)
			next.instances = append(next.instances, Instance{
				IP: host.IP, Port: host.Port, Cluster: host.ClusterName, Weight: host.Weight, Metadata: host.Metadata,
			})
		}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	old := s.current.Load()
	if old != nil && (from == nil || from == old.from && info.LastRefTime < old.info.LastRefTime) {
		return
	}
	s.current.Store(next)
	if old != nil {
		close(old.replaced)
	}
}

// Instances returns those that are healthy and have a weight, and a channel that
// is closed when the server sends another list. The caller must not change them.
func (s *Subscription) Instances() (instances []Instance, replaced <-chan struct{}) {
	l := s.current.Load()
	return l.instances, l.replaced
}

// Pick draws an instance at random, in proportion to the weights.
func (s *Subscription) Pick() (Instance, error) {
	l := s.current.Load()
	if len(l.instances) == 0 {
		return Instance{}, ErrNoInstance
	}
	i, _ := slices.BinarySearch(l.upTo, rand.Float64()*l.upTo[len(l.upTo)-1])
	return l.instances[min(i, len(l.instances)-1)], nil
}
