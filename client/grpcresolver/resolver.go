// Package grpcresolver lets grpc-go call the services in a registry:
//
//	grpc.NewClient("rollcall:///orders", grpc.WithResolvers(grpcresolver.New(c)), ...)
//
// The target is rollcall:///SERVICE, with ?group=GROUP for another group than
// the default. Calls go to the healthy instances by their weights, and round robin
// while those are equal. To choose another balancer, give the channel a default service config
// and grpc.WithDisableServiceConfig.
package grpcresolver

import (
	"context"
	"net/url"
	"sync"
	"time"

	"google.golang.org/grpc/attributes"
	"google.golang.org/grpc/resolver"

	"github.com/rollcall-registry/rollcall/client"
	"github.com/rollcall-registry/rollcall/internal/base/clock"
)

// Scheme is the scheme of the targets that New resolves.
const Scheme = "rollcall"

// New returns a resolver for grpc.WithResolvers. It registers no scheme globally.
func New(c *client.Client) resolver.Builder { return builder{c} }

type builder struct{ client *client.Client }

func (builder) Scheme() string { return Scheme }

func (b builder) Build(target resolver.Target, channel resolver.ClientConn, _ resolver.BuildOptions) (resolver.Resolver, error) {
	query, err := url.ParseQuery(target.URL.RawQuery)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithCancel(context.Background())
	r := &following{stop: cancel}
	r.running.Go(func() { b.follow(ctx, client.Service{Name: target.Endpoint(), Group: query.Get("group")}, channel) })
	return r, nil
}

func (b builder) follow(ctx context.Context, service client.Service, channel resolver.ClientConn) {
	subscription, err := b.client.Subscribe(ctx, service)
	for err != nil {
		channel.ReportError(err)
		if !clock.Sleep(ctx, time.Second) {
			return
		}
		subscription, err = b.client.Subscribe(ctx, service)
	}
	config := channel.ParseServiceConfig(`{"loadBalancingConfig": [{"` + balancerName + `": {}}]}`)
	for {
		instances, replaced := subscription.Instances()
		state := resolver.State{ServiceConfig: config}
		for _, instance := range instances {
			state.Endpoints = append(state.Endpoints, resolver.Endpoint{
				Addresses: []resolver.Address{{Addr: instance.Addr()}}, Attributes: attributes.New(weightKey{}, instance.Weight),
			})
		}
		_ = channel.UpdateState(state) // Its error asks for another poll, and lists are pushed.
		select {
		case <-replaced:
		case <-ctx.Done():
			return
		}
	}
}

type following struct {
	stop    context.CancelFunc
	running sync.WaitGroup
}

func (*following) ResolveNow(resolver.ResolveNowOptions) {}

func (f *following) Close() {
	f.stop()
	f.running.Wait()
}
