package ephemeral_test

import (
	"cmp"
	"fmt"
	"time"

	"github.com/rollcall-registry/rollcall/internal/base/clock"
	"github.com/rollcall-registry/rollcall/internal/naming/catalog"
	"github.com/rollcall-registry/rollcall/internal/naming/distro"
	"github.com/rollcall-registry/rollcall/internal/naming/ephemeral"
	"github.com/rollcall-registry/rollcall/internal/naming/eviction"
)

// A client behaves as the SDKs do: it beats, or it keeps a connection that it
// checks every 5 s, replaces when it fails, and replays its registration on.
type client struct {
	w        *world
	service  catalog.ServiceKey
	instance catalog.Instance
	beats    bool
	// via is the node it uses for as long as that works, or nil for any.
	via  *node
	port eviction.Answer
	// wanted is whether the application wants to be registered, and told whether
	// a node has confirmed that. A silent client does nothing at all.
	wanted, told, silent bool
	// doomed is set if the episode's fault is to end it, and replaced if for good.
	doomed, replaced bool
	// since is when it first registered in its present life, and died when that ended.
	since, died time.Duration
	corpse      [5]corpse

	// left is the place of its deregistration in the table of the node that took it.
	left distro.Cursor
	// cameAt and leftAt are the stamps of its latest registration and deregistration.
	cameAt, leftAt clock.Stamp

	conn         *conn
	next, giveUp time.Duration
}

type conn struct {
	node    *node
	session *ephemeral.Session
	id      string
	heard   time.Duration
	// broken is an end that the client sees at once; closed one that it sees
	// only when it next gets through.
	broken, closed bool
}

const (
	connected = false
	beating   = true
)

// enlist starts one provider of a service, at a random point of its 5 s cycle.
func (w *world) enlist(service string, beats bool, via *node) *client {
	number := w.enlisted
	w.enlisted++
	c := &client{
		w: w, beats: beats, via: via, port: eviction.Responded, wanted: true, next: w.now + w.upTo(4900*time.Millisecond),
		service:  catalog.ServiceKey{Namespace: "public", Group: "G", Name: service},
		instance: catalog.Instance{Weight: 1, Healthy: true, Enabled: true, Ephemeral: true},
	}
	c.instance.Place = catalog.Place{Addr: catalog.Addr{IP: fmt.Sprintf("127.0.%d.%d", number/250, number%250+1), Port: 80}, Cluster: "DEFAULT"}
	w.clients = append(w.clients, c)
	return c
}

// add starts n providers, and waits until every node has them in its journal.
func (w *world) add(service string, n int, beats bool, via *node) []*client {
	var added []*client
	for range n {
		added = append(added, w.enlist(service, beats, via))
	}
	w.until(20*time.Second, "registration", func() bool { return w.everywhere(added, (*node).lists) })
	w.run(time.Second)
	return added
}

func (c *client) want(registered bool) {
	c.w.note(c.instance.String(), fmt.Sprint("wants registered=", registered))
	c.wanted, c.told, c.next = registered, false, c.w.now
}

// kill ends the process: its connection closes, and its port answers so.
func (c *client) kill(port eviction.Answer) {
	c.vanish(port)
	c.hangUp()
}

// vanish ends the host, so that no socket closes.
func (c *client) vanish(port eviction.Answer) {
	c.w.note(c.instance.String(), "dies, port "+string(port))
	c.silent, c.port, c.died, c.corpse = true, port, c.w.now, [5]corpse{}
}

func (c *client) revive() {
	c.hangUp()
	c.silent, c.port, c.told, c.since = false, eviction.Responded, false, 0
}

func (c *client) hangUp() {
	if old := c.conn; old != nil && !c.w.firewall {
		old.node.receive(func() { old.node.close(old, eviction.Closed) })
	}
	c.conn = nil
}

func (c *client) pick() *node {
	if c.w.firewall {
		return nil
	}
	if c.via != nil && c.via.serving() {
		return c.via
	}
	for _, i := range c.w.rng.Perm(len(c.w.nodes)) {
		if c.w.nodes[i].serving() {
			return c.w.nodes[i]
		}
	}
	return nil
}

func (c *client) step() {
	switch {
	case c.silent:
	case c.conn != nil && c.conn.broken:
		c.conn, c.next = nil, c.w.now+c.w.upTo(2*time.Second)
	case c.w.now < c.next:
	case c.beats:
		c.beat()
	case c.conn == nil:
		c.connect()
	default:
		c.talk()
	}
}

func (c *client) beat() {
	c.next = c.w.now + 5*time.Second
	n := c.pick()
	if n == nil || !c.wanted && c.told {
		return
	}
	addr := c.instance.Addr
	for _, owner := range c.w.nodes {
		if owner.id() == n.registry.Responsible(c.service, addr) && owner.serving() && !c.w.cut[n.index][owner.index] {
			// With the way back cut, both nodes act on the request.
			if c.request(owner); !c.w.cut[owner.index][n.index] {
				c.told = true
				return
			}
			break
		}
	}
	c.request(n)
	c.told = true
}

func (c *client) request(n *node) {
	by := ephemeral.Publisher{Session: ephemeral.BeatSession(c.instance.Addr)}
	if !c.wanted {
		n.registry.DeregisterBeating(by, c.service, c.instance.Addr)
		c.left, c.leftAt = n.registry.Position(), n.registry.Stamp()
	} else if _, known := n.registry.Beat(by, c.service, c.instance.Addr, nil); !known || !c.told {
		n.registry.RegisterBeating(by, c.service, c.instance)
		c.registered(n)
	}
}

func (c *client) registered(n *node) {
	c.cameAt, c.since = max(c.cameAt, n.registry.Stamp()), cmp.Or(c.since, c.w.now)
}

func (c *client) connect() {
	n := c.pick()
	if n == nil {
		c.next = c.w.now + c.w.upTo(5*time.Second)
		return
	}
	c.conn = &conn{node: n, session: n.registry.Connect(), id: fmt.Sprint(c.instance.IP, "@", c.w.now), heard: n.instant().Ran}
	n.conns = append(n.conns, c.conn)
	c.told, c.giveUp, c.next = c.told && !c.wanted, 0, c.w.now+c.w.upTo(3*time.Second)
}

func (c *client) talk() {
	current, n := c.conn, c.conn.node
	heard := func() {
		current.heard = n.instant().Ran
		n.registry.Heard(current.session)
	}
	if n.frozen || c.w.firewall || current.closed {
		if c.giveUp == 0 {
			c.giveUp = c.w.now + 3*time.Second + c.w.upTo(9*time.Second)
			if n.frozen && !current.closed {
				n.receive(heard)
			}
		}
		if c.w.now >= c.giveUp || current.closed && !c.w.firewall {
			c.hangUp()
		}
		return
	}
	heard()
	c.giveUp, c.next = 0, c.w.now+5*time.Second
	switch by := (ephemeral.Publisher{Session: current.id}); {
	case c.told:
	case c.wanted:
		n.registry.Register(current.session, by, c.service, []catalog.Instance{c.instance})
		c.registered(n)
	default:
		n.registry.Deregister(current.session, by, c.service, c.instance.Addr)
		c.left, c.leftAt = n.registry.Position(), n.registry.Stamp()
	}
	c.told = true
}
