package ephemeral

import (
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/rollcall-registry/rollcall/internal/base/clock"
	"github.com/rollcall-registry/rollcall/internal/naming/catalog"
	"github.com/rollcall-registry/rollcall/internal/naming/distro"
	"github.com/rollcall-registry/rollcall/internal/naming/eviction"
	"github.com/rollcall-registry/rollcall/internal/timeline"
)

type pair struct {
	key  catalog.ServiceKey
	addr catalog.Addr
}

// Sessions share few addresses and services here, so that batches, rival claims
// and holds overlap in every way.
func TestPublisherIndexesMatchARecount(t *testing.T) {
	for seed := range uint64(40) {
		rng := rand.New(rand.NewPCG(seed, 0))
		r := New(distro.Origin{Node: "n1"}, catalog.NewCatalog(), timeline.RecorderFunc(func(timeline.Event) {}))
		sessions := []*Session{r.Connect(), r.Connect(), r.Connect()}
		slots := map[*Session]map[catalog.ServiceKey][]catalog.Instance{}
		var now time.Duration
		for range 300 {
			now += time.Duration(rng.IntN(2000)) * time.Millisecond
			r.Advance(clock.Instant{Wall: time.Unix(1e9, 0).Add(now), Elapsed: now, Ran: now})
			n := rng.IntN(len(sessions))
			s, key := sessions[n], catalog.ServiceKey{Name: fmt.Sprint(rng.IntN(3))}
			batch := make([]catalog.Instance, 1+rng.IntN(3))
			for i := range batch {
				place := catalog.Place{Addr: catalog.Addr{IP: "127.0.0.1", Port: rng.IntN(4)}, Cluster: fmt.Sprint(rng.IntN(2))}
				batch[i] = catalog.Instance{Place: place, Enabled: true, Healthy: true}
			}
			if slots[s] == nil {
				slots[s] = map[catalog.ServiceKey][]catalog.Instance{}
			}
			r.Heard(s)
			switch rng.IntN(8) {
			case 0:
				r.Disconnect(s, eviction.Closed)
				delete(slots, s)
				sessions[n] = r.Connect()
			case 1:
				r.Deregister(s, Publisher{}, key, batch[0].Addr)
				delete(slots[s], key)
			case 2:
				r.RegisterBeating(Publisher{}, key, batch[0])
			case 3:
				r.DeregisterBeating(Publisher{}, key, batch[0].Addr)
			default:
				r.Register(s, Publisher{}, key, batch)
				slots[s][key] = batch
			}
			for _, addr := range r.Tick() {
				r.Probed(addr, []eviction.Answer{eviction.Accepted, eviction.Refused}[addr.Port%2])
			}
			recount(t, r)
			for key, batch := range slots[s] {
				for _, instance := range batch {
					require.Contains(t, Published(r.catalog, key).Instances, instance, "seed %d: a live session's instance is listed", seed)
				}
			}
		}
	}
}

func recount(t *testing.T, r *Registry) {
	t.Helper()
	live, liveAddrs := map[pair]bool{}, map[catalog.Addr]bool{}
	places := map[catalog.ServiceKey]map[catalog.Place]bool{}
	for _, c := range r.AllClaims() {
		at, sound := pair{c.Service, c.Instance.Addr}, c.Hold == "" && !c.Overdue
		live[at], liveAddrs[at.addr] = live[at] || sound, liveAddrs[at.addr] || sound
		if places[at.key] == nil {
			places[at.key] = map[catalog.Place]bool{}
		}
		places[at.key][c.Instance.Place] = true
	}
	add := func(sum tally, sound bool) tally {
		if sum.listed++; !sound {
			sum.lost++
		}
		return sum
	}
	var cluster tally
	for _, sound := range liveAddrs {
		cluster = add(cluster, sound)
	}
	require.Equal(t, cluster, r.cluster)
	services := map[catalog.ServiceKey]tally{}
	for at, sound := range live {
		services[at.key] = add(services[at.key], sound)
	}
	for key, s := range r.services {
		require.Equal(t, services[key], s.tally)
		require.Len(t, Published(r.catalog, key).Instances, len(places[key]))
	}
}
