package bridge

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/rollcall-registry/rollcall/internal/migrate/importer"
	"github.com/rollcall-registry/rollcall/internal/nacosclient"
	"github.com/rollcall-registry/rollcall/internal/naming/catalog"
)

const settle = time.Minute

func spotOf(n int) spot {
	return spot{catalog.ServiceKey{Namespace: "public", Group: "G", Name: "orders"}, catalog.Addr{IP: "127.0.0.2", Port: n}}
}

func running(n int) importer.Registration {
	return importer.Registration{Place: catalog.Place{Addr: spotOf(n).addr, Cluster: "DEFAULT"}, Weight: 1, Healthy: true, Enabled: true, Ephemeral: true}
}

// A world is two servers, which take actions at once, and bridges between them.
type world struct {
	now     time.Time
	servers [2]*view
	cut     [2]bool
	closed  map[spot]bool
	bridges [][2]*mirroring
	writes  int
}

func newWorld(bridges int) *world {
	w := &world{now: time.Unix(1e9, 0), closed: map[spot]bool{}, bridges: make([][2]*mirroring, bridges)}
	for i := range w.servers {
		w.restart(i)
	}
	for i := range bridges {
		w.restartBridge(i)
	}
	return w
}

func (w *world) restart(i int) {
	w.servers[i] = newView(nacosclient.Snapshot{})
	w.servers[i].since = w.now.UnixMilli()
}

func (w *world) restartBridge(n int) {
	for i := range 2 {
		w.bridges[n][i] = &mirroring{origin: fmt.Sprint("bridge", n, "-server", 1-i), outlive: time.Hour, settle: settle, mirrors: map[spot]*mirror{}}
	}
}

func (w *world) add(i int, ports ...int) {
	for _, n := range ports {
		w.servers[i].natives[spotOf(n)] = running(n)
	}
}

func (w *world) run(span time.Duration) {
	for end := w.now.Add(span); w.now.Before(end); w.now = w.now.Add(time.Second) {
		for _, b := range w.bridges {
			w.round(b)
		}
	}
}

func (w *world) round(b [2]*mirroring) {
	var views [2]*view
	for i, v := range w.servers {
		if !w.cut[i] {
			views[i] = v
		}
	}
	for i, to := range views {
		if to == nil {
			continue
		}
		for _, a := range b[i].plan(w.now, views[1-i], to, problems{}) {
			var err error
			switch {
			case a.verb == register:
				to.mirrors[a.at] = a.instance
				w.writes++
			case a.verb == deregister:
				delete(to.mirrors, a.at)
				w.writes++
			case a.verb == probe && !w.closed[a.at]:
				err = errOpen
			}
			a.done(err)
		}
	}
}

func (w *world) mirrored(i int) []int {
	ports := []int{}
	for at := range w.servers[i].mirrors {
		ports = append(ports, at.addr.Port)
	}
	slices.Sort(ports)
	return ports
}

func TestASourceThatRestartedIsBelievedOnlyAboutThoseWhoCameBack(t *testing.T) {
	w := newWorld(1)
	w.add(0, 1, 2, 3)
	w.run(2 * settle)
	w.restart(0)
	w.run(10 * time.Second)
	w.add(0, 1, 2)
	w.run(time.Second)
	delete(w.servers[0].natives, spotOf(2))
	w.run(time.Second)
	require.Equal(t, []int{1, 3}, w.mirrored(1))
	w.restartBridge(0)
	w.run(10 * time.Second)
	require.Equal(t, []int{1, 3}, w.mirrored(1))
	w.run(settle)
	require.Equal(t, []int{1}, w.mirrored(1))
}

func TestALostSourceKeepsItsMirrorsAlsoWhenTheTargetRestarts(t *testing.T) {
	w := newWorld(1)
	w.add(1, 1, 2)
	w.run(time.Second)
	w.cut[1] = true
	w.run(time.Hour)
	delete(w.servers[0].mirrors, spotOf(2)) // An operator knows that it is dead.
	w.run(5 * time.Second)
	w.restart(0)
	w.run(5 * time.Second)
	require.Equal(t, []int{1}, w.mirrored(0))
}

func TestACommonLossIsDoubtedUnlessPortsRefuse(t *testing.T) {
	w := newWorld(1)
	w.add(0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10)
	w.run(2 * settle)
	clear(w.servers[0].natives)
	w.closed[spotOf(1)] = true
	w.run(settle / 2)
	require.Equal(t, []int{2, 3, 4, 5, 6, 7, 8, 9, 10}, w.mirrored(1))
	w.run(settle)
	require.Empty(t, w.mirrored(1))
}

func TestAnInstanceOnBothSidesHasNoMirrorUnlessOneIsALeftOver(t *testing.T) {
	w := newWorld(1)
	w.add(0, 1)
	w.run(time.Second)
	w.add(1, 1)
	w.run(time.Second)
	require.Empty(t, slices.Concat(w.mirrored(0), w.mirrored(1)))
	unhealthy := running(1)
	unhealthy.Healthy = false
	w.servers[0].natives[spotOf(1)] = unhealthy
	w.run(time.Second)
	require.Equal(t, [][]int{{1}, {}}, [][]int{w.mirrored(0), w.mirrored(1)})
}

func TestMirrorsOfAnotherNacosAreLeftAlone(t *testing.T) {
	w := newWorld(1)
	w.servers[1].mirrors[spotOf(1)] = marked(running(1), "another", time.Hour)
	w.run(2 * settle)
	require.Equal(t, [][]int{{}, {1}}, [][]int{w.mirrored(0), w.mirrored(1)})
}

// After any story, each server mirrors exactly what only the other has, and the
// bridges fall unhealthy.
func TestBridgesConvergeAndThenWriteNothing(t *testing.T) {
	for seed := range uint64(60) {
		random := rand.New(rand.NewPCG(seed, 0))
		w := newWorld(1 + random.IntN(2))
		for range 40 {
			i, n := random.IntN(2), random.IntN(5)
			switch random.IntN(10) {
			case 0:
				w.restart(i)
			case 1:
				w.cut[i] = !w.cut[i]
			case 2:
				w.restartBridge(random.IntN(len(w.bridges)))
			case 3, 4, 5:
				delete(w.servers[i].natives, spotOf(n))
			default:
				changed := running(n)
				changed.Weight = float64(random.IntN(3))
				w.servers[i].natives[spotOf(n)] = changed
			}
			w.run(time.Duration(random.IntN(4)) * time.Second)
		}
		w.cut = [2]bool{}
		w.run(settle + 5*time.Second)
		for i, to := range w.servers {
			want := maps.Clone(w.servers[1-i].natives)
			maps.DeleteFunc(want, func(at spot, _ importer.Registration) bool { _, both := to.natives[at]; return both })
			require.True(t, maps.EqualFunc(want, to.mirrors, func(a, b importer.Registration) bool { return a.Weight == b.Weight }), "seed %d: %v, %v", seed, want, to.mirrors)
		}
		before := w.writes
		w.run(longestRenewal + time.Second)
		require.Equal(t, before, w.writes, "seed %d", seed)
	}
}
