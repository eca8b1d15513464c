package bench

import (
	"context"
	"encoding/binary"
	"fmt"
	"net/netip"
	"slices"
	"strconv"
	"sync"

	"github.com/rollcall-registry/rollcall/internal/server/nacos/wire"
)

const (
	// Addresses count up from 127.64.0.1. There is room for twice the largest fleet.
	firstAddress = 127<<24 | 64<<16 | 1
	maxSize      = 5_000_000
	// discardPort is where instances claim to listen, unless a workload needs them to.
	discardPort = 9
)

func addressOf(n int) netip.Addr {
	var ip [4]byte
	binary.BigEndian.PutUint32(ip[:], uint32(firstAddress+n))
	return netip.AddrFrom4(ip)
}

// numberOf is the inverse of addressOf. It is negative for any other text.
func numberOf(address []byte) int {
	ip, err := netip.ParseAddr(string(address))
	if err != nil || !ip.Is4() || !ip.IsLoopback() {
		return -1
	}
	octets := ip.As4()
	return int(binary.BigEndian.Uint32(octets[:])) - firstAddress
}

// An instance is one place in a fleet. Whoever changes it holds its lock until the answer.
type instance struct {
	sync.Mutex
	// moves is how often it has changed its address, and rev is a number in its metadata.
	moves, rev int
	// listed is set from any register that was not forbidden until a deregister has succeeded.
	listed bool
}

// A fleet is the instances of a trial. Instance i belongs to service i/ServiceSize.
type fleet struct {
	*trial
	protocol  protocol
	port      int
	instances []instance
}

// newFleet returns a fleet that is not registered yet, and will be deregistered in the end.
func (t *trial) newFleet(p protocol) *fleet {
	f := &fleet{trial: t, protocol: p, port: discardPort, instances: make([]instance, t.Instances)}
	t.undo = append(t.undo, func(ctx context.Context) error {
		return t.each(ctx, "deregistering", t.Instances, func(i int) error {
			if !f.instances[i].listed {
				return nil
			}
			return f.deregister(i)
		})
	})
	return f
}

func (f *fleet) services() int { return f.Instances / f.ServiceSize }

func serviceName(s int) string { return "service-" + strconv.Itoa(s) }

// describe returns what instance i registers. The keys and values of its metadata
// make 100 bytes. As in a real fleet, some values are shared and some are its own.
func (f *fleet) describe(i int) registration {
	in, s := &f.instances[i], i/f.ServiceSize
	n := i + in.moves%(2*maxSize/f.Instances)*f.Instances
	return registration{
		client: i, service: serviceName(s), ip: addressOf(n).String(), port: f.port,
		metadata: fmt.Sprintf(`{"app":"application-%07d","pod":"application-%07d-7d9f8b6c5d-%08x","rev":"%09d","version":"1.14.2","zone":"zone-1%c"}`,
			s, s, n, in.rev, 'a'+i%3),
	}
}

func (f *fleet) register(i int) error {
	in := &f.instances[i]
	err := f.protocol.register(f.describe(i))
	in.listed = in.listed || !forbidden(err)
	return err
}

func (f *fleet) deregister(i int) error {
	err := f.protocol.deregister(f.describe(i))
	f.instances[i].listed = err != nil
	return err
}

// change registers instance i with new metadata.
func (f *fleet) change(i int) error {
	in := &f.instances[i]
	in.Lock()
	defer in.Unlock()
	in.rev++
	return f.register(i)
}

// fill registers all instances, and waits until they are listed.
func (f *fleet) fill(ctx context.Context) error {
	if err := f.each(ctx, "registering", f.Instances, f.register); err != nil {
		return err
	}
	return f.verify(ctx)
}

// query fetches a service and checks that the list has exactly its instances.
func (f *fleet) query(client, s int) (bytes int, err error) {
	answer, err := f.protocol.query(client, serviceName(s))
	if err != nil || f.fixedReply.Load() {
		return 0, err
	}
	n, err := f.count(answer, s)
	if err == nil && n != f.ServiceSize {
		err = wrong("%s lists %d of its %d instances", serviceName(s), n, f.ServiceSize)
	}
	return len(answer), err
}

// count returns how many instances a list of service s has, and an error if one
// is another's or is there twice.
func (f *fleet) count(list []byte, s int) (n int, err error) {
	seen := make([]bool, f.ServiceSize)
	for ip, rest := wire.Member(list, `"ip":"`); ip != nil; ip, rest = wire.Member(rest, `"ip":"`) {
		number := numberOf(ip)
		i := number % f.Instances
		if number < 0 || i/f.ServiceSize != s || seen[i%f.ServiceSize] {
			return n, wrong("%s lists %q, which is not its own or is there twice", serviceName(s), ip)
		}
		seen[i%f.ServiceSize] = true
		n++
	}
	return n, nil
}

// verify waits until every list on every node, decoded in full, has what was last registered.
func (f *fleet) verify(ctx context.Context) error {
	if f.fixedReply.Load() {
		return nil
	}
	nodes := len(f.target.Nodes)
	return f.each(ctx, "checking lists", f.services()*nodes, func(client int) error {
		s := client / nodes
		return f.await(ctx, func() error {
			answer, err := f.protocol.query(client, serviceName(s))
			if err != nil {
				return err
			}
			return f.compare(answer, s)
		})
	})
}

func (f *fleet) compare(answer []byte, s int) error {
	var list struct { // gRPC wraps the list, and HTTP does not.
		wire.ServiceInfoMessage
		Hosts []wire.Instance `json:"hosts"`
	}
	if err := wire.Unmarshal(answer, &list); err != nil {
		return wrong("the list of %s: %v", serviceName(s), err)
	}
	hosts, got := slices.Concat(list.Hosts, list.ServiceInfo.Hosts), map[string]wire.Instance{}
	for _, host := range hosts {
		got[host.IP] = host
	}
	want := 0
	for i := s * f.ServiceSize; i < (s+1)*f.ServiceSize; i++ {
		if !f.instances[i].listed {
			continue
		}
		want++
		r := f.describe(i)
		if host := got[r.ip]; host.Port != r.port || !host.Healthy || string(wire.MustMarshal(host.Metadata)) != r.metadata {
			return wrong("%s does not list %s healthy and as it was last registered", r.service, r.ip)
		}
	}
	if len(hosts) != want {
		return wrong("%s lists %d instances, not %d", serviceName(s), len(hosts), want)
	}
	return nil
}
