//go:build unix

package nacos_test

import (
	"fmt"
	"runtime"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/rollcall-registry/rollcall/internal/auth"
	"github.com/rollcall-registry/rollcall/internal/config"
	"github.com/rollcall-registry/rollcall/internal/naming"
	"github.com/rollcall-registry/rollcall/internal/naming/catalog"
	"github.com/rollcall-registry/rollcall/internal/node"
	"github.com/rollcall-registry/rollcall/internal/node/nodetest"
	"github.com/rollcall-registry/rollcall/internal/ops"
	"github.com/rollcall-registry/rollcall/internal/server/nacos"
	"github.com/rollcall-registry/rollcall/internal/server/nacos/wire"
)

// A fleet is connections with an address each, which registers in ten services.
// It calls the operations directly, and so needs no sockets.
type fleet struct {
	b          *testing.B
	ops        *ops.Ops
	sessions   []*naming.Session
	perService int
	heard      time.Time
}

const servicesEach = 10

func newFleet(b *testing.B, n *nodetest.Node, instances, perService int) *fleet {
	f := &fleet{b: b, ops: n.Ops(), perService: perService}
	for i := range instances / servicesEach {
		f.sessions = append(f.sessions, n.Ops().OpenSession(f.caller(i).Client, nil))
	}
	for i := range instances {
		f.register(i, 0)
	}
	return f
}

func (f *fleet) caller(session int) auth.Caller {
	ip := fmt.Sprintf("127.%d.%d.%d", 1+session>>16, session>>8&255, session&255)
	return auth.Caller{Client: auth.Client{ConnID: "1700000000000_" + ip + "_40000", IP: ip, Agent: "Nacos-Java-Client:v2.5.1"}}
}

func (f *fleet) service(i int) catalog.ServiceKey {
	return nacos.ServiceKey("", "", fmt.Sprintf("service-%d-%d", i/servicesEach/f.perService, i%servicesEach))
}

// register gives the instance 100 bytes of metadata that no other has.
func (f *fleet) register(i, version int) {
	session, caller := f.sessions[i/servicesEach], f.caller(i/servicesEach)
	instance := catalog.Instance{Weight: 1, Healthy: true, Enabled: true, Metadata: catalog.NewMetadata(map[string]string{
		"zone": "eu-west-1a", "preserved.register.source": "SPRING_CLOUD", "build": fmt.Sprintf("%022d%022d", i, version),
	})}
	instance.Addr = catalog.Addr{IP: caller.IP, Port: 8080}
	f.keepAlive()
	in := ops.SessionRegistration{ServiceKey: f.service(i), Session: session, Instances: []catalog.Instance{instance}}
	if _, err := ops.RegisterInSession.Do(f.b.Context(), f.ops, caller, in); err != nil {
		f.b.Fatal(err)
	}
}

// keepAlive stands in for the health checks of all connections.
func (f *fleet) keepAlive() {
	if time.Since(f.heard) < 5*time.Second {
		return
	}
	f.heard = time.Now()
	for _, s := range f.sessions {
		s.Heard()
	}
}

func liveBytes() float64 {
	runtime.GC()
	runtime.GC() // Pools last one more cycle.
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return float64(stats.HeapAlloc + stats.StackInuse)
}

// scatter visits all of size places, in an order that no cache can follow.
func scatter(n, size int) int { return n * 7919 % size }

// BenchmarkGrowthOfInstances reports what an instance takes on the heap, with its
// share of its session, and the CPU time of changing one among many.
func BenchmarkGrowthOfInstances(b *testing.B) {
	for _, size := range []int{100_000, 1_000_000} {
		b.Run(fmt.Sprint(size), func(b *testing.B) {
			n := nodetest.Start(b, func(s *node.Settings) { s.TimelineSize = 1 })
			empty := liveBytes()
			f := newFleet(b, n, size, 10)
			time.Sleep(3 * time.Second) // The journal catches up.
			each := (liveBytes() - empty) / float64(size)
			reportCPU(b, func(n int) { f.register(scatter(n, size), n+1) })
			b.ReportMetric(each, "B/instance")
		})
	}
}

// BenchmarkGrowthOfAService changes one instance and encodes the new list.
func BenchmarkGrowthOfAService(b *testing.B) {
	for _, size := range []int{100, 5000} {
		b.Run(fmt.Sprint(size), func(b *testing.B) {
			f := newFleet(b, nodetest.Start(b), size*servicesEach, size)
			time.Sleep(time.Second)
			reportCPU(b, func(n int) {
				f.register(scatter(n, size)*servicesEach, n+1)
				list, err := ops.Query.Do(b.Context(), f.ops, f.caller(0), ops.SessionQuery{ServiceKey: f.service(0), Session: f.sessions[0]})
				require.NoError(b, err)
				_, hosts := nacos.List{List: list}.Append(nil)
				b.SetBytes(int64(len(hosts)))
			})
		})
	}
}

func configKey(n int) config.Key {
	return config.Key{Namespace: "public", Group: "DEFAULT_GROUP", DataID: fmt.Sprint("config-", n)}
}

// publishAll makes count publishes of 1 KB, all over size configs.
func publishAll(b *testing.B, n *nodetest.Node, count, size, callers int) {
	var running sync.WaitGroup
	for first := range callers {
		running.Go(func() {
			for i := first; i < count; i += callers {
				request := ops.Publication{Key: configKey(scatter(i, size)), Content: strings.Repeat("x", 1000) + time.Now().String()}
				if _, err := ops.PublishConfig.Do(b.Context(), n.Ops(), auth.Caller{}, request); err != nil {
					b.Error(err)
				}
			}
		})
	}
	running.Wait()
}

// BenchmarkGrowthOfConfigs reads one config among many, and publishes 1,000.
func BenchmarkGrowthOfConfigs(b *testing.B) {
	for _, size := range []int{10_000, 100_000} {
		b.Run(fmt.Sprint(size), func(b *testing.B) {
			n := nodetest.Start(b)
			publishAll(b, n, size, size, 1024)
			b.Run("read", func(b *testing.B) {
				reportCPU(b, func(i int) {
					if _, err := ops.FetchConfig.Do(b.Context(), n.Ops(), auth.Caller{}, ops.ConfigFetch{Key: configKey(scatter(i, size))}); err != nil {
						b.Fatal(err)
					}
				})
			})
			b.Run("publish-1000", func(b *testing.B) { reportCPU(b, func(int) { publishAll(b, n, 1000, size, callers) }) })
		})
	}
}

// BenchmarkRestart stops and starts a node with 100,000 instances and as many configs.
func BenchmarkRestart(b *testing.B) {
	n := nodetest.Start(b)
	publishAll(b, n, 100_000, 100_000, 1024)
	newFleet(b, n, 100_000, 10)
	reportCPU(b, func(int) { n.Restart() })
}

// BenchmarkConnections reports what a connection with its stream takes in heap
// and stacks, a thin client's included.
func BenchmarkConnections(b *testing.B) {
	for name, address := range map[string]string{"rollcall": nodetest.Start(b).GRPCAddress(), "grpc-go": bareServer(b)} {
		b.Run(name, func(b *testing.B) {
			var all []*thinClient
			before := liveBytes()
			for b.Loop() {
				clients := dialThin(b, address)
				drive(b, clients, 0, len(clients), func(int) []byte { return request(wire.TypeHealthCheck, "{}") })
				all = append(all, clients...)
			}
			b.ReportMetric((liveBytes()-before)/float64(len(all)), "B/connection")
		})
	}
}

// reportCPU also counts what step leaves to other goroutines, such as the journal's.
func reportCPU(b *testing.B, step func(n int)) {
	before, n := cpuTime(b), 0
	for ; b.Loop(); n++ {
		step(n)
	}
	b.ReportMetric(float64((cpuTime(b)-before).Microseconds())/float64(n), "cpu-µs/op")
}
