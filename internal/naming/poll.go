package naming

import (
	"hash/maphash"
	"net/netip"
	"time"

	"github.com/rollcall-registry/rollcall/internal/auth"
	"github.com/rollcall-registry/rollcall/internal/naming/catalog"
	"github.com/rollcall-registry/rollcall/internal/push"
)

const (
	// pollerLife outlasts the longest interval at which SDKs and gateways poll.
	pollerLife = 65 * time.Second
	udpLife    = 30 * time.Second
	// maxPollers bounds how many are remembered. Further ones are still answered.
	maxPollers = 200_000
)

// Poll is a request for a list by a client without a subscription.
type Poll struct {
	Service  catalog.ServiceKey
	Clusters string
	Client   auth.Client
	// Sink is set if the client also wants datagrams, at UDPPort. They are sent
	// for as long as it keeps polling and Allowed says so.
	Sink    Sink
	UDPPort int
	Allowed Allowed
}

// Only the hash of a pollerKey is saved, since the key would outweigh its poller.
type pollerKey struct {
	service                 catalog.ServiceKey
	clusters, ip, app, conn string
	datagramsTo             netip.AddrPort
}

// Poll returns a list, and remembers who asked.
func (s *Subscribers) Poll(p Poll) (List, error) {
	if err := s.checkQuery(p.Service, p.Clusters); err != nil {
		return List{}, err
	}
	s.lock()
	defer s.unlock()
	return s.poll(p, new(p.Client)), nil
}

func (s *Subscribers) poll(p Poll, client *auth.Client) List {
	key := pollerKey{service: p.Service, clusters: p.Clusters, ip: client.IP, app: client.App, conn: client.ConnID}
	if p.Sink != nil {
		key.datagramsTo = netip.AddrPortFrom(client.Remote.Addr(), uint16(p.UDPPort))
	}
	id := maphash.Comparable(s.seed, key)
	sub := s.pollers[id]
	if sub == nil {
		if len(s.pollers) >= maxPollers {
			return s.list(p.Service, p.Clusters)
		}
		sub = &subscription{via: ViaPoll, clusters: p.Clusters, polledAt: s.now.Ran}
		if key.datagramsTo.Port() != 0 {
			sub.via = ViaUDP
			sub.outbox = push.NewOutbox(&s.senders, push.Policy{Attempts: 2}, route{p.Sink, s, udpAckTimeout})
		}
		s.attach(p.Service, sub)
		s.pollers[id] = sub
	}
	list := s.list(p.Service, p.Clusters)
	sub.client = client
	if sub.outbox != nil {
		sub.allowed = p.Allowed
	}
	sub.pollEvery, sub.polledAt = s.now.Ran-sub.polledAt, s.now.Ran
	sub.has, sub.hadAt = list.Outline, s.now.Ran
	sub.setStale(false)
	return list
}

// expirePollers forgets nobody who may still hold a list by right.
func (s *Subscribers) expirePollers() {
	switches := s.registry.switches.Load()
	if time.Now().Before(switches.CachedUntil) {
		return
	}
	for key, sub := range s.pollers {
		quiet := s.now.Ran - sub.polledAt
		if quiet > 2*switches.CacheTime && (quiet > pollerLife || sub.via == ViaUDP && quiet > udpLife) && !s.draining(sub.topic.key) {
			if sub.outbox != nil {
				sub.outbox.Close()
			}
			s.detach(sub)
			delete(s.pollers, key)
		}
		s.spend(1)
	}
}
