//go:build long

package spring_test

import (
	"flag"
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
	// A deployment is repeated until it has met leastCalls.
	leastCalls = 5000
)

var starterFlag = flag.Bool("starter", false, "give the drill's applications the starter")

// TestDrill calls providers without pause while faults are done to the
// registry. docs/performance.md gives the method and the results.
func TestDrill(t *testing.T) {
	d := newDrill(t)
	failed := d.stage("each node frozen in turn", d.freezeEachNode) +
		d.stage("load balancer resets", d.resetBalancer) +
		d.stage("full cluster restart", d.restartCluster) +
		d.stage("rolling deployment with drain", d.deployWithDrain)
	undrained := d.stage("SIGTERM, new addresses", func() { d.deploy(d.surge) }) +
		d.stage("SIGTERM, same addresses", func() { d.deploy(d.restart) })
	if *starterFlag {
		failed += undrained
	}
	// No registry can spare the calls that are sent before it learns of a death.
	d.stage("each provider killed in turn", d.killEachProvider)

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
		d.providers = append(d.providers, d.start("provider", harness.IP()))
	}
	d.start("consumer", harness.IP())
	d.traffic = startTraffic(t, d.start("gateway", harness.IP()), callInterval, "/greeting", "/call")
	for _, provider := range d.providers {
		d.traffic.awaitAnswer(t, provider)
	}
	return d
}

func (d *drill) start(name, ip string) *app {
	a := example{starter: *starterFlag}.launch(d.t, name, ip, d.balancer.Addr())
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

func (d *drill) deployWithDrain() {
	for i, old := range d.providers {
		d.providers[i] = d.start("provider", harness.IP())
		start := time.Now()
		d.registry.drain(old.addr)
		fmt.Printf("    a drain took %v\n", time.Since(start).Round(time.Millisecond))
		old.Terminate()
	}
}

// deploy replaces one provider after another, and tells the registry nothing.
func (d *drill) deploy(replace func(old *app) *app) {
	for start := time.Now(); len(d.traffic.since(start)) < leastCalls; {
		for i, old := range d.providers {
			d.providers[i] = replace(old)
		}
	}
}

func (d *drill) surge(old *app) *app {
	defer old.Terminate()
	return d.start("provider", harness.IP())
}

func (d *drill) restart(old *app) *app {
	old.Terminate()
	return d.start("provider", old.ip)
}

func (d *drill) killEachProvider() {
	for i, old := range d.providers {
		killed := time.Now()
		old.Kill()
		time.Sleep(frameworkCache + lastCalls)
		var last time.Duration
		for _, c := range failuresOf(d.traffic.since(killed)) {
			last = max(last, c.sent.Sub(killed))
		}
		fmt.Printf("    the last failed call was sent %v after a kill\n", last.Round(time.Millisecond))
		d.providers[i] = d.start("provider", harness.IP())
	}
}
