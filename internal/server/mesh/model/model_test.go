package model_test

import (
	"fmt"
	"math"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/rollcall-registry/rollcall/discovery"
	"github.com/rollcall-registry/rollcall/internal/auth"
	"github.com/rollcall-registry/rollcall/internal/naming"
	"github.com/rollcall-registry/rollcall/internal/naming/catalog"
	"github.com/rollcall-registry/rollcall/internal/naming/inspect"
	"github.com/rollcall-registry/rollcall/internal/server/mesh/model"
)

// A source is a real catalog with no node around it, so nothing is ever dialled.
type source struct {
	*catalog.Catalog
	*model.Model
	discovery.ServiceDiscovery
	changed func(catalog.ServiceKey)
}

type reader struct{ *source }

func (r reader) Services(string) []catalog.Summary { return slices.Collect(r.Catalog.Services) }

func (r reader) Detail(key catalog.ServiceKey) (naming.Detail, bool) {
	summary, exists := r.Summary(key)
	return naming.Detail{Summary: summary, Instances: r.Listings(key)}, exists
}

func (reader) Track(catalog.ServiceKey, auth.Client) *naming.Tracker { return nil }

func (reader) Resolved(catalog.ServiceKey) {}

func (r reader) Watch(changed func(catalog.ServiceKey)) func() {
	r.changed = changed
	return func() {}
}

func newSource(nacosHosts bool) *source {
	s := &source{Catalog: catalog.NewCatalog(), changed: func(catalog.ServiceKey) {}}
	s.Model = model.New(reader{s}, model.Options{
		Suffix: "nacos", AliasSuffixes: []string{"myservice.com"}, NacosHosts: nacosHosts, Exposes: func(string) bool { return true },
	})
	s.ServiceDiscovery = s.Discovery(func(catalog.ServiceKey) bool { return true })
	return s
}

func named(name string) catalog.ServiceKey {
	return catalog.ServiceKey{Namespace: "public", Group: "DEFAULT_GROUP", Name: name}
}

// instance takes metadata as name=value.
func instance(ip string, port int, metadata ...string) catalog.Instance {
	i := catalog.Instance{Weight: 1, Healthy: true, Enabled: true, Ephemeral: true}
	values := map[string]string{}
	i.Place = catalog.Place{Addr: catalog.Addr{IP: ip, Port: port}, Cluster: "DEFAULT"}
	for _, pair := range metadata {
		name, value, _ := strings.Cut(pair, "=")
		values[name] = value
	}
	i.Metadata = catalog.NewMetadata(values)
	return i
}

func (s *source) add(key catalog.ServiceKey, instances ...catalog.Instance) {
	for _, i := range instances {
		s.SetEphemeral(key, i.Addr, []*catalog.Instance{&i})
	}
	s.Publish(s.changed)
}

func (s *source) alias(key catalog.ServiceKey, host string, since uint64) {
	s.SetSettings(key, catalog.Settings{Ephemeral: true, Metadata: map[string]string{"mesh.hosts": host}, AliasSince: map[string]uint64{host: since}})
	s.Publish(s.changed)
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func addresses(instances []discovery.ServiceInstance, err error) (all []string) {
	for _, i := range must(instances, err) {
		all = append(all, i.Endpoint.Address)
	}
	return all
}

func TestPilotsExample(t *testing.T) {
	const host, a, b, c, d = "catalog.myservice.com", "127.16.0.1", "127.16.0.2", "127.16.0.3", "127.16.0.4"
	ctx, s := t.Context(), newSource(false)
	s.add(named("catalog"), instance(a, 8888, "foo=bar"), instance(b, 8888, "foo=bar"), instance(c, 8888, "kitty=cat"), instance(d, 8888, "kitty=cat"))
	s.alias(named("catalog"), host, 1)

	all := must(s.InstancesByPort(ctx, host, 80, nil))
	require.Equal(t, []string{a, b, c, d}, addresses(all, nil))
	require.Equal(t, discovery.ServiceInstance{
		Service: must(s.GetService(ctx, host)), ServicePort: discovery.Port{Name: "http", Port: 80, Protocol: discovery.HTTP},
		Endpoint: discovery.Endpoint{Address: a, Port: 8888, Weight: 100, Labels: discovery.Labels{"foo": "bar", "cluster": "DEFAULT"}},
	}, all[0])
	require.Equal(t, []string{a, b}, addresses(s.InstancesByPort(ctx, host, 80, discovery.LabelSets{{"foo": "bar"}})))
	require.Equal(t, []string{a, b, c, d}, addresses(s.InstancesByPort(ctx, host, 80, discovery.LabelSets{{"foo": "bar"}, {"kitty": "cat"}})))
	require.Empty(t, addresses(s.InstancesByPort(ctx, host, 80, discovery.LabelSets{{"foo": "bar", "kitty": "cat"}})))
	require.Empty(t, addresses(s.InstancesByPort(ctx, host, 8888, nil)))
	require.Equal(t, []string{c}, addresses(s.GetProxyServiceInstances(ctx, discovery.Proxy{IP: c})))
	require.Empty(t, addresses(s.GetProxyServiceInstances(ctx, discovery.Proxy{IP: "127.16.0.5"})))
}

func TestHostNames(t *testing.T) {
	for key, want := range map[catalog.ServiceKey]string{
		named("order-service"):                                "order-service.default-group.public.nacos",
		named("order_service"):                                "order-service--e896b9aff5ee8dd8.default-group.public.nacos",
		named("Order-Service"):                                "order-service--577cc5d6d6f9a999.default-group.public.nacos",
		named("providers:com.foo.DemoService:1.0.0:"):         "providers-com-foo-demoservice-1-0-0--721ec921a7aece9e.default-group.public.nacos",
		{Namespace: "dev", Group: "default-group", Name: "a"}: "a.default-group--ff7d8346945c1506.dev.nacos",
	} {
		s := newSource(false)
		s.add(key, instance("127.0.0.1", 1))
		require.Equal(t, inspect.MeshReport{Hosts: []string{want + ":80"}}, s.Report(key))
	}
}

func FuzzAnyServiceGetsAValidHost(f *testing.F) {
	f.Add("providers:com.example.Cart::", "订单", "methods", "add,list")
	f.Add(strings.Repeat("a-", 200), "--", "istio.io/rev", "x")
	valid := regexp.MustCompile(`^([a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?\.){3}nacos:80$`)
	f.Fuzz(func(t *testing.T, name, group, label, value string) {
		s, key := newSource(false), catalog.ServiceKey{Namespace: "public", Group: group, Name: name}
		s.add(key, instance("127.0.0.1", 1, "x"+label+"="+value))
		require.Regexp(t, valid, s.Report(key).Hosts[0])
	})
}

func TestInvalidLabelsAreLeftOutAndTheInstanceKept(t *testing.T) {
	s, key := newSource(false), named("providers:com.example.Cart::")
	s.add(key, instance("127.0.0.1", 20881, "protocol=dubbo", "methods=add,list", "side=provider", "cluster=mine",
		"security.istio.io/tlsMode=disabled", "istio-locality=a", "example.com/team=cart", "bad key=x"))
	service := must(s.ServiceDiscovery.Services(t.Context()))[0]
	require.Equal(t, discovery.Labels{"protocol": "dubbo", "side": "provider", "cluster": "DEFAULT", "example.com/team": "cart"},
		must(s.InstancesByPort(t.Context(), service.Hostname, 20880, nil))[0].Endpoint.Labels)
}

func TestWhichInstancesBecomeEndpoints(t *testing.T) {
	s, key := newSource(false), named("orders")
	with := func(i catalog.Instance, change func(*catalog.Instance)) catalog.Instance { change(&i); return i }
	s.add(key,
		with(instance("127.0.0.1", 1), func(i *catalog.Instance) { i.Weight = 0.001 }),
		with(instance("::ffff:127.0.0.2", 1), func(i *catalog.Instance) { i.Weight, i.Cluster = 3, "east" }),
		instance("127.0.0.2", 1),
		with(instance("127.0.0.3", 1), func(i *catalog.Instance) { i.Weight = 0 }),
		with(instance("127.0.0.4", 1), func(i *catalog.Instance) { i.Healthy = false }),
		with(instance("127.0.0.5", 1), func(i *catalog.Instance) { i.Enabled = false }),
		instance("127.0.0.6", 0), instance("localhost", 1))
	endpoints := func() (all []string) {
		for _, i := range must(s.InstancesByPort(t.Context(), "orders.default-group.public.nacos", 80, nil)) {
			all = append(all, fmt.Sprint(i.Endpoint.Address, " ", i.Endpoint.Weight, i.Endpoint.Locality.Zone))
		}
		return all
	}
	require.Equal(t, []string{"127.0.0.1 1", "127.0.0.2 300east"}, endpoints())
	require.Len(t, s.Report(key).Problems, 2)

	s.SetSettings(key, catalog.Settings{Configured: true, ProtectThreshold: 0.9})
	s.add(key)
	require.Contains(t, endpoints(), "127.0.0.4 100", "the protect threshold applies as it does for SDKs")

	s.add(key, with(instance("127.0.0.1", 1), func(i *catalog.Instance) { i.Weight = math.MaxFloat64 }), with(instance("127.0.0.7", 1), func(i *catalog.Instance) { i.Weight = 1e12 }))
	var sum uint64
	for _, i := range must(s.InstancesByPort(t.Context(), "orders.default-group.public.nacos", 80, nil)) {
		sum += uint64(i.Endpoint.Weight)
	}
	require.LessOrEqual(t, sum, uint64(math.MaxUint32))
}

func TestOldestClaimToAnAliasWins(t *testing.T) {
	s := newSource(false)
	s.alias(named("a"), "shop.myservice.com", 9)
	s.alias(named("b"), "shop.myservice.com", 3)
	s.alias(named("c"), "bank.example.com", 1)
	require.Equal(t, "b", must(s.GetService(t.Context(), "SHOP.myservice.com")).Name)
	require.Contains(t, s.Report(named("a")).Problems[0], "belongs to another service")
	require.Nil(t, must(s.GetService(t.Context(), "bank.example.com")))
	require.Contains(t, s.Report(named("c")).Problems[0], "--mesh-alias-suffixes")

	s.Forget(named("b"))
	s.add(named("b"))
	require.Equal(t, "a", must(s.GetService(t.Context(), "shop.myservice.com")).Name)
}

func TestNacosHosts(t *testing.T) {
	s := newSource(true)
	s.add(named("orders"), instance("127.0.0.1", 8081), instance("127.0.0.2", 8080))
	require.Equal(t, []string{"orders.DEFAULT-GROUP.public.nacos:8080"}, s.Report(named("orders")).Hosts)

	dotted, twin := catalog.ServiceKey{Namespace: "n", Group: "c", Name: "a.b"}, catalog.ServiceKey{Namespace: "n", Group: "b.c", Name: "a"}
	s.add(dotted, instance("127.0.0.1", 7))
	require.Contains(t, s.Report(dotted).Hosts, "a.b.c.n.nacos:7")
	s.add(twin, instance("127.0.0.1", 7))
	require.Nil(t, must(s.GetService(t.Context(), "a.b.c.n.nacos")), "an ambiguous name goes to neither")
	require.Len(t, s.Report(twin).Hosts, 1)
}

func TestWorkloadQueries(t *testing.T) {
	ctx, s := t.Context(), newSource(false)
	s.add(named("a"), instance("127.0.0.1", 80, "management.port=9090", "management.context-path=/m", "region=eu", "zone=eu-1"))
	s.add(named("b"), instance("127.0.0.1", 81, "management.port=80"))
	stored := instance("127.0.0.1", 82)
	stored.Ephemeral = false
	s.PutPersistent(named("c"), stored)
	s.SetSettings(named("c"), catalog.Settings{Clusters: map[string]catalog.ClusterSettings{"DEFAULT": {Check: catalog.Check{Type: catalog.CheckHTTP, Port: 83, Path: "up"}}}})
	s.add(named("c"))

	require.Equal(t, []discovery.Port{{Name: "management", Port: 9090, Protocol: discovery.HTTP}}, must(s.ManagementPorts(ctx, "127.0.0.1")))
	require.Equal(t, []discovery.Probe{{Port: 80, Path: "/actuator/health"}, {Port: 83, Path: "/up"}, {Port: 9090, Path: "/m/actuator/health"}},
		must(s.WorkloadHealthCheckInfo(ctx, "127.0.0.1")))
	own := discovery.Locality{Region: "us"}
	require.Equal(t, "eu/eu-1/", must(s.GetProxyLocality(ctx, discovery.Proxy{IP: "127.0.0.1", Locality: own})).String())
	require.Equal(t, own, must(s.GetProxyLocality(ctx, discovery.Proxy{IP: "127.0.0.2", Locality: own})))
}

func TestOneChangeRebuildsOneService(t *testing.T) {
	s := newSource(false)
	for i := range 100 {
		s.add(named(fmt.Sprint("s", i)), instance("127.0.0.1", 1, "protocol=tri"))
	}
	before := s.Exposed().Hosts()
	s.SetEphemeral(named("s0"), instance("127.0.0.1", 1).Addr, nil)
	s.add(named("s0"))
	after := s.Exposed().Hosts()
	require.Equal(t, 101, s.Exposed().Rebuilds())
	require.NotSame(t, before[0], after[0])
	require.Equal(t, before[0].Ports, after[0].Ports, "an emptied service keeps its ports")
	require.True(t, slices.Equal(before[1:], after[1:]))
}

func TestServiceOfHostNamesIsResolvedByDNS(t *testing.T) {
	s := newSource(false)
	s.add(named("db"), instance("LOCALHOST", 1), instance("not_a_host", 1))
	require.True(t, must(s.GetService(t.Context(), "db.default-group.public.nacos")).ByDNS)
	require.Equal(t, []string{"localhost"}, addresses(s.InstancesByPort(t.Context(), "db.default-group.public.nacos", 80, nil)))
	require.Contains(t, s.Report(named("db")).Problems[0], "not_a_host")
}

func TestAnIPThatGetsNoCallsShutsOutNoHostName(t *testing.T) {
	s, down := newSource(false), instance("127.0.0.1", 80)
	down.Healthy = false
	s.add(named("db"), instance("localhost", 80), down, instance("127.0.0.2", 0))
	require.Equal(t, []string{"localhost"}, addresses(s.InstancesByPort(t.Context(), "db.default-group.public.nacos", 80, nil)))
}

func TestChangesThatNobodyReadsAreBounded(t *testing.T) {
	s := newSource(false)
	s.alias(named("old"), "old.myservice.com", 1)
	require.Len(t, must(s.ServiceDiscovery.Services(t.Context())), 2)
	for n := range 30_000 {
		s.changed(named(fmt.Sprint("came-and-went-", n)))
	}
	s.Forget(named("old"))
	s.add(named("old"))
	s.add(named("new"), instance("127.0.0.1", 80))
	services := must(s.ServiceDiscovery.Services(t.Context()))
	require.Len(t, services, 1)
	require.Equal(t, "new", services[0].Name)
	require.Less(t, s.Exposed().Rebuilds(), 11_000)
}
