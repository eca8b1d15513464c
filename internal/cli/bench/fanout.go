package bench

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rollcall-registry/rollcall/internal/cli/bench/link"
)

// A fanOut follows changes on their way to subscribers. A topic is a service or a
// config, and its versions count up from 0.
type fanOut struct {
	*trial
	topics     []topic
	took       latencies
	underWay   atomic.Int64 // Changes that some subscriber lacks.
	deliveries atomic.Int64
}

type topic struct {
	mu          sync.Mutex
	version     int
	subscribers []subscriber
	// pending are the latest changes, which have not reached everyone. The last made version.
	pending []change
}

// A subscriber is what one client has got of a topic.
type subscriber struct {
	newest, last int // Of the versions that it got.
}

type change struct {
	due     time.Time
	lacking int
}

func (t *trial) newFanOut(topics int) *fanOut {
	f := &fanOut{trial: t, topics: make([]topic, topics)}
	for i := range f.topics {
		f.topics[i].subscribers = make([]subscriber, t.Subscribers)
	}
	return f
}

// subscribe connects the subscribers, and sends for each one of each topic the request
// that it is given. Subscriptions are dealt round the clients.
func (f *fanOut) subscribe(ctx context.Context, module string, pushed func(client int) onPush, kind string, request func(topic int) []byte) ([]*link.Conn, error) {
	conns, err := f.connect(ctx, f.Connections, module, pushed)
	if err != nil {
		return nil, err
	}
	return conns, f.each(ctx, "subscribing", len(f.topics)*f.Subscribers, func(n int) error {
		_, err := conns[n%f.Connections].Call(kind, request(n/f.Subscribers))
		return err
	})
}

// begin notes that a topic is about to get its next version, and returns that.
func (f *fanOut) begin(i int, due time.Time) (version int) {
	t := &f.topics[i]
	t.mu.Lock()
	defer t.mu.Unlock()
	t.version++
	t.pending = append(t.pending, change{due, f.Subscribers})
	f.underWay.Add(1)
	return t.version
}

// arrived notes that a client has a version of a topic, which stands for all before it too.
func (f *fanOut) arrived(client, i, version int) error {
	n := ((client-i*f.Subscribers)%f.Connections + f.Connections) % f.Connections
	if i < 0 || i >= len(f.topics) || n >= f.Subscribers {
		return wrong("a client was pushed what it did not subscribe to")
	}
	f.deliveries.Add(1)
	t := &f.topics[i]
	t.mu.Lock()
	defer t.mu.Unlock()
	if version > t.version {
		return wrong("a subscriber got a version of number %d that never was", i)
	}
	s := &t.subscribers[n]
	s.last = version
	for ; s.newest < version; s.newest++ {
		t.pending[len(t.pending)-(t.version-s.newest)].lacking--
	}
	for len(t.pending) > 0 && t.pending[0].lacking == 0 {
		f.took.since(t.pending[0].due)
		t.pending = t.pending[1:]
		f.underWay.Add(-1)
	}
	return nil
}

// current fails unless the last thing that each subscriber got is its topic's version.
func (f *fanOut) current() error {
	if f.misled.Load() { // After a wrong push, the right one may never come.
		return nil
	}
	if n := f.underWay.Load(); n > 0 {
		return fmt.Errorf("%d changes did not reach every subscriber within %v", n, f.opts.Patience)
	}
	if n := f.setBack(); n > 0 {
		return wrong("%d subscribers were left with an older version than one that they had got", n)
	}
	return nil
}

// setBack counts the subscribers whose last version was older than one before it.
func (f *fanOut) setBack() (n int) {
	for i := range f.topics {
		t := &f.topics[i]
		t.mu.Lock()
		for _, s := range t.subscribers {
			if s.last < s.newest {
				n++
			}
		}
		t.mu.Unlock()
	}
	return n
}

// giveUp counts the changes that are still under way with the time that they have taken so far.
func (f *fanOut) giveUp() {
	for i := range f.topics {
		t := &f.topics[i]
		t.mu.Lock()
		for _, c := range t.pending {
			f.took.since(c.due)
		}
		t.mu.Unlock()
	}
}

// measure makes changes at the trial's rate, to each topic in turn.
func (f *fanOut) measure(ctx context.Context, change func(topic int, due time.Time) error) error {
	first := 0
	run := func(d time.Duration) error {
		f.paced(ctx, d, &f.took, func(_, n int, due time.Time) { f.note(change((first+n)%len(f.topics), due)) })
		first += int(d.Seconds() * float64(f.Rate))
		return f.await(ctx, f.current)
	}
	f.settle(ctx) // Nacos follows each subscription with a push.
	f.say("warming up for %v", f.opts.WarmUp)
	if err := run(f.opts.WarmUp); err != nil {
		return err
	}
	f.took.take()
	f.deliveries.Store(0)
	f.say("%d changes a second for %v", f.Rate, f.Duration)
	var err error
	spent := f.meter(func() { err = run(f.Duration) })
	f.giveUp()
	f.reportLatency(f.took.take())
	pushes := int(f.deliveries.Load())
	f.report("pushes", "/s", float64(pushes)/spent.seconds)
	f.reportCost(spent, pushes, "push")
	// The first third is left out, since a heap takes a while to find its size.
	third := len(spent.resident) / 3
	f.reportServer("resident growth", "MB", (slices.Max(spent.resident[2*third:])-slices.Max(spent.resident[third:2*third+1]))/megabyte)
	return err
}
