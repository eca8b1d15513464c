package naming

import (
	"context"
	"iter"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/rollcall-registry/rollcall/internal/auth"
	"github.com/rollcall-registry/rollcall/internal/base/timeslice"
	"github.com/rollcall-registry/rollcall/internal/naming/catalog"
	"github.com/rollcall-registry/rollcall/internal/naming/ephemeral"
)

// A client is what Nacos calls one: a connection, or an address with instances or a
// UDP subscription. It is known by what it publishes and subscribes to, so one that
// only polls is none.

// ClientID names the client behind a subscription.
func (s Subscriber) ClientID() string { return clientID(&s.Client, s.Via) }

func clientID(c *auth.Client, via Via) string {
	switch {
	case c.ConnID != "":
		return c.ConnID
	case via == ViaUDP:
		return addressID(c.IP, int(c.Remote.Port()), ephemeralSuffix)
	}
	return addressID(c.IP, 0, ephemeralSuffix)
}

// PersistentClientID names the client of the persistent instances at an address.
func PersistentClientID(addr catalog.Addr) string {
	return addressID(addr.IP, addr.Port, persistentSuffix)
}

const ephemeralSuffix, persistentSuffix = "#true", "#false"

func addressID(ip string, port int, suffix string) string {
	return ip + ":" + strconv.Itoa(port) + suffix
}

// Following says which clients follow which services, in four bytes a subscription.
type Following struct {
	Clients  []string   `json:"clients"`
	Services []Followed `json:"services"`
}

// Followed is a service, and its subscribers as indexes into Clients.
type Followed struct {
	Service catalog.ServiceKey `json:"service"`
	By      []int32            `json:"by"`
}

func (s *Subscribers) following(topics iter.Seq[*topic]) (f Following) {
	indexes := map[*auth.Client]int32{}
	for t := range topics {
		by := make([]int32, 0, len(t.subs))
		for sub := range s.subsOf(t) {
			if sub.via == ViaPoll {
				continue
			}
			index, known := indexes[sub.client]
			if !known {
				index = int32(len(f.Clients))
				indexes[sub.client], f.Clients = index, append(f.Clients, clientID(sub.client, sub.via))
			}
			by = append(by, index)
		}
		f.Services = append(f.Services, Followed{t.key, by})
	}
	return f
}

// ClientIDs returns, in order, the clients of the visible services. It leaves out
// those that only subscribe, at a node that does not answer.
func (s *Service) ClientIDs(ctx context.Context, visible func(catalog.ServiceKey) bool) []string {
	ids := map[string]bool{}
	s.registry.walk(func() {
		unseen := func(c *ephemeral.Claim, _ bool) bool { return !ids[c.Publisher.Session] }
		s.registry.ephemeral.EachClaim(unseen, func(claim ephemeral.Status) {
			if visible(claim.Service) {
				ids[claim.Publisher.Session] = true
			}
		})
	})
	for p := range s.persistentPlaces(visible) {
		ids[PersistentClientID(p.Place.Addr)] = true
	}
	for _, reply := range s.Inspect(ctx, Question{Brief: true}) {
		following := reply.Answer.Following
		shown := make([]bool, len(following.Clients))
		for followed := range timeslice.Values(following.Services, 1) {
			if visible(followed.Service) {
				for _, index := range followed.By {
					shown[index] = true
				}
			}
		}
		for index, id := range following.Clients {
			if shown[index] {
				ids[id] = true
			}
		}
		for sub := range timeslice.Values(reply.Answer.Subscribers, 1) {
			if sub.Via != ViaPoll && visible(sub.Service) {
				ids[sub.ClientID()] = true
			}
		}
	}
	sorted := slices.Collect(maps.Keys(ids))
	timeslice.Sort(sorted, strings.Compare)
	return sorted
}

// Client is what one client publishes and subscribes to.
type Client struct {
	Claims []ephemeral.Status
	// Persistent are the places of its persistent instances.
	Persistent    []Location
	Subscriptions []Subscriber
}

// Client describes a client by the visible services, and reports whether it has any.
func (s *Service) Client(ctx context.Context, id string, visible func(catalog.ServiceKey) bool) (c Client, found bool) {
	c.Claims = s.Instances.Claims(func(c *ephemeral.Claim, _ bool) bool { return c.Publisher.Session == id })
	c.Claims = slices.DeleteFunc(c.Claims, func(c ephemeral.Status) bool { return !visible(c.Service) })
	if strings.HasSuffix(id, persistentSuffix) {
		for p := range s.persistentPlaces(visible) {
			if PersistentClientID(p.Place.Addr) == id {
				c.Persistent = append(c.Persistent, p)
			}
		}
	}
	for _, reply := range s.Inspect(ctx, Question{Client: id}) {
		for sub := range timeslice.Values(reply.Answer.Subscribers, 1) {
			if sub.Via != ViaPoll && sub.ClientID() == id && visible(sub.Service) {
				c.Subscriptions = append(c.Subscriptions, sub)
			}
		}
	}
	return c, len(c.Claims)+len(c.Persistent)+len(c.Subscriptions) > 0
}

// persistentPlaces yields those of the visible services, in order.
func (s *Service) persistentPlaces(visible func(catalog.ServiceKey) bool) iter.Seq[Location] {
	return func(yield func(Location) bool) {
		persistent := slices.DeleteFunc(s.Instances.Services(""), func(s catalog.Summary) bool { return s.Settings.Ephemeral || !visible(s.Key) })
		for detail := range s.Instances.Details(persistent) {
			for _, l := range detail.Instances {
				if !l.Ephemeral && !yield(Location{detail.Key, l.Place}) {
					return
				}
			}
		}
	}
}

// A Process is what registrations and subscriptions have in common when one
// program made them: its connection or, over HTTP, only its address.
type Process string

// ProcessOf names the process behind a subscription.
func ProcessOf(c auth.Client) Process {
	if c.ConnID == "" {
		return Process(c.IP)
	}
	return Process(c.ConnID)
}

// ProcessBehind names the process behind a registration.
func ProcessBehind(by ephemeral.Publisher, beats bool) Process {
	if beats {
		return Process(by.IP)
	}
	return Process(by.Session)
}

// SubscribedBy returns the services that some processes follow on this node.
func (s *Subscribers) SubscribedBy(processes map[Process]bool) []catalog.ServiceKey {
	return collect(s, maps.Values(s.topics), func(t *topic) (catalog.ServiceKey, bool) {
		for sub := range s.subsOf(t) {
			if processes[ProcessOf(*sub.client)] {
				return t.key, true
			}
		}
		return t.key, false
	})
}
