package spring_test

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/rollcall-registry/rollcall/test/harness"
)

// A shop is a Gateway before "orders", a provider with the starter. Both call "backend".
type shop struct {
	node            *harness.Node
	gateway, orders *app
	// callers has the application behind each kind of client.
	callers map[string]*app
}

func trafficApp(l line, module, name string, args ...string) testApp {
	return testApp{line: l, module: module, name: name, args: append([]string{
		"--spring.profiles.active=traffic", "--spring.config.import=optional:nacos:" + name + ".yaml",
	}, args...)}
}

// startShop gives each line another kind of registry, and other optional parts of Spring.
func startShop(t *testing.T, l line) *shop {
	s := &shop{}
	orders := trafficApp(l, "servlet", "orders", "--app.slow-start=true", "--rollcall.provider.warm-up=2s",
		"--rollcall.provider.ready-timeout=1h", "--rollcall.provider.drain-timeout=80s",
		"--spring.application.version=1.4", "--rollcall.identity.labels.team=订单 & co")
	gateway := trafficApp(l, "gateway", "gateway")
	var address string
	switch l {
	case boot2: // Logins are on, and the applications may write only their own service.
		s.node = harness.StartNode(t, harness.WithAuth())
		create := s.node.Command("user", "create", "shop")
		create.Stdin = strings.NewReader("shop-secret\n")
		require.NoError(t, create.Run())
		for resource, action := range map[string]string{"*": "r", "naming/orders": "w", "naming/gateway": "w"} {
			s.node.Run("role", "grant", "shops", "public:*:"+resource, action)
		}
		s.node.Run("role", "give", "shops", "shop")
		login := []string{"--spring.cloud.nacos.username=shop", "--spring.cloud.nacos.password=shop-secret"}
		orders.args, gateway.args = append(orders.args, login...), append(gateway.args, login...)
		orders.without, address = []string{"caffeine"}, s.node.Addr()
	case boot3: // Logins are observed, and the applications have none.
		s.node = harness.StartNode(t, harness.WithAuth(), func(n *harness.Node) { n.Args[slices.Index(n.Args, "on")] = "observe" })
		gateway.args = append(gateway.args, "--spring.cloud.loadbalancer.nacos.enabled=true")
		orders.args = append(orders.args, "--spring.main.lazy-initialization=true",
			"--management.server.port=18081", "--management.server.address=${server.address}")
		orders.without, address = []string{"spring-retry"}, s.node.Addr()
	case boot4: // Each connection, of HTTP or gRPC, reaches another node.
		nodes := harness.StartCluster(t, 3)
		s.node, address = nodes[0], harness.StartProxy(t, nodes.Addrs()...).Addr()
	}
	s.orders, s.gateway = orders.start(t, address), gateway.start(t, address)
	s.orders.waitStarted(t)
	s.gateway.waitStarted(t)
	s.callers = map[string]*app{"feign": s.orders, "template": s.orders, "gateway": s.gateway, "webclient": s.gateway}
	if l != boot2 {
		s.callers["restclient"] = s.orders
	}
	return s
}

func TestCallersAndProviders(t *testing.T) {
	onEachLine(t, func(t *testing.T, l line) {
		s := startShop(t, l)
		startBackend(t, s.node, "backend", nil)
		leaving := startBackend(t, s.node, "backend", nil)

		step := func(name string, test func(*testing.T)) {
			require.True(t, t.Run(name, test), "the next steps build on it")
		}
		step("listed once ready", s.testReadiness)
		for kind := range s.callers {
			step("drain waits for a call of "+kind, func(t *testing.T) { s.testDrain(t, kind, leaving, false) })
		}
		for _, kind := range []string{"gateway", "webclient"} {
			step("drain ends with a cancelled call of "+kind, func(t *testing.T) { s.testDrain(t, kind, leaving, true) })
		}
		step("names and labels", s.testIdentity)
		step("warm-up", s.testWarmUp)
		step("SIGTERM fails no call", s.testSigterm)
		step("a caller that has stopped is not waited for", func(t *testing.T) {
			said := s.node.TryRun("drain", "backend", leaving.addr)
			require.Zero(t, said.Code, "%s%s", said.Stdout, said.Stderr)
			require.NotContains(t, said.Stdout+said.Stderr, "orders")
		})
		if l == boot2 { // On the others, Alibaba's own sleep would lengthen the test.
			step("a stop without a registry", func(t *testing.T) {
				s.node.Kill()
				s.gateway.Terminate()
				require.Contains(t, s.gateway.log.String(), "De-registering", "as Alibaba does by itself")
				require.NotRegexp(t, "Drained in|callers may still use", s.gateway.log.String())
			})
		}
	})
}

func (s *shop) testReadiness(t *testing.T) {
	awaitInstance(t, s.node, "orders", s.orders, false)
	_, err := s.gateway.get(t.Context(), "/orders/who")
	require.ErrorContains(t, err, "503")

	_, err = s.orders.get(t.Context(), "/finish-start")
	require.NoError(t, err)
	metadata := awaitInstance(t, s.node, "orders", s.orders, true)
	from, err := strconv.ParseInt(metadata["rollcall.warm-up.from"], 10, 64)
	require.NoError(t, err)
	require.Equal(t, fmt.Sprint(from+2000), metadata["rollcall.warm-up.until"])
	awaitAnswerFrom(t, s.gateway, "/orders/who", s.orders.addr)
}

// testDrain drains a backend while one kind of client has a call there.
func (s *shop) testDrain(t *testing.T, kind string, b *backend, cancelled bool) {
	caller := s.callers[kind]
	awaitAnswerFrom(t, caller, "/"+kind+"/who", b.addr)
	release, ended := make(chan struct{}), make(chan error, 1)
	b.held <- release
	call, cancel := context.WithCancel(t.Context())
	defer cancel()
	go func() {
		var err error
		for answer := ""; answer != b.addr && err == nil; {
			answer, err = caller.get(call, "/"+kind+"/hold")
		}
		ended <- err
	}()
	harness.Eventually(t, "the call to arrive", func() error { return harness.Same([]string{fmt.Sprint(len(b.held))}, []string{"0"}) })

	var result verdict
	drained := make(chan error, 1)
	go func() {
		var err error
		result, err = askDrain(s.node, http.MethodPost, "backend", b.addr)
		drained <- err
	}()
	harness.Eventually(t, "the drain to wait for the call alone", func() error {
		v, err := askDrain(s.node, http.MethodGet, "backend", b.addr)
		if err == nil && (len(v.Behind) != 1 || !strings.Contains(v.Behind[0].Why, "calls under way")) {
			err = fmt.Errorf("%+v", v)
		}
		return err
	})
	for range 6 {
		answer, err := caller.get(t.Context(), "/"+kind+"/who")
		require.NoError(t, err)
		require.NotEqual(t, b.addr, answer)
	}
	require.Empty(t, drained)

	if cancelled {
		cancel()
		defer close(release)
	} else {
		close(release)
		require.NoError(t, <-ended)
	}
	require.NoError(t, <-drained)
	require.Empty(t, result.WaitedOut)
	s.node.Run("undrain", "backend", b.addr)
}

func (s *shop) testIdentity(t *testing.T) {
	labels := map[string]string{"version": "1.4", "team": "订单 & co", "ip": s.orders.ip, "port": "18080"}
	var clients []client
	for _, subscriber := range report(t, s.node, "backend").Subscribers {
		require.True(t, subscriber.Confirms)
		clients = append(clients, subscriber.Client)
	}
	require.Contains(t, clients, client{App: "orders", Labels: labels})

	harness.Eventually(t, "the listener's name", func() error {
		said := s.node.TryRun("config", "status", "orders.yaml")
		if !strings.Contains(said.Stdout, " orders ip="+s.orders.ip+` port=18080 team="订单 & co" version=1.4`) {
			return fmt.Errorf("%s%s", said.Stdout, said.Stderr)
		}
		return nil
	})
}

// testWarmUp expects 2 of 120 calls. Round robin alone would give 40.
func (s *shop) testWarmUp(t *testing.T) {
	cold := startBackend(t, s.node, "backend", map[string]string{
		"rollcall.warm-up.from": fmt.Sprint(time.Now().UnixMilli()), "rollcall.warm-up.until": fmt.Sprint(time.Now().Add(24 * time.Hour).UnixMilli()),
	})
	for _, kind := range []string{"feign", "gateway"} {
		count := func(calls int) (n int) {
			for range calls {
				answer, err := s.callers[kind].get(t.Context(), "/"+kind+"/who")
				require.NoError(t, err)
				n += strings.Count(answer, cold.addr)
			}
			return n
		}
		for tries := 0; count(1) == 0; tries++ {
			require.Less(t, tries, 5000, "it gets no calls")
		}
		require.Less(t, count(120), 18, kind)
	}
}

func (s *shop) testSigterm(t *testing.T) {
	sibling := startBackend(t, s.node, "orders", nil)
	awaitAnswerFrom(t, s.gateway, "/orders/who", sibling.addr)
	awaitAnswerFrom(t, s.gateway, "/orders/who", s.orders.addr)
	calls := startTraffic(t, s.gateway, 20*time.Millisecond, "/orders/who", "/orders/who")

	s.orders.Signal(syscall.SIGTERM)
	s.orders.Wait()
	stopped := time.Now()
	harness.Eventually(t, "calls after the stop", func() error {
		return harness.Same([]string{fmt.Sprint(len(calls.since(stopped)) >= 10)}, []string{"true"})
	})
	require.Empty(t, failuresOf(calls.since(time.Time{})))
	_, drained, found := strings.Cut(s.orders.log.String(), "Drained in ")
	require.True(t, found, "it has not drained")
	t.Log("drained in", strings.SplitN(drained, ":", 2)[0])
	require.NotContains(t, drained, "wait time is 10000")
}

// TestBesideACallerWithoutTheStarter has all its applications on one host, as the SDK tells it.
func TestBesideACallerWithoutTheStarter(t *testing.T) {
	node := harness.StartNode(t)
	noSleep := "--spring.cloud.nacos.discovery.graceful-shutdown-wait-time=0"
	plain := trafficApp(boot3, "gateway", "legacy")
	plain.without = []string{"rollcall"}
	off := trafficApp(boot3, "servlet", "off", "--app.slow-start=true", noSleep,
		"--rollcall.callers.enabled=false", "--rollcall.provider.enabled=false", "--rollcall.identity.enabled=false")
	provider := trafficApp(boot3, "servlet", "orders", "--rollcall.provider.drain-timeout=5s")
	provider.ip = harness.IP()
	legacy, switchedOff, orders := plain.start(t, node.Addr()), off.start(t, node.Addr()), provider.start(t, node.Addr())
	startBackend(t, node, "backend", nil)
	leaving := startBackend(t, node, "backend", nil)
	for caller, path := range map[*app]string{legacy: "/gateway/who", switchedOff: "/feign/who", orders: "/feign/who"} {
		caller.waitStarted(t)
		awaitAnswerFrom(t, caller, path, leaving.addr)
	}
	awaitInstance(t, node, "off", switchedOff, true)
	awaitInstance(t, node, "orders", orders, true)
	awaitAnswerFrom(t, legacy, "/orders/who", orders.addr)

	drain := harness.StartProcess(t, node.Command("drain", "backend", leaving.addr), harness.NewLog(t, "drain"))
	harness.Eventually(t, "the drain to wait for those that do not confirm", func() error {
		v, err := askDrain(node, http.MethodGet, "backend", leaving.addr)
		if err != nil {
			return err
		}
		var names []string
		for _, c := range v.WaitedOut {
			names = append(names, c.App+" "+c.Registers)
		}
		for _, l := range v.Behind {
			names = append(names, l.Client.App+" "+l.Client.Registers)
		}
		return harness.Same(names, []string{"unknown legacy", "unknown off"})
	})
	drain.Kill()

	switchedOff.Terminate()
	require.NotContains(t, switchedOff.log.String(), "Drained in")

	// The last instance stops at its timeout, and the next on its address is listed.
	orders.Terminate()
	require.Regexp(t, `callers may still use orders: legacy \S+ \(has the new list`, orders.log.String())
	next := provider.start(t, node.Addr())
	next.waitStarted(t)
	awaitInstance(t, node, "orders", next, true)
}
