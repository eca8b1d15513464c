package ops

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/rollcall-registry/rollcall/internal/clock"
	"github.com/rollcall-registry/rollcall/internal/naming"
	"github.com/rollcall-registry/rollcall/internal/peer"
	"github.com/rollcall-registry/rollcall/internal/registry"
)

const (
	// pollSlack is how late a poll may be: SDKs look at their timers once a second.
	pollSlack = time.Second
	// nodeSDK is what the Node SDK calls itself.
	nodeSDK = "Nacos-Java-Client:v1.0.0"
	// The nodes are asked again soon, and then ever more rarely.
	firstRecheck, lastRecheck = 5 * time.Millisecond, 250 * time.Millisecond
)

// A proof collects the evidence that nobody lists some addresses of one service.
type proof struct {
	service  *naming.Service
	question naming.Question
	// unlisted is when every node was first seen serving a list without them.
	unlisted time.Time
	// owing holds the connections that were seen without an acknowledgement. One
	// that drops away still has its list, so it owes until it is seen again.
	owing map[string]Laggard
	seen  map[string]bool
}

func awaitProof(ctx context.Context, service *naming.Service, pairs []naming.Pair, timeout time.Duration) DrainResult {
	var proofs []*proof
	for _, pair := range pairs {
		if len(proofs) == 0 || proofs[len(proofs)-1].question.Service != pair.Service {
			proofs = append(proofs, &proof{service: service, question: naming.Question{Service: pair.Service}, seen: map[string]bool{}})
		}
		question := &proofs[len(proofs)-1].question
		question.Addrs = append(question.Addrs, pair.Addr)
	}
	deadline := time.Now().Add(timeout)
	total := DrainResult{Drained: pairs}
	for _, part := range inParallel(proofs, func(p *proof) DrainResult { return p.await(ctx, deadline) }) {
		total.Acknowledged += part.Acknowledged
		total.Polling += part.Polling
		total.Behind = append(total.Behind, part.Behind...)
		total.Caveats = append(total.Caveats, part.Caveats...)
	}
	total.Proven = len(total.Behind) == 0
	return total
}

func (p *proof) await(ctx context.Context, deadline time.Time) DrainResult {
	for pause := firstRecheck; ; pause = min(2*pause, lastRecheck) {
		result := p.check(p.service.Inspect(ctx, p.question))
		left := time.Until(deadline)
		if len(result.Behind) == 0 || left <= 0 || !clock.Sleep(ctx, min(pause, left)) {
			return result
		}
	}
}

func (p *proof) check(replies []peer.Reply[naming.Report]) (result DrainResult) {
	result.Behind = p.checkNodes(replies)
	gone := p.owing
	p.owing = map[string]Laggard{}
	for _, located := range subscribersIn(replies) {
		s := located.Subscriber
		if !polls(s) {
			p.settle(gone, s)
		}
		laggard := Laggard{Service: s.Service, Node: located.node, Client: s.Client, Why: p.whyBehind(s)}
		switch {
		case laggard.Why != "" && !polls(s):
			p.owing[s.Client.ConnID] = laggard
			fallthrough
		case laggard.Why != "":
			result.Behind = append(result.Behind, laggard)
		case polls(s):
			result.Polling++
		default:
			result.Acknowledged++
		}
		if caveat := p.caveat(s); caveat != "" {
			result.Caveats = append(result.Caveats, caveat)
		}
	}
	for _, id := range slices.Sorted(maps.Keys(gone)) {
		laggard := gone[id]
		laggard.Why = "lost its connection before it acknowledged"
		p.owing[id] = laggard
		result.Behind = append(result.Behind, laggard)
	}
	return result
}

func (p *proof) checkNodes(replies []peer.Reply[naming.Report]) (behind []Laggard) {
	for _, reply := range replies {
		laggard := Laggard{Service: p.question.Service, Node: reply.Member.Address}
		switch {
		case reply.Err != nil:
			laggard.Why = "the node does not answer, so its subscribers are unknown"
		case len(reply.Answer.Lists) > 0:
			laggard.Why = "the node still lists the instance"
		default:
			continue
		}
		behind = append(behind, laggard)
	}
	if len(behind) > 0 {
		p.unlisted = time.Time{}
	} else if p.unlisted.IsZero() {
		p.unlisted = time.Now()
	}
	return behind
}

// settle clears the debt of a subscriber that is there. A connection that is new
// to the proof takes over that of one lost from the same application and host.
func (p *proof) settle(gone map[string]Laggard, s naming.Subscriber) {
	id := s.Client.ConnID
	if !p.seen[id] {
		p.seen[id] = true
		for lost, before := range gone {
			if before.Client.IP == s.Client.IP && before.Client.App == s.Client.App {
				id = lost
				break
			}
		}
	}
	delete(gone, id)
}

// whyBehind returns "" for a subscriber that is known not to list the addresses.
func (p *proof) whyBehind(s naming.Subscriber) string {
	has := len(s.Has) > 0
	// Several pollers on one host look like one, so an answer to it proves nothing.
	switches := p.service.Switches()
	cached := p.unlisted.IsZero() || time.Since(p.unlisted) < switches.CacheTime+pollSlack
	switch {
	case !polls(s) && has && !switches.Pushes:
		return "is sent nothing while pushes are switched off"
	case !polls(s) && has:
		return fmt.Sprintf("has acknowledged no push for %v", rounded(s.Behind))
	case !polls(s):
		return ""
	case has && s.Age < s.PollEvery+pollSlack:
		return fmt.Sprintf("polls every %v, and last did %v ago", rounded(s.PollEvery), rounded(s.Age))
	case cached:
		return fmt.Sprintf("polls, and may keep a list for %v", switches.CacheTime)
	case time.Since(switches.CachedUntil) < pollSlack:
		return "polls, and may keep a list from before the cache time was lowered"
	default:
		return ""
	}
}

// caveat warns of a subscriber that may acknowledge its empty list and keep the old one.
func (p *proof) caveat(s naming.Subscriber) string {
	if s.Via == naming.ViaXDS {
		if s.Client.Agent != naming.IstiodAgent {
			return ""
		}
		return fmt.Sprintf("istiod at %s has the list of %v, but does not say when its proxies have it", s.Client.IP, s.Service)
	}
	if left, _ := p.service.View(s.Service).Select(registry.Filter{Clusters: s.Clusters}); len(left) > 0 {
		return ""
	}
	agent, who := strings.ToLower(s.Client.Agent), cmp.Or(s.Client.App, "the subscriber")+" at "+s.Client.IP
	switch {
	case strings.Contains(agent, "nacos-go"), strings.Contains(agent, "python"), s.Client.Agent == nodeSDK:
		return fmt.Sprintf("%v is now empty, and %s (%s) ignores an empty list by default: it may go on calling", s.Service, who, s.Client.Agent)
	case strings.Contains(agent, "java"):
		return fmt.Sprintf("%v is now empty: %s goes on calling if it has namingPushEmptyProtection on", s.Service, who)
	default:
		return ""
	}
}
