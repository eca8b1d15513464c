package drain

import (
	"context"
	"slices"
	"time"

	"github.com/rollcall-registry/rollcall/internal/auth"
	"github.com/rollcall-registry/rollcall/internal/base/clock"
	"github.com/rollcall-registry/rollcall/internal/base/fault"
	"github.com/rollcall-registry/rollcall/internal/base/message"
	"github.com/rollcall-registry/rollcall/internal/base/parallel"
	"github.com/rollcall-registry/rollcall/internal/cluster/peer"
	"github.com/rollcall-registry/rollcall/internal/naming"
	"github.com/rollcall-registry/rollcall/internal/naming/catalog"
	"github.com/rollcall-registry/rollcall/internal/naming/eviction"
	"github.com/rollcall-registry/rollcall/internal/timeline"
)

const (
	// muteAfter is about how long a node lets a connection go without an answer.
	muteAfter = 25 * time.Second
	// maxLostEvents bounds the subscribers that are taken from the timeline.
	maxLostEvents = 1000
)

// Verdict says what was drained, and whether callers have stopped choosing it.
type Verdict struct {
	Drained []naming.Pair `json:"drained"`
	// Until is when the drain ends by itself, if it does.
	Until time.Time `json:"until,omitzero"`
	// Proven is true if nobody is Behind.
	Proven bool `json:"proven"`
	// ExpectedAt is when that will be, if only time has to pass.
	ExpectedAt time.Time `json:"expectedAt,omitzero"`
	// Acknowledged counts the subscribers that confirmed a list without them, and
	// Polling those whose list has expired. Neither counts one that is Behind.
	Acknowledged int `json:"acknowledged"`
	Polling      int `json:"polling"`
	// WaitedOut are those of both that may have kept a copy, which has expired.
	WaitedOut []auth.Client `json:"waitedOut,omitempty"`
	// Behind names whoever may still use them.
	Behind []Laggard `json:"behind,omitempty"`
	// Caveats are warnings that no wait would end.
	Caveats []message.Message `json:"caveats,omitempty"`
}

// TimedOut reports that the wait ended without the proof.
func (v Verdict) TimedOut() bool { return !v.Proven }

// Laggard is a node, or a subscriber on it, that may still use a drained instance.
type Laggard struct {
	Service catalog.ServiceKey `json:"service"`
	Node    string             `json:"node"`
	Client  auth.Client        `json:"client,omitzero"`
	Why     message.Message    `json:"why"`
	// Until is when waiting for it ends. It is zero if that is unknown.
	Until time.Time `json:"until,omitzero"`
}

// verdict looks once at who may still use pairs, which are in order. It keeps no
// state, so every node, command and page gives the same answer. settle is the least
// time for which any caller is taken to keep a copy, or 0 for the one last asked for.
func (d *Drainer) verdict(ctx context.Context, pairs []naming.Pair, settle time.Duration) Verdict {
	var proofs []*proof
	for _, pair := range pairs {
		if len(proofs) == 0 || proofs[len(proofs)-1].key != pair.Service {
			proofs = append(proofs, &proof{key: pair.Service, settle: settle})
		}
		last := proofs[len(proofs)-1]
		last.addrs = append(last.addrs, pair.Addr)
	}
	total := Verdict{Drained: pairs}
	for _, part := range parallel.Map(proofs, func(p *proof) Verdict { return d.weigh(ctx, p) }) {
		total.Acknowledged += part.Acknowledged
		total.Polling += part.Polling
		total.WaitedOut = append(total.WaitedOut, part.WaitedOut...)
		total.Behind = append(total.Behind, part.Behind...)
		total.Caveats = append(total.Caveats, part.Caveats...)
	}
	total.Proven = len(total.Behind) == 0
	// Those for whom no end is known come first, and then the longest waits.
	slices.SortStableFunc(total.Behind, func(a, b Laggard) int {
		if a.Until.IsZero() || b.Until.IsZero() {
			return a.Until.Compare(b.Until)
		}
		return b.Until.Compare(a.Until)
	})
	if !total.Proven {
		total.ExpectedAt = total.Behind[0].Until
	}
	return total
}

func (d *Drainer) weigh(ctx context.Context, p *proof) Verdict {
	replies := d.registry.Holdings(ctx, p.key, p.addrs, p.settle)
	p.now, p.view, p.switches = time.Now(), d.registry.Instances.View(p.key), d.registry.Settings.Switches()
	holders := p.checkNodes(replies)
	bridges, _ := d.registry.Instances.Summary(BridgeService())
	p.checkUnseen(replies, bridges.Addresses > 0)
	if p.remembers < naming.DisconnectedMemory {
		holders = append(holders, d.lostEarlier(ctx, p, replies)...)
	}
	for _, h := range programsOf(holders) {
		h.Client = d.registry.Instances.Named(h.Client)
		p.inherit(h)
		if !h.replaced {
			p.checkHolder(h)
		}
	}
	if !slices.ContainsFunc(p.view.Instances, func(i catalog.Instance) bool { return i.Healthy && i.Weight > 0 }) {
		p.warn(message.New("drain.last", p.key))
	}
	return p.result
}

// BridgeService has an instance while a bridge mirrors all services to a Nacos.
func BridgeService() catalog.ServiceKey {
	return catalog.ServiceKey{Namespace: catalog.DefaultNamespace, Group: "ROLLCALL", Name: "rollcall-bridge"}
}

// lostEarlier takes from the timeline the subscribers that were cut off before
// their node's memory begins.
func (d *Drainer) lostEarlier(ctx context.Context, p *proof, replies []peer.Reply[naming.Holdings]) (lost []*holder) {
	filter := timeline.Filter{
		Since: p.now.Add(-naming.DisconnectedMemory), Kinds: []timeline.Kind{timeline.SubscriberLost},
		Namespace: p.key.Namespace, Group: p.key.Group, Service: p.key.Name,
	}
	remembered := map[string]bool{}
	for _, reply := range replies {
		for _, h := range reply.Answer.Holders {
			remembered[h.Client.ConnID] = true
		}
	}
	for _, e := range d.events.Read(ctx, filter, maxLostEvents, func(e timeline.Event) bool { return !remembered[e.Client] }).Events {
		gone := p.now.Sub(e.Time)
		lost = append(lost, &holder{node: e.Node, anyApp: true, Holder: naming.Holder{
			Subscriber: naming.Subscriber{Service: p.key, Client: naming.LostSubscriber(e), Has: p.addrs},
			Since:      naming.Forever, Left: eviction.Mute, Gone: gone, Quiet: gone + muteAfter,
		}})
	}
	return lost
}

// The nodes are asked again soon, and then ever more rarely.
const firstRecheck, lastRecheck = 5 * time.Millisecond, time.Second

// lateAnswer is how long a drain bears with a new unknown, whatever its timeout. A
// caller that starts is one until its first acknowledgement, which a retry may bring.
const lateAnswer = 10 * time.Second

// Progress is the verdict on a target, with the first of its drains.
type Progress struct {
	Verdict
	Drain catalog.Drain `json:"drain"`
}

// TimedOut is never true, since a look at the progress waits for nothing.
func (Progress) TimedOut() bool { return false }

// Progress gives the verdict on the drained instances of a target, whoever drained them.
func (d *Drainer) Progress(ctx context.Context, target naming.Target, allowed naming.Allowed) (Progress, error) {
	if target.Address == "" {
		return Progress{}, fault.New(fault.Invalid, "drain.name-drained")
	}
	pairs, first := d.drained(func(p naming.Pair) bool { return target.Has(p) && allowed(p.Service) })
	if len(pairs) == 0 {
		return Progress{}, ErrNotDrained.With("drain.nothing-drained", target)
	}
	progress := Progress{d.verdict(ctx, pairs, 0), first}
	progress.Until = first.Until
	return progress, nil
}

// Await repeats the verdict until it is good. After the timeout it goes on only
// while all that is missing is time, and no more of it than Longest allows.
func (d *Drainer) Await(ctx context.Context, pairs []naming.Pair, r Request) Verdict {
	return d.await(ctx, pairs, r.Settle, r.Timeout, r.Longest())
}

func (d *Drainer) await(ctx context.Context, pairs []naming.Pair, settle, patience, longest time.Duration) Verdict {
	start := time.Now()
	timeout, limit := start.Add(patience), start.Add(longest)
	for pause := firstRecheck; ; pause = min(pause+pause/2, lastRecheck) {
		result := d.verdict(ctx, pairs, settle)
		next, now := result.ExpectedAt, time.Now()
		switch {
		case result.Proven:
			return result
		case next.IsZero() || next.After(limit):
			if !now.Before(timeout) {
				return result
			}
			next = timeout
		case now.After(timeout.Add(-lateAnswer)):
			timeout = now.Add(min(lateAnswer, limit.Sub(now)))
		}
		if !clock.Sleep(ctx, min(pause, next.Sub(now))) {
			return result
		}
	}
}
