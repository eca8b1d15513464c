// Package gosdk makes clients of the official Go SDK, version 2, inside the
// test's own process. Each client is one connection, closed when its test ends.
package gosdk

import (
	"net"
	"net/netip"
	"slices"
	"strconv"
	"sync"
	"testing"

	"github.com/nacos-group/nacos-sdk-go/v2/clients"
	"github.com/nacos-group/nacos-sdk-go/v2/clients/config_client"
	"github.com/nacos-group/nacos-sdk-go/v2/clients/naming_client"
	"github.com/nacos-group/nacos-sdk-go/v2/common/constant"
	"github.com/nacos-group/nacos-sdk-go/v2/model"
	"github.com/nacos-group/nacos-sdk-go/v2/vo"
	"github.com/stretchr/testify/require"

	"github.com/rollcall-registry/rollcall/test/harness"
)

// An Option changes the SDK's settings.
type Option = func(*constant.ClientConfig)

// As logs the client in.
func As(user, password string) Option {
	return func(c *constant.ClientConfig) { c.Username, c.Password = user, password }
}

// ApplyEmptyLists makes the client believe an empty list, as the Java SDK does.
// By default the Go SDK ignores one.
func ApplyEmptyLists(c *constant.ClientConfig) { c.UpdateCacheWhenEmpty = true }

func params(t testing.TB, addrs []string, options []Option) vo.NacosClientParam {
	t.Helper()
	dir := harness.ScratchDir(t)
	config := &constant.ClientConfig{CacheDir: dir, LogDir: dir, LogLevel: "error"}
	for _, option := range options {
		option(config)
	}
	var servers []constant.ServerConfig
	for _, addr := range addrs {
		server, err := netip.ParseAddrPort(addr)
		require.NoError(t, err)
		servers = append(servers, constant.ServerConfig{IpAddr: server.Addr().String(), Port: uint64(server.Port())})
	}
	return vo.NacosClientParam{ClientConfig: config, ServerConfigs: servers}
}

// Naming returns a naming client of the nodes with these HTTP addresses.
func Naming(t testing.TB, addrs []string, options ...Option) naming_client.INamingClient {
	t.Helper()
	client, err := clients.NewNamingClient(params(t, addrs, options))
	require.NoError(t, err)
	t.Cleanup(client.CloseClient)
	return client
}

// Config returns a config client of the nodes with these HTTP addresses.
func Config(t testing.TB, addrs []string, options ...Option) config_client.IConfigClient {
	t.Helper()
	client, err := clients.NewConfigClient(params(t, addrs, options))
	require.NoError(t, err)
	t.Cleanup(client.CloseClient)
	return client
}

// Instance describes p as a healthy, ephemeral instance of service.
func Instance(service string, p *harness.Provider) vo.RegisterInstanceParam {
	return vo.RegisterInstanceParam{
		ServiceName: service, GroupName: harness.Group,
		Ip: p.IP, Port: uint64(p.Port),
		Weight: 1, Enable: true, Healthy: true, Ephemeral: true,
	}
}

// Register registers Instance(service, p).
func Register(t testing.TB, client naming_client.INamingClient, service string, p *harness.Provider) {
	t.Helper()
	done, err := client.RegisterInstance(Instance(service, p))
	require.NoError(t, err)
	require.True(t, done, "the server refused to register %s", p.Addr)
}

// Deregister undoes Register.
func Deregister(t testing.TB, client naming_client.INamingClient, service string, p *harness.Provider) {
	t.Helper()
	instance := Instance(service, p)
	done, err := client.DeregisterInstance(vo.DeregisterInstanceParam{
		ServiceName: service, GroupName: harness.Group, Ip: instance.Ip, Port: instance.Port, Ephemeral: true,
	})
	require.NoError(t, err)
	require.True(t, done, "the server refused to deregister %s", p.Addr)
}

// A Watch records what the SDK tells a listener: for a service each list of
// healthy ip:port pairs, and for a config each content, as a list of one.
type Watch struct {
	t    testing.TB
	name string

	mu   sync.Mutex
	seen [][]string
}

// Subscribe watches a service.
func Subscribe(t testing.TB, client naming_client.INamingClient, service string) *Watch {
	t.Helper()
	w := &Watch{t: t, name: service}
	require.NoError(t, client.Subscribe(&vo.SubscribeParam{
		ServiceName: service, GroupName: harness.Group,
		SubscribeCallback: func(instances []model.Instance, _ error) {
			var addrs []string
			for _, instance := range instances {
				if instance.Healthy {
					addrs = append(addrs, net.JoinHostPort(instance.Ip, strconv.FormatUint(instance.Port, 10)))
				}
			}
			w.record(addrs)
		},
	}))
	return w
}

// Listen watches a config. The SDK sends its first listen up to 5 s later.
func Listen(t testing.TB, client config_client.IConfigClient, dataID string) *Watch {
	t.Helper()
	w := &Watch{t: t, name: dataID}
	require.NoError(t, client.ListenConfig(vo.ConfigParam{
		DataId: dataID, Group: harness.Group,
		OnChange: func(_, _, _, content string) { w.record([]string{content}) },
	}))
	return w
}

func (w *Watch) record(value []string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.seen = append(w.seen, value)
}

// History returns all that the listener was told, oldest first.
func (w *Watch) History() [][]string {
	w.mu.Lock()
	defer w.mu.Unlock()
	return slices.Clone(w.seen)
}

// Latest returns what the listener was told last, or nil.
func (w *Watch) Latest() []string {
	if seen := w.History(); len(seen) > 0 {
		return seen[len(seen)-1]
	}
	return nil
}

// Wait waits until Latest is want, in any order.
func (w *Watch) Wait(want ...string) {
	w.t.Helper()
	harness.Eventually(w.t, "the listener of "+w.name, func() error { return harness.Same(w.Latest(), want) })
}
