package inspect

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/rollcall-registry/rollcall/internal/auth"
	"github.com/rollcall-registry/rollcall/internal/base/browse"
	"github.com/rollcall-registry/rollcall/internal/cluster/peer"
	"github.com/rollcall-registry/rollcall/internal/naming"
	"github.com/rollcall-registry/rollcall/internal/naming/catalog"
)

// SDKs are the gRPC connections of this node. One that is shed connects again,
// to a node of its own choice, and its instances are held meanwhile.
type SDKs interface {
	Count() int
	Clients() []auth.Client
	// Shed and ShedClient return how many clients they told to move.
	Shed(n int) int
	ShedClient(connID string) int
}

// Fleet describes the clients of all nodes. Each node sums up its own, so the
// answers stay small however many there are.
type Fleet struct {
	services *Inspector
	sdks     SDKs
	trend    trend

	askTrend      peer.Method[struct{}, []Sample]
	askLags       peer.Method[struct{}, []naming.Lag]
	askWants      peer.Method[struct{}, []naming.Want]
	askSubscribed peer.Method[map[naming.Process]bool, []catalog.ServiceKey]
	askClients    peer.Method[BrowseClients, ClientList]
}

// NewFleet returns the Fleet of the nodes in net. Its Run method must be running.
func NewFleet(services *Inspector, sdks SDKs, net peer.Net) *Fleet {
	f := &Fleet{services: services, sdks: sdks}
	f.askTrend = localMethod(net, "fleet.trend", func(struct{}) []Sample { return f.samples() })
	f.askLags = localMethod(net, "fleet.lags", func(struct{}) []naming.Lag { return services.Registry.Subscribers.Lags() })
	f.askWants = localMethod(net, "fleet.wants", func(struct{}) []naming.Want { return services.Registry.Subscribers.Wants() })
	f.askSubscribed = localMethod(net, "fleet.subscribed", services.Registry.Subscribers.SubscribedBy)
	f.askClients = localMethod(net, "fleet.clients", f.ownClients)
	return f
}

func localMethod[Q, A any](net peer.Net, name string, answer func(Q) A) peer.Method[Q, A] {
	return peer.NewMethod(net, name, func(_ context.Context, _ peer.ID, q Q) (A, error) { return answer(q), nil })
}

// Lags returns the allowed services that have slow subscribers, the slowest first.
func (f *Fleet) Lags(ctx context.Context, allowed naming.Allowed) []naming.Lag {
	lags := map[catalog.ServiceKey]naming.Lag{}
	for _, reply := range f.askLags.Gather(ctx, struct{}{}) {
		for _, lag := range reply.Answer {
			if sum := lags[lag.Service]; allowed(lag.Service) {
				lag.Subscribers, lag.Longest = lag.Subscribers+sum.Subscribers, max(lag.Longest, sum.Longest)
				lags[lag.Service] = lag
			}
		}
	}
	return slices.SortedFunc(maps.Values(lags), func(a, b naming.Lag) int {
		return cmp.Or(cmp.Compare(b.Longest, a.Longest), a.Service.Compare(b.Service))
	})
}

// Calls is a service's report, and its neighbours that the caller may read.
// They are inferred: a process that registers one service and subscribes to
// another is taken to call it.
type Calls struct {
	ServiceReport
	Callers, Callees []catalog.ServiceKey
	// Apps names the subscribers that are not among the Callers.
	Apps []string
}

// Calls says who calls a service and what it calls. The service may be gone.
func (f *Fleet) Calls(ctx context.Context, key catalog.ServiceKey, allowed naming.Allowed) (calls Calls) {
	neighbour := func(k catalog.ServiceKey) bool { return k != key && allowed(k) }
	callees := make(chan []catalog.ServiceKey, 1)
	go func() { callees <- f.subscribedByProviders(ctx, key) }() // A node that is down delays each question.
	calls.ServiceReport = f.services.Report(ctx, key)

	subscribing, named := map[naming.Process]bool{}, map[naming.Process]bool{}
	for _, s := range calls.Subscribers {
		subscribing[naming.ProcessOf(s.Client)] = true
	}
	for _, claim := range f.services.Registry.Instances.PublishedBy(subscribing) {
		if neighbour(claim.Service) {
			calls.Callers, named[naming.ProcessBehind(*claim.Publisher, claim.Beats)] = append(calls.Callers, claim.Service), true
		}
	}
	for _, s := range calls.Subscribers {
		if !named[naming.ProcessOf(s.Client)] {
			calls.Apps = append(calls.Apps, AppOrAddress(s.Client))
		}
	}
	calls.Callers, calls.Apps = slices.Compact(calls.Callers), slices.Compact(slices.Sorted(slices.Values(calls.Apps)))
	calls.Callees = slices.DeleteFunc(<-callees, func(k catalog.ServiceKey) bool { return !neighbour(k) })
	return calls
}

// AppOrAddress is the best name there is for a client.
func AppOrAddress(c auth.Client) string { return cmp.Or(c.Name(), c.IP) }

func (f *Fleet) subscribedByProviders(ctx context.Context, key catalog.ServiceKey) (keys []catalog.ServiceKey) {
	detail, _ := f.services.Registry.Instances.Detail(key)
	providers := map[naming.Process]bool{}
	for _, claim := range detail.Claims {
		providers[naming.ProcessBehind(*claim.Publisher, claim.Beats)] = true
	}
	for _, reply := range f.askSubscribed.Gather(ctx, providers) {
		keys = append(keys, reply.Answer...)
	}
	slices.SortFunc(keys, catalog.ServiceKey.Compare)
	return slices.Compact(keys)
}

// BrowseClients asks for a page of SDK connections. A blank field selects all.
type BrowseClients struct {
	browse.Window
	Agent string
	// Text is looked for in the address and the application's name.
	Text string
}

// ConnectedClient is a connection, and the node that has it.
type ConnectedClient struct {
	auth.Client
	Node string
}

// ClientList is a page of connections, and the number of all for each SDK version.
type ClientList struct {
	browse.Page[ConnectedClient]
	Agents      map[string]int
	Unreachable []string
}

// Clients lists the SDK connections of all nodes.
func (f *Fleet) Clients(ctx context.Context, q BrowseClients) ClientList {
	list := ClientList{Agents: map[string]int{}}
	for _, reply := range f.askClients.Gather(ctx, q) {
		if reply.Err != nil {
			list.Unreachable = append(list.Unreachable, reply.Member.Address)
		}
		for agent, count := range reply.Answer.Agents {
			list.Agents[agent] += count
		}
		for _, client := range reply.Answer.Items {
			list.Items = append(list.Items, ConnectedClient{Client: client.Client, Node: reply.Member.Address})
		}
		list.Total += reply.Answer.Total
	}
	slices.SortFunc(list.Items, byApplication)
	list.Items = browse.PageOf(list.Items, q.Window).Items
	for i, client := range list.Items {
		if client.Name() == "" {
			list.Items[i].Registers = f.services.Registry.Instances.NameOn(client.IP, 1)
		}
	}
	return list
}

// ownClients returns the matches up to the end of the window, since any of them may be in it.
func (f *Fleet) ownClients(q BrowseClients) ClientList {
	agents, search := map[string]int{}, browse.NewSearch(q.Text)
	var found []ConnectedClient
	for _, client := range f.sdks.Clients() {
		agents[client.Agent]++
		if browse.AnyOr(q.Agent, client.Agent) && search.Finds(client.App, client.IP) {
			found = append(found, ConnectedClient{Client: client})
		}
	}
	slices.SortFunc(found, byApplication)
	return ClientList{Page: browse.PageOf(found, browse.Window{Limit: q.Offset + q.Limit}), Agents: agents}
}

func byApplication(a, b ConnectedClient) int {
	return cmp.Or(cmp.Compare(a.App, b.App), cmp.Compare(a.IP, b.IP), cmp.Compare(a.ConnID, b.ConnID))
}
