package drain

import (
	"slices"
	"strings"
	"time"

	"github.com/rollcall-registry/rollcall/internal/auth"
	"github.com/rollcall-registry/rollcall/internal/base/message"
	"github.com/rollcall-registry/rollcall/internal/cluster/peer"
	"github.com/rollcall-registry/rollcall/internal/naming"
	"github.com/rollcall-registry/rollcall/internal/naming/catalog"
	"github.com/rollcall-registry/rollcall/internal/naming/eviction"
)

const (
	// frameworkCache is how long a framework goes on choosing from a list that its
	// SDK has replaced. Spring Cloud LoadBalancer keeps one for 35 s after it read
	// it (LoadBalancerCacheProperties), and Ribbon reads every 30 s
	// (PollingServerListUpdater). Neither listens to the SDK.
	frameworkCache = 35 * time.Second
	// dnsCache is our answers' 5 s in a resolver, and then the JVM's 30 s.
	dnsCache = 35 * time.Second
	// bridgedCache is a bridge's round and Nacos's push, two polls of a 1.x SDK, and its framework's copy.
	bridgedCache = time.Minute
	// timerSlack is how late a timer may be, or a call that was just routed.
	timerSlack = time.Second
)

// A proof weighs the evidence that nobody uses some addresses of one service.
type proof struct {
	key    catalog.ServiceKey
	addrs  []catalog.Addr
	settle time.Duration

	now      time.Time
	view     *catalog.View
	switches naming.Switches
	// No node has listed the addresses for unlisted, and every node knows who has
	// left it for remembers.
	unlisted, remembers time.Duration
	result              Verdict
}

// unknown adds a laggard that no known time will clear.
func (p *proof) unknown(node string, client auth.Client, why message.Message) {
	p.result.Behind = append(p.result.Behind, Laggard{Service: p.key, Node: node, Client: client, Why: why})
}

// wait adds a laggard if any time is left, and reports whether it did.
func (p *proof) wait(left time.Duration, node string, client auth.Client, why message.Message) bool {
	if left > 0 {
		p.result.Behind = append(p.result.Behind, Laggard{Service: p.key, Node: node, Client: client, Why: why, Until: p.now.Add(left)})
	}
	return left > 0
}

func (p *proof) warn(caveat message.Message) { p.result.Caveats = append(p.result.Caveats, caveat) }

func (p *proof) checkNodes(replies []peer.Reply[naming.Holdings]) (holders []*holder) {
	p.unlisted, p.remembers = naming.Forever, naming.DisconnectedMemory
	var nobody auth.Client
	for _, reply := range replies {
		node, known := reply.Member.Address, reply.Answer
		switch {
		case reply.Err != nil:
			p.unknown(node, nobody, message.New("drain.node-down"))
			continue
		case known.Listed:
			p.unknown(node, nobody, message.New("drain.node-lists"))
			known.Unlisted = 0
		case !known.Partial:
			p.wait(naming.ReturnTime-known.Remembers, node, nobody, message.New("drain.node-new"))
		}
		p.unlisted, p.remembers = min(p.unlisted, known.Unlisted), min(p.remembers, known.Remembers)
		p.settle = max(p.settle, known.Settle)
		for _, h := range known.Holders {
			holders = append(holders, &holder{Holder: h, node: node, partial: known.Partial})
		}
	}
	return holders
}

// checkUnseen waits for the callers that no node can name.
func (p *proof) checkUnseen(replies []peer.Reply[naming.Holdings], bridged bool) {
	waitSinceUnlisted := func(d time.Duration, why message.Message) { p.wait(d-p.unlisted, "", auth.Client{}, why) }
	if slices.ContainsFunc(replies, func(r peer.Reply[naming.Holdings]) bool { return r.Answer.Resolved }) {
		waitSinceUnlisted(dnsCache+timerSlack, message.New("drain.dns", dnsCache))
		p.warn(message.New("drain.resolved", p.key))
	}
	if slices.ContainsFunc(replies, func(r peer.Reply[naming.Holdings]) bool { return r.Answer.Overflows }) {
		waitSinceUnlisted(2*(p.switches.CacheTime+timerSlack)+frameworkCache, message.New("drain.node-full"))
	}
	if bridged {
		waitSinceUnlisted(bridgedCache, message.New("drain.bridged", bridgedCache))
		p.warn(message.New("drain.bridge", p.key))
	}
	waitSinceUnlisted(p.settle, message.New("drain.settle-all", p.settle))
}

// inherit spares the wait for a holder that came when no node listed the addresses
// any more. Its framework can have them only from an earlier connection.
func (p *proof) inherit(h *holder) {
	switch {
	case h.Since >= p.unlisted || len(h.Has) > 0:
	case h.before != nil && len(h.before.Has) == 0:
		h.Without = h.before.Without
	case h.before == nil && h.Since+naming.ReturnTime < p.remembers:
		h.Without = naming.Forever
	}
}

func (p *proof) checkHolder(h *holder) {
	has := len(h.Has) > 0
	switch {
	case h.Use == naming.Stopped:
	case h.Left != "" && h.Left != eviction.Mute && h.Gone >= naming.ReturnTime: // Its process has ended.
	case h.Use == naming.Calling && h.Left == "":
		p.unknown(h.node, h.Client, message.New("drain.calling"))
	case has && h.Left == eviction.Mute:
		p.unknown(h.node, h.Client, message.New("drain.no-answer", h.Quiet.Round(time.Second)))
	case has && h.Left != "":
		p.wait(naming.ReturnTime-h.Gone, h.node, h.Client, message.New("drain.between"))
	case has && naming.IgnoresEmptyList(h.Client.Agent) && p.view.IsEmpty(h.Clusters):
		p.unknown(h.node, h.Client, message.New("drain.ignores"))
	case h.Via.Polls():
		p.checkPoller(h)
	case has && !p.switches.Pushes && h.Via != naming.ViaXDS:
		p.unknown(h.node, h.Client, message.New("drain.no-pushes"))
	case has:
		p.unknown(h.node, h.Client, message.New("drain.no-ack", rounded(h.Behind)))
	case p.copyExpired(h, h.Without) && h.Left == "":
		p.result.Acknowledged++
	}
}

// checkPoller waits for a poller's list, and then for the copy that is made of it.
func (p *proof) checkPoller(h *holder) {
	keeps := p.switches.CacheTime
	if h.Via == naming.ViaUDP { // After any datagram, Java 1.x discards the answer to its next poll.
		keeps *= 2
	}
	// Several pollers on one host look like one, so an answer to it proves nothing.
	without := min(p.unlisted-keeps, p.now.Sub(p.switches.CachedUntil)) - timerSlack
	why := message.New("drain.polls", keeps)
	switch due := max(h.PollEvery+timerSlack, naming.ReturnTime); {
	case len(h.Has) == 0 && h.Without == naming.Forever:
		without = h.Without
	case len(h.Has) == 0 && h.partial:
		without = min(without, p.unlisted-h.PollEvery-timerSlack)
	case len(h.Has) == 0:
		without = min(without, h.Without)
	case h.PollEvery > 0 && h.Age < due:
		without = min(without, h.Age-h.PollEvery-timerSlack, -timerSlack)
		why = message.New("drain.polls-every", rounded(h.PollEvery), rounded(h.Age))
	default: // It has stopped polling, or only ever asked once.
		without = min(max(p.unlisted, h.Age)-keeps, p.now.Sub(p.switches.CachedUntil)) - timerSlack
	}
	if without < 0 {
		p.wait(p.copyTime(h)-without, h.node, h.Client, why)
	} else if p.copyExpired(h, without) {
		p.result.Polling++
	}
}

// copyExpired waits for the copy of a holder whose SDK has been without the addresses for a time.
func (p *proof) copyExpired(h *holder, without time.Duration) bool {
	why := message.New("drain.copy", frameworkCache)
	switch {
	case p.settle > frameworkCache || keepsNoCopy(h):
		why = message.New("drain.settle", p.settle)
	case h.Confirms:
		why = message.New("drain.unconfirmed")
	case h.Client.Agent == naming.IstiodAgent:
		why = message.New("drain.proxies")
		p.warn(message.New("drain.istiod", h.Client.IP, p.key))
	}
	if p.view.IsEmpty(h.Clusters) && strings.Contains(h.Client.Agent, "Java") && !naming.IgnoresEmptyList(h.Client.Agent) && !keepsNoCopy(h) {
		p.warn(message.New("drain.empty", h.Client.IP, p.key))
	}
	if p.wait(p.copyTime(h)-without, h.node, h.Client, why) {
		return false
	}
	if !keepsNoCopy(h) && without < naming.Forever {
		p.result.WaitedOut = append(p.result.WaitedOut, h.Client)
	}
	return true
}

func (p *proof) copyTime(h *holder) time.Duration {
	if keepsNoCopy(h) {
		return p.settle
	}
	return max(p.settle, frameworkCache+timerSlack)
}

// keepsNoCopy reports whether a client chooses from the very list that it
// acknowledges, or has confirmed that. No Nacos SDK says which framework runs on it.
func keepsNoCopy(h *holder) bool {
	agent := h.Client.Agent
	if h.Via == naming.ViaXDS {
		return agent == "envoy" || strings.HasPrefix(agent, "gRPC")
	}
	return h.Use == naming.Released || strings.HasPrefix(agent, "Rollcall-Go-Client:")
}

func rounded(d time.Duration) time.Duration { return d.Round(100 * time.Millisecond) }
