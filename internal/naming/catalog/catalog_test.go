package catalog_test

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rollcall-registry/rollcall/internal/naming/catalog"
)

type row struct {
	key catalog.ServiceKey
	catalog.Place
}

// plain is the catalog without indexes or caches.
type plain struct {
	instances map[row]catalog.Instance
	weights   map[row]float64
	drained   map[row]bool
}

func (p plain) list(key catalog.ServiceKey) []catalog.Instance {
	list := []catalog.Instance{}
	for r, i := range p.instances {
		if w, ok := p.weights[r]; ok {
			i.Weight = w
		}
		if r.key == key && i.Enabled && !p.drained[row{key, catalog.Place{Addr: r.Addr}}] {
			list = append(list, i)
		}
	}
	slices.SortFunc(list, func(a, b catalog.Instance) int { return a.Compare(b.Place) })
	return list
}

func (p plain) servicesAt(ip string) []catalog.ServiceKey {
	keys := map[catalog.ServiceKey]bool{}
	for r := range p.instances {
		if r.IP == ip {
			keys[r.key] = true
		}
	}
	return slices.SortedFunc(maps.Keys(keys), catalog.ServiceKey.Compare)
}

func TestIndexesAndViewsMatchARecount(t *testing.T) {
	keys := []catalog.ServiceKey{{Name: "ephemeral-a"}, {Name: "ephemeral-b"}, {Name: "persistent"}}
	for seed := range uint64(50) {
		rng := rand.New(rand.NewPCG(seed, 0))
		indexed := catalog.NewCatalog()
		model := plain{map[row]catalog.Instance{}, map[row]float64{}, map[row]bool{}}
		views := map[catalog.ServiceKey]*catalog.View{}
		for range 200 {
			key := keys[rng.IntN(len(keys))]
			place := catalog.Place{
				Addr:    catalog.Addr{IP: fmt.Sprint("127.0.0.", rng.IntN(3)), Port: rng.IntN(2)},
				Cluster: []string{"a", "b"}[rng.IntN(2)],
			}
			changeBoth(rng, indexed, model, key, place)

			var changed []catalog.ServiceKey
			indexed.Publish(func(k catalog.ServiceKey) { changed = append(changed, k) })
			for _, k := range keys {
				view, before := indexed.View(k), views[k]
				require.Equal(t, model.list(k), view.Instances, "seed %d", seed)
				if before != nil && len(view.Instances) > 0 {
					same := slices.Equal(before.Instances, view.Instances)
					require.Equal(t, same, before == view, "a view is new exactly when it differs")
					require.True(t, same || slices.Contains(changed, k), "every change is announced")
				}
				views[k] = view
			}
			require.Equal(t, model.servicesAt(place.IP), indexed.ServicesAt(place.IP), "seed %d", seed)
			services, addresses := indexed.Size()
			for summary := range indexed.Services {
				services, addresses = services-1, addresses-summary.Addresses
			}
			require.True(t, services == 0 && addresses == 0, "the kept counts equal a recount, seed %d", seed)
		}
	}
}

func changeBoth(rng *rand.Rand, indexed *catalog.Catalog, model plain, key catalog.ServiceKey, place catalog.Place) {
	at, persistent := row{key, place}, key.Name == "persistent"
	instance := catalog.Instance{Place: place, Weight: float64(rng.IntN(2)), Enabled: rng.IntN(5) > 0, Healthy: true, Ephemeral: !persistent}
	action := rng.IntN(8)
	if action < 5 {
		maps.DeleteFunc(model.instances, func(r row, _ catalog.Instance) bool { return r.key == key && r.Addr == place.Addr })
	}
	switch {
	case action < 3 && persistent:
		model.instances[at] = instance
		indexed.PutPersistent(key, instance)
	case action < 3:
		model.instances[at] = instance
		indexed.SetEphemeral(key, place.Addr, []*catalog.Instance{&instance})
	case action < 5 && persistent:
		indexed.DeletePersistent(key, place.Addr)
	case action < 5:
		indexed.SetEphemeral(key, place.Addr, nil)
	case action == 5:
		model.weights[at] = 9
		indexed.SetEdit(key, place, catalog.Edit{Weight: new(9.0)})
	case action == 6:
		delete(model.weights, at)
		indexed.SetEdit(key, place, catalog.Edit{})
		indexed.Forget(key)
	default:
		drained := rng.IntN(3) == 0
		model.drained[row{key, catalog.Place{Addr: place.Addr}}] = drained
		indexed.SetDrained(key, place.Addr, drained)
	}
}

func TestProtectThreshold(t *testing.T) {
	indexed, key := catalog.NewCatalog(), catalog.ServiceKey{Name: "orders"}
	for port, cluster := range []string{"a", "a", "a", "b"} {
		place := catalog.Place{Addr: catalog.Addr{IP: "127.0.0.1", Port: port}, Cluster: cluster}
		indexed.PutPersistent(key, catalog.Instance{Place: place, Enabled: true, Healthy: port >= 2})
	}
	healthy := func(f catalog.Filter) (n int, protected bool) {
		indexed.Publish(func(catalog.ServiceKey) {})
		instances, protected := indexed.View(key).Select(f)
		return len(slices.DeleteFunc(slices.Clone(instances), func(i catalog.Instance) bool { return !i.Healthy })), protected
	}
	expect := func(f catalog.Filter, want int, wantProtected bool) {
		t.Helper()
		n, protected := healthy(f)
		require.Equal(t, want, n)
		require.Equal(t, wantProtected, protected)
	}
	expect(catalog.Filter{}, 2, false)
	indexed.SetSettings(key, catalog.Settings{Configured: true, ProtectThreshold: 0.4})
	expect(catalog.Filter{}, 2, false)
	expect(catalog.Filter{Clusters: "a,c"}, 3, true)
	expect(catalog.Filter{Clusters: "c"}, 0, false)
	indexed.SetSettings(key, catalog.Settings{Configured: true, ProtectThreshold: 0.5})
	expect(catalog.Filter{}, 4, true)
	expect(catalog.Filter{HealthyOnly: true}, 2, false)
	require.False(t, indexed.View(key).Instances[0].Healthy, "protection leaves the view alone")
}

func TestReadersSeeOnlyWhatIsPublished(t *testing.T) {
	c, key := catalog.NewCatalog(), catalog.ServiceKey{Name: "orders"}
	addr := func(port int) catalog.Addr { return catalog.Addr{IP: "127.0.0.1", Port: port} }
	put := func(port int) {
		c.SetEphemeral(key, addr(port), []*catalog.Instance{{Place: catalog.Place{Addr: addr(port)}, Enabled: true}})
		c.Publish(func(catalog.ServiceKey) {})
	}
	put(0)
	var stop atomic.Bool
	var reader sync.WaitGroup
	reader.Go(func() {
		for !stop.Load() {
			assert.Len(t, c.View(key).Instances, 1)
		}
	})
	for port := range 200 {
		c.SetEphemeral(key, addr(port), nil)
		runtime.Gosched()
		put(port + 1)
	}
	stop.Store(true)
	reader.Wait()
}

// The servers survive a panic in a request, but a second Unlock would end the process.
func TestPublishGoesOnAfterAWatcherPanics(t *testing.T) {
	c, orders, stock := catalog.NewCatalog(), catalog.ServiceKey{Name: "orders"}, catalog.ServiceKey{Name: "stock"}
	instance := catalog.Instance{Place: catalog.Place{Addr: catalog.Addr{IP: "127.0.0.1", Port: 1}}, Enabled: true}
	c.PutPersistent(orders, instance)
	require.Panics(t, func() { c.Publish(func(catalog.ServiceKey) { panic("in a watcher") }) })

	var changed []catalog.ServiceKey
	c.PutPersistent(stock, instance)
	c.Publish(func(key catalog.ServiceKey) { changed = append(changed, key) })
	require.Equal(t, []catalog.ServiceKey{stock}, changed)
	require.Len(t, c.View(orders).Instances, 1)
}
