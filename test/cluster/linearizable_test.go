package cluster

import (
	"context"
	"crypto/md5" //nolint:gosec // Nacos names a version by its MD5.
	"errors"
	"fmt"
	"io"
	"maps"
	"math"
	"math/rand/v2"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/anishathalye/porcupine"
	"github.com/stretchr/testify/require"

	"github.com/rollcall-registry/rollcall/test/harness"
)

const (
	initial = "initial"
	// afterlife outlasts a fault and its mending, which settle every open write.
	afterlife = 10 * time.Second
)

var registers = numbered("register", 4)

// An action is a read, a publish of value, or a publish if the config is expect.
type action struct{ key, value, expect string }

// An outcome is what a read saw, or that a compare-and-set was refused.
type outcome struct {
	value   string
	refused bool
	unsent  bool
	unknown bool // The write may take effect at any later time.
}

var configModel = porcupine.Model{
	Partition: func(history []porcupine.Operation) [][]porcupine.Operation {
		byKey := map[string][]porcupine.Operation{}
		for _, op := range history {
			byKey[op.Input.(action).key] = append(byKey[op.Input.(action).key], op)
		}
		return slices.Collect(maps.Values(byKey))
	},
	Init: func() any { return initial },
	Step: func(state, input, output any) (bool, any) {
		a, o := input.(action), output.(outcome)
		switch {
		case a.value == "":
			return o.value == state, state
		case a.expect == "" || a.expect == state:
			return !o.refused, a.value
		default:
			return o.refused || o.unknown, state
		}
	},
}

// A recorder keeps what the clients did and saw.
type recorder struct {
	began time.Time
	mu    sync.Mutex
	ops   []porcupine.Operation
}

func (r *recorder) now() int64 { return int64(time.Since(r.began)) }

func (r *recorder) add(a action, o outcome, called, returned int64) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.ops = append(r.ops, porcupine.Operation{Input: a, Output: o, Call: called, Return: returned})
}

// read records a read, unless it failed or the node was out of touch.
func (r *recorder) read(from *reader, key string) (value string, recorded bool) {
	called := r.now()
	value, err := from.node.Config(key)
	returned := r.now()
	if !from.inTouch() || err != nil {
		return "", false
	}
	r.add(action{key: key}, outcome{value: value}, called, returned)
	return value, true
}

func (r *recorder) write(n *harness.Node, a action) {
	called := r.now()
	o := sendWrite(n, a)
	if !o.unsent {
		r.add(a, o, called, r.now())
	}
	if o.unknown {
		time.Sleep(100 * time.Millisecond) // The node may be down.
	}
}

func sendWrite(n *harness.Node, a action) outcome {
	form := url.Values{"dataId": {a.key}, "group": {harness.Group}, "content": {a.value}}
	request, err := http.NewRequestWithContext(context.Background(), http.MethodPost, n.URL()+"/nacos/v1/cs/configs?"+form.Encode(), nil)
	if err != nil {
		panic(err)
	}
	if a.expect != "" {
		request.Header.Set("casMd5", fmt.Sprintf("%x", md5.Sum([]byte(a.expect)))) //nolint:gosec // See the import.
	}
	response, err := n.Client.Do(request)
	if err != nil {
		return outcome{unknown: true, unsent: errors.Is(err, syscall.ECONNREFUSED)}
	}
	defer response.Body.Close()
	body, _ := io.ReadAll(response.Body)
	refused := strings.Contains(string(body), "Cas publish fail")
	return outcome{refused: refused, unknown: !refused && response.StatusCode != http.StatusOK}
}

// drive reads through one node, and writes through any, until ctx ends.
func (r *recorder) drive(ctx context.Context, client int, from *harness.Node, c harness.Cluster) {
	source := &reader{node: from}
	for seq := 0; ctx.Err() == nil; seq++ {
		time.Sleep(10 * time.Millisecond)
		a := action{key: registers[rand.IntN(len(registers))], value: fmt.Sprintf("%d-%d", client, seq)}
		seen, _ := r.read(source, a.key)
		if client < len(c) {
			continue // One client of each node only reads, so no stuck write holds it up.
		}
		if rand.IntN(2) == 0 {
			a.expect = seen
		}
		r.write(c[rand.IntN(len(c))], a)
	}
}

// history leaves out the open writes that no read saw, each of which would
// double the checker's search. Such a write may have been what a compare-and-set
// was refused for, so the refusals around it go too.
func (r *recorder) history() (history []porcupine.Operation) {
	seen := map[string]bool{}
	for _, op := range r.ops {
		seen[op.Output.(outcome).value] = true
	}
	unseen := func(op porcupine.Operation) bool {
		return op.Output.(outcome).unknown && !seen[op.Input.(action).value]
	}
	for _, op := range r.ops {
		excused := op.Output.(outcome).refused && slices.ContainsFunc(r.ops, func(open porcupine.Operation) bool {
			return unseen(open) && open.Input.(action).key == op.Input.(action).key &&
				open.Call <= op.Return && op.Call <= open.Return+int64(afterlife)
		})
		if unseen(op) || excused {
			continue
		}
		if op.Output.(outcome).unknown {
			op.Return = math.MaxInt64
		}
		history = append(history, op)
	}
	return history
}

func TestConfigsAreLinearizableUnderFaults(t *testing.T) {
	t.Parallel()
	l := newLab(t)
	c := harness.StartCluster(t, 3, l.host)
	for _, key := range registers {
		publish(t, c[0], key, initial)
	}
	r := &recorder{began: time.Now()}
	ctx, stop := context.WithCancel(t.Context())
	var clients sync.WaitGroup
	defer clients.Wait()
	defer stop()
	for client := range 2 * len(c) {
		clients.Go(func() { r.drive(ctx, client, c[client%len(c)], c) })
	}
	for round := range faultRounds {
		mend := faults[round%len(faults)](l, c, leaderOf(t, c))
		time.Sleep(2*time.Second + rand.N(time.Second))
		mend()
	}
	awaitWell(t, c)
	stop()
	clients.Wait()

	// An acknowledged write that was lost would make these last reads illegal.
	for _, n := range c {
		source := &reader{node: n}
		for _, key := range registers {
			for _, recorded := r.read(source, key); !recorded; _, recorded = r.read(source, key) {
				require.NoError(t, n.Ready())
			}
		}
	}
	history := r.history()
	t.Logf("%d operations, of which %d are checked", len(r.ops), len(history))
	require.Equal(t, porcupine.Ok, porcupine.CheckOperationsTimeout(configModel, history, 5*time.Minute))
}

// faults each break something, given the leader, and return how to mend it.
var faults = []func(*lab, harness.Cluster, *harness.Node) (mend func()){
	func(l *lab, c harness.Cluster, leader *harness.Node) func() {
		l.isolate(leader, c)
		return func() { l.heal(c...) }
	},
	func(_ *lab, _ harness.Cluster, leader *harness.Node) func() {
		leader.Kill()
		return leader.Start
	},
	func(l *lab, c harness.Cluster, leader *harness.Node) func() {
		l.drop(leader, except(c, leader)[0]) // The third node still reaches both.
		return func() { l.heal(c...) }
	},
	func(_ *lab, _ harness.Cluster, leader *harness.Node) func() {
		leader.Freeze() // It wakes up believing that it leads.
		return leader.Thaw
	},
	func(l *lab, c harness.Cluster, leader *harness.Node) func() {
		for _, follower := range except(c, leader) {
			l.bar(leader, follower) // It hears the others, and they no longer hear it.
		}
		return func() { l.heal(c...) }
	},
	func(l *lab, c harness.Cluster, leader *harness.Node) func() {
		followers := except(c, leader)
		l.isolate(followers[0], c)
		followers[1].Kill()
		return func() { l.heal(c...); followers[1].Start() }
	},
	func(_ *lab, c harness.Cluster, _ *harness.Node) func() {
		c.Kill()
		return c.Start
	},
}

func TestTheCheckerFindsStaleReadsAndLostWrites(t *testing.T) {
	type step struct {
		action
		outcome
	}
	write, read := step{action: action{value: "a"}}, func(value string) step { return step{outcome: outcome{value: value}} }
	open := step{action{value: "b"}, outcome{unknown: true}}
	for name, c := range map[string]struct {
		legal bool
		steps []step
	}{
		"a late write":          {true, []step{open, write, read("a"), read("b")}},
		"a lost write":          {false, []step{write, read(initial)}},
		"a write applied twice": {false, []step{open, read("b"), write, read("b")}},
		"a wrong refusal":       {false, []step{write, {action{value: "c", expect: "a"}, outcome{refused: true}}}},
		"a wrong swap":          {false, []step{write, {action: action{value: "c", expect: initial}}}},
	} {
		r := new(recorder)
		for i, s := range c.steps {
			r.add(s.action, s.outcome, int64(2*i), int64(2*i+1))
		}
		require.Equal(t, c.legal, porcupine.CheckOperations(configModel, r.history()), name)
	}
}
