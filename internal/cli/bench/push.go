package bench

import (
	"bytes"
	"context"
	"fmt"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/rollcall-registry/rollcall/internal/cli/bench/link"
	"github.com/rollcall-registry/rollcall/internal/config"
	"github.com/rollcall-registry/rollcall/internal/server/nacos/wire"
)

// push has two instances of each service take turns to leave, and to come back on a
// new address with the version of the list in their metadata. So a list's version is
// the highest there, and one more if an instance is missing. Both are on one node,
// which keeps the changes in order.
func push(ctx context.Context, t *trial) error {
	nodes := len(t.target.Nodes)
	if t.ServiceSize <= nodes {
		return fmt.Errorf("this workload needs services of at least %d instances", nodes+1)
	}
	providers, err := t.connectWriters(ctx, "naming")
	if err != nil {
		return err
	}
	f := t.newFleet(providers)
	if err := f.fill(ctx); err != nil {
		return err
	}
	out := t.newFanOut(f.services())
	lists := &versions{fleet: f, latest: make([]atomic.Pointer[readList], f.services())}
	pushed := func(client int) onPush { return followLists(lists, out, client) }
	conns, err := out.subscribe(ctx, "naming", pushed, wire.TypeSubscribeService, providers.subscribeRequest)
	defer link.Close(conns...) // Else the clean-up would be pushed to them.
	if err != nil {
		return err
	}
	err = out.measure(ctx, func(s int, due time.Time) error {
		first := s*t.ServiceSize + s%(t.ServiceSize-nodes)
		f.instances[first].Lock() // It stands for both.
		defer f.instances[first].Unlock()
		version := out.begin(s, due)
		i := first + (version-1)/2%2*nodes
		if version%2 == 1 {
			return f.deregister(i)
		}
		f.instances[i].rev = version
		f.instances[i].moves++
		return f.register(i)
	})
	if err != nil {
		return err
	}
	return f.verify(ctx)
}

// numberIn returns the number that follows prefix in text, or -1.
func numberIn(text []byte, prefix string) int {
	n, err := strconv.Atoi(string(bytes.TrimPrefix(text, []byte(prefix))))
	if err != nil {
		return -1
	}
	return n
}

// serviceOf returns the number of the service whose list a message has, or -1.
func serviceOf(list []byte) int {
	name, _ := wire.Member(list, `"name":"`)
	return numberIn(name, "service-")
}

func followLists(lists *versions, out *fanOut, client int) onPush {
	return func(_ *link.Conn, p *wire.Payload) {
		if p.Type != wire.TypeNotifySubscriber {
			return
		}
		s := serviceOf(p.Body)
		version, err := lists.of(p.Body, s)
		if err == nil {
			err = out.arrived(client, s, version)
		}
		out.note(err)
	}
}

// versions tells which version a pushed list is. Most subscribers get the same
// bytes, and comparing them costs a tenth of reading them again.
type versions struct {
	*fleet
	latest []atomic.Pointer[readList] // By service.
}

type readList struct {
	hosts   []byte
	version int
}

func (v *versions) of(push []byte, s int) (version int, err error) {
	if s < 0 || s >= len(v.latest) {
		return 0, wrong("a client was pushed what it did not subscribe to")
	}
	hosts := push[max(0, bytes.Index(push, []byte(`"hosts":`))):]
	hosts = hosts[:bytes.LastIndexByte(hosts, ']')+1]
	if latest := v.latest[s].Load(); latest != nil && bytes.Equal(latest.hosts, hosts) {
		return latest.version, nil
	}
	n, err := v.count(hosts, s)
	if err != nil {
		return 0, err
	} else if n < v.ServiceSize-1 {
		return 0, wrong("a push of %s has %d of its %d instances", serviceName(s), n, v.ServiceSize)
	}
	for rev, rest := wire.Member(hosts, `"rev":"`); rev != nil; rev, rest = wire.Member(rest, `"rev":"`) {
		version = max(version, numberIn(rev, ""))
	}
	version += v.ServiceSize - n
	v.latest[s].Store(&readList{bytes.Clone(hosts), version})
	return version, nil
}

// listen publishes to configs whose listeners take an SDK's steps after each push.
func listen(ctx context.Context, t *trial) error {
	publishers, err := t.connectWriters(ctx, "config")
	if err != nil {
		return err
	}
	s, err := t.newConfigSet(ctx, publishers)
	if err != nil {
		return err
	}
	out := t.newFanOut(t.Configs)
	pushed := func(client int) onPush {
		return (&listener{configSet: s, out: out, requests: publishers, client: client, holds: map[int]string{}}).pushed
	}
	conns, err := out.subscribe(ctx, "config", pushed, wire.TypeConfigBatchListen, func(i int) []byte {
		return publishers.listenRequest(dataID(i), config.MD5([]byte(s.content(i, 0))))
	})
	defer link.Close(conns...)
	if err != nil {
		return err
	}
	return out.measure(ctx, func(i int, due time.Time) error {
		s.configs[i].Lock()
		defer s.configs[i].Unlock()
		out.begin(i, due)
		s.configs[i].rev++
		return s.publish(i)
	})
}

// A listener runs on its connection's goroutine. Its errors are not counted: the
// last of them come from its own closing, and a version that it misses is.
type listener struct {
	configSet *configSet
	out       *fanOut
	requests  *sdks
	client    int
	holds     map[int]string // Digests of the configs that have changed.
}

func (l *listener) pushed(c *link.Conn, p *wire.Payload) {
	if name, _ := wire.Member(p.Body, `"dataId":"`); p.Type == wire.TypeConfigChangeNotify {
		l.listen(c, numberIn(name, "config-"))
	}
}

// listen tells the server what the listener holds, and fetches the config if that is old.
func (l *listener) listen(c *link.Conn, i int) {
	held, changed := l.holds[i]
	if !changed {
		held = config.MD5([]byte(l.configSet.content(i, 0)))
	}
	c.Go(wire.TypeConfigBatchListen, l.requests.listenRequest(dataID(i), held), func(answer []byte, err error) {
		if name, _ := wire.Member(answer, `"dataId":"`); err == nil && name != nil {
			l.fetch(c, i)
		}
	})
}

func (l *listener) fetch(c *link.Conn, i int) {
	c.Go(wire.TypeConfigQuery, l.requests.aboutConfig(dataID(i), ""), func(answer []byte, err error) {
		if content, err := contentOf(answer, err); err == nil {
			first, _, _ := strings.Cut(content, "\n")
			rev := numberIn([]byte(first), "rev=")
			if content != l.configSet.content(i, rev) {
				l.out.note(wrong("a listener got content of %s that was never published", dataID(i)))
				return
			}
			l.holds[i] = config.MD5([]byte(content))
			l.out.note(l.out.arrived(l.client, i, rev))
		}
		if c.Err() == nil {
			l.listen(c, i)
		}
	})
}
