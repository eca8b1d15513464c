package migrate_test

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	clients1 "github.com/nacos-group/nacos-sdk-go/clients"
	constant1 "github.com/nacos-group/nacos-sdk-go/common/constant"
	"github.com/nacos-group/nacos-sdk-go/v2/vo"
	vo1 "github.com/nacos-group/nacos-sdk-go/vo"
	"github.com/stretchr/testify/require"

	"github.com/rollcall-registry/rollcall/test/harness"
	"github.com/rollcall-registry/rollcall/test/harness/gosdk"
)

// An sdk is a naming client of one side.
type sdk struct {
	register, deregister func(*harness.Provider) (bool, error)
	// healthy is the look-up.
	healthy func() ([]string, error)
	close   func()
}

// newSDK returns version 2 of the Go SDK, which holds a gRPC connection, or
// version 1, which sends beats and polls. Nacos 1.4 knows only that.
func newSDK(t *testing.T, on *server, service string, beats bool) sdk {
	if beats || on.major == 1 {
		return newOlderSDK(t, on, service)
	}
	client := gosdk.Naming(t, []string{on.addr}, gosdk.As(harness.AdminUser, on.password), gosdk.ApplyEmptyLists)
	return sdk{
		register: func(p *harness.Provider) (bool, error) { return client.RegisterInstance(gosdk.Instance(service, p)) },
		deregister: func(p *harness.Provider) (bool, error) {
			return client.DeregisterInstance(vo.DeregisterInstanceParam{ServiceName: service, Ip: p.IP, Port: uint64(p.Port), Ephemeral: true})
		},
		healthy: func() (addrs []string, err error) {
			instances, err := client.SelectInstances(vo.SelectInstancesParam{ServiceName: service, HealthyOnly: true})
			for _, i := range instances {
				addrs = append(addrs, fmt.Sprintf("%s:%d", i.Ip, i.Port))
			}
			return addrs, err
		},
		close: client.CloseClient,
	}
}

// olderSDKs guards the globals that version 1 sets as it makes a client.
var olderSDKs sync.Mutex

func newOlderSDK(t *testing.T, on *server, service string) sdk {
	olderSDKs.Lock()
	defer olderSDKs.Unlock()
	dir, addr := harness.ScratchDir(t), netip.MustParseAddrPort(on.addr)
	client, err := clients1.NewNamingClient(vo1.NacosClientParam{
		ClientConfig: &constant1.ClientConfig{
			Username: harness.AdminUser, Password: on.password, CacheDir: dir, LogDir: dir, LogLevel: "error", UpdateCacheWhenEmpty: true, TimeoutMs: 60_000,
		},
		ServerConfigs: []constant1.ServerConfig{{IpAddr: addr.Addr().String(), Port: uint64(addr.Port())}},
	})
	require.NoError(t, err)
	return sdk{
		register: func(p *harness.Provider) (bool, error) {
			return client.RegisterInstance(vo1.RegisterInstanceParam{
				ServiceName: service, Ip: p.IP, Port: uint64(p.Port), ClusterName: "DEFAULT", Weight: 1, Enable: true, Healthy: true, Ephemeral: true,
			})
		},
		deregister: func(p *harness.Provider) (bool, error) {
			return client.DeregisterInstance(vo1.DeregisterInstanceParam{ServiceName: service, Ip: p.IP, Port: uint64(p.Port), Cluster: "DEFAULT", Ephemeral: true})
		},
		healthy: func() (addrs []string, err error) {
			instances, err := client.SelectInstances(vo1.SelectInstancesParam{ServiceName: service, HealthyOnly: true})
			for _, i := range instances {
				addrs = append(addrs, fmt.Sprintf("%s:%d", i.Ip, i.Port))
			}
			return addrs, err
		},
		close: func() {}, // This SDK cannot be closed.
	}
}

// An app provides the fleet's service, and calls it without pause.
type app struct {
	*harness.Provider
	sdk    sdk
	beats  bool
	server *http.Server
	// seen is the list from which it made its last call.
	seen        atomic.Pointer[[]string]
	stopCalling func()
}

// A fleet is apps that call each other, and the count of what failed.
type fleet struct {
	t       *testing.T
	service string
	apps    []*app
	calls   atomic.Int64

	mu       sync.Mutex
	failures []string
}

// startFleet starts four apps on one side. Every second one sends beats.
func startFleet(t *testing.T, on *server, service string) *fleet {
	f := &fleet{t: t, service: service}
	for i := range 4 {
		f.apps = append(f.apps, f.provide(on, harness.IP()+":0", i%2 == 1))
	}
	on.waitList(service, f.addrs())
	for _, a := range f.apps {
		f.call(a)
	}
	t.Cleanup(func() {
		for _, a := range f.apps {
			a.stopCalling()
			_, _ = a.sdk.deregister(a.Provider) // That stops its beats, if nothing else.
		}
	})
	return f
}

func (f *fleet) addrs() (all []string) {
	for _, a := range f.apps {
		all = append(all, a.Addr)
	}
	return all
}

func (f *fleet) provide(on *server, addr string, beats bool) *app {
	listener, err := new(net.ListenConfig).Listen(f.t.Context(), "tcp", addr)
	require.NoError(f.t, err)
	at := listener.Addr().(*net.TCPAddr)
	a := &app{
		Provider: &harness.Provider{IP: at.IP.String(), Port: at.Port, Addr: at.String()}, sdk: newSDK(f.t, on, f.service, beats), beats: beats,
		server: &http.Server{Handler: http.HandlerFunc(func(http.ResponseWriter, *http.Request) {})}, stopCalling: func() {},
	}
	go func() { _ = a.server.Serve(listener) }()
	f.t.Cleanup(func() { _ = a.server.Close() })
	f.insist("a registration", a.sdk.register, a)
	return a
}

// insist repeats a request that timed out on a busy machine, as a framework would.
func (f *fleet) insist(what string, request func(*harness.Provider) (bool, error), a *app) {
	harness.Eventually(f.t, what, func() error {
		if done, err := request(a.Provider); !done || err != nil {
			return cmp.Or(err, errors.New("refused"))
		}
		return nil
	})
}

// call makes an app look the service up and call an instance, until it stops.
// Its first look-up is that of an application that starts, and counts too.
func (f *fleet) call(a *app) {
	ctx, cancel := context.WithCancel(context.WithoutCancel(f.t.Context()))
	var running sync.WaitGroup
	a.stopCalling = func() { cancel(); running.Wait() }
	client := &http.Client{Timeout: harness.Patience, Transport: &http.Transport{DisableKeepAlives: true}}
	running.Go(func() {
		for turn := 0; ctx.Err() == nil; turn++ {
			addrs, err := a.sdk.healthy()
			if err == nil && len(addrs) == 0 {
				err = errors.New("the list is empty")
			}
			if err == nil {
				err = get(client, "http://"+addrs[turn%len(addrs)])
			}
			if f.calls.Add(1); err != nil {
				f.mu.Lock()
				f.failures = append(f.failures, fmt.Sprintf("%s %s: %v", time.Now().Format("15:04:05.000"), a.Addr, err))
				f.mu.Unlock()
			}
			a.seen.Store(&addrs)
			time.Sleep(20 * time.Millisecond)
		}
	})
}

func get(client *http.Client, url string) error {
	resp, err := client.Get(url)
	if err != nil {
		return err
	}
	return resp.Body.Close()
}

// waitSeen waits until every app calls exactly the fleet's apps.
func (f *fleet) waitSeen() {
	f.t.Helper()
	for _, a := range f.apps {
		harness.Eventually(f.t, "the list of "+a.Addr, func() error {
			return harness.Same(*cmp.Or(a.seen.Load(), new([]string)), f.addrs())
		})
	}
}

// leave stops the first apps as a careful deployment does: they deregister, and
// serve until nobody calls them.
func (f *fleet) leave(n int) (gone []*app) {
	f.t.Helper()
	gone, f.apps = slices.Clone(f.apps[:n]), f.apps[n:]
	for _, a := range gone {
		a.stopCalling()
		f.insist("a deregistration", a.sdk.deregister, a)
	}
	f.waitSeen()
	for _, a := range gone {
		require.NoError(f.t, a.server.Close())
		a.sdk.close()
	}
	return gone
}

// moveHalf restarts two apps on another side, at the addresses that they had.
func (f *fleet) moveHalf(from, to *server) {
	f.t.Helper()
	gone := f.leave(2)
	// A restart takes longer than the mirrors need to go.
	from.waitList(f.service, f.addrs())
	to.waitList(f.service, f.addrs())
	for _, a := range gone {
		a = f.provide(to, a.Addr, a.beats)
		f.apps = append(f.apps, a)
		f.call(a)
	}
	f.waitSeen()
}

func (f *fleet) requireNoFailure() {
	f.t.Helper()
	f.mu.Lock()
	defer f.mu.Unlock()
	require.Empty(f.t, f.failures)
	require.Positive(f.t, f.calls.Load())
	f.t.Logf("%d look-ups and calls, and none failed", f.calls.Load())
}
