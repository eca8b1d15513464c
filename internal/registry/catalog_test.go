package registry_test

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/rollcall-registry/rollcall/internal/registry"
)

type row struct {
	key registry.ServiceKey
	registry.Place
}

// plain is the catalog without indexes or caches.
type plain struct {
	instances map[row]registry.Instance
	weights   map[row]float64
	drained   map[row]bool
}

func (p plain) list(key registry.ServiceKey) []registry.Instance {
	list := []registry.Instance{}
	for r, i := range p.instances {
		if w, ok := p.weights[r]; ok {
			i.Weight = w
		}
		if r.key == key && i.Enabled && !p.drained[row{key, registry.Place{Addr: r.Addr}}] {
			list = append(list, i)
		}
	}
	slices.SortFunc(list, func(a, b registry.Instance) int { return a.Compare(b.Place) })
	return list
}

func (p plain) servicesAt(ip string) []registry.ServiceKey {
	keys := map[registry.ServiceKey]bool{}
	for r := range p.instances {
		if r.IP == ip {
			keys[r.key] = true
		}
	}
	return slices.SortedFunc(maps.Keys(keys), registry.ServiceKey.Compare)
}

func TestIndexesAndViewsMatchARecount(t *testing.T) {
	keys := []registry.ServiceKey{{Name: "ephemeral-a"}, {Name: "ephemeral-b"}, {Name: "persistent"}}
	for seed := range uint64(50) {
		rng := rand.New(rand.NewPCG(seed, 0))
		catalog := registry.NewCatalog()
		model := plain{map[row]registry.Instance{}, map[row]float64{}, map[row]bool{}}
		views := map[registry.ServiceKey]*registry.View{}
		for range 200 {
			key := keys[rng.IntN(len(keys))]
			place := registry.Place{
				Addr:    registry.Addr{IP: fmt.Sprint("127.0.0.", rng.IntN(3)), Port: rng.IntN(2)},
				Cluster: []string{"a", "b"}[rng.IntN(2)],
			}
			changeBoth(rng, catalog, model, key, place)

			changed := catalog.TakeChanged()
			for _, k := range keys {
				view, before := catalog.View(k), views[k]
				require.Equal(t, model.list(k), view.Instances, "seed %d", seed)
				if before != nil && len(view.Instances) > 0 {
					same := slices.EqualFunc(before.Instances, view.Instances, registry.Instance.Equal)
					require.Equal(t, same, before == view, "a view is new exactly when it differs")
					require.True(t, same || slices.Contains(changed, k), "every change is announced")
				}
				views[k] = view
			}
			require.Equal(t, model.servicesAt(place.IP), catalog.ServicesAt(place.IP), "seed %d", seed)
			services, addresses := catalog.Size()
			for summary := range catalog.Services() {
				services, addresses = services-1, addresses-summary.Addresses
			}
			require.True(t, services == 0 && addresses == 0, "the kept counts equal a recount, seed %d", seed)
		}
	}
}

func changeBoth(rng *rand.Rand, catalog *registry.Catalog, model plain, key registry.ServiceKey, place registry.Place) {
	at, persistent := row{key, place}, key.Name == "persistent"
	instance := registry.Instance{Place: place, Weight: float64(rng.IntN(2)), Enabled: rng.IntN(5) > 0, Healthy: true, Ephemeral: !persistent}
	action := rng.IntN(8)
	if action < 5 {
		maps.DeleteFunc(model.instances, func(r row, _ registry.Instance) bool { return r.key == key && r.Addr == place.Addr })
	}
	switch {
	case action < 3 && persistent:
		model.instances[at] = instance
		catalog.PutPersistent(key, instance)
	case action < 3:
		model.instances[at] = instance
		catalog.SetEphemeral(key, place.Addr, []*registry.Instance{&instance})
	case action < 5 && persistent:
		catalog.DeletePersistent(key, place.Addr)
	case action < 5:
		catalog.SetEphemeral(key, place.Addr, nil)
	case action == 5:
		model.weights[at] = 9
		catalog.SetEdit(key, place, registry.Edit{Weight: new(9.0)})
	case action == 6:
		delete(model.weights, at)
		catalog.SetEdit(key, place, registry.Edit{})
		catalog.Forget(key)
	default:
		drained := rng.IntN(3) == 0
		model.drained[row{key, registry.Place{Addr: place.Addr}}] = drained
		catalog.SetDrained(key, place.Addr, drained)
	}
}

func TestProtectThreshold(t *testing.T) {
	catalog, key := registry.NewCatalog(), registry.ServiceKey{Name: "orders"}
	for port, cluster := range []string{"a", "a", "a", "b"} {
		place := registry.Place{Addr: registry.Addr{IP: "127.0.0.1", Port: port}, Cluster: cluster}
		catalog.PutPersistent(key, registry.Instance{Place: place, Enabled: true, Healthy: port >= 2})
	}
	healthy := func(f registry.Filter) (n int, protected bool) {
		instances, protected := catalog.View(key).Select(f)
		return len(slices.DeleteFunc(slices.Clone(instances), func(i registry.Instance) bool { return !i.Healthy })), protected
	}
	expect := func(f registry.Filter, want int, wantProtected bool) {
		t.Helper()
		n, protected := healthy(f)
		require.Equal(t, want, n)
		require.Equal(t, wantProtected, protected)
	}
	expect(registry.Filter{}, 2, false)
	catalog.SetSettings(key, registry.Settings{Configured: true, ProtectThreshold: 0.4})
	expect(registry.Filter{}, 2, false)
	expect(registry.Filter{Clusters: "a,c"}, 3, true)
	expect(registry.Filter{Clusters: "c"}, 0, false)
	catalog.SetSettings(key, registry.Settings{Configured: true, ProtectThreshold: 0.5})
	expect(registry.Filter{}, 4, true)
	expect(registry.Filter{HealthyOnly: true}, 2, false)
	require.False(t, catalog.View(key).Instances[0].Healthy, "protection leaves the view alone")
}
