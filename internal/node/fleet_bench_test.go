package node_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/rollcall-registry/rollcall/internal/auth"
	"github.com/rollcall-registry/rollcall/internal/base/clock"
	"github.com/rollcall-registry/rollcall/internal/config"
	"github.com/rollcall-registry/rollcall/internal/config/editor"
	"github.com/rollcall-registry/rollcall/internal/config/listen"
	"github.com/rollcall-registry/rollcall/internal/naming"
	"github.com/rollcall-registry/rollcall/internal/naming/catalog"
	"github.com/rollcall-registry/rollcall/internal/ops"
	"github.com/rollcall-registry/rollcall/internal/server/nacos"
)

// The fleet has 100,000 instances and 500,000 subscriptions. Its services have ten
// instances each, except "payment", which has 1,000 and to which all subscribe.
// Each service has a config of its name. All listen to "payment", and to four others.
const (
	fleetClients, fleetServices                   = 10_000, 10_000
	instancesEach, subscriptionsEach, listensEach = 10, 50, 5
	paymentProviders                              = 1000
)

func serviceName(n int) string {
	if n == 0 {
		return "payment"
	}
	return fmt.Sprint("service-", n)
}

// anyOther picks a name, but not the first.
func anyOther(n int) string { return serviceName(1 + n%(fleetServices-1)) }

func fleetClient(n int) auth.Client {
	ip := fmt.Sprintf("127.1.%d.%d", n/250, 1+n%250)
	if n == 0 {
		ip = paymentIP
	}
	return auth.Client{ConnID: "1700000000000_" + ip + "_40000", IP: ip, App: fmt.Sprint("app-", n/10), Agent: "Nacos-Java-Client:v2.5.1"}
}

// acking is a client that acknowledges every push at once.
type acking[M any] struct{}

func (acking[M]) Send(_ M, _ time.Duration, done func(error)) { done(nil) }
func (acking[M]) Flush()                                      {}

// populate calls the operations directly, so the fleet needs no sockets.
func populate(b *testing.B, user visitor) {
	operations, ctx := user.node.Ops(), b.Context()
	callerOf := func(n int) auth.Caller {
		return auth.Caller{Client: fleetClient(n), Credentials: auth.Credentials{Token: user.token}}
	}
	configOf := func(name string) config.Key { return config.Key{Namespace: "public", Group: "PAY", DataID: name} }
	for first := 0; first < fleetServices; first += 100 {
		release := ops.ReleaseRequest{ConfigName: ops.NameConfig(configOf(fmt.Sprint("release-", first))), Body: editor.Release{NoCheck: true}}
		for n := first; n < first+100; n++ {
			release.Body.Files = append(release.Body.Files, editor.File{DataID: serviceName(n), Content: strings.Repeat(fmt.Sprintf("key-%d: some value\n", n), 50)})
		}
		_, err := ops.PutRelease.Do(ctx, operations, callerOf(0), release)
		require.NoError(b, err)
	}

	sessions := make([]*naming.Session, fleetClients)
	for n := range sessions {
		sessions[n] = operations.OpenSession(fleetClient(n), acking[naming.List]{})
	}
	heard := 0
	go clock.Every(ctx, 10*time.Millisecond, func() { // Each gives a sign of life every 5 s, as an SDK does.
		for range fleetClients / 500 {
			heard++
			sessions[heard%fleetClients].Heard()
		}
	})
	for n, session := range sessions {
		for i := range instancesEach {
			name := anyOther(n*instancesEach + i)
			if i == 0 && n < paymentProviders {
				name = serviceName(0)
			}
			_, err := ops.RegisterInSession.Do(ctx, operations, callerOf(n), ops.SessionRegistration{ServiceKey: nacos.ServiceKey("", "PAY", name), Session: session, Instances: []catalog.Instance{{
				Place: catalog.Place{Addr: catalog.Addr{IP: fleetClient(n).IP, Port: 8080}}, Weight: 1, Healthy: true, Enabled: true,
				Metadata: catalog.NewMetadata(map[string]string{
					"zone": "eu-west-1a", "preserved.register.source": "SPRING_CLOUD", "build": fmt.Sprintf("%022d%022d", n, i),
				}),
			}}})
			require.NoError(b, err)
		}
	}
	for n, session := range sessions {
		caller, name := callerOf(n), serviceName(0)
		var watches []listen.Watch
		for i := range subscriptionsEach {
			_, err := ops.Subscribe.Do(ctx, operations, caller, ops.SessionQuery{ServiceKey: nacos.ServiceKey("", "PAY", name), Session: session})
			require.NoError(b, err)
			if i < listensEach {
				watches = append(watches, listen.Watch{Key: configOf(name)})
			}
			name = anyOther(n*subscriptionsEach + i)
		}
		operations.ConnectConfigs(caller.ConnID, acking[listen.Watch]{})
		_, err := ops.ListenToConfigs.Do(ctx, operations, caller, ops.ConfigWatches{Watches: watches})
		require.NoError(b, err)
	}
	stats, err := ops.RegistryStats.Do(ctx, operations, callerOf(0), ops.None{})
	require.NoError(b, err)
	require.Equal(b, [2]int{100_000, 500_000}, [2]int{stats.Instances, stats.Subscriptions})
}
