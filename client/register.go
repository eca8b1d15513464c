package client

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"net"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/rollcall-registry/rollcall/internal/base/clock"
	"github.com/rollcall-registry/rollcall/internal/base/parallel"
	"github.com/rollcall-registry/rollcall/internal/server/nacos/wire"
)

const (
	// drainTimeout is how long the server waits for subscribers to answer.
	drainTimeout = time.Minute
	// longestDrain adds the 36 s for which it then waits out their frameworks' copies.
	longestDrain = drainTimeout + 36*time.Second
)

// Service names a service. Group defaults to DEFAULT_GROUP.
type Service struct{ Name, Group string }

func (s Service) clean() Service { return Service{Name: s.Name, Group: cmp.Or(s.Group, defaultGroup)} }

func (c *Client) wireService(s Service) wire.Service {
	return wire.Service{Namespace: c.namespace(), GroupName: s.Group, ServiceName: s.Name}
}

// Instance is one provider of a service.
type Instance struct {
	IP   string
	Port int
	// Cluster defaults to DEFAULT.
	Cluster string
	// Weight is its share of the calls. Register takes 0 for 1.
	Weight   float64
	Metadata map[string]string
}

// Addr returns the instance's HOST:PORT. Dubbo registers IPv6 addresses in brackets.
func (i Instance) Addr() string {
	return net.JoinHostPort(strings.Trim(i.IP, "[]"), strconv.Itoa(i.Port))
}

// slots is what the application has registered, guarded by busy. A server keeps
// one slot per connection and service, which each request replaces.
type slots struct {
	busy      *semaphore.Weighted // It is held across calls, so waiting for it must end with a context.
	byService map[Service]*slot
	redo      *follower
}

type slot struct {
	instances []wire.Instance
	// last is named when an empty slot is deregistered, to end a hold on it.
	last wire.Instance
	// sentOn is the connection that is known to have the slot as it is.
	sentOn *conn
}

// Register adds an instance to a service, or replaces the one at its address,
// until it is deregistered or the client ends. It waits for a server until ctx
// ends. After an error the instance is not registered.
func (c *Client) Register(ctx context.Context, service Service, instance Instance) error {
	if instance.Weight < 0 || math.IsNaN(instance.Weight) || math.IsInf(instance.Weight, 0) {
		return fmt.Errorf("the weight %v is not a positive number", instance.Weight)
	}
	added := wire.NewInstance(instance.IP, instance.Port)
	added.Weight, added.Metadata = cmp.Or(instance.Weight, 1), maps.Clone(instance.Metadata)
	added.ClusterName = cmp.Or(instance.Cluster, added.ClusterName)
	for {
		err := c.changeSlot(ctx, service.clean(), added, true)
		if !errors.Is(err, ErrUnavailable) || !clock.Sleep(ctx, leastPause) {
			return err
		}
	}
}

// Deregister removes the instance at that address. If no server can be told now,
// it returns an error and tells the next one that answers.
func (c *Client) Deregister(ctx context.Context, service Service, instance Instance) error {
	return c.changeSlot(ctx, service.clean(), wire.NewInstance(instance.IP, instance.Port), false)
}

func (c *Client) changeSlot(ctx context.Context, service Service, instance wire.Instance, add bool) error {
	patience := ctx
	if !add { // A removal is noted even if ctx has ended, or the instance would stay for good.
		patience = context.WithoutCancel(ctx)
	}
	if err := c.slots.busy.Acquire(patience, 1); err != nil {
		return unavailable(err)
	}
	defer c.slots.busy.Release(1)
	s := cmp.Or(c.slots.byService[service], &slot{})
	c.slots.byService[service] = s
	before := s.instances
	s.instances = slices.DeleteFunc(slices.Clone(before), func(i wire.Instance) bool { return i.Addr() == instance.Addr() })
	s.last, s.sentOn = instance, nil
	if add {
		s.instances = append(s.instances, instance)
	}
	err := c.sendSlot(ctx, service, s)
	if err != nil && add {
		s.instances = before
	}
	switch {
	case errors.Is(err, ErrUnavailable) || err != nil && len(s.instances) > 0:
		c.slots.redo.wake() // The request may have arrived all the same.
	case len(s.instances) == 0:
		delete(c.slots.byService, service)
	}
	return err
}

func (c *Client) sendSlot(ctx context.Context, service Service, s *slot) error {
	conn, err := c.connection(ctx)
	if err != nil || conn == s.sentOn {
		return err
	}
	kind, request := wire.TypeInstance, wire.InstanceRequest{Service: c.wireService(service)}
	switch len(s.instances) {
	case 0:
		request.Type, request.Instance = wire.Deregister, &s.last
	case 1:
		request.Type, request.Instance = wire.Register, &s.instances[0]
	default:
		kind, request.Type, request.Instances = wire.TypeBatchInstance, wire.BatchRegister, s.instances
	}
	if err = c.call(ctx, kind, request, nil); err == nil {
		s.sentOn = conn
	}
	return err
}

func (c *Client) redoRegistrations(ctx context.Context) error {
	if err := c.slots.busy.Acquire(ctx, 1); err != nil {
		return err
	}
	defer c.slots.busy.Release(1)
	var errs []error
	for service, s := range c.slots.byService {
		err := c.sendSlot(ctx, service, s)
		if errors.Is(err, ErrUnavailable) {
			return err
		}
		errs = append(errs, err)
		if len(s.instances) == 0 {
			delete(c.slots.byService, service)
		}
	}
	return errors.Join(errs...)
}

// Shutdown takes the client's instances out of every list, waits until callers
// have stopped choosing them, deregisters them and closes the client. That takes
// 36 s if a caller may keep a copy of its list, as Spring Cloud does. Stop serving
// only after it returns. An error says what is not certain; the client is closed
// either way. Nacos has no drain, so there it only deregisters.
func (c *Client) Shutdown(ctx context.Context) error {
	defer c.Close()
	if err := c.slots.busy.Acquire(ctx, 1); err != nil {
		return err
	}
	type registration struct {
		Service
		Instance
	}
	var all []registration
	for service, s := range c.slots.byService {
		for _, i := range s.instances {
			all = append(all, registration{service, Instance{IP: i.IP, Port: i.Port}})
		}
	}
	c.slots.busy.Release(1)

	patience := longestDrain
	if deadline, ok := ctx.Deadline(); ok {
		patience = max(0, min(patience, time.Until(deadline)*3/4)) // The rest is for deregistering.
	}
	errs := parallel.Map(all, func(r registration) error {
		return errors.Join(c.drain(ctx, r.Service, r.Instance, patience), c.Deregister(ctx, r.Service, r.Instance))
	})
	return errors.Join(errs...)
}

func (c *Client) drain(ctx context.Context, service Service, instance Instance, patience time.Duration) error {
	limit := time.Now().Add(patience + c.opts.Timeout)
	if deadline, ok := ctx.Deadline(); ok && limit.After(deadline) {
		limit = deadline.Add(-patience / 6) // Halfway through the time for deregistering.
	}
	ctx, cancel := context.WithDeadline(ctx, limit)
	defer cancel()
	err := c.api(ctx, "drain", url.Values{
		"namespace": {c.namespace()}, "group": {service.Group}, "service": {service.Name}, "address": {instance.Addr()},
		"timeout": {min(patience, drainTimeout).String()}, "force": {"true"},
	}, "")
	if err != nil {
		return fmt.Errorf("drain %s of %s: %w", instance.Addr(), service.Name, err)
	}
	return nil
}
