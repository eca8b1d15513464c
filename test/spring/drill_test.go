//go:build long

package spring_test

import (
	"fmt"
	"regexp"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/rollcall-registry/rollcall/test/harness"
)

const (
	providerCount = 3
	callInterval  = 20 * time.Millisecond
	// frozenFor is past every timeout by which Nacos judges a client.
	frozenFor = 40 * time.Second
	// settle is past the Java SDK's reconnect and its replay of registrations.
	settle = 15 * time.Second
	// longestHold is past the time for which Rollcall keeps, after a restart, an
	// instance whose client has not come back.
	longestHold = 50 * time.Second
	// In the lastCalls of a stage every provider must get one.
	lastCalls = 3 * time.Second
)

// TestDrill calls providers without pause while faults are done to the
// registry. docs/performance.md gives the method and the results.
func TestDrill(t *testing.T) {
	d := newDrill(t)
	failed := d.stage("each node frozen in turn", d.freezeEachNode) +
		d.stage("load balancer resets", d.resetBalancer) +
		d.stage("full cluster restart", d.restartCluster) +
		d.stage("rolling deployment with drain", d.deploy)
	// No registry can spare the calls that are sent before it learns of a death.
	d.stage("a provider killed", d.killProvider)

	if *serversFlag == "" {
		require.Zero(t, failed, "calls failed although every provider was running")
		require.Zero(t, d.leftOut, "providers were left without calls")
	}
}

type drill struct {
	t         *testing.T
	registry  registry
	balancer  *harness.Proxy
	providers []*app
	traffic   *traffic
	leftOut   int // How often a stage ended with a provider that got no calls.
}

func newDrill(t *testing.T) *drill {
	t.Helper()
	d := &drill{t: t, registry: chooseRegistry(t)}
	d.balancer = harness.StartProxy(t, d.registry.addrs()...)
	for range providerCount {
		d.providers = append(d.providers, d.start("provider"))
	}
	d.traffic = startTraffic(t, d.start("consumer"), callInterval)
	for _, provider := range d.providers {
		d.traffic.awaitAnswer(t, provider)
	}
	return d
}

func (d *drill) start(name string) *app {
	a := launch(d.t, name, d.balancer.Addr())
	a.waitStarted(d.t)
	return a
}

// stage runs fault, prints what became of the calls and returns how many failed.
func (d *drill) stage(name string, fault func()) int {
	if !regexp.MustCompile(*stagesFlag).MatchString(name) {
		return 0
	}
	start := time.Now()
	fault()
	// A wrong list that Spring read at the last moment does its harm in this stage.
	time.Sleep(frameworkCache + lastCalls)
	calls := d.traffic.since(start)
	failures := failuresOf(calls)
	fmt.Printf("%-32s %5d of %6d calls failed, in %v\n", name, len(failures), len(calls), time.Since(start).Round(time.Second))
	if len(failures) > 0 {
		fmt.Printf("    the first, %v in: %v\n", failures[0].sent.Sub(start).Round(time.Millisecond), failures[0].err)
	}
	for _, provider := range d.providers {
		if !answered(provider, d.traffic.since(time.Now().Add(-lastCalls))) {
			fmt.Printf("    %s runs, but got no call in the last %v\n", provider.addr, lastCalls)
			d.leftOut++
		}
	}
	return len(failures)
}

// freezeEachNode leaves nothing to where the balancer happened to put the clients.
func (d *drill) freezeEachNode() {
	for node := range d.registry.addrs() {
		d.registry.freeze(node)
		time.Sleep(frozenFor)
		d.registry.thaw(node)
		time.Sleep(settle)
	}
}

func (d *drill) resetBalancer() {
	for range 5 {
		require.Positive(d.t, d.balancer.Reset(), "connections to reset")
		time.Sleep(settle)
	}
}

func (d *drill) restartCluster() {
	d.registry.killAll()
	time.Sleep(5 * time.Second)
	d.registry.startAll()
	time.Sleep(longestHold)
}

func (d *drill) deploy() {
	for i, old := range d.providers {
		d.providers[i] = d.start("provider")
		d.registry.drain(old.addr)
		old.Terminate()
	}
}

func (d *drill) killProvider() {
	d.providers[0].Kill()
	d.providers = d.providers[1:]
	time.Sleep(5 * time.Second) // For the registry to tell the consumer.
}
