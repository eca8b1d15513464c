package cluster

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/nacos-group/nacos-sdk-go/v2/vo"
	"github.com/stretchr/testify/require"

	"github.com/rollcall-registry/rollcall/test/harness"
	"github.com/rollcall-registry/rollcall/test/harness/gosdk"
)

// throughout runs check again and again for the given time.
func throughout(d time.Duration, check func()) {
	for end := time.Now().Add(d); time.Now().Before(end); time.Sleep(250 * time.Millisecond) {
		check()
	}
}

func requireListed(t *testing.T, nodes harness.Cluster, want int, services ...string) {
	t.Helper()
	for _, n := range nodes {
		got, err := listed(n, services...)
		require.NoError(t, err)
		require.Equal(t, want, got, "instances on %s", n.IP)
	}
}

// joiner returns a node that is set up to join c.
func joiner(t *testing.T, c harness.Cluster, options ...harness.Option) *harness.Node {
	n := harness.NewNode(t, options...)
	n.Args, n.Env = append(n.Args, "--peers", strings.Join(c.Addrs(), ",")), c[0].Env
	return n
}

func TestARepeatedRegistrationNeverShrinksTheList(t *testing.T) {
	t.Parallel()
	c := harness.StartCluster(t, 3)
	provider, client := harness.NewProvider(t), gosdk.Naming(t, c[:1].Addrs())
	gosdk.Register(t, client, "orders", provider)
	c[1].WaitHealthy("orders", provider.Addr)
	watch := gosdk.Subscribe(t, gosdk.Naming(t, c[1:2].Addrs(), gosdk.ApplyEmptyLists), "orders")
	watch.Wait(provider.Addr)
	gosdk.Register(t, client, "orders", provider)
	throughout(watchTime, func() { requireListed(t, c[1:2], 1, "orders") })
	for _, list := range watch.History() {
		require.Equal(t, []string{provider.Addr}, list)
	}
}

// keepBeating beats for p through n as a 1.x client does, until ctx ends.
func keepBeating(ctx context.Context, n *harness.Node, service string, p *harness.Provider) {
	beat := fmt.Sprintf(`{"ip":%q,"port":%d,"weight":1}`, p.IP, p.Port)
	for ctx.Err() == nil {
		// A client ignores a beat that fails, and sends the next.
		_, _ = call(n, http.MethodPut, "/nacos/v1/ns/instance/beat", url.Values{"serviceName": {service}, "beat": {beat}})
		select {
		case <-time.After(5 * time.Second):
		case <-ctx.Done():
		}
	}
}

func TestBeatsSurviveABadLinkThatStatusNames(t *testing.T) {
	t.Parallel()
	l := newLab(t)
	c := harness.StartCluster(t, 3, l.host)
	var beating sync.WaitGroup
	t.Cleanup(beating.Wait)
	for range 30 {
		provider := l.provider()
		beating.Go(func() { keepBeating(t.Context(), c[2], "orders", provider) })
	}
	for _, n := range c {
		awaitListed(t, n, 30, "orders")
	}

	l.drop(c[2], c[1])
	throughout(badLinkTime, func() { requireListed(t, c, 30, "orders") })
	named := fmt.Sprintf("the link from %s to %s is down", c[2].Addr(), c[1].Addr())
	for _, n := range c {
		awaitStatus(t, n, "the bad link to be named", func(s status) bool {
			return slices.ContainsFunc(s.Problems, func(problem string) bool { return strings.HasPrefix(problem, named) })
		})
	}
	l.heal(c...)

	fourth := joiner(t, c, l.host)
	fourth.Start()
	c = append(c, fourth)
	throughout(watchTime, func() { requireListed(t, c, 30, "orders") })
	awaitWell(t, c)
}

func TestANodeIsNotReadyBeforeItHasCaughtUp(t *testing.T) {
	t.Parallel()
	c := harness.StartCluster(t, 3)
	c[2].Kill()
	services, metadata := numbered("service", 100), map[string]string{"padding": strings.Repeat("x", 900)}
	for half, n := range c[:2] {
		client := gosdk.Naming(t, []string{n.Addr()})
		for _, service := range services[half*50:][:50] {
			batch := vo.BatchRegisterInstanceParam{ServiceName: service, GroupName: harness.Group}
			ip := harness.IP()
			for port := range 200 {
				instance := gosdk.Instance(service, &harness.Provider{IP: ip, Port: 20000 + port})
				instance.Metadata = metadata
				batch.Instances = append(batch.Instances, instance)
			}
			harness.Eventually(t, "a batch", func() error { _, err := client.BatchRegisterInstance(batch); return err })
		}
	}
	c[2].Start()
	requireListed(t, c[2:], 20_000, services...)
}

func TestAllNodesRestartTogetherOverSlowLinks(t *testing.T) {
	t.Parallel()
	l := newLab(t)
	c := harness.StartCluster(t, 3, l.host)
	services := numbered("service", 50)
	var providers []*harness.Provider
	for range 20 {
		client, provider := gosdk.Naming(t, c.Addrs()), l.provider()
		providers = append(providers, provider)
		for _, service := range services {
			gosdk.Register(t, client, service, provider)
		}
	}
	for _, n := range c {
		l.throttle(n, "4mbit")
	}
	for range fullRestarts {
		c.Kill()
		c.Start()
		awaitStatus(t, c[0], "all clients to be back", func(s status) bool {
			return s.Nodes[0].Connections+s.Nodes[1].Connections+s.Nodes[2].Connections == 20
		})
		for _, n := range c {
			awaitListed(t, n, 1000, services...)
		}
		// The Go SDK 2.3.2 can deadlock if it loses its server in the middle of a replay.
		for _, service := range services {
			c[0].WaitRegistered(service, providers...)
		}
	}
}

// awaitNewPublisher waits until one connection, not the given one, has "orders".
func awaitNewPublisher(t *testing.T, n *harness.Node, old string) string {
	var answer struct{ Data []struct{ ClientID string } }
	harness.Eventually(t, "the client to register again", func() error {
		body, err := call(n, http.MethodGet, "/nacos/v2/ns/client/service/publisher/list", url.Values{"serviceName": {"orders"}})
		if err == nil {
			err = json.Unmarshal([]byte(body), &answer)
		}
		if err == nil && (len(answer.Data) != 1 || answer.Data[0].ClientID == old) {
			err = fmt.Errorf("the publishers are %s", body)
		}
		return err
	})
	return answer.Data[0].ClientID
}

func TestADisabledInstanceStaysDisabled(t *testing.T) {
	t.Parallel()
	c := harness.StartCluster(t, 3)
	proxy := harness.StartProxy(t, c[0].Addr())
	provider := harness.NewProvider(t)
	gosdk.Register(t, gosdk.Naming(t, []string{proxy.Addr()}), "orders", provider)
	instance := url.Values{"serviceName": {"orders"}, "ip": {provider.IP}, "port": {strconv.Itoa(provider.Port)}}
	for _, n := range c {
		n.WaitHealthy("orders", provider.Addr)
	}
	harness.Eventually(t, "the edit", func() error {
		_, err := call(c[1], http.MethodPut, "/nacos/v1/ns/instance?enabled=false", instance)
		return err
	})
	var watches []*gosdk.Watch
	for _, n := range c {
		n.WaitHealthy("orders")
		watches = append(watches, gosdk.Subscribe(t, gosdk.Naming(t, []string{n.Addr()}), "orders"))
	}

	session := awaitNewPublisher(t, c[0], "")
	for _, disturb := range []func(){c[0].Restart, func() { proxy.Reset() }, func() { proxy.Reset() }} {
		disturb()
		session = awaitNewPublisher(t, c[0], session)
		requireListed(t, c, 0, "orders")
	}
	for _, watch := range watches {
		require.Empty(t, slices.Concat(watch.History()...))
	}
	harness.Eventually(t, "the edit to be undone", func() error {
		_, err := call(c[2], http.MethodPut, "/nacos/v1/ns/instance?enabled=true", instance)
		return err
	})
	for _, n := range c {
		n.WaitHealthy("orders", provider.Addr)
	}
}

func TestAClientKeepsItsConfigOnACutOffNode(t *testing.T) {
	t.Parallel()
	l := newLab(t)
	c := harness.StartCluster(t, 3, l.host)
	behind := c[2]
	publish(t, c[0], "limit", "version 1")
	awaitConfig(t, behind, "limit", "version 1")
	l.isolate(behind, c)
	publish(t, c[0], "limit", "version 2")

	l.on(behind, "nft add table ip refuse ; add chain ip refuse in { type filter hook input priority 0 ; } ; "+
		"add rule ip refuse in tcp dport %d reject with tcp reset", harness.GRPCPort)
	watch := gosdk.Listen(t, gosdk.Config(t, []string{c[0].Addr(), behind.Addr()}), "limit")
	watch.Wait("version 2")
	l.on(behind, "nft delete table ip refuse")
	c[0].Kill()
	harness.Eventually(t, "the client to listen on the cut-off node", func() error {
		listeners, err := call(behind, http.MethodGet, "/nacos/v1/cs/configs/listener", url.Values{"dataId": {"limit"}, "group": {harness.Group}})
		if err == nil && strings.Contains(listeners, "{}") {
			err = fmt.Errorf("its listeners are %s", listeners)
		}
		return err
	})
	awaitConfig(t, behind, "limit", "version 1")
	time.Sleep(watchTime)

	l.heal(c...)
	publish(t, behind, "limit", "version 3")
	watch.Wait("version 3")
	require.Equal(t, [][]string{{"version 2"}, {"version 3"}}, watch.History())
}

func TestStopRemoveAndAddAgain(t *testing.T) {
	t.Parallel()
	c := harness.StartCluster(t, 3, harness.WithArgs("--shed-time", "2s"))
	const clients = 60
	for range clients {
		gosdk.Register(t, gosdk.Naming(t, c.Addrs()), "orders", harness.NewProvider(t))
	}
	for _, n := range c {
		awaitListed(t, n, clients, "orders")
	}
	watch := gosdk.Subscribe(t, gosdk.Naming(t, c.Addrs()), "orders")

	leaving := leaderOf(t, c)
	rest := except(c, leaving)
	leaving.Stop()
	require.Contains(t, leaving.Log.String(), "handed-over")
	harness.Eventually(t, "the removal", func() error {
		rest[0].TryRun("cluster", "remove", leaving.Addr())
		if nodes := awaitStatus(t, rest[0], "a status", func(status) bool { return true }).Nodes; len(nodes) != 2 {
			return fmt.Errorf("the nodes are %v", nodes)
		}
		return nil
	})
	awaitStatus(t, rest[0], "the clients to have moved", func(s status) bool {
		return len(s.Nodes) == 2 && s.Nodes[0].Connections+s.Nodes[1].Connections == clients+1
	})

	leaving.Start()
	awaitStatus(t, leaving, "the connections to even out", func(s status) bool {
		return len(s.Nodes) == 3 && min(s.Nodes[0].Connections, s.Nodes[1].Connections, s.Nodes[2].Connections) >= clients/5
	})
	awaitWell(t, c)
	for _, list := range watch.History() {
		require.Len(t, list, clients)
	}
}
