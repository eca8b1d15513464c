//go:build long

package spring_test

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"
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
)

// TestDrill calls providers without pause while faults are done to the
// registry. docs/drill.md gives the method and the results.
func TestDrill(t *testing.T) {
	d := newDrill(t)
	failed := d.stage("each node frozen in turn", d.freezeEachNode) +
		d.stage("load balancer resets", d.resetBalancer) +
		d.stage("full cluster restart", d.restartCluster) +
		d.stage("rolling deployment with drain", d.deploy)
	// No registry can spare the calls that are sent before it learns of a death.
	d.stage("providers killed", d.killProviders)

	fmt.Println("register to first good call:", d.toFirstGood)
	fmt.Println("death to last failed call:  ", d.toLastFailed)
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
	traffic   traffic

	leftOut                   int // How often a stage ended with a provider that got no calls.
	toFirstGood, toLastFailed []time.Duration
}

func newDrill(t *testing.T) *drill {
	t.Helper()
	d := &drill{t: t, registry: chooseRegistry(t)}
	d.balancer = harness.StartProxy(t, d.registry.addrs()...)
	for range providerCount {
		d.providers = append(d.providers, d.start("provider"))
	}
	consumer := d.start("consumer")

	ctx, cancel := context.WithCancel(t.Context())
	var calling sync.WaitGroup
	calling.Go(func() { d.traffic.run(ctx, consumer) })
	t.Cleanup(func() {
		cancel()
		calling.Wait()
	})
	for _, provider := range d.providers {
		d.awaitAnswer(provider, time.Time{})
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
	calls := d.traffic.since(start)
	failures := failuresOf(calls)
	fmt.Printf("%-32s %5d of %6d calls failed, in %v\n", name, len(failures), len(calls), time.Since(start).Round(time.Second))
	if len(failures) > 0 {
		fmt.Printf("    the first, %v in: %v\n", failures[0].sent.Sub(start).Round(time.Millisecond), failures[0].err)
	}
	for _, provider := range d.providers {
		if _, ok := firstAnswerOf(provider, d.traffic.since(time.Now().Add(-settle))); !ok {
			fmt.Printf("    %s runs, but got no call in the last %v\n", provider.addr, settle)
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
		d.providers[i] = d.addProvider()
		d.registry.drain(old.addr)
		old.Terminate()
	}
	time.Sleep(settle)
}

func (d *drill) killProviders() {
	for i, old := range d.providers {
		d.providers[i] = d.addProvider()
		death := time.Now()
		old.Kill()
		time.Sleep(settle)
		var last time.Duration
		for _, failure := range failuresOf(d.traffic.since(death)) {
			last = failure.sent.Sub(death)
		}
		d.toLastFailed = append(d.toLastFailed, last.Round(time.Millisecond))
	}
}

// registered matches the line that Spring Cloud Alibaba logs when the registry
// has answered, and captures its time.
var registered = regexp.MustCompile(`(?m)^(\S+) .* register finished$`)

// addProvider starts a provider and returns when it has answered a call.
func (d *drill) addProvider() *app {
	start := time.Now()
	provider := d.start("provider")
	line := registered.FindStringSubmatch(provider.log.String())
	require.NotNil(d.t, line, "no registration in the provider's log")
	at, err := time.Parse(time.RFC3339, line[1])
	require.NoError(d.t, err)
	first := d.awaitAnswer(provider, start)
	d.toFirstGood = append(d.toFirstGood, first.sent.Sub(at).Round(time.Millisecond))
	return provider
}

// awaitAnswer returns the first call since a time that provider has answered.
func (d *drill) awaitAnswer(provider *app, since time.Time) (first call) {
	harness.Eventually(d.t, "a call to reach "+provider.addr, func() error {
		var ok bool
		if first, ok = firstAnswerOf(provider, d.traffic.since(since)); !ok {
			return errors.New("none has")
		}
		return nil
	})
	return first
}

type call struct {
	sent   time.Time
	answer string
	err    error
}

func firstAnswerOf(provider *app, calls []call) (call, bool) {
	for _, c := range calls {
		if strings.HasSuffix(c.answer, " "+provider.addr) {
			return c, true
		}
	}
	return call{}, false
}

func failuresOf(calls []call) []call {
	return slices.DeleteFunc(slices.Clone(calls), func(c call) bool { return c.err == nil })
}

// traffic is the record of the calls, oldest first. They are made one at a time.
type traffic struct {
	mu    sync.Mutex
	calls []call
}

func (r *traffic) run(ctx context.Context, consumer *app) {
	for tick := time.Tick(callInterval); ctx.Err() == nil; <-tick {
		c := call{sent: time.Now()}
		c.answer, c.err = consumer.call(ctx)
		r.mu.Lock()
		r.calls = append(r.calls, c)
		r.mu.Unlock()
	}
}

func (r *traffic) since(start time.Time) []call {
	r.mu.Lock()
	defer r.mu.Unlock()
	from, _ := slices.BinarySearchFunc(r.calls, start, func(c call, t time.Time) int { return c.sent.Compare(t) })
	return slices.Clone(r.calls[from:])
}
